// Forks, threads, clocks and the processor, with what POSIX offers.
#include <opmux/detail/platform.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <ctime>

#include "system.h"

namespace opmux::detail::platform {
namespace {

/// Each thread's handlers form a list, whose head is its value of `exit_key`.
struct ExitHandler {
  void (*run)();
  ExitHandler* next;
};

pthread_key_t exit_key;
bool has_exit_key = false;

void run_exit_handlers(void* head) {
  for (auto* next = static_cast<ExitHandler*>(head); next != nullptr;) {
    const ExitHandler handler = *next;
    delete next;
    handler.run();
    next = handler.next;
  }
}

enum class Birth : uint8_t { Unknown, Fork, Exec };
std::atomic<Birth> birth{Birth::Unknown};
[[maybe_unused]] const bool kNotesForks = pthread_atfork(nullptr, nullptr, [] { birth = Birth::Fork; }) == 0;

}  // namespace

bool around_fork(void (*before)(), void (*after)()) noexcept { return pthread_atfork(before, after, after) == 0; }

bool after_fork_in_child(void (*handler)()) noexcept {
  keep_loaded(reinterpret_cast<const void*>(handler));  // the C library would not drop it when its binary is unloaded
  return pthread_atfork(nullptr, nullptr, handler) == 0;
}

bool is_child_of_fork() {
  if (birth == Birth::Unknown) birth = kernel_says_forked() ? Birth::Fork : Birth::Exec;
  return birth == Birth::Fork;
}

void at_thread_exit(void (*handler)()) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { has_exit_key = pthread_key_create(&exit_key, run_exit_handlers) == 0; });
  if (!has_exit_key) return;
  pthread_setspecific(exit_key, new ExitHandler{handler, static_cast<ExitHandler*>(pthread_getspecific(exit_key))});
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): opmux never sets one
  return value != nullptr ? value : "";
}

std::string utc_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  char text[32];
  return {text, std::strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts))};
}

std::string_view cpu_architecture() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return "baseline";
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? "avx512" : "avx2";
#elif defined(__aarch64__)
  return "neon";
#else
  return "baseline";
#endif
}

}  // namespace opmux::detail::platform
