// The thread's chain of callers.
#include <opmux/device_interface.h>

namespace opmux::detail {
namespace {

thread_local const Caller* innermost = nullptr;

}  // namespace

Caller::Caller() noexcept : outer_(std::exchange(innermost, this)) {}

Caller::~Caller() { innermost = outer_; }

const Caller* Caller::find(Device device) {
  const Caller* caller = innermost;
  while (caller != nullptr && !caller->serves(device)) caller = caller->outer_;
  return caller;
}

void* Caller::current_stream(int index) {
  const Caller* caller = find({DeviceType::CUDA, index});
  return caller != nullptr ? caller->stream(index) : nullptr;
}

Tensor Caller::allocate_current(const TensorImpl& layout, Device device) {
  const Caller* caller = find(device);
  return caller != nullptr ? caller->allocate(layout, device) : Tensor();
}

}  // namespace opmux::detail
