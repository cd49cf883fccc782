// Devices: the names of their types, each backend's DeviceInterface, the thread's Callers, and DeviceGuard.
#include <opmux/device.h>
#include <opmux/device_interface.h>
#include <opmux/dlpack.h>
#include <opmux/error.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <optional>

#include "process_state.h"

namespace opmux {

// Names

namespace {

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lowered;
}

bool is_identifier(std::string_view lowered) {
  return !lowered.empty() && lowered[0] >= 'a' &&
         lowered.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

/// Entries are only added, and each is complete before `count` includes it, so readers need no lock.
struct DeviceTypeNames {
  std::array<std::string, detail::kMaxDeviceTypes> names{"CPU", "Meta", "CUDA", "Undefined"};
  std::atomic<unsigned> count{static_cast<unsigned>(DeviceType::Undefined) + 1};

  std::optional<DeviceType> find(std::string_view name) const {
    const std::string wanted = lower_case(name);
    // As in PyTorch, an AMD GPU is a CUDA device.
    if (wanted == "rocm" || wanted == "hip") return DeviceType::CUDA;
    for (unsigned i = 0; i < count.load(std::memory_order_acquire); ++i) {
      if (lower_case(names[i]) == wanted) return static_cast<DeviceType>(i);
    }
    return std::nullopt;
  }

  std::string listing() const {
    std::string text;
    for (unsigned i = 0; i < count.load(std::memory_order_acquire); ++i) {
      if (static_cast<DeviceType>(i) != DeviceType::Undefined) text += (i == 0 ? "" : ", ") + lower_case(names[i]);
    }
    return text;
  }
};

DeviceTypeNames& type_names() { return detail::process_wide<DeviceTypeNames>(); }

int parse_index(std::string_view digits, std::string_view whole) {
  int16_t index = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
  OPMUX_CHECK(error == std::errc() && end == digits.data() + digits.size() && index >= 0, "the device `", whole,
              "` has no valid index");
  return index;
}

}  // namespace

DeviceType device_type(std::string_view backend) {
  DeviceTypeNames& types = type_names();
  const detail::StateLock lock;
  const std::optional<DeviceType> found = types.find(backend);
  OPMUX_CHECK(found != DeviceType::Undefined && is_identifier(lower_case(backend)), "`", backend,
              "` cannot name a backend");
  if (found) return *found;
  const unsigned index = types.count;
  OPMUX_CHECK(index < types.names.size(), "no room for the backend `", backend, "` beside ", types.listing());
  types.names[index] = backend;
  types.count.store(index + 1, std::memory_order_release);
  return static_cast<DeviceType>(index);
}

unsigned detail::device_type_count() { return type_names().count.load(std::memory_order_acquire); }

std::string_view to_string(DeviceType type) {
  const auto index = static_cast<unsigned>(type);
  return index < detail::device_type_count() ? std::string_view(type_names().names[index]) : "Unknown";
}

Device parse_device(std::string_view text) {
  const size_t colon = text.find(':');
  const std::optional<DeviceType> type = type_names().find(text.substr(0, colon));
  OPMUX_CHECK(type && type != DeviceType::Undefined, "unknown device `", text, "`; the backends are ",
              type_names().listing());
  return {*type, colon == std::string_view::npos ? Device::kCurrent : parse_index(text.substr(colon + 1), text)};
}

std::string to_string(Device device) {
  const std::string name = lower_case(to_string(device.type));
  return device.type <= DeviceType::Meta || device.index < 0 ? name : detail::concat(name, ":", device.index);
}

// Device interfaces

namespace {

std::array<std::atomic<DeviceInterface*>, detail::kMaxDeviceTypes> interfaces{};

/// On a busy machine, the wall time of a run includes other programs' time slices. If the thread was preempted but
/// never blocked, the process's CPU time is a second upper bound, which leaves those slices out.
class HostStopwatch final : public Stopwatch {
 public:
  void start() override {
    usage_at_start_ = detail::platform::cpu_usage();
    start_ = std::chrono::steady_clock::now();
  }

  double stop() override {
    const double wall = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    const detail::platform::CpuUsage usage = detail::platform::cpu_usage();
    const bool was_only_preempted =
        usage.preemptions != usage_at_start_.preemptions && usage.waits == usage_at_start_.waits;
    return was_only_preempted ? std::min(wall, usage.seconds - usage_at_start_.seconds) : wall;
  }

