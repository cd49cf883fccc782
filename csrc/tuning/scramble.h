// Keeps memory that holds the right answer already from covering for a config that does not write it.
#pragma once

#include <opmux/device_interface.h>

namespace opmux::detail {

/// Fills a tensor with a value that is finite, not zero, and unlikely to be right.
void scramble(const Tensor& tensor);

/// While one exists, this thread's new tensors are scrambled, since any freed block may hold an earlier result. Their
/// memory, and the streams, are still the outer caller's.
class ScrambledAllocations final : Caller {
 private:
  class StepAside;

  bool serves(Device /*device*/) const override { return !is_aside_; }
  void* stream(int index) const override;
  Tensor allocate(const TensorImpl& layout, Device device) const override;

  mutable bool is_aside_ = false;
};

}  // namespace opmux::detail
