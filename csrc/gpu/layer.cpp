// The GPU layer: the DeviceInterface for CUDA and HIP, from one source.
//
// It is linked into each library that has GPU kernels, and the first copy that loads registers itself with the runtime
// (anchor.cpp). Work goes on the stream of the thread's Caller, or else on the default stream. Memory is allocated and
// freed in stream order (memory.cpp). While a graph is captured, the layer avoids every call that would invalidate the
// capture.
#include "layer.h"

#include <opmux/detail/platform.h>
#include <opmux/dlpack.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace opmux::gpu {
namespace detail {
namespace {

// Devices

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

struct Properties {
  std::string architecture;
  std::string model;
  int core_count;
  int warp_size;
};

#ifdef OPMUX_GPU_CUDA
Properties ask_driver(int index) {
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, index), "describe the GPU");
  return {opmux::detail::concat("sm_", attribute(cudaDevAttrComputeCapabilityMajor, index),
                                attribute(cudaDevAttrComputeCapabilityMinor, index)),
          device.name, attribute(cudaDevAttrMultiProcessorCount, index), attribute(cudaDevAttrWarpSize, index)};
}

/// Null if the driver lacks it. Linking the driver would stop the library from loading on a machine without one.
void* find_in_driver(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 13000
  constexpr unsigned kSignatureOf = 12000;
  succeeded(cudaGetDriverEntryPointByVersion(name, &function, kSignatureOf, cudaEnableDefault));
#else
  succeeded(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
  return function;
}

/// cudaSetDevice creates the primary context, which takes hundreds of megabytes of the GPU's memory.
bool has_context(int index) {
  using GetState = int (*)(int device, unsigned* flags, int* is_active);
  static const auto get_state = reinterpret_cast<GetState>(find_in_driver("cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int is_active = 0;
  return get_state == nullptr || get_state(index, &flags, &is_active) != 0 || is_active != 0;
}

/// Streams belong to the driver, so any number of runtimes can share them.
void check_single_runtime() {}
#else
Properties ask_driver(int index) {
  hipDeviceProp_t device{};
  check(hipGetDeviceProperties(&device, index), "describe the GPU");
  const std::string with_features = device.gcnArchName;  // such as gfx90a:sramecc+:xnack-
  return {with_features.substr(0, with_features.find(':')), device.name, device.multiProcessorCount, device.warpSize};
}

/// hipSetDevice only notes the index.
bool has_context(int /*index*/) { return true; }

/// A copy of HIP takes another's stream for invalid, and its default stream is not ordered with the other's. torch
/// brings a copy, which serves all libraries that load after it.
void check_single_runtime() {
  static std::atomic<uint64_t> checked_at{0};
  const uint64_t loads = opmux::detail::platform::load_count();
  if (checked_at == loads) return;
  const std::vector<std::string> copies = opmux::detail::platform::loaded_libraries("libamdhip64");
  OPMUX_CHECK(copies.size() < 2, "the process has loaded two HIP runtimes, which cannot share streams: ", copies[0],
              " and ", copies[1],
              "; import the package that brings its own, such as torch, before any other GPU library");
  checked_at = loads;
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

Queue current_queue(int index) {
  check_single_runtime();
  return {index, static_cast<Stream>(opmux::detail::Caller::current_stream(index))};
}

/// Makes later work on `queue` wait for the work that is on `earlier` now.
void order_queues(Queue queue, Queue earlier) {
  if (queue.device == earlier.device && queue.stream == earlier.stream) return;
  const DeviceGuard on_earlier({DeviceType::CUDA, earlier.device});
  const Event event;
  check(OPMUX_GPU_NAME(EventRecord)(event.get(), earlier.stream), "record an event");
  const DeviceGuard on_later({DeviceType::CUDA, queue.device});
  check(OPMUX_GPU_NAME(StreamWaitEvent)(queue.stream, event.get(), 0), "make a stream wait");
}

/// Times work as Triton and Inductor do: it clears a large buffer before each start. That evicts the inputs from the L2
/// cache. It also keeps the GPU busy while the host launches the work, so that the time has no launch latency in it.
///
/// Its events belong to the device that is current when it is constructed.
class EventStopwatch final : public Stopwatch {
 public:
  explicit EventStopwatch(int index) : device_(DeviceType::CUDA, index), buffer_(allocate_buffer(device_)) {}

  void start() override {
    const DeviceGuard guard(device_);
    opmux::fill(buffer_, 0);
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
  /// An H100 has 50 MB of L2, and needs about 90 microseconds to clear 256. A nearly full GPU gets a smaller buffer.
  static Tensor allocate_buffer(Device device) {
    for (int64_t bytes = int64_t{256} << 20;; bytes /= 4) {
      try {
        return opmux::empty({bytes}, DType::UInt8, device);
      } catch (const opmux::detail::OutOfMemory&) {
        if (bytes == 0) throw;
      }
    }
  }

  void record(const Event& event) const {
    check(OPMUX_GPU_NAME(EventRecord)(event.get(), current_queue(device_.index).stream), "record an event");
  }

  Device device_;
  Tensor buffer_;
  Event start_{OPMUX_GPU_NAME(EventDefault)};
  Event stop_{OPMUX_GPU_NAME(EventDefault)};
};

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
  void set_device(int index) override {
    check_exists(index);
    check(OPMUX_GPU_NAME(SetDevice)(index), "switch to the GPU");
  }
  bool has_context(int index) const override { return detail::has_context(index); }
  std::string architecture(int index) const override { return properties(index).architecture; }
  std::string model(int index) const override { return properties(index).model; }
  int core_count(int index) const override { return properties(index).core_count; }
  int32_t dlpack_device_type() const override { return kVendor; }

  void* current_stream(int index) const override { return current_queue(index).stream; }
  void order_streams(int index, void* stream, void* earlier) override {
    check_single_runtime();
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
    detail::hold_until_done(tensor, static_cast<Stream>(stream));
  }
  void synchronize(int index) override {
    const DeviceGuard guard({DeviceType::CUDA, index});
    const RelaxedCapture relaxed;
    check(OPMUX_GPU_NAME(DeviceSynchronize)(), "wait for the GPU");
  }

  bool is_capturing(int index) const override {
    const DeviceGuard guard({DeviceType::CUDA, index});
    return capture_of(current_queue(index).stream) != Capture::None;
  }
  std::unique_ptr<Stopwatch> make_stopwatch(int index) override {
    const DeviceGuard guard({DeviceType::CUDA, index});
    return std::make_unique<EventStopwatch>(index);
  }

  void* allocate(int index, size_t bytes) override { return detail::allocate(current_queue(index), bytes); }
  void deallocate(int /*index*/, void* data) noexcept override { detail::deallocate(data); }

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
