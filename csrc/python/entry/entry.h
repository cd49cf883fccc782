// How Python reaches a generated library. A module (module_entry.cpp) and a library of opmux.load (load_entry.cpp) each
// make one LibraryEntry. This header includes almost nothing, since it is compiled on each first load.
//
// The build defines OPMUX_LIBRARY for those two, and in a GPU build OPMUX_CUDA_VERSION or OPMUX_HIP_VERSION.
#pragma once

#include <opmux/config.h>

namespace opmux::detail {

struct Library;

struct LibraryEntry {
  /// Throws the reason if the library cannot be registered.
  void (*register_all)();
  const Library& (*library)();
  /// The version of the GPU toolkit, or null.
  const char* cuda;
  const char* hip;
};

}  // namespace opmux::detail

#ifdef OPMUX_LIBRARY

#if defined(OPMUX_CUDA_VERSION) || defined(OPMUX_HIP_VERSION)
#define OPMUX_HAS_GPU_LAYER
#include <opmux/gpu/devices.h>
#endif
#ifndef OPMUX_CUDA_VERSION
#define OPMUX_CUDA_VERSION nullptr
#endif
#ifndef OPMUX_HIP_VERSION
#define OPMUX_HIP_VERSION nullptr
#endif

namespace OPMUX_LIBRARY {
OPMUX_API void register_library();
namespace detail {
OPMUX_API const opmux::detail::Library& library();
}
}  // namespace OPMUX_LIBRARY

constexpr opmux::detail::LibraryEntry kEntry = {
    [] {
#ifdef OPMUX_HAS_GPU_LAYER
      opmux::gpu::devices();  // throws if the other GPU vendor's devices are registered
#endif
      OPMUX_LIBRARY::register_library();
    },
    OPMUX_LIBRARY::detail::library,
    OPMUX_CUDA_VERSION,
    OPMUX_HIP_VERSION,
};

#endif
