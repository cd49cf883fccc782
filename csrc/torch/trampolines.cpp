// Trampolines are made a page at a time. All have the same code, which loads the context into the second argument and
// jumps to the kernel. Each reads those two pointers from the next page, so no page is both writable and executable.
#include "trampolines.h"

#include <opmux/detail/platform.h>
#include <opmux/error.h>

#include <cerrno>
#include <cstring>
#include <system_error>

namespace opmux::torch {
namespace {

struct alignas(32) Slot {
  const void* context;
  ContextKernel kernel;
};

void write_trampoline([[maybe_unused]] char* code, [[maybe_unused]] uint32_t page_size) {
#ifdef __x86_64__
  // endbr64; mov rsi, [rip + ...]; jmp [rip + ...]. Each offset counts from the end of its instruction.
  const uint32_t context = page_size - 11;
  const uint32_t kernel = page_size + 8 - 17;
  constexpr unsigned char kCode[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x8b, 0x35, 0, 0, 0, 0, 0xff, 0x25, 0, 0, 0, 0};
  std::memcpy(code, kCode, sizeof(kCode));
  std::memcpy(code + 7, &context, sizeof(context));
  std::memcpy(code + 13, &kernel, sizeof(kernel));
#elif defined(__aarch64__)
  // ldr x1, ...; ldr x16, ...; br x16. Each offset counts words from the start of its instruction.
  const uint32_t words[] = {0x58000001U | (page_size / 4) << 5U, 0x58000010U | (page_size / 4 + 1) << 5U, 0xd61f0200U};
  std::memcpy(code, words, sizeof(words));
#else
  detail::fail("operators can be registered with torch only on x86-64 and aarch64");
#endif
}

/// Returns a page of trampolines, which is followed by the page of their slots.
char* new_pages(uint32_t page_size) {
  char* const code = detail::platform::allocate_pages(size_t{2} * page_size);
  OPMUX_CHECK(code != nullptr, "cannot allocate memory for torch's kernels: ", std::generic_category().message(errno));
  for (size_t at = 0; at < page_size; at += sizeof(Slot)) write_trampoline(code + at, page_size);
  OPMUX_CHECK(detail::platform::make_executable(code, page_size),
              "this system does not let opmux make code for torch's kernels: ", std::generic_category().message(errno));
  return code;
}

}  // namespace

StackKernel make_trampoline(ContextKernel kernel, const void* context) {
  static const auto page_size = static_cast<uint32_t>(detail::platform::page_size());
  static char* page = nullptr;
  static size_t used = 0;
  if (page == nullptr || used == page_size) {
    page = new_pages(page_size);
    used = 0;
  }
  char* code = page + used;
  used += sizeof(Slot);
  new (code + page_size) Slot{context, kernel};
  return reinterpret_cast<StackKernel>(code);
}

}  // namespace opmux::torch
