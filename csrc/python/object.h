// References to Python objects, for the files that use the C API directly.
//
// Only the files in bindings/ include pybind11: it costs seconds to compile in each file, and a
// call through it is several times slower than the path that operators take.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <string>
#include <string_view>
#include <utility>

namespace opmux::python {

/// Throws the Python exception that is set, as a PythonError.
[[noreturn]] void throw_python_error();

/// An owned reference, for use with the GIL held.
class Ref {
 public:
  Ref() = default;
  /// Takes the result of a C API call, and throws if that failed.
  static Ref steal(PyObject* object) {
    if (object == nullptr) throw_python_error();
    return Ref(object);
  }
  static Ref borrow(PyObject* object) { return Ref(Py_XNewRef(object)); }
  static Ref none() { return borrow(Py_None); }

  Ref(const Ref& other) : object_(Py_XNewRef(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  explicit operator bool() const { return object_ != nullptr; }
  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }

  Ref attribute(const char* name) const { return steal(PyObject_GetAttrString(object_, name)); }
  /// Empty if there is no such attribute.
  Ref find_attribute(const char* name) const {
    PyObject* found = PyObject_GetAttrString(object_, name);
    if (found == nullptr) PyErr_Clear();
    return Ref(found);
  }
  template <class... Refs>
  Ref operator()(const Refs&... arguments) const {
    return steal(PyObject_CallFunctionObjArgs(object_, arguments.get()..., nullptr));
  }

  /// The module if the program has imported it, else empty. opmux never imports an array library itself.
  static Ref loaded_module(const char* name) {
    Ref module(PyMapping_GetItemString(PyImport_GetModuleDict(), name));
    if (!module) PyErr_Clear();
    return module.get() == Py_None ? Ref() : module;
  }

 private:
  explicit Ref(PyObject* object) : object_(object) {}

  PyObject* object_ = nullptr;
};

/// Whether `object` is of the module's class of that name, or of a subclass. False for an empty `module`.
inline bool is_instance(PyObject* object, const Ref& module, const char* class_name) {
  const Ref type = module ? module.find_attribute(class_name) : Ref();
  return type && PyType_Check(type.get()) && PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(type.get()));
}

inline Ref make_str(std::string_view text) {
  return Ref::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

/// Never freed.
inline PyObject* interned(const std::string& text) {
  return Ref::steal(PyUnicode_InternFromString(text.c_str())).release();
}

/// Valid while `text` is.
inline std::string_view view_str(PyObject* text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text, &size);
  if (data == nullptr) throw_python_error();
  return {data, static_cast<size_t>(size)};
}

/// As str() gives it.
inline std::string text_of(PyObject* object) { return std::string(view_str(Ref::steal(PyObject_Str(object)).get())); }

inline std::string_view type_name(PyObject* object) { return Py_TYPE(object)->tp_name; }

}  // namespace opmux::python
