#include "scramble.h"

#include <algorithm>
#include <cstring>

namespace opmux::detail {
namespace {

constexpr int64_t kElementsFromHost = 1 << 16;

/// The device copies most of it, so that a large workspace needs no twin on the host.
void scramble_vector(const Tensor& vector) {
  const auto part = [&](int64_t start, int64_t count) { return vector.as_strided({count}, {1}, start); };
  int64_t filled = std::min(vector.numel(), kElementsFromHost);
  scramble(part(0, filled));
  for (; filled < vector.numel(); filled *= 2) {
    const int64_t count = std::min(filled, vector.numel() - filled);
    copy(part(filled, count), part(0, count));
  }
}

}  // namespace

void scramble(const Tensor& tensor) {
  if (tensor.numel() == 0 || tensor.device().is_meta()) return;
  const Tensor nonsense = empty(tensor.sizes(), tensor.dtype());
  const int byte = tensor.dtype() == DType::Bool ? 1 : 0x40;
  std::memset(nonsense.mutable_raw_data(), byte, tensor.numel() * element_size(tensor.dtype()));
  copy(tensor, nonsense);
}

void scramble_if_unshared(const Value& result) {
  if (result.is_list()) std::for_each(result.list().begin(), result.list().end(), scramble_if_unshared);
  if (result.is_tensor() && TensorAccess::impl(result.tensor()).is_exclusive()) scramble(result.tensor());
}

/// Lets the outer caller answer until the end of the scope.
class ScrambledAllocations::StepAside {
 public:
  explicit StepAside(const ScrambledAllocations& caller) : caller_(caller) { caller_.is_aside_ = true; }
  ~StepAside() { caller_.is_aside_ = false; }
  StepAside(const StepAside&) = delete;
  StepAside& operator=(const StepAside&) = delete;

 private:
  const ScrambledAllocations& caller_;
};

void* ScrambledAllocations::stream(int index) const {
  const StepAside aside(*this);
  return current_stream(index);
}

Tensor ScrambledAllocations::allocate(const TensorImpl& layout, Device device) const {
  const StepAside aside(*this);
  Tensor memory = empty({layout.reach_above / element_size(layout.dtype)}, layout.dtype, device);
  if (!is_capturing(device)) scramble_vector(memory);
  return memory;
}

}  // namespace opmux::detail
