// Chooses the stream on which operators run. It needs no GPU toolkit.
#pragma once

#include <opmux/device_interface.h>

namespace opmux::gpu {

/// Until the end of the scope, this thread's kernels, copies and allocations on one GPU use `stream`, a cudaStream_t
/// or a hipStream_t of that GPU. A tensor is freed on the stream that it was allocated on, which must outlive it.
class StreamGuard final : private opmux::detail::Caller {
 public:
  explicit StreamGuard(void* stream, Device device = DeviceType::CUDA) : stream_(stream), index_(device.index) {
    OPMUX_CHECK(device.type == DeviceType::CUDA, "a stream guard needs a GPU, not ", device);
    if (index_ == Device::kCurrent) index_ = device_interface(device.type).current_device();
  }

 private:
  bool serves(Device device) const override { return device == Device(DeviceType::CUDA, index_); }
  void* stream(int /*index*/) const override { return stream_; }

  void* stream_;
  int index_;
};

}  // namespace opmux::gpu
