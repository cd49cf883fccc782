// XLA's memory as tensors, and what XLA lends to a kernel: its result buffers, its stream and its scratch memory.
#pragma once

#include <opmux/detail/small_vector.h>
#include <opmux/device_interface.h>

#include <vector>

#include "arguments.h"
#include "ffi.h"

namespace opmux::jax {

/// Allocating a TensorImpl for each buffer would cost a third of a call, so each thread reuses some. Calls may nest,
/// and take them as from a stack.
struct BufferPool {
  std::vector<Tensor> tensors;
  size_t used = 0;
};

/// The scope of one custom call. While it exists, a new tensor that fits a result buffer is placed in that buffer. So
/// any kernel writes straight into XLA's result, whether opmux or the kernel itself allocates it.
class XlaCaller final : detail::Caller {
 public:
  XlaCaller(const ffi::CallFrame& frame, bool is_on_gpu, BufferPool& pool);
  XlaCaller(const XlaCaller&) = delete;
  XlaCaller& operator=(const XlaCaller&) = delete;
  ~XlaCaller() override;

  Device device() const { return device_; }

  /// The caller holds a reference to each tensor that it makes, by which it can tell whether another is left.
  detail::TensorImpl& wrap(const ffi::Buffer& buffer, ReversedDimensions layout, bool is_writable);
  /// Offers a result buffer to allocations.
  void offer(detail::TensorImpl& result) { offered_.push_back(&result); }
  void withdraw_offers() { offered_.clear(); }
  /// Whether something still refers to one of the buffers, which XLA is about to reuse.
  bool is_any_buffer_kept() const;

 private:
  bool serves(Device device) const override { return device == device_; }
  void* stream(int /*index*/) const override { return stream_; }
  Tensor allocate(const detail::TensorImpl& layout, Device device) const override;
  Span<Tensor> buffers() const { return {pool_.tensors.data() + first_buffer_, pool_.used - first_buffer_}; }
  Tensor allocate_scratch(int64_t bytes) const;
  void free_unused_scratch() const noexcept;
  bool succeeded(ffi::Error* error) const noexcept;

  const ffi::CallFrame& frame_;
  BufferPool& pool_;
  size_t first_buffer_;
  Device device_;
  void* stream_ = nullptr;
  detail::SmallVector<detail::TensorImpl*, 4> offered_;
  mutable std::vector<Tensor> scratch_;
};

}  // namespace opmux::jax
