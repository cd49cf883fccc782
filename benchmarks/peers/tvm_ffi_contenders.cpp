// The same empty kernel as a tvm-ffi function, whose every call is boxed. It has no dispatch by device.
#include "contenders.h"
#include "tvm_ffi_arrays.h"

namespace {

// Its cheapest parameter type: a TensorView is a copy, and a Tensor counts a reference.
void nothing(DLTensor* /*a*/, DLTensor* /*b*/, DLTensor* /*out*/) {}

}  // namespace

Contenders tvm_ffi_calls() {
  const ffi::Tensor a = empty(ffi::Shape({4}));
  const ffi::Tensor b = empty(a.shape());
  const ffi::Tensor out = empty(a.shape());
  ffi::Function::SetGlobal("bench.nothing", ffi::Function::FromTyped(nothing));
  const ffi::Function function = ffi::Function::GetGlobalRequired("bench.nothing");
  return {{"C++ boxed call, empty kernel", "tvm-ffi", repeating([=] { function(a, b, out); })}};
}
