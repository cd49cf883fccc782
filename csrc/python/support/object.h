// Python objects and exceptions in C++, for the code that uses the C API directly.
//
// This folder is what the rest of _core builds on. A Ref owns a reference. A failed C API call becomes a PythonError,
// which passes through C++ and is set again where control returns to Python. gil.h makes it safe to reach Python from
// any thread, and names.h reads dtypes, devices and enumerators.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <opmux/error.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace opmux::python {

using detail::concat;

/// Takes the pending Python exception, and throws it as a PythonError.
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
  /// Like steal(), but a failure with the `expected` exception gives an empty Ref.
  static Ref steal_unless(PyObject* expected, PyObject* object) {
    if (object != nullptr || PyErr_ExceptionMatches(expected) == 0) return steal(object);
    PyErr_Clear();
    return {};
  }
  static Ref borrow(PyObject* object) { return Ref(Py_XNewRef(object)); }
  static Ref none() { return borrow(Py_None); }
  static Ref import(const char* module) { return steal(PyImport_ImportModule(module)); }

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
  /// Returns an empty Ref if there is no such attribute. Any other failure, such as Ctrl-C, is thrown.
  Ref find_attribute(const char* name) const {
    return steal_unless(PyExc_AttributeError, PyObject_GetAttrString(object_, name));
  }
  template <class... Refs>
  Ref operator()(const Refs&... arguments) const {
    return steal(PyObject_CallFunctionObjArgs(object_, arguments.get()..., nullptr));
  }

  /// Returns an empty Ref unless the program has imported the module. opmux never imports an array library itself.
  static Ref loaded_module(const char* name) {
    const Ref module = steal_unless(PyExc_KeyError, PyMapping_GetItemString(PyImport_GetModuleDict(), name));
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

/// The result of a C API predicate, which is negative if the predicate failed.
inline bool is_true(int result) {
  if (result < 0) throw_python_error();
  return result != 0;
}

inline Ref make_str(std::string_view text) {
  return Ref::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

inline Ref make_int(int64_t number) { return Ref::steal(PyLong_FromLongLong(number)); }
inline Ref make_bool(bool value) { return Ref::borrow(value ? Py_True : Py_False); }

/// An interned string, which is never freed.
inline PyObject* interned(const std::string& text) {
  return Ref::steal(PyUnicode_InternFromString(text.c_str())).release();
}

/// The UTF-8 of a str. The view is valid while `text` lives.
inline std::string_view view_str(PyObject* text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text, &size);
  if (data == nullptr) throw_python_error();
  return {data, static_cast<size_t>(size)};
}

/// Python's str(object).
inline std::string text_of(PyObject* object) { return std::string(view_str(Ref::steal(PyObject_Str(object)).get())); }

inline std::string_view type_name(PyObject* object) { return Py_TYPE(object)->tp_name; }

/// The top-level package that defines the type of `object`.
inline std::string package_of(PyObject* object) {
  const std::string module = text_of(Ref::steal(PyObject_Type(object)).attribute("__module__").get());
  return module.substr(0, module.find('.'));
}

/// The logging.Logger of this name.
inline Ref get_logger(std::string_view name) { return Ref::import("logging").attribute("getLogger")(make_str(name)); }

/// A tuple with `make_item(index)` for each index.
template <class MakeItem>
Ref make_tuple(size_t size, MakeItem make_item) {
  Ref tuple = Ref::steal(PyTuple_New(static_cast<Py_ssize_t>(size)));
  for (size_t i = 0; i < size; ++i) PyTuple_SET_ITEM(tuple.get(), i, make_item(i).release());
  return tuple;
}

/// A list with `make_item(index)` for each index.
template <class MakeItem>
Ref make_list(size_t size, MakeItem make_item) {
  Ref list = Ref::steal(PyList_New(static_cast<Py_ssize_t>(size)));
  for (size_t i = 0; i < size; ++i) PyList_SET_ITEM(list.get(), i, make_item(i).release());
  return list;
}

/// The items of an iterable. They are copied into a tuple, since converting one can run code that changes a list.
class Items {
 public:
  explicit Items(PyObject* iterable) : tuple_(Ref::steal(PySequence_Tuple(iterable))) {}

  size_t size() const { return static_cast<size_t>(PyTuple_GET_SIZE(tuple_.get())); }
  PyObject* const* begin() const { return reinterpret_cast<PyTupleObject*>(tuple_.get())->ob_item; }
  PyObject* const* end() const { return begin() + size(); }
  PyObject* operator[](size_t index) const { return begin()[index]; }

 private:
  Ref tuple_;
};

/// Casts a function that takes keywords to the type that a PyMethodDef holds.
template <class Function>
PyCFunction as_method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

/// A reference that C++ may copy and destroy on any thread. share(), in gil.h, makes one.
using SharedObject = std::shared_ptr<PyObject>;

/// A Python exception passing through C++. Python gets the same object back. Any thread may catch and destroy it.
class PythonError : public std::runtime_error {
 public:
  PythonError(const std::string& message, SharedObject exception)
      : std::runtime_error(message), exception_(std::move(exception)) {}

  PyObject* exception() const { return exception_.get(); }
  bool matches(PyObject* type) const { return PyErr_GivenExceptionMatches(exception(), type) != 0; }
  void restore() const;

 private:
  SharedObject exception_;
};

/// An argument has the right type, but cannot be given to a kernel directly. It is thrown before the kernel runs.
class UnusableArgument : public Error {
 public:
  using Error::Error;
};

/// Removes the C++ backtrace that torch appends to its messages.
inline std::string_view without_backtrace(std::string_view message) {
  return message.substr(0, message.find("\nException raised from"));
}

/// Creates opmux.Error.
Ref create_error_type();

/// Translates the C++ exception that is being handled into a pending Python one. Exceptions other than opmux's own name
/// no operator, so `context` is put before their message.
void set_python_error(std::string_view context = {}) noexcept;

/// Runs the body of a C API callback, which returns a Ref, and translates its exceptions.
template <class Function>
PyObject* guarded(Function function) noexcept {
  try {
    return function().release();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

}  // namespace opmux::python
