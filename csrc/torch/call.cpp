#include "call.h"

#include <opmux/detail/checks.h>
#include <opmux/detail/declaration.h>

#include <algorithm>
#include <atomic>
#include <vector>

namespace opmux::torch {
namespace {

bool is_misaligned(const Schema& schema, const Argument& argument, const TorchTensor& tensor) {
  if (schema.declaration == nullptr) return false;
  for (const detail::DeclaredTensor& declared : schema.declaration->arguments) {
    if (&schema.arguments[declared.index] == &argument)
      return reinterpret_cast<uintptr_t>(tensor.data) % declared.alignment != 0;
  }
  return false;
}

/// For an argument that a kernel has kept. It holds the storage, not the tensor, since a tensor's storage can change.
void keep_storage(TorchTensor& tensor) noexcept {
  tensor.owns_handle =
      shim().reinterpret(tensor.handle, tensor.ndim, tensor.sizes, tensor.strides(), 0, &tensor.handle) == 0;
}

}  // namespace

Host& host() {
  static Host without_python = {detail::dispatch, aten::bump_version, [](const Operator&) { throw; }, false};
  return without_python;
}

struct Call::TensorPool {
  static constexpr size_t kCapacity = 64;
  /// The pool that no call is using, or null. A call that finds none, being nested or concurrent, makes its own.
  static inline std::atomic<TensorPool*> idle{nullptr};

  std::vector<std::unique_ptr<TorchTensor>> tensors;
  std::vector<std::unique_ptr<TorchGenerator>> generators;
};

Call::Call(const Operator& op, Role role) : op_(op), role_(role), pool_(TensorPool::idle.exchange(nullptr)) {
  if (OPMUX_DETAIL_UNLIKELY(pool_ == nullptr)) pool_ = std::make_unique<TensorPool>();
}

Call::~Call() {
  for (size_t i = 0; i < operands_.size(); ++i) {
    std::unique_ptr<TorchTensor>& tensor = pool_->tensors[i];
    if (!tensor->is_shared() && !tensor->owns_handle) continue;
    // A kernel has kept it, or it owns a copy, so it cannot be reused.
    if (!tensor->owns_handle) keep_storage(*tensor);
    tensor.release()->release();
  }
  if (OPMUX_DETAIL_UNLIKELY(pool_->tensors.size() > TensorPool::kCapacity))
    pool_->tensors.resize(TensorPool::kCapacity);
  if (OPMUX_DETAIL_UNLIKELY(!pool_->generators.empty())) pool_->generators.clear();
  pool_.reset(TensorPool::idle.exchange(pool_.release()));
}

Value Call::borrow(Handle handle, const Argument& argument) {
  if (OPMUX_DETAIL_UNLIKELY(operands_.size() == pool_->tensors.size())) pool_->tensors.emplace_back();
  std::unique_ptr<TorchTensor>& pooled = pool_->tensors[operands_.size()];
  if (OPMUX_DETAIL_UNLIKELY(pooled == nullptr)) pooled = std::make_unique<TorchTensor>();
  TorchTensor* const tensor = pooled.get();
  tensor->handle = handle;
  operands_.push_back({tensor, &argument, handle});
  describe(handle, *tensor, argument.is_mutable);
  OPMUX_CHECK(tensor->device.type != DeviceType::CUDA || shim().has_gpus(),
              "it is on a GPU, but the loaded libtorch shows no stream for it");
  return value_of(*tensor);
}

Value Call::borrow(GeneratorHandle generator) {
  return pool_->generators.emplace_back(std::make_unique<TorchGenerator>(generator))->handle();
}

uint64_t Call::element_count() const {
  uint64_t count = 0;
  for (const Operand& operand : operands_) count += static_cast<uint64_t>(operand.tensor->numel);
  return count;
}

void Call::run(Span<const Value> arguments, Span<Value> results) {
  const bool only_writes = op_.schema().has(detail::Trait::ReturnsArguments);
  if (role_ == Role::Twin) {
    undo_dropped_copies();
  } else {
    if (!host().handles_autograd) refuse_derivatives();
    // Versions are bumped first, since a kernel may write and then throw.
    for (const Operand& operand : operands_) {
      if (operand.argument->is_mutable) host().bump_version(operand.given);
    }
  }
  host().dispatch(op_, arguments.data(), results.data());
  for (const auto [tensor, argument, given] : operands_) {
    if (tensor->handle != given && argument->is_mutable) shim().check(shim().copy(given, tensor->handle, 0), "copy");
  }
  if (!only_writes) separate_results(op_.schema(), arguments, results, role_ == Role::Twin);
}

OwnedHandle Call::give(Tensor tensor, Span<const Value> arguments) const {
  if (OwnedHandle made = take_allocation(tensor)) return made;
  if (!tensor.defined()) {  // such as a gradient that was not asked for
    Handle undefined = nullptr;
    shim().check(shim().new_undefined(&undefined), "make an undefined tensor");
    return OwnedHandle(undefined);
  }
  if (const Tensor* viewed = find_viewed(arguments, tensor)) {
    const auto& owner = static_cast<const TorchTensor&>(detail::TensorAccess::impl(*viewed));
    if (OwnedHandle view = make_view(owner.handle, *viewed, tensor)) return view;
  }
  return to_torch(std::move(tensor));
}

/// An operator that only writes to tensors on the CPU allocates only temporaries, for which opmux's allocator is
/// faster.
bool Call::serves(Device device) const {
  const auto is_on_cpu = [](const Operand& operand) { return operand.tensor->device.is_cpu(); };
  const bool only_writes_on_cpu = op_.schema().has(detail::Trait::ReturnsArguments) && !operands_.empty() &&
                                  std::all_of(operands_.begin(), operands_.end(), is_on_cpu);
  return !only_writes_on_cpu && TorchCaller::serves(device);
}

void Call::refuse_derivatives() const {
  if (!shim().is_grad_enabled()) return;
  for (const Operand& operand : operands_) {
    OPMUX_CHECK(!aten::has_derivative(operand.given), op_.name(), ": ", operand.argument->name,
                " requires grad or has a tangent, and the operator has no derivative; use NoGradGuard or detach()");
  }
}

/// Inductor removes copies that change no value, which can leave an argument overlapping another or misaligned. This
/// copies such arguments again.
void Call::undo_dropped_copies() {
  for (const Operand& operand : operands_) {
    if (OPMUX_DETAIL_UNLIKELY(needs_copy(operand))) {
      TorchTensor& tensor = *operand.tensor;
      shim().check(shim().clone_with_strides(operand.given, &tensor.handle), "copy an argument");
      tensor.owns_handle = true;
      describe(tensor.handle, tensor, true);
    }
  }
}

bool Call::needs_copy(const Operand& operand) const {
  const auto is_clobbered_by = [&](const Operand& written) {
    return written.argument->is_mutable && written.tensor->extent.meets(operand.tensor->extent) &&
           detail::overlaps_illegally(op_.schema(), *written.argument, value_of(*written.tensor).tensor(),
                                      *operand.argument, value_of(*operand.tensor).tensor());
  };
  return is_misaligned(op_.schema(), *operand.argument, *operand.tensor) ||
         (!operand.argument->is_mutable && std::any_of(operands_.begin(), operands_.end(), is_clobbered_by));
}

void rethrow_unreadable(const Operator& op, const Argument& argument) {
  try {
    throw;
  } catch (const TypeError& error) {
    detail::fail<TypeError>(op.name(), ": ", error.what());
  } catch (const Error& error) {
    detail::fail(op.name(), ": ", argument.name, " cannot be used: ", error.what());
  }
}

}  // namespace opmux::torch
