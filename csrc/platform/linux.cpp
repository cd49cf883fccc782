// What only Linux does this way: ELF binaries, /proc and the affinity of threads.
#ifdef __linux__

#include <dlfcn.h>
#include <link.h>
#include <opmux/detail/platform.h>
#include <opmux/error.h>
#include <opmux/span.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "system.h"

namespace opmux::detail::platform {
namespace {

using Segment = ElfW(Phdr);

struct Binary {
  uintptr_t base = 0;
  Span<const Segment> segments;

  std::string_view bytes(const Segment& segment) const {
    return {reinterpret_cast<const char*>(base + segment.p_vaddr), segment.p_filesz};  // NOLINT(*-no-int-to-ptr)
  }
  bool holds(uintptr_t address) const {
    return std::any_of(segments.begin(), segments.end(), [&](const Segment& segment) {
      return segment.p_type == PT_LOAD && address - (base + segment.p_vaddr) < segment.p_memsz;
    });
  }
};

Binary find_binary(const void* address) {
  struct Search {
    uintptr_t address;
    Binary found;
  } search{reinterpret_cast<uintptr_t>(address), {}};
  const auto visit = [](dl_phdr_info* loaded, size_t /*size*/, void* state) {
    auto& [wanted, found] = *static_cast<Search*>(state);
    found = {loaded->dlpi_addr, {loaded->dlpi_phdr, loaded->dlpi_phnum}};
    return found.holds(wanted) ? 1 : 0;
  };
  OPMUX_CHECK(dl_iterate_phdr(visit, &search) != 0, "a kernel lies in no loaded binary");
  return search.found;
}

std::string_view find_build_id(std::string_view notes, size_t alignment) {
  const auto padded = [&](size_t size) { return (size + alignment - 1) / alignment * alignment; };
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof(note);) {
    std::memcpy(&note, notes.data(), sizeof(note));
    const size_t start = padded(sizeof(note) + note.n_namesz);
    if (start > notes.size()) break;
    const bool is_gnu = notes.substr(sizeof(note), note.n_namesz) == std::string_view("GNU", sizeof("GNU"));
    if (is_gnu && note.n_type == NT_GNU_BUILD_ID) return notes.substr(start, note.n_descsz);
    notes.remove_prefix(std::min(notes.size(), padded(start + note.n_descsz)));
  }
  return {};
}

std::string read_line(std::FILE* file) {
  std::string line;
  for (int c = std::fgetc(file); c != EOF && c != '\n'; c = std::fgetc(file)) line += static_cast<char>(c);
  return line;
}

/// Thread 0 is the calling one.
int count_allowed_cpus(pid_t thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(thread, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
}

}  // namespace

uint64_t load_count() {
  uint64_t count = 0;
  const auto read = [](dl_phdr_info* loaded, size_t /*size*/, void* result) {
    *static_cast<uint64_t*>(result) = loaded->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

std::vector<std::string> loaded_libraries(std::string_view prefix) {
  struct Search {
    std::string_view prefix;
    std::vector<std::string> found;
  } search{prefix, {}};
  const auto visit = [](dl_phdr_info* loaded, size_t /*size*/, void* state) {
    auto& [wanted, found] = *static_cast<Search*>(state);
    const std::string_view path = loaded->dlpi_name;
    if (path.substr(path.rfind('/') + 1, wanted.size()) == wanted) found.emplace_back(path);
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return std::move(search.found);
}

void* open_if_loaded(const char* library) { return dlopen(library, RTLD_NOW | RTLD_NOLOAD); }

void* symbol_address(void* handle, const char* name) { return dlsym(handle, name); }

Image find_image(const void* address) {
  const Binary binary = find_binary(address);
  Image image;
  for (const Segment& segment : binary.segments) {
    if (segment.p_type == PT_NOTE && image.build_id.empty())
      image.build_id = find_build_id(binary.bytes(segment), segment.p_align == 8 ? 8 : 4);
    if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R)
      image.read_only_segments.push_back(binary.bytes(segment));
  }
  return image;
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

void name_thread(std::thread& thread, const char* name) { pthread_setname_np(thread.native_handle(), name); }

CpuUsage cpu_usage() {
  rusage thread{};
  timespec time{};
  getrusage(RUSAGE_THREAD, &thread);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return {static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9, thread.ru_nivcsw,
          thread.ru_nvcsw};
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

#endif
