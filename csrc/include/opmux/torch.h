// Operators for a libtorch or AOTInductor program that has no Python. Link opmux::torch.
//
// Nothing of torch's is included or linked: the adapter uses the libtorch that the process has loaded.
#pragma once

#include <opmux/scalar.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace opmux::torch {

/// Adds each operator of a linked or loaded library to torch's dispatcher, under its own namespace unless another is
/// given. Doing it again changes nothing. If any operator cannot be added, it throws opmux::Error and adds none.
void register_library(std::string_view library, std::string_view torch_namespace = {});

/// torch's stable interface cannot carry a `Scalar`, so a libtorch program passes one as this `int[]`.
std::vector<int64_t> pack_scalar(const Scalar& scalar);
Scalar unpack_scalar(const std::vector<int64_t>& packed);

}  // namespace opmux::torch
