// opmux._core, the one compiled module of the Python package.
//
// Operator calls and arrays use Python's C API directly, in call/, arrays/ and torch/, on top of support/. One
// table-driven function type serves every operator, so a generated module compiles no bindings of its own. Everything
// else is bound with pybind11, in this folder, with one file for each feature. python/opmux adds the public names.
#include "bindings.h"
#include "call/function.h"
#include "call/overload.h"

namespace opmux::python {
namespace {

Ref new_tensor(const Ref& shape, const Ref& dtype, const Ref& device) {
  const auto sizes = read_value(shape.get(), kShape, "shape").to<std::vector<int64_t>>();
  const auto element = read_value(dtype.get(), kDType, "dtype").to<DType>();
  return make_tensor_object(empty(sizes, element, read_value(device.get(), kDevice, "device").to<Device>()));
}

Ref share_array(const Ref& array) {
  const Tensor tensor = read_value(array.get(), kTensor, "array").tensor();
  // Return a view. Otherwise a Python kernel that is called with this object would be given the original array.
  return make_tensor_object(tensor.as_strided(tensor.sizes(), tensor.strides()));
}

void bind(py::module_& module) {
  // pybind11's signatures would say `object`. A docstring that starts with one gives it to help() and inspect.
  py::options options;
  options.disable_function_signatures();

  module.attr("VERSION") = OPMUX_VERSION;
  module.attr("ABI") = OPMUX_ABI;
  module.attr("Error") = create_error_type();
  module.attr("Tensor") = create_tensor_type();
  module.attr("Function") = create_function_type();
  install_gate();
  prepare_array_kinds();
  CallArguments::out_keyword = interned("out");

  module.def("empty", new_tensor, py::arg("shape"), py::arg("dtype") = "float32", py::arg("device") = "cpu",
             "empty(shape, dtype='float32', device='cpu')\n--\n\n"
             "An uninitialised opmux.Tensor. One with no elements is resized when it is passed as `out`.");
  module.def("from_dlpack", share_array, py::arg("array"),
             "from_dlpack(array)\n--\n\nAn opmux.Tensor that shares the memory of any array.");
  bind_casters(module);
  bind_dispatcher(module);
  bind_heuristics(module);
  bind_jax(module);
  bind_torch(module);
  bind_tracing(module);
  bind_tuning(module);
}

}  // namespace
}  // namespace opmux::python

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) { opmux::python::bind(module); }
