// Makes the GPU work of a call from Python follow the caller's stream, and use the caller's allocator.
#pragma once

#include <opmux/detail/small_vector.h>
#include <opmux/device_interface.h>
#include <opmux/value.h>

#include <vector>

#include "gpu_library.h"

namespace opmux::python {

/// The library of the first GPU array that shows a stream leads. An argument that was last written on another stream,
/// which happens only when libraries are mixed, is ordered with the leader's before and after the call.
///
/// It is made and destroyed with the GIL. The arguments must outlive it.
class GpuCall final : private opmux::detail::Caller {
 public:
  explicit GpuCall(Span<const Value> arguments);
  ~GpuCall() override;

 private:
  /// Where some of the arguments come from.
  struct Source {
    const GpuLibrary* library;
    int index;
    void* stream;
  };

  void collect(const Value& argument);
  void collect(const Tensor& tensor);
  void order_sources(bool before_call) const;

  bool serves(Device device) const override { return device.type == DeviceType::CUDA && leader_.library != nullptr; }
  void* stream(int index) const override;
  Tensor allocate(const opmux::detail::TensorImpl& layout, Device gpu) const override;

  Source leader_{};
  opmux::detail::SmallVector<Source> sources_;
  /// Arrays of a library that shows no stream. It would reuse their memory as soon as they are dropped.
  std::vector<const Tensor*> held_;
};

/// Makes later work on `stream` wait for this thread's current stream on `gpu`, if that is another.
void hand_over(Device gpu, void* stream);

}  // namespace opmux::python
