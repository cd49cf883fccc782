#include "threads.h"

#include <opmux/detail/platform.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace stdops {
namespace {

namespace platform = opmux::detail::platform;

constexpr long kMaxThreads = 1024;

/// As in OpenMP, the first number of a list counts, and a bad value gives only a warning.
int requested_threads() {
  const std::string value = platform::environment_variable("OMP_NUM_THREADS");
  if (value.empty()) return platform::cpus_of_thread();
  const char* const text = value.c_str();
  char* end = nullptr;
  const long count = std::strtol(text, &end, 10);
  if (count > 0 && (*end == '\0' || *end == ',')) return static_cast<int>(std::min(count, kMaxThreads));
  std::fprintf(stderr, "opmux.stdops: ignoring OMP_NUM_THREADS, since `%s` is not a positive number\n", text);
  return platform::cpus_of_thread();
}

/// Each thread takes a few tasks at a time, so that a slow or late thread does not hold up the others.
class Job {
 public:
  Job(int64_t count, int threads, const std::function<void(int64_t)>& task)
      : task_(task), count_(count), step_(std::max<int64_t>(1, count / threads / 8)) {}

  void work() noexcept try {
    for (int64_t first = 0; (first = next_.fetch_add(step_)) < count_;) {
      for (int64_t index = first; index < std::min(first + step_, count_); ++index) task_(index);
    }
  } catch (...) {
    if (!has_failed_.exchange(true)) failure_ = std::current_exception();
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const std::function<void(int64_t)>& task_;
  const int64_t count_;
  const int64_t step_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

/// Never destroyed: its threads sleep until the process ends.
class Pool {
 public:
  /// Returns when the job is done.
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
      platform::name_thread(thread, "opmux.stdops");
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
[[maybe_unused]] const bool kHasForkHandler = platform::after_fork_in_child([] { current_pool = nullptr; });

}  // namespace

int thread_count() {
  static std::atomic<int> count = 0;  // the guard of a static's initialiser could stay locked in the child of a fork
  if (count == 0) count = requested_threads();
  return count;
}

void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& task) {
  Job job(count, threads, task);
  made_once(current_pool).run(job, static_cast<int>(std::min<int64_t>(threads, count)) - 1);
  job.rethrow_failure();
}

}  // namespace stdops
