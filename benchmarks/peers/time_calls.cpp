// time_calls ROUNDS: times a C++ call of an empty kernel in opmux, in PyTorch's dispatcher and in tvm-ffi.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "timing.h"
#include "tvm_ffi_arrays.h"

namespace {

void nothing(const at::Tensor& /*a*/, const at::Tensor& /*b*/, const at::Tensor& /*out*/) {}

// The operator is registered the cheapest way, with autograd falling through.
Benchmarks c10_calls() {
  static torch::Library library = MAKE_TORCH_LIBRARY(bench);
  library.def("nothing(Tensor a, Tensor b, Tensor! out) -> ()");
  library.impl("nothing", torch::dispatch(c10::DispatchKey::CPU, TORCH_FN(nothing)));
  library.impl("nothing", torch::dispatch(c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough()));

  const at::Tensor a = at::empty({4});
  const at::Tensor b = at::empty({4});
  const at::Tensor out = at::empty({4});
  const c10::OperatorHandle op = c10::Dispatcher::singleton().findSchemaOrThrow("bench::nothing", "");
  const auto typed = op.typed<decltype(nothing)>();
  const auto stack = std::make_shared<torch::jit::Stack>();
  return {
      {"C++ typed call, empty kernel", "c10", repeating([=] { typed.call(a, b, out); })},
      {"C++ boxed call, empty kernel", "c10", repeating([=] {
         torch::jit::push(*stack, a, b, out);
         op.callBoxed(*stack);
       })},
  };
}

// DLTensor* is tvm-ffi's cheapest parameter type: a TensorView is a copy, and a Tensor counts a reference.
void nothing_in_tvm_ffi(DLTensor* /*a*/, DLTensor* /*b*/, DLTensor* /*out*/) {}

// Every call of tvm-ffi is boxed, and none is dispatched by device.
Benchmarks tvm_ffi_calls() {
  const ffi::Tensor a = empty(ffi::Shape({4}));
  const ffi::Tensor b = empty(a.shape());
  const ffi::Tensor out = empty(a.shape());
  ffi::Function::SetGlobal("bench.nothing", ffi::Function::FromTyped(nothing_in_tvm_ffi));
  const ffi::Function function = ffi::Function::GetGlobalRequired("bench.nothing");
  return {{"C++ boxed call, empty kernel", "tvm-ffi", repeating([=] { function(a, b, out); })}};
}

}  // namespace

int main(int count, char** arguments) try {
  const int rounds = std::stoi(std::vector<std::string>(arguments, arguments + count).at(1));
  print_fastest(joined({opmux_calls(), heuristic_calls(), c10_calls(), tvm_ffi_calls()}), rounds);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
