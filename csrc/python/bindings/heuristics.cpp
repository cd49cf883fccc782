// opmux._core.heuristics: the registry, and the C++ halves of the classes of opmux.heuristics.
#include "../gil.h"
#include "../heuristic_lookup.h"
#include "../heuristic_values.h"
#include "../names.h"
#include "../python_heuristic.h"
#include "bindings.h"

namespace opmux::python {
namespace {

using namespace py::literals;
using Name = std::optional<std::string_view>;

const KernelInputs& inputs_in(py::handle capsule) { return unbox<KernelInputs>(capsule.ptr()); }

py::dict describe_inputs(py::handle capsule) {
  const KernelInputs& inputs = inputs_in(capsule);
  py::list nodes;
  py::list dtypes;
  py::dict scalars;
  for (const Tensor& tensor : inputs.nodes()) {
    nodes.append(to_pybind(tensor_to_python(tensor)));
    dtypes.append(to_string(tensor.dtype()));
  }
  for (const auto& [name, value] : inputs.scalars()) scalars[py::str(name)] = to_pybind(plain_value_to_python(value));
  return py::dict("nodes"_a = nodes, "dtypes"_a = dtypes, "scalars"_a = scalars, "shapes"_a = inputs.shapes_hinted(),
                  "strides"_a = inputs.strides_hinted(), "device_type"_a = inputs.device_type(),
                  "address"_a = to_pybind(address_of(&inputs)));
}

void bind_inputs(py::module_& module) {
  module.def("make_inputs", [](py::handle tensors, const py::dict& scalars, py::handle out_dtype, py::handle arch) {
    return to_pybind(box(make_inputs(tensors.ptr(), scalars.ptr(), out_dtype.ptr(), arch.ptr())));
  });
  module.def("describe_inputs", describe_inputs);
  module.def("out_dtype_of", [](py::handle inputs) { return to_string(inputs_in(inputs).out_dtype()); });
  module.def("arch_of", [](py::handle inputs) { return inputs_in(inputs).arch(); });
  module.def("dtype_name", [](py::handle object) {
    const std::optional<DType> dtype = read_dtype(object.ptr());
    return dtype ? Name(to_string(*dtype)) : std::nullopt;
  });
}

py::object to_python(bool answer) { return py::bool_(answer); }
py::object to_python(const Config& config) { return to_pybind(config_to_python(config)); }
py::object to_python(const KernelInputs& inputs) { return to_pybind(inputs_to_python(inputs)); }

py::tuple to_python(const HeuristicKey& key) {
  const auto part = [](const std::string& name) { return name.empty() ? Name() : Name(name); };
  return py::make_tuple(key.template_name, part(key.device_type), part(key.op_name));
}

py::tuple to_python(const RegisteredHeuristic& record) {
  return py::make_tuple(to_python(record.key), to_pybind(heuristic_class_to_python(record.heuristic)), record.origin,
                        record.is_override);
}

py::tuple to_python(const RowVerdict& verdict) { return py::make_tuple(verdict.row, verdict.matches, verdict.reason); }

template <class Item>
py::list to_python(const std::vector<Item>& items) {
  py::list list;
  for (const Item& item : items) list.append(to_python(item));
  return list;
}

/// A C++ heuristic may wait for a thread that needs the GIL.
template <class Function>
auto without_gil(Function function) {
  const GilRelease unlocked;
  return function();
}

template <auto Method, class... Rest>
py::object call_method(py::handle instance, py::handle inputs, Rest... rest) {
  const HeuristicPtr& heuristic = unbox<HeuristicPtr>(instance.ptr());
  const KernelInputs& described = inputs_in(inputs);
  return to_python(without_gil([&] { return ((*heuristic).*Method)(described, rest...); }));
}

py::object create_instance(py::handle cls, std::string_view device_type, py::handle subclass) {
  const std::shared_ptr<TemplateConfigHeuristics> created = unbox<HeuristicClassPtr>(cls.ptr())->create(device_type);
  if (!subclass.is_none()) {
    opmux::detail::HeuristicAccess::set_subclass(*created, python_heuristic(Ref::borrow(subclass.ptr())));
  }
  return to_pybind(box<HeuristicPtr>(created));
}

void bind_classes(py::module_& module) {
  using Base = TemplateConfigHeuristics;
  using Op = std::string_view;
  module.attr("BASE_CLASS") = to_pybind(box(heuristic_class<Base>()));
  module.attr("BASE_CLASS_ADDRESS") =
      to_pybind(address_of(opmux::detail::HeuristicAccess::identity(*heuristic_class<Base>())));
  module.def("create_instance", create_instance);
  module.def("should_run", call_method<&Base::should_run>);
  module.def("get_template_configs", call_method<&Base::get_template_configs, Op>);
  module.def("get_template_configs_impl", call_method<&Base::_get_template_configs_impl, Op>);
  module.def("get_extra_kwargs", call_method<&Base::get_extra_kwargs, Op>);
  module.def("adjust_kernel_inputs", call_method<&Base::adjust_kernel_inputs, Op>);
}

py::dict explain_lookup(std::string_view template_name, Name device_type, Name op_name, py::handle inputs) {
  const KernelInputs& described = inputs_in(inputs);
  const Explanation why =
      without_gil([&] { return explain(template_name, device_type.value_or(""), op_name.value_or(""), described); });
  return py::dict("keys_tried"_a = to_python(why.keys_tried),
                  "winner"_a = why.winner ? py::object(to_python(*why.winner)) : py::none(),
                  "rows"_a = to_python(why.rows), "configs"_a = to_python(why.configs), "problem"_a = why.problem,
                  "text"_a = to_string(why));
}

py::object find_class(std::string_view template_name, Name device_type, Name op_name) {
  const auto found = get_registered_heuristic_class(template_name, device_type.value_or(""), op_name.value_or(""));
  return to_pybind(found ? heuristic_class_to_python(found) : Ref::none());
}

void bind_registry(py::module_& module) {
  py::class_<HeuristicScope>(module, "Scope").def("end", &HeuristicScope::end, py::call_guard<Exclusive>());
  module.attr("get_template_heuristic") = to_pybind(create_heuristic_lookup());
  module.def("find_class", find_class);
  module.def("register", [](py::handle cls, std::string_view name, Name device_type, Name op_name, std::string origin) {
    register_template_heuristic(read_heuristic_class(cls.ptr()), name, device_type, true, op_name, {std::move(origin)});
  });
  module.def("override", [](py::handle cls, Name device, const std::vector<TemplateOpPair>& pairs, std::string origin) {
    return override_template_heuristics(device, pairs, read_heuristic_class(cls.ptr()), {std::move(origin)});
  });
  module.def("snapshot", snapshot_registry);
  module.def("clear", clear_registry);
  module.def("listing", [] { return to_python(list_template_heuristics()); });
  module.def("explain", explain_lookup);
}

}  // namespace

void bind_heuristics(py::module_& core) {
  py::module_ module = core.def_submodule("heuristics");
  bind_inputs(module);
  bind_classes(module);
  bind_registry(module);
  route_heuristic_log();
}

}  // namespace opmux::python
