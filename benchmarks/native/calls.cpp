// opmux's C++ calls: of an operator, of the heuristic registry, and of a kernel template.
#include <bench/kernels.h>
#include <bench/ops.h>
#include <opmux/heuristics.h>

#include "timing.h"

namespace bench::kernels {

template <int BM, int BN>
void empty_tile_cpu() {}
OPMUX_INSTANTIATE(empty_tile_cpu);

}  // namespace bench::kernels

Benchmarks opmux_calls() {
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

// PyTorch has no C++ registry to compare these with.
Benchmarks heuristic_calls() {
  const opmux::Tensor a = opmux::empty({8, 8}, opmux::DType::Float32);
  const opmux::Tensor b = a.clone();
  return {
      {"C++ `get_template_heuristic`, hit", "opmux",
       repeating([] { opmux::get_template_heuristic("bench::mm", "cpu", "addmm"); })},
      {"C++ kernel template call, cached choice", "opmux", repeating([=] {
         bench::kernels::run_empty_tile_cpu(opmux::KernelInputs({a, b}, {{"M", a.size(0)}}), "addmm");
       })},
  };
}
