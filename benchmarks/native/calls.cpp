#include <bench/ops.h>

#include "contenders.h"

Contenders opmux_calls() {
  using opmux::Value;
  const opmux::Tensor a = opmux::empty({4}, opmux::DType::Float32);
  const opmux::Tensor b = a.clone();
  const opmux::Tensor out = a.clone();
  const opmux::Operator* op = &opmux::find_operator("bench::nothing");
  return {
      {"C++ typed call, empty kernel", "opmux", repeating([=] { bench::nothing(a, b, out); })},
      {"C++ boxed call, empty kernel", "opmux",
       repeating([=] { op->call({Value::borrow(a), Value::borrow(b), Value::borrow(out)}, {}); })},
  };
}
