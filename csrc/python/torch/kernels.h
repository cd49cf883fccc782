// Kernels that torch calls with Python objects, where the shim cannot serve. Neither runs a Python frame for a plain
// call.
#pragma once

#include "../../torch/schema.h"
#include "../object.h"

namespace opmux::python {

/// For an operator with a type that the shim does not carry, and for meta tensors.
Ref make_backend_kernel(const torch::TorchSchema& schema, torch::Role role);

/// For autograd's keys, where the shim would fix symbolic sizes. It runs a plain call at once, and hands any other
/// to `otherwise`.
Ref make_autograd_kernel(const torch::TorchSchema& schema, torch::Role role, Ref otherwise);

}  // namespace opmux::python
