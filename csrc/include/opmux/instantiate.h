// OPMUX_INSTANTIATE, which ties a definition in the author's file to the library's YAML.
#pragma once

/// Write `OPMUX_INSTANTIATE(name);` after the definition of a kernel template or a heuristic class that a YAML file
/// names. The library's generated kernels.h defines the expansion. If it fails to compile, no file names `name`.
#define OPMUX_INSTANTIATE(name) OPMUX_DETAIL_INSTANTIATE_##name static_assert(true)

namespace opmux {

/// What a constant's `other` arrives as. The kernel then takes the value from its arguments.
inline constexpr int kDynamic = -0x7fffffff - 1;

}  // namespace opmux
