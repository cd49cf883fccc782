// What torch lends to the kernels that it calls.
#pragma once

#include <opmux/device_interface.h>

namespace opmux::torch {

const detail::Framework& as_framework();

}  // namespace opmux::torch
