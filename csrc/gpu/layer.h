// What the parts of the GPU layer share. layer.cpp has the overview.
#pragma once

#include <opmux/gpu/runtime.h>

#pragma GCC visibility push(hidden)

namespace opmux::gpu::detail {

/// Clears a failure, which the GPU runtime would otherwise report again after the next launch.
inline bool succeeded(Status status) noexcept {
  if (status == OPMUX_GPU_NAME(Success)) return true;
  static_cast<void>(OPMUX_GPU_NAME(GetLastError)());
  return false;
}

template <class Attribute>
int attribute(Attribute name, int index) {
  int value = 0;
  check(OPMUX_GPU_NAME(DeviceGetAttribute)(&value, name, index), "describe the GPU");
  return value;
}

/// A stream together with its GPU, since the null stream is a different one on each.
struct Queue {
  int device;
  Stream stream;
};

/// The id of the graph capture that a stream is part of. `Elsewhere` means that the stream must not be used now: it is
/// the default stream, and another that it would wait for is being captured.
enum class Capture : uint64_t { None = 0, Elsewhere = UINT64_MAX };

/// `stream` must belong to the current device.
inline Capture capture_of(Stream stream) noexcept {
  auto status = OPMUX_GPU_NAME(StreamCaptureStatusNone);
  unsigned long long id = 0;
  const Status answer = OPMUX_GPU_NAME(StreamGetCaptureInfo)(stream, &status, &id);
  // Any other failure, such as a fault in an earlier kernel, is left for the next call to report.
  if (!succeeded(answer))
    return answer == OPMUX_GPU_NAME(ErrorStreamCaptureImplicit) ? Capture::Elsewhere : Capture::None;
  return status == OPMUX_GPU_NAME(StreamCaptureStatusNone) ? Capture::None : static_cast<Capture>(id + 1);
}

/// For a scope, lets this thread make calls that a capture on another stream would forbid.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept { exchange(); }
  ~RelaxedCapture() { exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  void exchange() noexcept { succeeded(OPMUX_GPU_NAME(ThreadExchangeStreamCaptureMode)(&mode_)); }

  OPMUX_GPU_NAME(StreamCaptureMode) mode_ = OPMUX_GPU_NAME(StreamCaptureModeRelaxed);
};

class Event {
 public:
  explicit Event(unsigned flags = OPMUX_GPU_NAME(EventDisableTiming)) {
    check(OPMUX_GPU_NAME(EventCreateWithFlags)(&event_, flags), "create an event");
  }
  /// The GPU runtime keeps the event alive while a stream waits for it.
  ~Event() { succeeded(OPMUX_GPU_NAME(EventDestroy)(event_)); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  OPMUX_GPU_NAME(Event_t) get() const { return event_; }

 private:
  OPMUX_GPU_NAME(Event_t) event_ = nullptr;
};

// memory.cpp

/// Memory for work on `queue`, whose device must be current.
void* allocate(Queue queue, size_t bytes);
/// Frees on the queue that allocated.
void deallocate(void* data) noexcept;
/// Keeps `tensor` alive until the work that is on `stream` now has run. Its device must be current.
void hold_until_done(const Tensor& tensor, Stream stream);

// strided.cu, which only the GPU's compiler can build

/// Copies between any two layouts. Both tensors must be on the current device.
void copy_strided(const Tensor& to, const Tensor& from);
/// Sets each element to the bytes at `element`. The tensor must be on the current device.
void fill_strided(const Tensor& tensor, const void* element);

}  // namespace opmux::gpu::detail

#pragma GCC visibility pop
