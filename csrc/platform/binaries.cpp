// Loaded ELF binaries and executable memory, on Linux.
#include <dlfcn.h>
#include <link.h>
#include <opmux/detail/platform.h>
#include <opmux/error.h>
#include <opmux/span.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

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

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    for (const int digit : {byte / 16, byte % 16}) text += "0123456789abcdef"[digit];
  }
  return text;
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

/// FNV-1a. Read-only segments are not relocated, so the hash does not depend on the load address. They hold GPU code
/// too. AddressSanitizer would object to reading the gaps between constants.
__attribute__((no_sanitize("address"))) uint64_t hash_read_only_segments(const Binary& binary) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const Segment& segment : binary.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) continue;
    const char* const bytes = binary.bytes(segment).data();
    for (size_t i = 0; i < segment.p_filesz; ++i) hash = (hash ^ static_cast<uint8_t>(bytes[i])) * 0x100000001b3;
  }
  return hash;
}

void* open_if_loaded(const char* library) { return dlopen(library, RTLD_NOW | RTLD_NOLOAD); }

}  // namespace

void* find_symbol(const char* library, const char* name) {
  void* const handle = open_if_loaded(library);
  return handle != nullptr ? dlsym(handle, name) : nullptr;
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
  const Binary binary = find_binary(address);
  for (const Segment& segment : binary.segments) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view id = find_build_id(binary.bytes(segment), segment.p_align == 8 ? 8 : 4);
    if (!id.empty()) return to_hex(id);
  }
  const uint64_t hash = hash_read_only_segments(binary);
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
