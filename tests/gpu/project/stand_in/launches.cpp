// The calls that the GPU compilers generate: they register each kernel's name, and launch it.
#include <cxxabi.h>

#include <cstdlib>
#include <map>

#include "state.h"

using namespace stand_in;

namespace {

constexpr unsigned kMaxThreads = 1024;

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  Stream stream;
};

thread_local std::vector<Configuration> pending;

std::map<const void*, const char*>& kernel_names() {
  static auto* const names = new std::map<const void*, const char*>;
  return *names;
}

void add_kernel(const void* stub, const char* mangled) { kernel_names()[stub] = mangled; }

std::string name_of(const void* stub) {
  const char* mangled = kernel_names().at(stub);
  char* plain = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
  std::string name = plain != nullptr ? plain : mangled;
  std::free(plain);
  return name;
}

Status pop(dim3* grid, dim3* block, size_t* shared_bytes, Stream* stream) {
  *grid = pending.back().grid;
  *block = pending.back().block;
  *shared_bytes = pending.back().shared_bytes;
  *stream = pending.back().stream;
  pending.pop_back();
  return NAME(Success);
}

Status launch(const void* stub, dim3 grid, dim3 block, Stream stream) {
  if (grid.x == 0 || block.x == 0 || block.x > kMaxThreads) return fail(NAME(ErrorInvalidConfiguration));
  state().timeline.launch(grid.x);
  return record("launch", stream, std::to_string(grid.x) + "x" + std::to_string(block.x) + " " + name_of(stub));
}

void* module = nullptr;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" {
#ifdef OPMUX_GPU_CUDA
void** __cudaRegisterFatBinary(void*) { return &module; }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}
void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, uint3*, uint3*, dim3*, dim3*,
                            int*) {
  add_kernel(stub, name);
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, Stream stream) {
  return pending.push_back({grid, block, shared_bytes, stream}), 0;
}
Status __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, Stream* stream) {
  return pop(grid, block, shared_bytes, stream);
}
Status __cudaGetKernel(const void** kernel, const void* stub) { return *kernel = stub, cudaSuccess; }
Status __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void**, size_t, Stream stream) {
  return launch(kernel, grid, block, stream);
}
Status cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void**, size_t, Stream stream) {
  return launch(stub, grid, block, stream);
}
#else
void** __hipRegisterFatBinary(const void*) { return &module; }
void __hipUnregisterFatBinary(void**) {}
void __hipRegisterVar(void**, void*, char*, char*, int, size_t, int, int) {}
void __hipRegisterFunction(void**, const void* stub, char*, const char* name, unsigned, uint3*, uint3*, dim3*, dim3*,
                           int*) {
  add_kernel(stub, name);
}
Status __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, Stream stream) {
  return pending.push_back({grid, block, shared_bytes, stream}), hipSuccess;
}
Status __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, Stream* stream) {
  return pop(grid, block, shared_bytes, stream);
}
Status hipLaunchKernel(const void* stub, dim3 grid, dim3 block, void**, size_t, Stream stream) {
  return launch(stub, grid, block, stream);
}
#endif
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
