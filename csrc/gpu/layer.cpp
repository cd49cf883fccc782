// The GPU layer: the DeviceInterface for CUDA and HIP, from one source.
//
// It is linked into each library that has GPU kernels, and the first copy that loads registers itself with the runtime
// (anchor.cpp). Work goes on the stream of the thread's Caller, or else on the default stream. Memory is allocated and
// freed in stream order. While a graph is captured, the layer avoids every call that would invalidate the capture.
#include "layer.h"

#include <opmux/dlpack.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace opmux::gpu {
namespace detail {
namespace {

// Devices

/// Clears a failure, which the GPU runtime would otherwise report again after the next launch.
bool succeeded(Status status) noexcept {
  if (status == OPMUX_GPU_NAME(Success)) return true;
  static_cast<void>(OPMUX_GPU_NAME(GetLastError)());
  return false;
}

/// Zero if there is no driver.
int device_count() {
  static const int count = [] {
    int found = 0;
    return succeeded(OPMUX_GPU_NAME(GetDeviceCount)(&found)) ? found : 0;
  }();
  return count;
}

int current_device() {
  int index = 0;
  // Without a GPU, only the status of the count says why.
  if (device_count() == 0) check(OPMUX_GPU_NAME(GetDeviceCount)(&index), "find a GPU");
  check(OPMUX_GPU_NAME(GetDevice)(&index), "find a GPU");
  return index;
}

void check_exists(int index) {
  OPMUX_CHECK(index >= 0 && index < device_count(), "there is no device cuda:", index, "; the backend has ",
              device_count());
}

void set_device(int index) {
  check_exists(index);
  check(OPMUX_GPU_NAME(SetDevice)(index), "switch to the GPU");
}

struct Properties {
  std::string architecture;
  std::string model;
  int core_count;
  int warp_size;
  bool has_memory_pools;
};

template <class Attribute>
int attribute(Attribute name, int index) {
  int value = 0;
  check(OPMUX_GPU_NAME(DeviceGetAttribute)(&value, name, index), "describe the GPU");
  return value;
}

#ifdef OPMUX_GPU_CUDA
Properties ask_driver(int index) {
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, index), "describe the GPU");
  return {opmux::detail::concat("sm_", attribute(cudaDevAttrComputeCapabilityMajor, index),
                                attribute(cudaDevAttrComputeCapabilityMinor, index)),
          device.name, attribute(cudaDevAttrMultiProcessorCount, index), attribute(cudaDevAttrWarpSize, index),
          attribute(cudaDevAttrMemoryPoolsSupported, index) != 0};
}
#else
Properties ask_driver(int index) {
  hipDeviceProp_t device{};
  check(hipGetDeviceProperties(&device, index), "describe the GPU");
  const std::string with_features = device.gcnArchName;  // such as gfx90a:sramecc+:xnack-
  return {with_features.substr(0, with_features.find(':')), device.name, device.multiProcessorCount, device.warpSize,
          attribute(hipDeviceAttributeMemoryPoolsSupported, index) != 0};
}
#endif

/// Asks the driver once for each device.
const Properties& properties(int index) {
  struct Known {
    std::once_flag asked;
    Properties properties;
  };
  check_exists(index);
  static Known* const known = new Known[device_count()];  // never destroyed: tensors may outlive main
  std::call_once(known[index].asked, [&] { known[index].properties = ask_driver(index); });
  return known[index].properties;
}

// Streams

/// A stream together with its GPU, since the null stream is a different one on each.
struct Queue {
  int device;
  Stream stream;
};

Queue current_queue(int index) { return {index, static_cast<Stream>(opmux::detail::Caller::current_stream(index))}; }

/// The id of the graph capture that a stream is part of. `Elsewhere` means that the stream must not be used now: it is
/// the default stream, and another that it would wait for is being captured.
enum class Capture : uint64_t { None = 0, Elsewhere = UINT64_MAX };

