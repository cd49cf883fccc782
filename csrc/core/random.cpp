// Finds the generator behind a `Generator?` argument, and takes a seed and an offset from it.
#include <opmux/device_interface.h>
#include <opmux/random.h>

#include <random>
#include <unordered_map>

#include "process_state.h"

namespace opmux {
namespace {

using detail::RandomSource;

/// Philox gives four numbers for each value of its counter, and no two calls should share one.
constexpr uint64_t kNumbersPerCounter = 4;

struct LiveSources : std::unordered_map<Generator, RandomSource*> {};

/// For callers that have no generator. Null until it is needed.
std::atomic<RandomSource*> unseeded_source = nullptr;

// The child of a fork must not repeat its parent's numbers.
[[maybe_unused]] const bool kReseedsInChild = detail::platform::after_fork_in_child([] { unseeded_source = nullptr; });

RandomSource& default_source() {
  if (RandomSource* existing = unseeded_source) return *existing;
  std::random_device entropy;
  // Never freed. Threads that race here each make one, which does no harm.
  const auto* made = new RandomGenerator(uint64_t{entropy()} << 32U | entropy());
  return *(unseeded_source = RandomSource::find(*made));
}

}  // namespace

RandomSource::RandomSource() {
  const detail::StateLock lock;
  detail::process_wide<LiveSources>().emplace(handle(), this);
}

RandomSource::~RandomSource() {
  const detail::StateLock lock;
  detail::process_wide<LiveSources>().erase(handle());
}

RandomSource* RandomSource::find(Generator generator) {
  const detail::StateLock lock;
  const LiveSources& sources = detail::process_wide<LiveSources>();
  const auto found = sources.find(generator);
  return found != sources.end() ? found->second : nullptr;
}

RandomState RandomGenerator::reserve(uint64_t count) {
  uint64_t offset = offset_;
  do {
    OPMUX_CHECK(count <= UINT64_MAX - offset, "the generator has fewer than ", count, " numbers left");
  } while (!offset_.compare_exchange_weak(offset, offset + count));
  return {seed_, offset};
}

RandomState reserve_random(std::optional<Generator> generator, Device device, int64_t count) {
  OPMUX_CHECK(count >= 0, "cannot reserve ", count, " random numbers");
  if (const DeviceInterface* devices = detail::find_device_interface(device.type)) {
    OPMUX_CHECK(!devices->is_capturing(device.index == Device::kCurrent ? devices->current_device() : device.index),
                "cannot reserve random numbers while ", device,
                " captures a graph, since each replay would repeat them");
  }
  const uint64_t rounded =
      (static_cast<uint64_t>(count) + kNumbersPerCounter - 1) / kNumbersPerCounter * kNumbersPerCounter;
  if (!generator) {
    const detail::Framework* framework = detail::Caller::current_framework();
    return framework != nullptr ? RandomState{framework->draw_seed(), 0} : default_source().reserve(rounded);
  }
  RandomSource* source = RandomSource::find(*generator);
  OPMUX_CHECK(source != nullptr, "the Generator ", static_cast<uintptr_t>(*generator),
              " is only a number; pass a framework's generator, such as NumPy's, or a live opmux::RandomGenerator");
  return source->reserve(rounded);
}

}  // namespace opmux
