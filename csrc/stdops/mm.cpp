// The template of the matrix operators on the CPU.
#include "mm.h"

#include <opmux/parallel.h>
#include <stdops/kernels.h>

#include "blocks.h"

namespace stdops::kernels {

using opmux::Tensor;

template <class Sum, int BM, int BN, int BK, int TM, int TN, int BITS, bool DOT>
void mm_tile_cpu(const Product<Sum>& product, const Tensor& out) {
  using Kernel = std::conditional_t<DOT, DotKernel<Sum, BITS, TM, TN>, OuterKernel<Sum, BITS, TM, TN>>;
  using Instructions = InstructionSet<BITS>;
  // The rows of heuristics.yaml ensure this, but a user may register any heuristic.
  OPMUX_CHECK(Instructions::is_available(), "the config needs vectors of ", BITS, " bits, which this CPU lacks");
  multiply_in_blocks(product, Matrices<Sum>(out),
                     {BM, BN, BK, TM, Kernel::kColumns, DOT, Instructions::template run<Kernel>});
}
OPMUX_INSTANTIATE(mm_tile_cpu);

template <class Sum>
void Cpu<Sum>::multiply(std::string_view op_name, const Product<Sum>& product, const Tensor& a, const Tensor& b,
                        const Tensor& out) {
  run_mm_tile_cpu<Sum>(heuristic_inputs(a, b, out, opmux::parallel_threads()), op_name, product, out);
}

template struct Cpu<float>;
template struct Cpu<double>;
template struct Cpu<uint32_t>;
template struct Cpu<uint64_t>;

}  // namespace stdops::kernels
