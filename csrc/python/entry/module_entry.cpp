// The entry point of each generated Python module. The build defines OPMUX_MODULE, what entry.h needs, and
// OPMUX_HAS_BINDINGS if the author adds pybind11 code. It uses only Python's limited API, so that it can be built as
// abi3.
//
// Importing the module finds the opmux package (loader.py), registers the library, and has the package make a function
// for each operator. So this file holds no binding, and includes neither pybind11 nor a header of the library: an edit
// to the YAML never recompiles it.
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <opmux/detail/library.h>
#include <opmux/detail/platform.h>

#include <memory>

#include "entry.h"

#define OPMUX_PASTE(a, b) a##b
#define OPMUX_INIT_FUNCTION(name) OPMUX_PASTE(PyInit_, name)
#define OPMUX_QUOTE(name) #name
#define OPMUX_TEXT(name) OPMUX_QUOTE(name)

#pragma GCC visibility push(hidden)
#ifdef OPMUX_HAS_BUILD_HASH
/// A hash of the compiled library, which opmux's build rules write into a source file of its own.
extern const char opmux_library_build[];
#else
constexpr const char* opmux_library_build = "";
#endif
/// OPMUX_BINDINGS defines it.
bool opmux_bindings_of_module(PyObject* module);
#pragma GCC visibility pop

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
    kEntry.register_all();
    return true;
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ImportError, error.what());
    return false;
  }
}

bool add_functions(PyObject* module) {
  const opmux::detail::Library& library = kEntry.library();
  const Object ops = own(PyImport_ImportModule("opmux._ops"));
  return ops &&
         own(PyObject_CallMethod(ops.get(), "populate_module", "OsNzzss", module, library.name, attributes_of(library),
                                 kEntry.cuda, kEntry.hip, library.fingerprint, opmux_library_build));
}

bool add_bindings([[maybe_unused]] PyObject* module) {
#ifdef OPMUX_HAS_BINDINGS
  return opmux_bindings_of_module(module);
#else
  return true;
#endif
}

int execute(PyObject* module) {
  return import_runtime(module) && register_operators() && add_functions(module) && add_bindings(module) ? 0 : -1;
}

}  // namespace

PyMODINIT_FUNC OPMUX_INIT_FUNCTION(OPMUX_MODULE)() {
  static PyModuleDef_Slot slots[] = {
      {Py_mod_exec, reinterpret_cast<void*>(execute)},
#if defined(Py_GIL_DISABLED) && !defined(OPMUX_HAS_BINDINGS)  // the author's code may rely on the GIL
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
