#include "registration.h"

#include <opmux/detail/library.h>
#include <opmux/torch.h>

#include <map>
#include <mutex>

#include "ivalue.h"
#include "trampolines.h"

namespace opmux::torch {
namespace {

/// What torch shows as the source file of a registration.
constexpr const char* kSource = "opmux";

struct Kernel {
  const Operator& op;
  Role role;
  /// The types of the arguments, as they were declared to torch.
  std::vector<Type> types;
  std::vector<size_t> results;
};

/// Takes the arguments off the stack, which the results will overwrite, and frees them, since a kernel owns them.
class OwnedArguments {
 public:
  OwnedArguments(Span<const Type> types, const StableIValue* stack)
      : types_(types), ivalues_(Span<const StableIValue>(stack, types.size())) {}
  OwnedArguments(const OwnedArguments&) = delete;
  OwnedArguments& operator=(const OwnedArguments&) = delete;
  ~OwnedArguments() {
    const Type* type = types_.data();
    for (const StableIValue ivalue : ivalues_) {
      if (type->kind != Type::Kind::Tensor) {
        free_ivalue(ivalue, *type);
      } else if (ivalue != 0) {
        shim().delete_handle(from_ivalue<Handle>(ivalue));
      }
      ++type;
    }
  }

  StableIValue operator[](size_t index) const { return ivalues_[index]; }
  /// Gives up ownership of a tensor that is returned. It stays valid until the kernel ends.
  StableIValue take(size_t index) { return std::exchange(ivalues_[index], 0); }

 private:
  Span<const Type> types_;
  detail::SmallVector<StableIValue, 12> ivalues_;
};

class ArgumentHandles final : public HandleReader {
 public:
  ArgumentHandles(Call& call, const Argument& argument) : call_(call), argument_(argument) {}

  Value read(Handle tensor) const override { return call_.borrow(tensor, argument_); }
  Value read(GeneratorHandle generator) const override { return call_.borrow(generator); }

 private:
  Call& call_;
  const Argument& argument_;
};

Value read_argument(const Kernel& kernel, const Argument& argument, const Type& type, StableIValue ivalue,
                    Call& call) try {
  if (type.kind == Type::Kind::Tensor) return call.borrow(from_ivalue<Handle>(ivalue), argument);
  if (type.kind != argument.type->kind && ivalue == 0) return argument.default_value();
  return read_ivalue(ivalue, type, ArgumentHandles(call, argument));
} catch (const Error&) {
  rethrow_unreadable(kernel.op, argument);
}

void run_kernel(StableIValue* stack, const void* context) {
  const auto& kernel = *static_cast<const Kernel*>(context);
  const Schema& schema = kernel.op.schema();
  try {
    OwnedArguments owned(kernel.types, stack);
    Call call(kernel.op, kernel.role);
    detail::SmallVector<Value, 12> arguments;
    for (size_t i = 0; i < kernel.types.size(); ++i)
      arguments.emplace_made(
          [&] { return read_argument(kernel, schema.arguments[i], kernel.types[i], owned[i], call); });
    detail::SmallVector<Value, 2> results(schema.results.size());
    call.run(arguments, results);
    for (const size_t index : kernel.results) {
      const Result& result = schema.results[index];
      const auto give = [&](Tensor tensor) { return call.give(std::move(tensor), arguments); };
      if (result.argument >= 0) {
        *stack++ = owned.take(result.argument);
      } else if (result.type->kind == Type::Kind::Tensor) {
        *stack++ = to_ivalue(give(std::move(results[index]).take_tensor()).release());
      } else {
        *stack++ = make_ivalue(results[index], *result.type, give);
      }
    }
  } catch (...) {
    host().rethrow(kernel.op);
  }
}

void refuse_lazy_tensor(StableIValue* stack, const void* context) {
  const auto& kernel = *static_cast<const Kernel*>(context);
  const Operator& op = kernel.op;
  try {
    const OwnedArguments owned(kernel.types, stack);
    detail::fail(op.name(), ": an argument has the negative or conjugate bit set; use resolve_neg() or resolve_conj()");
  } catch (...) {
    host().rethrow(op);
  }
}

}  // namespace

void Registrations::define(const TorchSchema& schema, Role role) {
  LibraryHandle library = nullptr;
  shim().check(shim().open_fragment(schema.name_space().c_str(), kSource, 0, &library), "open a namespace");
  libraries_.emplace_back(library);
  const std::string text = schema.name(role) + schema.signature(role, true);
  if (shim().define(library, text.c_str()) != 0)
    shim().fail(detail::concat("define ", schema.name_space(), "::", text));
}

void Registrations::add_kernel(const TorchSchema& schema, Role role) {
  implement(schema, role, "CompositeExplicitAutograd", false);
}

void Registrations::refuse_lazy_tensors(const TorchSchema& schema, Role role) {
  for (const char* key : {"Negative", "Conjugate"}) implement(schema, role, key, true);
}

void Registrations::implement(const TorchSchema& schema, Role role, const char* key, bool refuses) {
  LibraryHandle library = nullptr;
  shim().check(shim().open_kernels(schema.name_space().c_str(), key, kSource, 0, &library), "open a namespace");
  libraries_.emplace_back(library);
  // Never freed, like its trampoline.
  const auto* kernel = new Kernel{schema.op(), role, schema.stack_types(role), schema.results(role)};
  const StackKernel trampoline = make_trampoline(refuses ? refuse_lazy_tensor : run_kernel, kernel);
  shim().check(shim().implement(library, schema.name(role).c_str(), trampoline, kOldestVersion), "take a kernel");
}

void Registrations::keep() {
  for (auto& library : libraries_) library.release();  // NOLINT(bugprone-unused-return-value): never freed
}

void register_library(std::string_view library, std::string_view torch_namespace) {
  static std::mutex mutex;
  static std::map<const Operator*, std::string> namespaces;
  const std::lock_guard lock(mutex);
  std::vector<TorchSchema> added;
  Registrations registrations;
  for (const Operator* op : detail::operators_of_library(library)) {
    // An operator from another namespace stays there if its name would clash with one of the library's own.
    const std::string_view name = op->name().substr(0, op->name().find('.'));
    const std::string namesake = detail::concat(library, name.substr(name.find("::")));
    const bool is_shadowed = name != namesake && !list_operators(namesake).empty();
    const TorchSchema schema(*op, is_shadowed ? std::string_view() : torch_namespace);
    if (const auto earlier = namespaces.find(op); earlier != namespaces.end()) {
      OPMUX_CHECK(earlier->second == schema.name_space(), op->name(), " is already registered with torch, as ",
                  earlier->second, "::", schema.name(Role::Public));
      continue;
    }
    for (const Role role : {Role::Public, Role::Twin}) {
      if (role == Role::Twin && !schema.has_twin()) continue;
      registrations.define(schema, role);
      registrations.add_kernel(schema, role);
      if (schema.has_alias_marks()) registrations.refuse_lazy_tensors(schema, role);
    }
    added.push_back(schema);
  }
  registrations.keep();
  for (const TorchSchema& schema : added) namespaces.emplace(&schema.op(), schema.name_space());
}

}  // namespace opmux::torch
