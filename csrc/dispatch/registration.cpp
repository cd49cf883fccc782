// The ways into the registry: generated libraries, and kernels written by hand.
#include <dlfcn.h>
#include <opmux/registration.h>

#include "registry.h"

namespace opmux {
namespace detail {
namespace {

/// The registry points into the library's tables for good, so dlclose() must leave it mapped.
void keep_loaded(const void* address) {
  Dl_info info{};
  if (dladdr(address, &info) != 0 && dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) {
    dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc; the executable cannot be opened by name
  }
}

}  // namespace

void register_library(const Library& library) {
  OPMUX_CHECK(library.abi == OPMUX_ABI, "an operator library was built for opmux ABI ", library.abi,
              ", but this runtime (opmux " OPMUX_VERSION ") has ABI ", OPMUX_ABI, "; rebuild the library");
  keep_loaded(&library);
  Registry::instance().add_library(library);
}

bool register_at_load(void (*register_library)()) noexcept {
  try {
    register_library();
    return true;
  } catch (const std::exception& error) {
    Registry::instance().note_failure(error.what());
    return false;
  }
}

Registration add_kernel(Role role, std::string_view op, std::string_view key, HandWrittenKernel kernel,
                        const Origin& origin) {
  OPMUX_CHECK(role == Role::Fallback || op.find("::") != std::string_view::npos, "`", op,
              "` is not an operator's full name, such as demo::add.out");
  OPMUX_CHECK(kernel.function != nullptr, "the kernel from ", origin.text, " is an empty function");
  const Key parsed = parse_key(key, role == Role::Override);
  OPMUX_CHECK(role != Role::Fallback || !is_composite(parsed), "a fallback needs a backend, not ", key);
  const auto function = std::make_shared<const BoxedKernel>(std::move(kernel.function));
  Registry& registry = Registry::instance();
  Kernel record{role,
                parsed,
                nullptr,
                {},
                registry.keep(op),
                "registered by hand",
                registry.keep(origin.text),
                registry.keep(kernel.signature)};
  return Registration(registry.add_kernel(std::move(record), function));
}

}  // namespace detail

void Registration::remove() noexcept {
  if (kernel_ != nullptr) detail::Registry::instance().remove_kernel(*std::exchange(kernel_, nullptr));
}

}  // namespace opmux
