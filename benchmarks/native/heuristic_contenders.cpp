// What a kernel pays to use a heuristic. PyTorch has no C++ registry to set beside it.
#include <bench/kernels.h>
#include <opmux/heuristics.h>

#include "contenders.h"

namespace bench::kernels {

template <int BM, int BN>
void empty_tile_cpu() {}
OPMUX_INSTANTIATE(empty_tile_cpu);

}  // namespace bench::kernels

Contenders heuristic_calls() {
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
