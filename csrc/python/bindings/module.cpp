// opmux._core.
#include "../errors.h"
#include "../function_type.h"
#include "../gil.h"
#include "../overload.h"
#include "../reader.h"
#include "../tensor_type.h"
#include "bindings.h"

namespace opmux::python {
namespace {

constexpr Type kInt = {Type::Kind::Int, 0, nullptr};
constexpr Type kShape = {Type::Kind::List, 1, &kInt};

py::object new_tensor(py::handle shape, py::handle dtype, py::handle device) {
  const auto sizes = read_value(shape.ptr(), kShape, "shape").to<std::vector<int64_t>>();
  const auto element = read_value(dtype.ptr(), kDType, "dtype").to<DType>();
  return to_pybind(make_tensor_object(empty(sizes, element, read_value(device.ptr(), kDevice, "device").to<Device>())));
}

py::object share_array(py::handle array) {
  const Tensor tensor = read_value(array.ptr(), kTensor, "array").tensor();
  // A view, or a Python kernel would be handed the array in the place of this object.
  return to_pybind(make_tensor_object(tensor.as_strided(tensor.sizes(), tensor.strides())));
}

void translate_exception(std::exception_ptr exception) {
  try {
    std::rethrow_exception(std::move(exception));
  } catch (const Error&) {
    set_python_error();
  } catch (const PythonError&) {
    set_python_error();
  }
}

void bind(py::module_& module) {
  // pybind11's signatures would say `object`. A docstring that starts with one gives it to help() and inspect.
  py::options options;
  options.disable_function_signatures();

  module.attr("VERSION") = OPMUX_VERSION;
  module.attr("ABI") = OPMUX_ABI;
  module.attr("Error") = to_pybind(create_error_type());
  module.attr("Tensor") = to_pybind(create_tensor_type());
  module.attr("Function") = to_pybind(create_function_type());
  py::register_local_exception_translator(translate_exception);
  install_gate();
  CallArguments::out_keyword = interned("out");

  module.def("empty", new_tensor, py::arg("shape"), py::arg("dtype") = "float32", py::arg("device") = "cpu",
             "empty(shape, dtype='float32', device='cpu')\n--\n\n"
             "An uninitialised opmux.Tensor. One with no elements is resized when it is passed as `out`.");
  module.def("from_dlpack", share_array, py::arg("array"),
             "from_dlpack(array)\n--\n\nAn opmux.Tensor that shares the memory of any array.");
  bind_dispatcher(module);
  bind_heuristics(module);
  bind_torch(module);
  bind_tuning(module);
}

}  // namespace
}  // namespace opmux::python

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) { opmux::python::bind(module); }
