#include "scramble.h"

#include <cstring>

namespace opmux::detail {

void scramble(const Tensor& tensor) {
  if (tensor.numel() == 0 || tensor.device().is_meta()) return;
  const Tensor nonsense = empty(tensor.sizes(), tensor.dtype());
  const int byte = tensor.dtype() == DType::Bool ? 1 : 0x40;
  std::memset(nonsense.mutable_raw_data(), byte, tensor.numel() * element_size(tensor.dtype()));
  copy(tensor, nonsense);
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
  scramble(memory);
  return memory;
}

}  // namespace opmux::detail
