#include "kernel.h"

#include <iterator>

#include "../core/process_state.h"

namespace opmux::detail {
namespace {

constexpr std::string_view kCompositeNames[] = {
    "CompositeExplicitAutogradNonFunctional",
    "CompositeExplicitAutograd",
    "CompositeImplicitAutograd",
};

}  // namespace

std::string_view to_string(Key key) {
  const auto index = static_cast<unsigned>(key);
  return is_composite(key) ? kCompositeNames[index - kSlotCount] : to_string(static_cast<DeviceType>(index));
}

Key parse_key(std::string_view name, bool must_exist) {
  for (unsigned i = 0; i < std::size(kCompositeNames); ++i) {
    if (name == kCompositeNames[i]) return static_cast<Key>(kSlotCount + i);
  }
  OPMUX_CHECK(name.rfind("Composite", 0) != 0, "unknown key `", name, "`; the composite keys are ",
              Span<const std::string_view>(kCompositeNames));
  if (must_exist) parse_device(name);
  return static_cast<Key>(device_type(name));
}

const Kernel& missing_kernel() { return process_wide<const Kernel>(); }

}  // namespace opmux::detail
