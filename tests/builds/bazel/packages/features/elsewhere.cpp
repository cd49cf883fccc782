// A GPU kernel that a rule of the user's compiles. It needs the generated header, the toolkit's and the vendor's macro.
#include <elsewhere/kernels.h>
#include <opmux/gpu/runtime.h>

int64_t elsewhere::kernels::widest_warp_gpu() { return opmux::gpu::kMaxWarpSize; }
