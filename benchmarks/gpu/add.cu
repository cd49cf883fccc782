#include "add.h"

static __global__ void add_vectors(const float* a, const float* b, float* sum, int64_t count) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) sum[i] = a[i] + b[i];
}

void launch_add(const float* a, const float* b, float* sum, int64_t count, opmux::gpu::Stream stream) {
  add_vectors<<<1, 64, 0, stream>>>(a, b, sum, count);
}
