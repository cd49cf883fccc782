// A stand-in for the CUDA or the HIP runtime. It records calls and keeps device memory on the host. It runs no kernel.
//
// It has two GPUs of different architectures. A stream is any number: those from 100 belong to the second GPU.
#pragma once

#include <opmux/gpu/runtime.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#define NAME OPMUX_GPU_NAME

namespace stand_in {

using opmux::gpu::Status;
using opmux::gpu::Stream;

inline constexpr int kDeviceCount = 2;
inline constexpr size_t kMemoryBytes = size_t{1} << 32U;
inline constexpr intptr_t kFirstStreamOfSecondDevice = 100;

/// The device's time, in made-up microseconds. A launch takes one for each block, or half of one with a warm L2 cache.
class Timeline {
 public:
  void launch(unsigned blocks) {
    host_ += kLaunchLatency;
    device_ = now() + blocks * (std::exchange(is_warm_, true) ? 0.5 : 1);
  }
  void clear_memory(size_t bytes) {
    device_ = now() + static_cast<double>(bytes) / kBytesPerMicrosecond;
    is_warm_ &= bytes < kL2Bytes;
  }
  void synchronise() { host_ = now(); }
  /// When work that the host gives the device now will start.
  double now() const { return std::max(host_, device_); }

 private:
  static constexpr double kLaunchLatency = 20;
  static constexpr double kBytesPerMicrosecond = 3e6;
  static constexpr size_t kL2Bytes = size_t{50} << 20U;

  double host_ = 0;
  double device_ = 0;
  bool is_warm_ = false;
};

using Graph = std::vector<std::function<void()>>;

/// Only the atomic members may be used by two threads at once.
struct State {
  std::string log;
  Stream captured = nullptr;
  unsigned long long capture_id = 0;
  /// Null in a capture that a test only pretends, with stand_in_capture().
  Graph* graph = nullptr;
  Timeline timeline;
  /// An event has passed once this number has grown.
  std::atomic<int64_t> times_finished{0};
  std::atomic<int> live_events{0};
  /// As after cudaSetDevice(0).
  std::array<std::atomic<bool>, kDeviceCount> has_context{{true, false}};
};

State& state();
extern thread_local int current_device;
extern thread_local Status last_error;

Status fail(Status status);
/// Adds a line: the action, the current device, the stream and the detail. Fails for another device's stream.
Status record(const std::string& action, Stream stream, const std::string& detail = {});
/// What the host waiting for a stream does to the memory pools.
void release_pooled_memory();

/// Does `work` now, or adds it to the graph that `stream` is capturing.
extern "C" void stand_in_submit(Stream stream, const std::function<void()>& work);

}  // namespace stand_in