 private:
  std::chrono::steady_clock::time_point start_;
  detail::platform::CpuUsage usage_at_start_{};
};

}  // namespace

Stopwatch::~Stopwatch() = default;

std::unique_ptr<Stopwatch> detail::make_host_stopwatch() { return std::make_unique<HostStopwatch>(); }

DeviceInterface::~DeviceInterface() = default;

bool DeviceInterface::has_context(int /*index*/) const { return true; }
std::string DeviceInterface::model(int /*index*/) const { return {}; }
int DeviceInterface::core_count(int /*index*/) const { return 1; }

void* DeviceInterface::current_stream(int /*index*/) const { return nullptr; }

void DeviceInterface::order_streams(int /*index*/, void* /*stream*/, void* /*earlier*/) {}

void DeviceInterface::hold_until_done(const Tensor& /*tensor*/, void* /*stream*/) {}

void DeviceInterface::synchronize(int /*index*/) {}

bool DeviceInterface::is_capturing(int /*index*/) const { return false; }

std::unique_ptr<Stopwatch> DeviceInterface::make_stopwatch(int /*index*/) { return detail::make_host_stopwatch(); }

int32_t DeviceInterface::dlpack_device_type() const { return dlpack::kExtension; }

void register_device_interface(DeviceType type, DeviceInterface& devices) {
  const auto index = static_cast<unsigned>(type);
  OPMUX_CHECK(type > DeviceType::Meta && type != DeviceType::Undefined && index < detail::device_type_count(),
              "the backend ", type, " cannot have a device interface");
  DeviceInterface* earlier = nullptr;
  OPMUX_CHECK(interfaces[index].compare_exchange_strong(earlier, &devices) || earlier == &devices, "the backend ", type,
              " already has a device interface");
}

DeviceInterface* detail::find_device_interface(DeviceType type) noexcept {
  const auto index = static_cast<unsigned>(type);
  return index < interfaces.size() ? interfaces[index].load(std::memory_order_acquire) : nullptr;
}

DeviceInterface& device_interface(DeviceType type) {
  DeviceInterface* devices = detail::find_device_interface(type);
  OPMUX_CHECK(devices != nullptr, "no loaded library provides devices for the backend ", type);
  return *devices;
}

// Callers and guards

namespace {

thread_local const detail::Caller* innermost_caller = nullptr;
thread_local DeviceGuard* innermost_guard = nullptr;

}  // namespace

detail::Caller::Caller() noexcept : outer_(std::exchange(innermost_caller, this)) {}

detail::Caller::~Caller() { innermost_caller = outer_; }

const detail::Caller* detail::Caller::find(Device device) {
  const Caller* caller = innermost_caller;
  while (caller != nullptr && !caller->serves(device)) caller = caller->outer_;
  return caller;
}

void* detail::Caller::current_stream(int index) {
  const Caller* caller = find({DeviceType::CUDA, index});
  return caller != nullptr ? caller->stream(index) : nullptr;
}

Tensor detail::Caller::allocate_current(const TensorImpl& layout, Device device) {
  const Caller* caller = find(device);
  return caller != nullptr ? caller->allocate(layout, device) : Tensor();
}

const detail::Framework* detail::Caller::current_framework() {
  for (const Caller* caller = innermost_caller; caller != nullptr; caller = caller->outer_) {
    if (const Framework* framework = caller->framework()) return framework;
  }
  return nullptr;
}

void detail::watch_launches(LaunchCheck check) noexcept {
  DeviceGuard* guard = innermost_guard;
  if (guard == nullptr) return;
  guard->note_failed_launch();
  if (std::exchange(guard->check_, check) == check) return;
  try {
    check();
  } catch (...) {  // NOLINT(bugprone-empty-catch): an error that earlier code left behind is not this scope's
  }
}

/// Must precede each of opmux's own calls of the GPU runtime: before ROCm 7, a successful call erases the last error.
void DeviceGuard::note_failed_launch() noexcept {
  try {
    if (check_ != nullptr) check_();
  } catch (...) {
    if (!failed_launch_) failed_launch_ = std::current_exception();
  }
}

void DeviceGuard::enter(Device device) {
  const bool switches = device.index != Device::kCurrent;
  if (!switches && detail::find_device_interface(device.type) == nullptr) return;
  if (innermost_guard != nullptr) innermost_guard->note_failed_launch();
  DeviceInterface& devices = device_interface(device.type);
  previous_ = devices.current_device();
  if (switches && previous_ != device.index) devices.set_device(device.index);
  devices_ = &devices;
  exceptions_at_entry_ = std::uncaught_exceptions();
  outer_ = std::exchange(innermost_guard, this);
}

void DeviceGuard::leave() {
  innermost_guard = outer_;
  note_failed_launch();
  try {
    // The kernel may have switched devices itself, so ask again.
    if (devices_->current_device() != previous_ && (outer_ != nullptr || devices_->has_context(previous_)))
      devices_->set_device(previous_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): a broken device fails the next call too, where it can be reported
  }
  if (failed_launch_ && std::uncaught_exceptions() == exceptions_at_entry_) std::rethrow_exception(failed_launch_);
}

}  // namespace opmux
