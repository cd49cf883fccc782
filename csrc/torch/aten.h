// What the shim has no function for, done with ATen's operators. It works in any release, but takes microseconds.
#pragma once

#include "shim.h"

namespace opmux::torch::aten {

/// These give real views, which autograd follows. `offset` counts from the start of the storage.
OwnedHandle as_strided(Handle tensor, Span<const int64_t> sizes, Span<const int64_t> strides, int64_t offset);
OwnedHandle empty_view(Handle tensor);
OwnedHandle view(Handle tensor, DType dtype);

/// Tells autograd of a write. Without it, the gradient of an earlier operation would use the new values.
void bump_version(Handle tensor);
/// Whether the tensor requires grad or has a tangent. For use while gradients are on.
bool has_derivative(Handle tensor);

}  // namespace opmux::torch::aten
