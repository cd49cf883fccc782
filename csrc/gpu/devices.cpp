// The layer as the runtime sees it, and its registration.
#include <opmux/dlpack.h>

#include "layer.h"

namespace opmux::gpu {
namespace {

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
  std::string architecture(int index) const override { return detail::properties(index).architecture; }
  int core_count(int index) const override { return detail::properties(index).core_count; }
  int32_t dlpack_device_type() const override { return kVendor; }

  void* current_stream(int index) const override { return detail::current_queue(index).stream; }
  void order_streams(int index, void* stream, void* earlier) override {
    const detail::Queue later{index, static_cast<Stream>(stream)};
    const detail::Queue first{index, static_cast<Stream>(earlier)};
    const DeviceGuard guard({DeviceType::CUDA, index});
    // An event across the edge of a capture would end it. Whoever replays the graph orders it with other streams.
    const detail::Capture capture = detail::capture_of(later.stream);
    if (capture != detail::Capture::Elsewhere && capture == detail::capture_of(first.stream)) {
      detail::order_queues(later, first);
    }
  }
  void hold_until_done(const Tensor& tensor, void* stream) override {
    detail::hold_until_done(tensor, static_cast<Stream>(stream));
  }

  bool is_capturing(int index) const override {
    const DeviceGuard guard({DeviceType::CUDA, index});
    return detail::capture_of(detail::current_queue(index).stream) != detail::Capture::None;
  }
  std::unique_ptr<Stopwatch> make_stopwatch(int index) override { return detail::make_stopwatch(index); }

  void* allocate(int index, size_t bytes) override { return detail::allocate(index, bytes); }
  void deallocate(int /*index*/, void* data) noexcept override { detail::deallocate(data); }
  void copy_bytes(void* to, Device to_device, const void* from, Device from_device, size_t bytes) override {
    detail::copy_bytes(to, to_device, from, from_device, bytes);
  }
  void copy(const Tensor& to, const Tensor& from) override { detail::copy(to, from); }
};

using opmux::detail::vendor_name;

/// The first copy of the layer in a process serves all libraries of its vendor.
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

}  // namespace

DeviceInterface& devices() {
  static DeviceInterface& registered = register_or_join();
  return registered;
}

}  // namespace opmux::gpu
