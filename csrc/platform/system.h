// What the files for POSIX need from linux.cpp or macos.cpp. Those also define the functions of platform.h that the two
// systems do not share.
#pragma once

#include <string_view>
#include <vector>

#if !defined(__linux__) && !defined(__APPLE__)
#error "opmux runs on Linux and macOS"
#endif

namespace opmux::detail::platform {

/// A handle as dlopen() gives, or null if the library is not loaded.
void* open_if_loaded(const char* library);
/// As dlsym(). For a thread-local variable, it is the calling thread's copy.
void* symbol_address(void* handle, const char* name);

/// A binary, as it lies in memory.
struct Image {
  /// Empty if the linker gave it none.
  std::string_view build_id;
  std::vector<std::string_view> read_only_segments;
};

/// Throws if no binary contains the address.
Image find_image(const void* address);

/// Whether the process has not called exec since fork() made it.
bool kernel_says_forked();

}  // namespace opmux::detail::platform
