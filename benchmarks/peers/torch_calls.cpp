#include "torch_arrays.h"

// This needs the names above.
#include "add.h"

namespace {

Result add_and_return_out(Input a, Input b, Output out) {
  add_out(a, b, out);
  return out;
}

}  // namespace

TORCH_LIBRARY(torch_calls, library) {
  library.def("add(Tensor a, Tensor b) -> Tensor");
  library.def("add_out(Tensor a, Tensor b, Tensor(a!) out) -> ()");
  library.def("add_keyword_out(Tensor a, Tensor b, *, Tensor(a!) out) -> Tensor(a!)");
}

TORCH_LIBRARY_IMPL(torch_calls, CPU, library) {
  library.impl("add", TORCH_FN(add));
  library.impl("add_out", TORCH_FN(add_out));
  library.impl("add_keyword_out", TORCH_FN(add_and_return_out));
}

// The cheapest way. Without it, a boxed fallback looks at every call.
TORCH_LIBRARY_IMPL(torch_calls, Autograd, library) {
  library.impl("add", torch::CppFunction::makeFallthrough());
  library.impl("add_out", torch::CppFunction::makeFallthrough());
  library.impl("add_keyword_out", torch::CppFunction::makeFallthrough());
}
