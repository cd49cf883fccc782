#include "saved_arguments.h"

#include <opmux/detail/overlap.h>

#include <algorithm>

#include "../dispatch/tensor_uses.h"
#include "scramble.h"

namespace opmux::detail {
namespace {

/// Only a structured kernel promises not to read its outputs. To another, integers may be locks or indices, and
/// nonsense in them could hang or crash it.
bool may_hold_nonsense(const Schema& schema, const TensorUse& use) {
  const DType dtype = use.tensor->dtype();
  return use.argument->is_out && (schema.has(Trait::Structured) || is_floating_point(dtype) || is_complex(dtype));
}

}  // namespace

SavedArguments::SavedArguments(const Schema& schema, Span<const Value> arguments) {
  const TensorUses uses = tensor_uses(schema, arguments);
  for (const TensorUse& use : uses) {
    if (!use.argument->is_mutable || use.tensor->device().is_meta()) continue;
    const bool is_shared = std::any_of(uses.begin(), uses.end(), [&](const TensorUse& other) {
      return &other != &use && may_overlap(*other.tensor, *use.tensor);
    });
    saved_.push_back({*use.tensor, use.tensor->clone(), may_hold_nonsense(schema, use) && !is_shared});
  }
}

std::vector<Tensor> SavedArguments::tensors() const {
  std::vector<Tensor> tensors;
  tensors.reserve(saved_.size());
  for (const Saved& saved : saved_) tensors.push_back(saved.tensor);
  return tensors;
}

void SavedArguments::restore() const {
  for (const Saved& saved : saved_) saved.restore();
}

void SavedArguments::restore_inputs() const {
  for (const Saved& saved : saved_) {
    if (!saved.is_only_written) saved.restore();
  }
}

void SavedArguments::scramble_outputs() const {
  for (const Saved& saved : saved_) {
    if (saved.is_only_written) scramble(saved.tensor);
  }
}

}  // namespace opmux::detail
