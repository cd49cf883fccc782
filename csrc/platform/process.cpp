// Forks, threads, clocks and the processor, on Linux.
#include <opmux/detail/platform.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>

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

std::string read_line(std::FILE* file) {
  std::string line;
  for (int c = std::fgetc(file); c != EOF && c != '\n'; c = std::fgetc(file)) line += static_cast<char>(c);
  return line;
}

/// Reads the kernel's flag PF_FORKNOEXEC, in the ninth field. The second is the program's name, which may hold
/// anything.
bool kernel_says_forked() {
  constexpr unsigned long kForkedWithoutExec = 0x40;
  std::FILE* const file = std::fopen("/proc/self/stat", "re");
  if (file == nullptr) return false;
  const std::string line = read_line(file);
  std::fclose(file);
  size_t at = line.rfind(')');
  for (int field = 2; field < 9 && at != std::string::npos; ++field) at = line.find(' ', at + 1);
  return at != std::string::npos && (std::strtoul(&line[at], nullptr, 10) & kForkedWithoutExec) != 0;
}

enum class Birth : uint8_t { Unknown, Fork, Exec };
std::atomic<Birth> birth{Birth::Unknown};
[[maybe_unused]] const bool kNotesForks = pthread_atfork(nullptr, nullptr, [] { birth = Birth::Fork; }) == 0;

/// Thread 0 is the calling one.
int count_allowed_cpus(pid_t thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(thread, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
}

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

void name_thread(std::thread& thread, const char* name) { pthread_setname_np(thread.native_handle(), name); }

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

CpuUsage cpu_usage() {
  rusage thread{};
  timespec time{};
  getrusage(RUSAGE_THREAD, &thread);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return {static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9, thread.ru_nivcsw,
          thread.ru_nvcsw};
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

/// Reads the first processor's paragraph of /proc/cpuinfo. On Arm it has two numbers instead of a name.
std::string cpu_model() {
  std::FILE* const file = std::fopen("/proc/cpuinfo", "re");
  if (file == nullptr) return "";
  std::string model;
  for (std::string line = read_line(file); !line.empty(); line = read_line(file)) {
    const std::string name = line.substr(0, line.find_first_of("\t:"));
    const size_t colon = line.find(": ");
    if (colon == std::string::npos || (name != "model name" && name != "CPU implementer" && name != "CPU part"))
      continue;
    model += (model.empty() ? "" : " ") + line.substr(colon + 2);
  }
  std::fclose(file);
  return model;
}

int cpus_of_process() { return count_allowed_cpus(getpid()); }

int cpus_of_thread() { return count_allowed_cpus(0); }

}  // namespace opmux::detail::platform
