// Access to the GPU layer for code that includes no toolkit header.
#pragma once

#include <opmux/device_interface.h>

// Each shared object has a copy of the layer, and must never bind to that of another, which may be the other vendor's.
#pragma GCC visibility push(hidden)

namespace opmux::gpu {

/// The GPUs' DeviceInterface. Getting it needs no driver. Throws if the process already uses the other vendor's.
DeviceInterface& devices();

}  // namespace opmux::gpu

#pragma GCC visibility pop
