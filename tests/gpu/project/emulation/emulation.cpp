#include "emulation.h"

#include <dlfcn.h>
#include <ucontext.h>

namespace {

constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = size_t{1} << 15U;

struct Thread {
  ucontext_t context;
  bool has_ended;
  char stack[kStackBytes];
};

ucontext_t scheduler;
Thread* const threads_of_block = new Thread[kMaxThreads];
const std::function<void()>* current_body = nullptr;

void start(Thread& thread) {
  getcontext(&thread.context);
  thread.context.uc_stack = {thread.stack, 0, kStackBytes};
  thread.context.uc_link = &scheduler;
  thread.has_ended = false;
  makecontext(
      &thread.context,
      [] {
        (*current_body)();
        threads_of_block[threadIdx.x].has_ended = true;
      },
      0);
}

/// Runs each thread up to its next barrier. False once all have ended.
bool run_round() {
  unsigned ended = 0;
  for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
    swapcontext(&scheduler, &threads_of_block[threadIdx.x].context);
    ended += threads_of_block[threadIdx.x].has_ended ? 1 : 0;
  }
  OPMUX_CHECK(ended == 0 || ended == blockDim.x, "only some threads of a block reached a barrier");
  return ended == 0;
}

void run(unsigned blocks, unsigned threads, const std::function<void()>& body) {
  gridDim.x = blocks;
  blockDim.x = threads;
  current_body = &body;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (unsigned i = 0; i < threads; ++i) start(threads_of_block[i]);
    while (run_round()) {
    }
  }
}

}  // namespace

void __syncthreads() { swapcontext(&threads_of_block[threadIdx.x].context, &scheduler); }

void emulation::launch(unsigned blocks, unsigned threads, opmux::gpu::Stream stream,
                       const std::function<void()>& body) {
  OPMUX_CHECK(blocks > 0 && threads > 0 && threads <= kMaxThreads, "cannot launch a kernel with that configuration");
  using Submit = void (*)(opmux::gpu::Stream, const std::function<void()>&);
  static const auto submit = reinterpret_cast<Submit>(dlsym(RTLD_DEFAULT, "stand_in_submit"));
  OPMUX_CHECK(submit != nullptr, "emulated kernels need the stand-in in LD_PRELOAD");
  submit(stream, [=] { run(blocks, threads, body); });
}
