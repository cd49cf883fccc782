#include "object.h"

#include "gil.h"

namespace opmux::python {
namespace {

PyObject* error_type = nullptr;

void raise(PyObject* type, std::string_view message) {
  PyObject* text = PyUnicode_DecodeUTF8(message.data(), static_cast<Py_ssize_t>(message.size()), "replace");
  if (text != nullptr) PyErr_SetObject(type, text);
  Py_XDECREF(text);
}

Ref fetch_exception() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  if (PyErr_Occurred() == nullptr) PyErr_SetString(PyExc_SystemError, "a call failed without setting an exception");
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return Ref::steal(value);
}

std::string describe(PyObject* exception) {
  PyObject* text = PyObject_Str(exception);
  const char* message = text != nullptr ? PyUnicode_AsUTF8(text) : nullptr;
  std::string description = concat(type_name(exception), ": ", message != nullptr ? message : "");
  Py_XDECREF(text);
  PyErr_Clear();
  return description;
}

class PythonInterruption final : public PythonError, public detail::Interruption {
 public:
  using PythonError::PythonError;
};

/// torch and CuPy each have an OutOfMemoryError.
bool is_interruption(PyObject* exception) {
  return PyErr_GivenExceptionMatches(exception, PyExc_Exception) == 0 ||
         PyErr_GivenExceptionMatches(exception, PyExc_MemoryError) != 0 ||
         std::string_view(Py_TYPE(exception)->tp_name).find("OutOfMemory") != std::string_view::npos;
}

}  // namespace

void throw_python_error() {
  Ref exception = fetch_exception();
  const std::string message = describe(exception.get());
  if (is_interruption(exception.get())) throw PythonInterruption(message, share(std::move(exception)));
  throw PythonError(message, share(std::move(exception)));
}

void PythonError::restore() const {
  PyErr_Restore(PyObject_Type(exception()), Py_NewRef(exception()), PyException_GetTraceback(exception()));
}

Ref create_error_type() {
  const char* doc = "A call that opmux or a kernel refused. The message names the operator and the argument.";
  error_type = Ref::steal(PyErr_NewExceptionWithDoc("opmux.Error", doc, PyExc_RuntimeError, nullptr)).release();
  return Ref::borrow(error_type);
}

void set_python_error(std::string_view context) noexcept {
  const std::string_view separator = context.empty() ? "" : ": ";
  try {
    throw;
  } catch (const PythonError& error) {
    error.restore();
  } catch (const TypeError& error) {
    raise(PyExc_TypeError, error.what());
  } catch (const NotImplementedError& error) {
    raise(PyExc_NotImplementedError, error.what());
  } catch (const Error& error) {
    raise(error_type, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    raise(error_type, concat(context, separator, error.what()));
  } catch (...) {
    raise(error_type, concat(context, separator, "a C++ exception of unknown type was thrown"));
  }
}

}  // namespace opmux::python
