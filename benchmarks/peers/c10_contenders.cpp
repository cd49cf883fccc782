// The same operator in PyTorch's dispatcher, registered the cheapest way: with autograd falling through.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "contenders.h"

namespace {

void nothing(const at::Tensor& /*a*/, const at::Tensor& /*b*/, const at::Tensor& /*out*/) {}

}  // namespace

Contenders c10_calls() {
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
