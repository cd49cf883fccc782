// GPU memory for callers that have no allocator, and tensors that are kept alive until the GPU is done with them.
#include <opmux/detail/platform.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "layer.h"

namespace opmux::gpu::detail {

// Allocation

namespace {

using Pool = OPMUX_GPU_NAME(MemPool_t);

/// The device's default pool gives its memory back to the system at each synchronisation, and its settings belong to
/// the whole process. This one keeps what it has. Null if the device has no pools.
Pool create_pool(int index) {
#ifdef OPMUX_GPU_CUDA
  if (attribute(cudaDevAttrMemoryPoolsSupported, index) == 0) return nullptr;
#else
  if (attribute(hipDeviceAttributeMemoryPoolsSupported, index) == 0) return nullptr;
#endif
  OPMUX_GPU_NAME(MemPoolProps) properties{};
  properties.allocType = OPMUX_GPU_NAME(MemAllocationTypePinned);
  properties.location.type = OPMUX_GPU_NAME(MemLocationTypeDevice);
  properties.location.id = index;
  Pool pool = nullptr;
  check(OPMUX_GPU_NAME(MemPoolCreate)(&pool, &properties), "create a memory pool");
  uint64_t kept_bytes = UINT64_MAX;
  check(OPMUX_GPU_NAME(MemPoolSetAttribute)(pool, OPMUX_GPU_NAME(MemPoolAttrReleaseThreshold), &kept_bytes),
        "create a memory pool");
  return pool;
}

Pool pool_of(int index) {
  struct Known {
    std::once_flag created;
    Pool pool = nullptr;
  };
  static Known* const known = new Known[devices().device_count()];  // never destroyed: tensors may outlive main
  std::call_once(known[index].created, [&] { known[index].pool = create_pool(index); });
  return known[index].pool;
}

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

Status allocate_from(Pool pool, Block& block, size_t bytes) {
  const auto attempt = [&] {
    return OPMUX_GPU_NAME(MallocFromPoolAsync)(&block.data, bytes, pool, block.queue.stream);
  };
  const Status status = attempt();
  if (status != OPMUX_GPU_NAME(ErrorMemoryAllocation) || block.capture != Capture::None) return status;
  // The pool may be keeping blocks that are too small. It can release those whose last use is known to be over.
  succeeded(status);
  succeeded(OPMUX_GPU_NAME(StreamSynchronize)(block.queue.stream));
  succeeded(OPMUX_GPU_NAME(MemPoolTrimTo)(pool, 0));
  return attempt();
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

}  // namespace

void* allocate(Queue queue, size_t bytes) {
  const RelaxedCapture relaxed;
  const Pool pool = pool_of(queue.device);  // NOLINT(misc-misplaced-const)
  Block block{nullptr, queue, capture_of(queue.stream), pool != nullptr};
  OPMUX_CHECK(block.is_pooled || block.capture == Capture::None, "cuda:", queue.device,
              " has no memory pools, so nothing can be allocated on it while a graph is captured");
  const Status status =
      block.is_pooled ? allocate_from(pool, block, bytes) : OPMUX_GPU_NAME(Malloc)(&block.data, bytes);
  if (status != OPMUX_GPU_NAME(Success))
    fail(status, opmux::detail::concat("allocate ", bytes, " bytes on cuda:", queue.device).c_str());
  blocks().add(block);
  return block.data;
}

void deallocate(void* data) noexcept try {
  for (const Block& block : blocks().take(data)) {
    if (!try_release(block)) blocks().defer(block);
  }
} catch (...) {  // NOLINT(bugprone-empty-catch): the device or the runtime has gone, and the memory with it
}

// Holding

namespace {

struct Held {
  explicit Held(Tensor held) : tensor(std::move(held)) {}

  /// Also true if the device has failed, since nothing reads the tensor then.
  bool is_done() const {
    // Without a current device, the query would create a context on GPU 0.
    if (!succeeded(OPMUX_GPU_NAME(SetDevice)(tensor.device().index))) return true;
    const RelaxedCapture relaxed;
    const Status status = OPMUX_GPU_NAME(EventQuery)(event.get());
    succeeded(status);
    return status != OPMUX_GPU_NAME(ErrorNotReady);
  }

  Tensor tensor;
  Event event;
};

/// A thread that releases tensors once their events have passed. A callback would stall the stream until the host had
/// run it. Leaving the release to the next call could hold an array for good, and JAX cannot donate a held array.
class Releaser {
 public:
  static Releaser& get() {
    static auto* const only = new Releaser;  // never destroyed: its thread outlives main
    return *only;
  }

  void add(std::list<Held> held) {
    const std::lock_guard lock(mutex_);
    arrivals_.splice(arrivals_.end(), held);
    has_arrivals_.notify_one();
  }

 private:
  static constexpr std::chrono::microseconds kPollInterval{200};
  static inline std::atomic<bool> is_forked{false};

  Releaser() {
    std::thread([this] { run(); }).detach();
    opmux::detail::platform::after_fork_in_child([] { is_forked = true; });
    // The GPU runtime registered its own handler earlier, so this one stops the thread before the runtime shuts down.
    static_cast<void>(std::atexit([] {
      if (!is_forked) get().polling_.lock();
    }));
  }

  [[noreturn]] void run() {
    for (std::list<Held> waiting;; std::this_thread::sleep_for(kPollInterval)) {
      {
        std::unique_lock lock(mutex_);
        has_arrivals_.wait(lock, [&] { return !waiting.empty() || !arrivals_.empty(); });
        waiting.splice(waiting.end(), arrivals_);
      }
      const std::lock_guard lock(polling_);
      // Oldest first, and no further than the first that is still running, so that a long queue costs one query.
      while (!waiting.empty() && waiting.front().is_done()) waiting.pop_front();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_arrivals_;
  std::list<Held> arrivals_;
  std::mutex polling_;
};

}  // namespace

void hold_until_done(const Tensor& tensor, Stream stream) {
  std::list<Held> held;
  check(OPMUX_GPU_NAME(EventRecord)(held.emplace_back(tensor).event.get(), stream), "record an event");
  Releaser::get().add(std::move(held));
}

}  // namespace opmux::gpu::detail
