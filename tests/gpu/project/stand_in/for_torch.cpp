// What the CUDA build of torch needs beyond the GPU layer's calls, for its allocator, its streams and its copies.
//
// torch also opens the driver, libcuda.so.1. The stand-in has that SONAME, and so is taken for it.
#include "state.h"

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

Status cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
Status cudaMemGetInfo(size_t* free, size_t* total) { return *free = *total = kMemoryBytes, cudaSuccess; }
Status cudaDeviceCanAccessPeer(int* can, int /*index*/, int /*peer*/) { return *can = 0, cudaSuccess; }
Status cudaDeviceGetStreamPriorityRange(int* least, int* greatest) { return *least = *greatest = 0, cudaSuccess; }

Status cudaStreamCreateWithPriority(Stream* stream, unsigned /*flags*/, int /*priority*/) {
  static int created = 0;
  const intptr_t number = 20 + created++ % 64 + current_device * kFirstStreamOfSecondDevice;
  return *stream = reinterpret_cast<Stream>(number), cudaSuccess;  // NOLINT(performance-no-int-to-ptr)
}

Status cudaEventRecordWithFlags(cudaEvent_t event, Stream stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

Status cudaStreamIsCapturing(Stream stream, cudaStreamCaptureStatus* status) {
  unsigned long long id = 0;
  return cudaStreamGetCaptureInfo(stream, status, &id);
}

extern "C" int cuDevicePrimaryCtxGetState(int index, unsigned* /*flags*/, int* is_active) {
  return *is_active = state().has_context.at(index) ? 1 : 0, 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
