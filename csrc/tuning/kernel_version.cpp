// The version of a kernel is that of the machine code. Its sources would not do: they leave out headers, compiler
// flags and the compiler itself, and a number that the author keeps is forgotten.
#include <link.h>
#include <opmux/detail/library.h>
#include <opmux/error.h>
#include <opmux/span.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "../core/process_state.h"
#include "../heuristics/keys.h"

namespace opmux::detail {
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

/// Read-only segments are not relocated, so they are the same wherever they are loaded. GPU code lies there too.
__attribute__((no_sanitize("address"))) uint64_t hash_read_only_segments(const Binary& binary) {
  uint64_t hash = 0;
  for (const Segment& segment : binary.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) continue;
    const std::string_view bytes = binary.bytes(segment);
    // Read in place, since a sanitiser would object to the gaps between constants.
    const char* const data = bytes.data();
    for (size_t start = 0, size = bytes.size(); start < size; start += sizeof(uint64_t)) {
      uint64_t word = 0;
      for (size_t i = start; i < size && i < start + sizeof(word); ++i)
        word = word << 8U | static_cast<uint8_t>(data[i]);
      hash = mix_hash(hash, word);
    }
  }
  return hash;
}

std::string version_of(const Binary& binary) {
  for (const Segment& segment : binary.segments) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view id = find_build_id(binary.bytes(segment), segment.p_align == 8 ? 8 : 4);
    if (!id.empty()) return to_hex(id);
  }
  const uint64_t hash = hash_read_only_segments(binary);
  return to_hex({reinterpret_cast<const char*>(&hash), sizeof(hash)});
}

}  // namespace

std::string version_of_binary_at(const void* address) {
  struct Known {
    std::map<const void*, std::string> versions;
  };
  auto& versions = process_wide<Known>().versions;
  if (const StateLock lock; versions.count(address) != 0) return versions[address];
  const std::string version = version_of(find_binary(address));  // takes the loader's lock, so ours must be free
  const StateLock lock;
  return versions[address] = version;
}

}  // namespace opmux::detail
