// parallel_for. A loop becomes a Job, from which each thread takes ranges until none is left. The threads are those of
// the calling framework, if there is one, so that two pools never compete for the cores. Otherwise they are our own:
// OpenMP's would not survive fork(), and might be a second runtime beside the framework's.
#include <opmux/detail/platform.h>
#include <opmux/device_interface.h>
#include <opmux/parallel.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

namespace opmux {
namespace detail {
namespace {

constexpr long kMaxThreads = 1024;
/// Several, so that a slow or late thread does not hold up the others.
constexpr int64_t kRangesPerThread = 8;

thread_local bool is_in_job = false;

/// As in OpenMP, the first number of a list counts, and a bad value gives only a warning.
int requested_threads() {
  const std::string value = platform::environment_variable("OMP_NUM_THREADS");
  if (value.empty()) return platform::cpus_of_thread();
  const char* const text = value.c_str();
  char* end = nullptr;
  const long count = std::strtol(text, &end, 10);
  if (count > 0 && (*end == '\0' || *end == ',')) return static_cast<int>(std::min(count, kMaxThreads));
  std::fprintf(stderr, "opmux: ignoring OMP_NUM_THREADS, since `%s` is not a positive number\n", text);
  return platform::cpus_of_thread();
}

int own_thread_count() {
  static std::atomic<int> count = 0;  // the guard of a static's initialiser could stay locked in the child of a fork
  if (count == 0) count = requested_threads();
  return count;
}

/// A loop, cut into ranges whose lengths differ by 1 at most.
class Job {
 public:
  Job(int64_t begin, int64_t count, int64_t ranges, RangeFunction function)
      : function_(function), begin_(begin), ranges_(ranges), length_(count / ranges), longer_(count % ranges) {}

  void work() noexcept {
    is_in_job = true;
    try {
      for (int64_t range = next_++; range < ranges_; range = next_++) function_(start_of(range), start_of(range + 1));
    } catch (...) {
      next_ = ranges_;
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
    is_in_job = false;
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  int64_t start_of(int64_t range) const { return begin_ + range * length_ + std::min(range, longer_); }

  const RangeFunction function_;
  const int64_t begin_;
  const int64_t ranges_;
  const int64_t length_;
  /// How many ranges have one item more than `length_`.
  const int64_t longer_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

/// Never destroyed: its threads sleep until the process ends.
class Pool {
 public:
  /// Returns when the job is done. If the pool is busy with another job, the caller does its own alone.
  void run(Job& job, int helpers) {
    const bool is_shared = offer(job, helpers);
    job.work();
    if (is_shared) withdraw();
  }

 private:
  bool offer(Job& job, int helpers) {
    const std::lock_guard lock(mutex_);
    if (job_ != nullptr) return false;
    start_threads(helpers);
    job_ = &job;
    vacancies_ = helpers;
    for (int i = 0; i < helpers; ++i) offered_.notify_one();
    return true;
  }

  void withdraw() {
    std::unique_lock lock(mutex_);
    vacancies_ = 0;
    all_left_.wait(lock, [this] { return working_ == 0; });
    job_ = nullptr;
  }

  void start_threads(int wanted) try {
    for (; threads_ < wanted; ++threads_) {
      std::thread thread(&Pool::serve, this);
      platform::name_thread(thread, "opmux.stdops");  // the released name, by which tools find these threads
      thread.detach();
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the existing threads can do the job
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      offered_.wait(lock, [this] { return vacancies_ > 0; });
      --vacancies_;
      ++working_;
      lock.unlock();
      job_->work();
      lock.lock();
      if (--working_ == 0) all_left_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable all_left_;
  Job* job_ = nullptr;
  int threads_ = 0;
  int vacancies_ = 0;
  int working_ = 0;
};

std::atomic<Pool*> current_pool = nullptr;

// The child of a fork has none of the pool's threads, and perhaps a locked mutex. So it starts another pool.
[[maybe_unused]] const bool kRestartsPoolInChild = platform::after_fork_in_child([] { current_pool = nullptr; });

Pool& pool() {
  Pool* existing = current_pool;
  if (existing != nullptr) return *existing;
  auto made = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
}

}  // namespace

void run_in_parallel(int64_t begin, int64_t end, int64_t grain, RangeFunction function) {
  OPMUX_CHECK(grain >= 0, "parallel_for cannot have the negative grain ", grain);
  if (begin >= end) return;
  int64_t count = 0;
  OPMUX_CHECK(!__builtin_sub_overflow(end, begin, &count), "parallel_for cannot count from ", begin, " to ", end);
  if (count / 2 < std::max<int64_t>(grain, 1)) return function(begin, end);
  const int64_t most_ranges = count / std::max<int64_t>(grain, 1);
  const auto threads = static_cast<int>(std::min<int64_t>(parallel_threads(), most_ranges));
  if (threads == 1) return function(begin, end);

  Job job(begin, count, threads * std::min(most_ranges / threads, kRangesPerThread), function);
  // In the child of a fork, OpenMP would wait for ever for the threads that its parent had started.
  const Framework* framework = Caller::current_framework();
  if (framework != nullptr && !platform::is_child_of_fork()) {
    framework->run_on_threads(threads, [](void* shared) noexcept { static_cast<Job*>(shared)->work(); }, &job);
  } else {
    pool().run(job, threads - 1);
  }
  job.rethrow_failure();
}

}  // namespace detail

int parallel_threads() {
  if (detail::is_in_job) return 1;
  const detail::Framework* framework = detail::Caller::current_framework();
  return framework != nullptr ? framework->thread_count() : detail::own_thread_count();
}

}  // namespace opmux
