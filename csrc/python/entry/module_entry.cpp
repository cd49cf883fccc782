// The entry point of each generated Python module. The build defines OPMUX_LIBRARY and OPMUX_MODULE, and in a GPU
// build OPMUX_CUDA_VERSION or OPMUX_HIP_VERSION.
//
// Importing the module finds the opmux package (loader.py), registers the library, and has the package make a function
// for each operator. So this file holds no binding, and includes neither pybind11 nor a header of the library: an edit
// to the YAML never recompiles it.
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <opmux/detail/library.h>
#include <opmux/detail/platform.h>

#include <memory>

#if defined(OPMUX_CUDA_VERSION) || defined(OPMUX_HIP_VERSION)
#define OPMUX_HAS_GPU_LAYER
#include <opmux/gpu/devices.h>
#endif
#ifndef OPMUX_CUDA_VERSION
#define OPMUX_CUDA_VERSION nullptr
#endif
#ifndef OPMUX_HIP_VERSION
#define OPMUX_HIP_VERSION nullptr
#endif

#define OPMUX_PASTE(a, b) a##b
#define OPMUX_INIT_FUNCTION(name) OPMUX_PASTE(PyInit_, name)
#define OPMUX_QUOTE(name) #name
#define OPMUX_TEXT(name) OPMUX_QUOTE(name)

namespace OPMUX_LIBRARY {
OPMUX_API void register_library();
namespace detail {
OPMUX_API const opmux::detail::Library& library();
}
}  // namespace OPMUX_LIBRARY

namespace {

// The quotes open loader.py's docstring, whose own opening quotes C++ takes for the start of the literal.
constexpr const char* kLoaderSource = R"(""")"
#include "loader.py"
    ;

/// An owned reference. If it is null, a Python exception is set.
using Object = std::unique_ptr<PyObject, void (*)(PyObject*)>;
Object own(PyObject* object) { return {object, Py_DecRef}; }

/// A dict from each attribute of the module to its operator's name.
PyObject* attributes_of(const opmux::detail::Library& library) {
  PyObject* attributes = PyDict_New();
  for (const opmux::detail::PythonName& name : library.python_names) {
    PyObject* op = attributes != nullptr ? PyUnicode_FromString(name.op) : nullptr;
    if (op == nullptr || PyDict_SetItemString(attributes, name.attribute, op) != 0) Py_CLEAR(attributes);
    Py_XDECREF(op);
  }
  return attributes;
}

bool import_runtime(PyObject* module) {
  const Object code = own(Py_CompileString(kLoaderSource, "<opmux loader>", Py_file_input));
  const Object scope = own(code ? Py_BuildValue("{s:O}", "__builtins__", PyEval_GetBuiltins()) : nullptr);
  return scope && own(PyEval_EvalCode(code.get(), scope.get(), scope.get())) &&
         own(PyObject_CallFunction(PyDict_GetItemString(scope.get(), "import_runtime"), "ONsi", module,
                                   PyUnicode_DecodeFSDefault(opmux::detail::platform::runtime_path()), OPMUX_VERSION,
                                   OPMUX_ABI));
}

bool register_operators() {
  try {
#ifdef OPMUX_HAS_GPU_LAYER
    opmux::gpu::devices();  // throws if the other GPU vendor's devices are registered
#endif
    OPMUX_LIBRARY::register_library();
    return true;
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ImportError, error.what());
    return false;
  }
}

bool add_functions(PyObject* module) {
  const opmux::detail::Library& library = OPMUX_LIBRARY::detail::library();
  const char* cuda = OPMUX_CUDA_VERSION;
  const char* hip = OPMUX_HIP_VERSION;
  const Object ops = own(PyImport_ImportModule("opmux._ops"));
  return ops && own(PyObject_CallMethod(ops.get(), "populate_module", "OsNzz", module, library.name,
                                        attributes_of(library), cuda, hip));
}

int execute(PyObject* module) {
  return import_runtime(module) && register_operators() && add_functions(module) ? 0 : -1;
}

}  // namespace

PyMODINIT_FUNC OPMUX_INIT_FUNCTION(OPMUX_MODULE)() {
  static PyModuleDef_Slot slots[] = {
      {Py_mod_exec, reinterpret_cast<void*>(execute)},
#ifdef Py_GIL_DISABLED
      {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
      {},
  };
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT,
      OPMUX_TEXT(OPMUX_MODULE),
      "The operators of the library " OPMUX_TEXT(OPMUX_LIBRARY) ".",
      0,
      nullptr,
      slots,
      nullptr,
      nullptr,
      nullptr,
  };
  return PyModuleDef_Init(&definition);
}
