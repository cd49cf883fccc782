// Keeps memory that holds the right answer already from covering for a config that does not write it.
#pragma once

#include <opmux/device_interface.h>
#include <opmux/value.h>

namespace opmux::detail {

/// Fills a tensor with a value that is finite, not zero, and unlikely to be right.
void scramble(const Tensor& tensor);

/// For a result that is about to be freed, since the next run is likely to be given its memory.
void scramble_if_unshared(const Value& result);

/// While one exists, new tensors are scrambled, since any freed block may hold an earlier result. The outer caller
/// still supplies the memory and the streams. It misses what a kernel allocates on a thread or a stream of its own.
class ScrambledAllocations final : Caller {
 private:
  class StepAside;

  bool serves(Device /*device*/) const override { return !is_aside_; }
  void* stream(int index) const override;
  Tensor allocate(const TensorImpl& layout, Device device) const override;

  mutable bool is_aside_ = false;
};

}  // namespace opmux::detail
