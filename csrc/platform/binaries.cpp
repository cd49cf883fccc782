// Loaded binaries and executable memory, with what POSIX offers.
#include <dlfcn.h>
#include <opmux/detail/platform.h>
#include <sys/mman.h>
#include <unistd.h>

#include "system.h"

namespace opmux::detail::platform {
namespace {

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    for (const int digit : {byte / 16, byte % 16}) text += "0123456789abcdef"[digit];
  }
  return text;
}

/// FNV-1a. Read-only segments are not relocated, so the hash does not depend on the load address. They hold GPU code
/// too. AddressSanitizer would object to reading the gaps between constants.
__attribute__((no_sanitize("address"))) uint64_t hash_read_only_segments(const Image& image) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const std::string_view segment : image.read_only_segments) {
    const char* const bytes = segment.data();
    for (size_t i = 0; i < segment.size(); ++i) hash = (hash ^ static_cast<uint8_t>(bytes[i])) * 0x100000001b3;
  }
  return hash;
}

}  // namespace

void* find_symbol(const char* library, const char* name) {
  void* const handle = open_if_loaded(library);
  return handle != nullptr ? symbol_address(handle, name) : nullptr;
}

bool is_loaded(const char* library) { return open_if_loaded(library) != nullptr; }

const char* runtime_path() {
  // The address of an exported function or variable could be that of a stub in the executable.
  static constexpr char kInThisBinary = 0;
  Dl_info info{};
  return dladdr(&kInThisBinary, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

void keep_loaded(const void* address) {
  Dl_info info{};
  if (dladdr(address, &info) != 0 && dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) {
    dlerror();  // NOLINT(concurrency-mt-unsafe): the error is per thread; it means that the binary is the executable
  }
}

std::string build_id(const void* address) {
  const Image image = find_image(address);
  if (!image.build_id.empty()) return to_hex(image.build_id);
  const uint64_t hash = hash_read_only_segments(image);
  return to_hex({reinterpret_cast<const char*>(&hash), sizeof(hash)});
}

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

char* allocate_pages(size_t bytes) {
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages != MAP_FAILED ? static_cast<char*>(pages) : nullptr;
}

bool make_executable(char* pages, size_t bytes) {
  __builtin___clear_cache(pages, pages + bytes);
  return mprotect(pages, bytes, PROT_READ | PROT_EXEC) == 0;
}

}  // namespace opmux::detail::platform
