// Runs the template stdops::mm with the config that the heuristics choose. `out` has elements.
#pragma once

#include <opmux/kernel_inputs.h>

#include <string_view>

#include "product.h"

namespace stdops::kernels {

template <class Sum>
struct Cpu {
  static void multiply(std::string_view op_name, const Product<Sum>& product, const opmux::Tensor& a,
                       const opmux::Tensor& b, const opmux::Tensor& out);
};

/// Defined only in a build for a GPU.
template <class Sum>
struct Gpu {
  static void multiply(std::string_view op_name, const Product<Sum>& product, const opmux::Tensor& a,
                       const opmux::Tensor& b, const opmux::Tensor& out);
};

/// What the rows of heuristics.yaml see.
inline opmux::KernelInputs heuristic_inputs(const opmux::Tensor& a, const opmux::Tensor& b, const opmux::Tensor& out,
                                            int cores) {
  const opmux::NamedScalar scalars[] = {{"M", a.size(-2)},        {"N", b.size(-1)},        {"K", a.size(-1)},
                                        {"A_STEP", a.stride(-1)}, {"B_STEP", b.stride(-2)}, {"CORES", cores}};
  return {{a, b}, scalars, out.dtype()};
}

}  // namespace stdops::kernels
