// What only macOS does this way: Mach-O binaries and sysctl.
#ifdef __APPLE__

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <mach-o/loader.h>
#include <opmux/detail/platform.h>
#include <opmux/error.h>
#include <opmux/span.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <iterator>

#include "system.h"

namespace opmux::detail::platform {
namespace {

/// A loaded Mach-O file. It starts with its header, which its load commands follow.
class MachO {
 public:
  static std::optional<MachO> containing(const void* address) {
    Dl_info info{};
    if (dladdr(address, &info) == 0) return std::nullopt;
    return MachO(static_cast<const mach_header_64*>(info.dli_fbase));
  }

  std::string_view uuid() const {
    const auto found = commands<uuid_command>(LC_UUID);
    if (found.empty()) return {};
    return {reinterpret_cast<const char*>(found[0]->uuid), sizeof(found[0]->uuid)};
  }

  /// The segment of the code and the constants, which starts with the header.
  std::string_view text() const { return {start(), text_segment().filesize}; }

  bool is_thread_variable(const void* address) const {
    const uint64_t linked_address = static_cast<const char*>(address) - start() + text_segment().vmaddr;
    for (const segment_command_64* segment : commands<segment_command_64>(LC_SEGMENT_64)) {
      for (const section_64& section : Span(reinterpret_cast<const section_64*>(segment + 1), segment->nsects)) {
        if (linked_address - section.addr < section.size)
          return (section.flags & SECTION_TYPE) == S_THREAD_LOCAL_VARIABLES;
      }
    }
    return false;
  }

 private:
  explicit MachO(const mach_header_64* header) : header_(header) {}

  const char* start() const { return reinterpret_cast<const char*>(header_); }

  template <class Command>
  std::vector<const Command*> commands(uint32_t kind) const {
    std::vector<const Command*> found;
    const char* at = start() + sizeof(mach_header_64);
    for (uint32_t i = 0; i < header_->ncmds; ++i) {
      const auto* command = reinterpret_cast<const load_command*>(at);
      if (command->cmd == kind) found.push_back(reinterpret_cast<const Command*>(at));
      at += command->cmdsize;
    }
    return found;
  }

  const segment_command_64& text_segment() const {
    for (const segment_command_64* segment : commands<segment_command_64>(LC_SEGMENT_64)) {
      if (std::string_view(segment->segname) == SEG_TEXT) return *segment;
    }
    fail("a loaded binary has no segment " SEG_TEXT);
  }

  const mach_header_64* header_;
};

}  // namespace

/// dlopen() would look for a bare name in its search paths, and not among the loaded libraries.
void* open_if_loaded(const char* library) {
  const std::string_view linux_name = library;
  if (linux_name.find('/') != std::string_view::npos) return dlopen(library, RTLD_NOW | RTLD_NOLOAD);
  const std::string wanted = concat(linux_name.substr(0, linux_name.rfind(".so")), ".dylib");
  for (uint32_t i = 0; const char* const path = _dyld_get_image_name(i); ++i) {
    const std::string_view text = path;
    if (text.substr(text.rfind('/') + 1) == wanted) return dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  }
  return nullptr;
}

/// The symbol of a thread-local variable is a descriptor, whose first word is the function that finds a thread's copy.
void* symbol_address(void* handle, const char* name) {
  void* const address = dlsym(handle, name);
  const std::optional<MachO> binary = address != nullptr ? MachO::containing(address) : std::nullopt;
  if (!binary || !binary->is_thread_variable(address)) return address;
  auto* const descriptor = static_cast<tlv_descriptor*>(address);
  return descriptor->thunk(descriptor);
}

Image find_image(const void* address) {
  const std::optional<MachO> binary = MachO::containing(address);
  OPMUX_CHECK(binary.has_value(), "a kernel lies in no loaded binary");
  return {binary->uuid(), {binary->text()}};
}

bool kernel_says_forked() {
  int question[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid()};
  kinfo_proc process{};
  size_t size = sizeof(process);
  return sysctl(question, std::size(question), &process, &size, nullptr, 0) == 0 &&
         (process.kp_proc.p_flag & P_EXEC) == 0;
}

/// Here a thread can name only itself.
void name_thread(std::thread& /*thread*/, const char* /*name*/) {}

/// The system counts no single thread's switches, so a stopwatch goes by the wall time.
CpuUsage cpu_usage() { return {static_cast<double>(clock_gettime_nsec_np(CLOCK_PROCESS_CPUTIME_ID)) / 1e9, 0, 0}; }

std::string cpu_model() {
  char name[256] = {};
  size_t size = sizeof(name) - 1;
  return sysctlbyname("machdep.cpu.brand_string", name, &size, nullptr, 0) == 0 ? name : "";
}

int cpus_of_process() { return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))); }

/// A thread cannot be confined to some CPUs.
int cpus_of_thread() { return cpus_of_process(); }

}  // namespace opmux::detail::platform

#endif
