// opmux._core.torch: the parts of the adapter in csrc/torch that python/opmux/torch needs to define operators.
#include <opmux/detail/library.h>
#include <opmux/torch.h>

#include "../torch/ivalue.h"
#include "../torch/registration.h"
#include "bindings.h"
#include "call/function.h"
#include "torch/calls.h"
#include "torch/state.h"

namespace opmux::python {
namespace {

using torch::Role;
using torch::TorchSchema;

/// Carries any exception through torch. torch's bindings let a builtin_exception set the Python error itself, so the
/// caller gets the same exception as from a direct call.
class ForwardedError final : public py::builtin_exception {
 public:
  ForwardedError(const Operator& op, const char* message)
      : py::builtin_exception(message), op_(&op), cause_(std::current_exception()) {}

  void set_error() const override {
    try {
      std::rethrow_exception(cause_);
    } catch (...) {
      set_python_error(op_->name());
    }
  }

 private:
  const Operator* op_;
  std::exception_ptr cause_;
};

void rethrow_for_python(const Operator& op) {
  try {
    throw;
  } catch (const std::exception& error) {
    throw ForwardedError(op, error.what());
  } catch (...) {
    throw ForwardedError(op, "a C++ exception of unknown type was thrown");
  }
}

void dispatch_for_python(const Operator& op, const Value* arguments, Value* results) {
  std::optional<GilAcquire> locked;
  if (op.schema().has(detail::Trait::NeverReleaseGil)) locked.emplace();
  detail::dispatch(op, arguments, results);
}

/// Connects the adapter to this interpreter. Returns whether torch's memory is read directly, as on a tested release.
bool attach() {
  torch::shim();
  const TorchState* state = TorchState::find();
  OPMUX_CHECK(state != nullptr, "this release of torch does not show its dispatch keys as opmux expects");
  prepare_for_torch_operators();
  torch::Host& host = torch::host();
  host.dispatch = dispatch_for_python;
  host.rethrow = rethrow_for_python;
  host.handles_autograd = true;
  if (state->internals() != nullptr)
    host.bump_version = [](torch::Handle tensor) { TorchState::find()->bump_version(tensor); };
  return state->internals() != nullptr;
}

/// One torch operator that Python is to define: the public one, or its form that returns nothing.
struct Definition {
  py::dict describe() const;
  Ref add_kernels();
  void remove_kernels() { delete std::exchange(kernels, nullptr); }

  const Schema& own() const { return schema.op().schema(); }
  TorchOperator& in_torch() const { return TorchOperator::of(schema.op()); }
  Ref backend_kernel() const { return make_object_kernel(schema, role); }
  Ref autograd_kernel(Ref fallback) const { return make_object_kernel(schema, role, std::move(fallback)); }
  Ref default_of(size_t index) const {
    const Argument& argument = own().arguments[index];
    return argument_for_torch(nullptr, argument.default_value(), *argument.type);
  }
  Ref name_of_result(size_t index, int32_t number) const {
    const Type& type = *own().results[index].type;
    return argument_to_python(type.leaf() == Type::Kind::DType ? Value(torch::dtype_from_torch(number)) : number, type);
  }
  void set_registered(Ref call, const py::set& kernels, std::vector<Ref> keys) const {
    in_torch().set_registered(std::move(call), Ref::borrow(kernels.ptr()), std::move(keys));
  }

  TorchSchema schema;
  Role role;
  /// Only remove_kernels() frees it, since torch may call the kernels until the process ends.
  torch::Registrations* kernels = nullptr;
};

py::dict Definition::describe() const {
  const bool is_public = role == Role::Public;
  py::list hidden_defaults;
  for (size_t i = 0; is_public && i < own().arguments.size(); ++i) {
    if (torch::hides_default(own().arguments[i])) hidden_defaults.append(i);
  }
  const char* const form_tags[] = {nullptr, "inplace", "out"};
  return py::dict("binary_version"_a = detail::version_of_binary_at(own().name), "namespace"_a = schema.name_space(),
                  "name"_a = schema.name(role), "signature"_a = schema.signature(role),
                  "torch_results"_a = schema.results(role),
                  "form_tag"_a = is_public ? form_tags[static_cast<int>(schema.returns())] : nullptr,
                  "hidden_defaults"_a = hidden_defaults, "has_alias_marks"_a = schema.has_alias_marks(),
                  "can_be_compiled"_a = schema.can_be_compiled(), "twin_name"_a = schema.name(Role::Twin),
                  "twin_signature"_a = schema.has_twin() ? std::optional(schema.signature(Role::Twin)) : std::nullopt);
}

/// Registers the kernels that the shim can carry, the twin's included. Returns any that Python must register, or None.
Ref Definition::add_kernels() {
  torch::Registrations registrations;
  // The shim carries no generator before torch 2.13, and a Python kernel should get the caller's own object.
  const bool needs_objects = schema.needs_packing() || schema.takes_generator();
  if (!needs_objects) registrations.add_kernel(schema, role);
  if (role == Role::Public && schema.has_twin()) {
    registrations.add_kernel(schema, Role::Twin);
    if (schema.has_alias_marks()) registrations.refuse_lazy_tensors(schema, Role::Twin);
  }
  kernels = new torch::Registrations(std::move(registrations));
  return needs_objects ? backend_kernel() : Ref::none();
}

}  // namespace

void bind_torch(py::module_& core) {
  py::module_ module = core.def_submodule("torch");
  module.attr("OLDEST_RELEASE") = std::pair(torch::kOldestMajor, torch::kOldestMinor);
  module.def("attach", attach);
  module.def("resolve", [](py::handle function, const py::tuple& values, const py::tuple& keywords) {
    return resolve_for_torch(function.ptr(), values.ptr(), keywords.ptr());
  });
  module.def("pack_scalar", [](const Ref& number) {
    return torch::pack_scalar(read_value(number.get(), kScalar, "a Scalar").to<Scalar>());
  });
  module.def("unpack_scalar", [](const std::vector<int64_t>& packed) { return torch::unpack_scalar(packed); });
  module.def("set_traced_call", [](py::handle call) { set_traced_call(call.ptr()); });

  py::class_<Definition>(module, "Operator")
      .def(py::init([](std::string_view name, std::string_view name_space, bool is_void) {
        return Definition{TorchSchema(find_operator(name), name_space), is_void ? Role::Void : Role::Public};
      }))
      .def("describe", &Definition::describe)
      .def("default", &Definition::default_of)
      .def("name_of_result", &Definition::name_of_result)
      .def("add_kernels", &Definition::add_kernels)
      .def("remove_kernels", &Definition::remove_kernels)
      .def("backend_kernel", &Definition::backend_kernel)
      .def("autograd_kernel", &Definition::autograd_kernel)
      .def("set_registered", &Definition::set_registered)
      .def("is_overridden", [](const Definition& self) { return self.in_torch().is_overridden(); });
}

}  // namespace opmux::python
