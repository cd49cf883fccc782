// Everything that opmux asks of the operating system, beyond the C++ standard library.
//
// csrc/platform implements it for Linux and macOS, and no other folder includes a system header. A port also needs the
// linker's flags in cmake/OpmuxPlatform.cmake, and the calling convention in csrc/torch/trampolines.cpp. The functions
// marked OPMUX_API also serve the parts outside libopmux: the torch adapter, stdops and Python.
#pragma once

#include <opmux/config.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

namespace opmux::detail::platform {

// Files

/// Returns nothing if the file does not exist. Throws if it is unreadable, not a regular file, or over `max_bytes`.
/// The first `skipped` bytes are left out.
std::optional<std::string> read_file(const std::string& path, size_t max_bytes, size_t skipped = 0);

/// Adds to an existing file. A reader may see the addition in part, and a kill may leave it so. On failure it throws,
/// and leaves the file unchanged.
void append_to_file(const std::string& path, std::string_view contents);

/// Replaces the file atomically, by writing `temporary` (by default a unique name beside `path`) and renaming it. The
/// file keeps its permissions. On failure it throws, and leaves the old file unchanged.
void replace_file(const std::string& path, std::string_view contents, std::string temporary = {});

/// Returns the reason, if any, why this process may not write to an existing file or folder.
std::error_code write_access_error(const std::string& path);

/// The user's folder for caches, or empty if there is none.
OPMUX_API std::string user_cache_folder();

/// An exclusive lock among threads and processes. The lock file is created if necessary, and never removed.
class FileLock {
 public:
  /// Throws if the lock is still taken after 30 seconds.
  explicit FileLock(const std::string& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
};

// Loaded binaries

/// The address of a symbol in a shared library that is already loaded, also if it was loaded locally. Null if the
/// library or the symbol is missing. For a thread-local variable, this is the calling thread's copy. `library` is the
/// file's name on Linux, such as libc10.so, and macOS looks for libc10.dylib.
OPMUX_API void* find_symbol(const char* library, const char* name);
OPMUX_API bool is_loaded(const char* library);

/// The path of the binary that contains this runtime, or empty if it is unknown.
OPMUX_API const char* runtime_path();

/// Stops the binary that contains `address` from ever being unloaded.
void keep_loaded(const void* address);

/// The build ID of the binary that contains `address`, in hexadecimal. If the linker gave it none, this is a hash of
/// its code and constants. It takes the dynamic loader's lock.
std::string build_id(const void* address);

#ifdef __linux__
/// It grows with each library that the process loads.
OPMUX_API uint64_t load_count();
/// The paths of the loaded libraries whose file names begin with `prefix`.
OPMUX_API std::vector<std::string> loaded_libraries(std::string_view prefix);
#endif

// Memory for code that is generated at run time. A failure sets errno.

OPMUX_API size_t page_size();
/// Readable and writable pages that are never freed, or null.
OPMUX_API char* allocate_pages(size_t bytes);
/// Makes whole pages executable and read-only.
OPMUX_API bool make_executable(char* pages, size_t bytes);

// Processes and threads

/// Has each fork() call `before` first, and `after` in both the parent and the child.
bool around_fork(void (*before)(), void (*after)()) noexcept;
/// Has the child of each fork() call `handler`. It returns whether it could, so that it can initialise a variable.
OPMUX_API bool after_fork_in_child(void (*handler)()) noexcept;
/// Whether fork() made this process, with no exec since. The fork may have come before libopmux was loaded.
bool is_child_of_fork();

/// Calls `handler` when the calling thread ends, but not when the process exits. Unlike the destructor of a
/// thread_local, this does not take the dynamic loader's lock.
void at_thread_exit(void (*handler)());

/// Sets the name that debuggers show for a thread. It may have 15 characters. macOS ignores it.
void name_thread(std::thread& thread, const char* name);

/// Empty if the variable is not set.
OPMUX_API std::string environment_variable(const char* name);

/// The current time in UTC, such as 2026-01-31T08:00:00Z.
std::string utc_time();

struct CpuUsage {
  /// The CPU time of the whole process.
  double seconds;
  /// How often the calling thread was preempted, and how often it blocked by itself. Both stay 0 on macOS.
  int64_t preemptions;
  int64_t waits;
};

CpuUsage cpu_usage();

// The processor

/// The best instruction set that this CPU runs: "baseline", "avx2", "avx512" or "neon".
OPMUX_API std::string_view cpu_architecture();

/// Such as "AMD EPYC 7763 64-Core Processor", or empty if it is unknown. It is slow.
std::string cpu_model();

/// The number of CPUs that the process's main thread may run on.
int cpus_of_process();
/// The number of CPUs that the calling thread, and so the threads that it starts, may run on.
int cpus_of_thread();

}  // namespace opmux::detail::platform
