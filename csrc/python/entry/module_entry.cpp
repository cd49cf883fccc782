// The entry point of each generated Python module. The build defines OPMUX_LIBRARY and OPMUX_MODULE, and in a GPU
// build OPMUX_CUDA_VERSION or OPMUX_HIP_VERSION.
//
// It holds no binding: opmux._core makes the functions from the library's tables. So it includes neither pybind11 nor
// a generated header, and an edit to the YAML never recompiles it.
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <dlfcn.h>
#include <opmux/detail/library.h>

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

// Prefers an installed opmux. Else there may be a private copy: Bazel stages one beside the module, a subproject one
// around libopmux, and a prefix has one beside that. A folder that is merely named opmux, as that subproject's build
// folder is, imports as an empty package.
constexpr const char* kImportRuntime = R"(
try:
    import opmux
except ModuleNotFoundError as error:
    if error.name != "opmux":
        raise
    opmux = None
if not getattr(opmux, "__file__", None):
    import importlib.machinery, importlib.util, os, sys, types
    lib = os.path.dirname(libopmux)
    folders = [f"{module.__file__}.staged/opmux", os.path.dirname(lib), os.path.join(lib, "opmux")]
    core = importlib.machinery.PathFinder.find_spec("_core", folders)
    if not (core and core.origin):
        raise ImportError(f"{module.__name__} needs the package opmux {version}; install it")
    spec = importlib.util.spec_from_file_location("opmux", os.path.dirname(core.origin) + "/__init__.py")
    # Through the import system, whose lock makes another thread wait for the whole package.
    sys.meta_path.insert(0, types.SimpleNamespace(find_spec=lambda name, *_: spec if name == "opmux" else None))
    if opmux and sys.modules.get("opmux") is opmux:
        sys.modules.pop("opmux", None)
    import opmux
if opmux._core.ABI != abi:
    raise ImportError(
        f"{module.__name__} was built for opmux {version} (ABI {abi}), but {opmux.__file__} is opmux "
        f"{opmux._core.VERSION} (ABI {opmux._core.ABI}); rebuild {module.__name__}, or install a matching opmux"
    )
)";

constexpr const char* kPopulate = "opmux._ops.populate_module(module, namespace, attributes, cuda, hip)";

PyObject* libopmux_path() {
  Dl_info info{};
  // Text that the runtime owns: the address of a function or a variable could be that of a stub in the executable.
  dladdr(opmux::to_string(opmux::DType::Bool).data(), &info);
  return PyUnicode_DecodeFSDefault(info.dli_fname != nullptr ? info.dli_fname : "");
}

PyObject* attributes_of(const opmux::detail::Library& library) {
  PyObject* attributes = PyDict_New();
  for (const opmux::detail::PythonName& name : library.python_names) {
    PyObject* op = attributes != nullptr ? PyUnicode_FromString(name.op) : nullptr;
    if (op == nullptr || PyDict_SetItemString(attributes, name.attribute, op) != 0) Py_CLEAR(attributes);
    Py_XDECREF(op);
  }
  return attributes;
}

bool run(const char* code, PyObject* scope) {
  PyObject* result = PyRun_String(code, Py_file_input, scope, scope);
  Py_XDECREF(result);
  return result != nullptr;
}

bool register_operators() {
  try {
#ifdef OPMUX_HAS_GPU_LAYER
    opmux::gpu::devices();  // throws if the other vendor's are registered
#endif
    OPMUX_LIBRARY::register_library();
    return true;
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ImportError, error.what());
    return false;
  }
}

int execute(PyObject* module) {
  const opmux::detail::Library& library = OPMUX_LIBRARY::detail::library();
  const char* cuda = OPMUX_CUDA_VERSION;
  const char* hip = OPMUX_HIP_VERSION;
  PyObject* scope =
      Py_BuildValue("{s:O,s:O,s:s,s:N,s:N,s:s,s:i,s:z,s:z}", "__builtins__", PyEval_GetBuiltins(), "module", module,
                    "namespace", library.name, "attributes", attributes_of(library), "libopmux", libopmux_path(),
                    "version", OPMUX_VERSION, "abi", OPMUX_ABI, "cuda", cuda, "hip", hip);
  const bool succeeded =
      scope != nullptr && run(kImportRuntime, scope) && register_operators() && run(kPopulate, scope);
  Py_XDECREF(scope);
  return succeeded ? 0 : -1;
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
