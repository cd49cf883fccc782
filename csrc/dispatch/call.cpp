// The slow path of a call: boxed calls, hand-written kernels, and the full checks behind the wrappers' inline ones.
#include "call.h"

#include <opmux/detail/checks.h>
#include <opmux/detail/match.h>
#include <opmux/detail/overlap.h>
#include <opmux/device_interface.h>
#include <opmux/operator.h>

#include <algorithm>

#include "kernel.h"

namespace opmux {
namespace detail {

// Devices and overlap

namespace {

/// Whether the schema lets the mutable argument `written` share memory with `other`.
bool is_sharing_allowed(const Schema& schema, const TensorUse& written, const TensorUse& other) {
  if (written.argument == other.argument) return false;
  if ((written.argument->alias_sets & other.argument->alias_sets) != 0) return true;
  if (other.argument->is_mutable) return false;
  const bool replaces_first = other.argument == schema.arguments.data() && written.argument->is_out;
  const bool elementwise = schema.has(Trait::Pointwise) || (replaces_first && schema.has(Trait::HasInPlaceForm));
  return elementwise && is_same_view(*written.tensor, *other.tensor);
}

void check_apart(const Schema& schema, const TensorUse& a, const TensorUse& b) {
  if (!a.argument->is_mutable && !b.argument->is_mutable) return;
  const bool blame_a = a.argument->is_mutable && (!b.argument->is_mutable || a.argument > b.argument);
  const TensorUse& written = blame_a ? a : b;
  const TensorUse& other = blame_a ? b : a;
  if (!overlaps_illegally(schema, *written.argument, *written.tensor, *other.argument, *other.tensor)) return;
  fail(written.name(), " overlaps ", other.name(), " in memory, so writing it could change ", other.name());
}

Extent extent(const TensorUse& use) { return TensorAccess::impl(*use.tensor).extent; }

}  // namespace

bool overlaps_illegally(const Schema& schema, const Argument& written_argument, const Tensor& written,
                        const Argument& other_argument, const Tensor& other) {
  return !is_sharing_allowed(schema, {&written_argument, &written, -1}, {&other_argument, &other, -1}) &&
         may_overlap(written, other);
}

void check_devices_in_full(const Operator& op, Span<const Value> tensors) {
  const TensorUses uses = tensor_uses(op.schema(), tensors);
  for (const TensorUse& use : uses) OPMUX_CHECK(use.tensor->defined(), use.name(), " is an undefined tensor");
  check_one_device<Tensor>(uses);
}

void check_writes_in_full(const Operator& op, Span<const Value> tensors) {
  TensorUses uses = tensor_uses(op.schema(), tensors);
  for (const TensorUse& use : uses) {
    OPMUX_CHECK(use.tensor->defined(), use.name(), " is an undefined tensor");
    if (!use.argument->is_mutable) continue;
    OPMUX_CHECK(use.tensor->is_writable(), use.name(), " is read-only, but the operator writes to it");
    OPMUX_CHECK(!may_overlap_itself(*use.tensor), use.name(), " overlaps itself in memory: it has shape ",
                use.tensor->sizes(), " and strides ", use.tensor->strides());
  }
  // In order of address, only neighbours need comparing, which keeps long lists cheap.
  std::sort(uses.begin(), uses.end(),
            [](const TensorUse& a, const TensorUse& b) { return extent(a).begin < extent(b).begin; });
  for (const TensorUse* a = uses.begin(); a != uses.end(); ++a) {
    for (const TensorUse* b = a + 1; b != uses.end() && extent(*b).begin < extent(*a).end; ++b) {
      check_apart(op.schema(), *a, *b);
    }
  }
}

void add_context(Error& error, const Operator& op, Span<const Value> tensors) {
  std::string subject;
  for (const TensorUse& use : tensor_uses(op.schema(), tensors)) {
    if (&TensorAccess::impl(*use.tensor) != ErrorAccess::subject(error)) continue;
    // A tensor that is passed twice is more likely at fault as the output.
    if (subject.empty() || use.argument->is_mutable) subject = use.name();
  }
  ErrorAccess::add_context(error, op.name(), subject);
}

// Running a kernel

namespace {

[[noreturn]] void fail_missing(const Operator& op, Span<const Value> arguments, DeviceType backend) {
  for (const TensorUse& use : tensor_uses(op.schema(), arguments)) {
    OPMUX_CHECK(use.tensor->defined(), use.name(), " is an undefined tensor");
  }
  std::string served;
  for (const KernelInfo& row : dispatch_table(op)) {
    if (row.reason != "missing" && row.reason != "fallback") served += (served.empty() ? "" : ", ") + row.backend;
  }
  fail<NotImplementedError>("no kernel for ", backend, "; ",
                            served.empty() ? "none is registered" : "it has kernels for ", served);
}

void fill_returned_arguments(const Schema& schema, const Value* arguments, Value* results) {
  for (const Result& result : schema.results) {
    if (result.argument >= 0) *results = arguments[result.argument];
    ++results;
  }
}

/// Makes the checks and sets the guard that a generated wrapper would, around a hand-written kernel.
void run_hand_written(const Operator& op, const Kernel& kernel, const BoxedKernel& function,
                      Span<const Value> arguments, Value* results) {
  const Schema& schema = op.schema();
  const bool on_backend = !is_composite(kernel.key);
  if (on_backend && !schema.has(Trait::NoDeviceCheck)) check_devices_in_full(op, arguments);
  check_writes_in_full(op, arguments);
  std::optional<Match> match;
  if (schema.declaration != nullptr) match.emplace(op, arguments);
  const Device device =
      on_backend && !schema.has(Trait::NoDeviceGuard) ? find_kernel_device(schema, arguments) : Device();
  const DeviceGuard guard(find_device_interface(device.type) != nullptr ? device : Device());

  SmallVector<Value> returned(schema.results.size());
  if (match && schema.declaration->is_extended) {
    function(op, with_contiguous_inputs(*schema.declaration, arguments), returned);
  } else {
    function(op, arguments, returned);
  }
  if (schema.has(Trait::ReturnsArguments)) return;
  fill_returned_arguments(schema, arguments.data(), returned.data());
  for (size_t i = 0; i < returned.size(); ++i) {
    require_type(schema.results[i], i, returned[i]);
    results[i] = returned[i];  // a copy, in case the kernel stored a borrowed value
  }
  if (match) match->check_results(returned);
}

std::atomic<Interceptor> current_interceptor{nullptr};

/// Checks the arguments' types and returns them. If defaults were left out, the full list is built in `storage`.
const Value* checked_arguments(const Operator& op, Span<const Value> given, size_t result_count,
                               SmallVector<Value>& storage) try {
  const Schema& schema = op.schema();
  if (given.size() > schema.arguments.size()) {
    fail<TypeError>("takes ", schema.arguments.size(), " arguments, but was given ", given.size());
  }
  if (result_count != schema.results.size()) {
    fail<TypeError>("has ", schema.results.size(), " results, but was given room for ", result_count);
  }
  for (size_t i = 0; i < given.size(); ++i) require_type(schema.arguments[i], given[i]);
  if (given.size() == schema.arguments.size()) return given.data();
  for (const Argument& argument : schema.arguments) {
    const size_t index = storage.size();
    storage.push_back(index < given.size() ? Value::borrow(given[index]) : argument.default_value());
  }
  return storage.data();
} catch (Error& error) {
  ErrorAccess::add_context(error, op.name(), {});
  throw;
}

}  // namespace

void InterceptedCall::proceed(Value* results) const {
  for (;;) {
    const Kernel& kernel = static_cast<const Entry&>(op).kernel(slot);
    if (kernel.wrapper != nullptr)
      return op.schema().adapters->call_typed(kernel.wrapper, op, arguments.data(), results);
    try {
      if (&kernel == &missing_kernel()) {
        fail_missing(op, arguments, slot == kNoDeviceSlot ? DeviceType::CPU : static_cast<DeviceType>(slot));
      }
      // If the function has expired, its kernel was just removed, so read the slot again.
      if (const auto function = kernel.function.lock())
        return run_hand_written(op, kernel, *function, arguments, results);
    } catch (Error& error) {
      add_context(error, op, arguments);
      throw;
    }
  }
}

void set_interceptor(Interceptor interceptor) {
  const bool had_one = current_interceptor.exchange(interceptor) != nullptr;
  if (had_one != (interceptor != nullptr)) add_observers(had_one ? -1 : 1);
}

void dispatch(const Operator& op, const Value* arguments, Value* results) {
  DeviceFinder finder;
  finder.see_each_boxed({arguments, op.schema().arguments.size()});
  OperatorAccess::dispatch(op, finder.slot(), arguments, results);
}

Device kernel_device_in_full(const Operator& op, Span<const Value> placed) {
  SmallVector<Value> arguments;
  const Value* next = placed.begin();
  for (const Argument& argument : op.schema().arguments) {
    arguments.push_back(holds_device(argument) ? Value::borrow(*next++) : Value());
  }
  return find_kernel_device(op.schema(), arguments);
}

void check_direct_call(const Operator& op, DeviceType backend, Span<const Value> placed) {
  if (OperatorAccess::is_observed(op)) note_call(op);
  DeviceFinder call;
  call.see_each_boxed(placed);
  const Device device = call.device();
  // A Meta function reads only shapes, so it takes tensors on any device.
  if (device.type == backend || (backend == DeviceType::Meta && device.type != DeviceType::Undefined)) return;
  const Value* value = placed.begin();
  for (const Argument& argument : op.schema().arguments) {
    if (!holds_device(argument)) continue;
    DeviceFinder own;
    own.see_boxed(*value++);
    OPMUX_CHECK(!own.found() || own.device() != device, op.name(), ": ", argument.name, " is on ", device,
                ", but this function is for ", backend);
  }
}

}  // namespace detail

void Operator::call_with_checks(Span<const Value> arguments, Span<Value> results) const {
  detail::SmallVector<Value> storage;
  const Value* complete = detail::checked_arguments(*this, arguments, results.size(), storage);
  detail::dispatch(*this, complete, results.data());
  if (returns_arguments_) return_arguments(complete, results.data());
}

void Operator::dispatch_slowly(unsigned slot, const Value* arguments, Value* results) const {
  if (detail::OperatorAccess::is_observed(*this)) detail::note_call(*this);
  const detail::InterceptedCall intercepted{*this, slot, {arguments, argument_count_}};
  const detail::Interceptor around = detail::current_interceptor.load(std::memory_order_acquire);
  around != nullptr ? around(intercepted, results) : intercepted.proceed(results);
}

void Operator::return_arguments(const Value* arguments, Value* results) const {
  detail::fill_returned_arguments(schema(), arguments, results);
}

std::vector<Value> Operator::call(Span<const Value> arguments) const {
  std::vector<Value> results(schema().results.size());
  call(arguments, results);
  return results;
}

void Operator::require_signature(const std::string& signature) const {
  const std::string expected = detail::kernel_signature(schema());
  if (signature != expected)
    detail::fail<TypeError>(name(), ": the typed signature is ", expected, ", not ", signature);
}

}  // namespace opmux
