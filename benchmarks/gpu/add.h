// The kernel that opmux and its peer both launch.
#pragma once

#include <opmux/gpu/runtime.h>

void launch_add(const float* a, const float* b, float* sum, int64_t count, opmux::gpu::Stream stream);