/// `stream` must belong to the current device.
Capture capture_of(Stream stream) noexcept {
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

/// Makes later work on `queue` wait for the work that is on `earlier` now.
void order_queues(Queue queue, Queue earlier) {
  if (queue.device == earlier.device && queue.stream == earlier.stream) return;
  const DeviceGuard on_earlier({DeviceType::CUDA, earlier.device});
  const Event event;
  check(OPMUX_GPU_NAME(EventRecord)(event.get(), earlier.stream), "record an event");
  const DeviceGuard on_later({DeviceType::CUDA, queue.device});
  check(OPMUX_GPU_NAME(StreamWaitEvent)(queue.stream, event.get(), 0), "make a stream wait");
}

/// Its events belong to the device that is current when it is constructed.
class EventStopwatch final : public Stopwatch {
 public:
  explicit EventStopwatch(int index) : device_(DeviceType::CUDA, index) {}

  void start() override {
    const DeviceGuard guard(device_);
    record(start_);
  }
  double stop() override {
    const DeviceGuard guard(device_);  // also makes the enclosing guard check for a failed launch
    record(stop_);
    const RelaxedCapture relaxed;
    check(OPMUX_GPU_NAME(EventSynchronize)(stop_.get()), "wait for a kernel");
    float milliseconds = 0;
    check(OPMUX_GPU_NAME(EventElapsedTime)(&milliseconds, start_.get(), stop_.get()), "time a kernel");
    return milliseconds / 1e3;
  }

 private:
  void record(const Event& event) const {
    check(OPMUX_GPU_NAME(EventRecord)(event.get(), current_queue(device_.index).stream), "record an event");
  }

  Device device_;
  Event start_{OPMUX_GPU_NAME(EventDefault)};
  Event stop_{OPMUX_GPU_NAME(EventDefault)};
};

// Memory, for callers that have no allocator

struct Block {
  void* data;
  Queue queue;
  Capture capture;
  bool is_pooled;
};

/// The live allocations. The GPU runtime is never called under the mutex.
class Blocks {
 public:
  void add(const Block& block) {
    const std::lock_guard lock(mutex_);
    live_.insert_or_assign(block.data, block);
  }
  /// Removes and returns the block at `data`, together with those whose release was deferred.
  std::vector<Block> take(void* data) {
    const std::lock_guard lock(mutex_);
    std::vector<Block> taken = std::exchange(deferred_, {});
    if (const auto node = live_.extract(data)) taken.push_back(node.mapped());
    return taken;
  }
  void defer(const Block& block) {
    const std::lock_guard lock(mutex_);
    deferred_.push_back(block);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<void*, Block> live_;
  std::vector<Block> deferred_;
};

Blocks& blocks() {
  static auto* const all = new Blocks;  // never destroyed: tensors may outlive main
  return *all;
}

/// Returns false if freeing the block now would break a capture: a graph may free only what it has allocated.
bool try_release(const Block& block) {
  const DeviceGuard guard({DeviceType::CUDA, block.queue.device});
  const Capture capture = capture_of(block.queue.stream);
  if (capture != Capture::None && capture != block.capture) return false;
  const RelaxedCapture relaxed;
  succeeded(block.is_pooled ? OPMUX_GPU_NAME(FreeAsync)(block.data, block.queue.stream)
                            : OPMUX_GPU_NAME(Free)(block.data));
  return true;
}

// Copies

/// Waits for the copy, since the host may read or free its side at once.
void copy_with_host(void* to, const void* from, size_t bytes, Device gpu, OPMUX_GPU_NAME(MemcpyKind) direction) {
  const DeviceGuard guard(gpu);
  const Queue queue = current_queue(gpu.index);
  OPMUX_CHECK(capture_of(queue.stream) == Capture::None, "a copy between ", gpu,
              " and the cpu waits for the stream, and so cannot be made while a graph is captured");
  const RelaxedCapture relaxed;
  check(OPMUX_GPU_NAME(MemcpyAsync)(to, from, bytes, direction, queue.stream), "copy between the GPU and the cpu");
  check(OPMUX_GPU_NAME(StreamSynchronize)(queue.stream), "copy between the GPU and the cpu");
}

/// The source's stream waits too, so that it cannot overwrite or reuse memory that is still being read.
void copy_between_gpus(void* to, Queue target, const void* from, Queue source, size_t bytes) {
  order_queues(target, source);
  check(OPMUX_GPU_NAME(MemcpyPeerAsync)(to, target.device, from, source.device, bytes, target.stream),
        "copy between GPUs");
  order_queues(source, target);
}

// The interface

#ifdef OPMUX_GPU_CUDA
constexpr int32_t kVendor = dlpack::kCuda;
#else
constexpr int32_t kVendor = dlpack::kRocm;
#endif

class Gpus final : public DeviceInterface {
 public:
  int device_count() const override { return detail::device_count(); }
  int current_device() const override { return detail::current_device(); }
  void set_device(int index) override { detail::set_device(index); }
  std::string architecture(int index) const override { return properties(index).architecture; }
  std::string model(int index) const override { return properties(index).model; }
  int core_count(int index) const override { return properties(index).core_count; }
  int32_t dlpack_device_type() const override { return kVendor; }

  void* current_stream(int index) const override { return current_queue(index).stream; }
  void order_streams(int index, void* stream, void* earlier) override {
    const Queue later{index, static_cast<Stream>(stream)};
    const Queue first{index, static_cast<Stream>(earlier)};
    const DeviceGuard guard({DeviceType::CUDA, index});
    // An event that crosses the boundary of a capture would invalidate it. Whoever replays the graph orders it.
    const Capture capture = capture_of(later.stream);
    if (capture != Capture::Elsewhere && capture == capture_of(first.stream)) {
      order_queues(later, first);
    }
  }
  void hold_until_done(const Tensor& tensor, void* stream) override {
    const DeviceGuard guard(tensor.device());
    // Whoever replays a graph keeps its inputs alive.
    if (capture_of(static_cast<Stream>(stream)) != Capture::None) return;
    // This runs on a thread of the GPU runtime, from which the runtime must not be called.
    const auto drop = [](Stream /*stream*/, Status /*status*/, void* held) { delete static_cast<Tensor*>(held); };
    auto held = std::make_unique<Tensor>(tensor);
    check(OPMUX_GPU_NAME(StreamAddCallback)(static_cast<Stream>(stream), drop, held.get(), 0),
          "add a callback to the stream");
    static_cast<void>(held.release());  // NOLINT(bugprone-unused-return-value): the callback owns it
  }

  bool is_capturing(int index) const override {
    const DeviceGuard guard({DeviceType::CUDA, index});
    return capture_of(current_queue(index).stream) != Capture::None;
  }
  std::unique_ptr<Stopwatch> make_stopwatch(int index) override {
    const DeviceGuard guard({DeviceType::CUDA, index});
    return std::make_unique<EventStopwatch>(index);
  }

  void* allocate(int index, size_t bytes) override {
    const Queue queue = current_queue(index);
    Block block{nullptr, queue, capture_of(queue.stream), properties(index).has_memory_pools};
    OPMUX_CHECK(block.is_pooled || block.capture == Capture::None, "cuda:", index,
                " has no memory pools, so nothing can be allocated on it while a graph is captured");
    const RelaxedCapture relaxed;
    const Status status = block.is_pooled ? OPMUX_GPU_NAME(MallocAsync)(&block.data, bytes, queue.stream)
                                          : OPMUX_GPU_NAME(Malloc)(&block.data, bytes);
    if (status != OPMUX_GPU_NAME(Success)) {
      fail(status, opmux::detail::concat("allocate ", bytes, " bytes on cuda:", index).c_str());
    }
    blocks().add(block);
    return block.data;
  }

  void deallocate(int /*index*/, void* data) noexcept override try {
    for (const Block& block : blocks().take(data)) {
      if (!try_release(block)) blocks().defer(block);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the device or the runtime has gone, and the memory with it
  }

  void copy_bytes(void* to, Device to_device, const void* from, Device from_device, size_t bytes) override {
    if (to_device.is_cpu()) return copy_with_host(to, from, bytes, from_device, OPMUX_GPU_NAME(MemcpyDeviceToHost));
    if (from_device.is_cpu()) return copy_with_host(to, from, bytes, to_device, OPMUX_GPU_NAME(MemcpyHostToDevice));
    const DeviceGuard guard(to_device);
    const Queue target = current_queue(to_device.index);
    if (to_device != from_device) return copy_between_gpus(to, target, from, current_queue(from_device.index), bytes);
    check(OPMUX_GPU_NAME(MemcpyAsync)(to, from, bytes, OPMUX_GPU_NAME(MemcpyDeviceToDevice), target.stream),
          "copy on the GPU");
  }

  void copy(const Tensor& to, const Tensor& from) override {
    if (to.numel() == 0) return;
    if (to.is_contiguous() && from.is_contiguous()) {
      const auto bytes = static_cast<size_t>(to.numel() * element_size(to.dtype()));
      return copy_bytes(to.mutable_raw_data(), to.device(), from.raw_data(), from.device(), bytes);
    }
    if (to.device() == from.device()) {
      const DeviceGuard guard(to.device());
      return copy_strided(to, from);
    }
    // Only contiguous memory moves between devices. Each side packs or unpacks its own.
    opmux::copy(to, to.is_contiguous() ? from.contiguous() : from.clone(to.device()));
  }

  void fill_elements(const Tensor& tensor, const void* element) override {
    const auto* bytes = static_cast<const unsigned char*>(element);
    const int64_t width = element_size(tensor.dtype());
    if (!tensor.is_contiguous() || std::count(bytes, bytes + width, bytes[0]) != width)
      return fill_strided(tensor, element);
    check(OPMUX_GPU_NAME(MemsetAsync)(tensor.mutable_raw_data(), bytes[0], static_cast<size_t>(tensor.numel() * width),
                                      current_queue(tensor.device().index).stream),
          "fill a tensor on the GPU");
  }
};

using opmux::detail::vendor_name;

/// Registers this copy of the layer, unless another for the same vendor came first, which then serves all libraries.
DeviceInterface& register_or_join() {
  static auto* const own = new Gpus;  // never destroyed: tensors may outlive main
  try {
    register_device_interface(DeviceType::CUDA, *own);
  } catch (const Error&) {
    const int32_t present = device_interface(DeviceType::CUDA).dlpack_device_type();
    OPMUX_CHECK(present == kVendor, "this library was built for ", vendor_name(kVendor), ", but one for ",
                vendor_name(present), " is already loaded; a process can use the GPUs of only one vendor");
  }
  return device_interface(DeviceType::CUDA);
}

void check_launches() { check(OPMUX_GPU_NAME(GetLastError)(), "launch a kernel"); }

}  // namespace

void fail(Status status, const char* action) {
  succeeded(status);
  const std::string message = opmux::detail::concat("cannot ", action, ": ", OPMUX_GPU_NAME(GetErrorString)(status),
                                                    " (", OPMUX_GPU_NAME(GetErrorName)(status), ")");
  if (status == OPMUX_GPU_NAME(ErrorMemoryAllocation)) throw opmux::detail::OutOfMemory(message);
  throw Error(message);
}

Stream stream_for_launch() {
  devices();  // throws if the streams are the other vendor's
  opmux::detail::watch_launches(check_launches);
  return current_queue(current_device()).stream;
}

}  // namespace detail

int warp_size() { return detail::properties(detail::current_device()).warp_size; }

DeviceInterface& devices() {
  static DeviceInterface& registered = detail::register_or_join();
  return registered;
}

}  // namespace opmux::gpu
