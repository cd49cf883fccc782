// The rules for a call's tensors: which devices they are on, and what may be written.
#include <opmux/detail/checks.h>
#include <opmux/detail/overlap.h>

#include <algorithm>

#include "tensor_uses.h"

namespace opmux::detail {
namespace {

/// Whether the schema lets the mutable argument `written` share memory with `other`.
bool may_share(const Schema& schema, const TensorUse& written, const TensorUse& other) {
  if (written.argument == other.argument) return false;
  if ((written.argument->alias_sets & other.argument->alias_sets) != 0) return true;
  if (other.argument->is_mutable) return false;
  const bool is_self = other.argument == schema.arguments.data() && written.argument->is_out;
  const bool elementwise = schema.has(Trait::Pointwise) || (is_self && schema.has(Trait::HasInPlaceForm));
  return elementwise && is_same_view(*written.tensor, *other.tensor);
}

void check_apart(const Schema& schema, const TensorUse& a, const TensorUse& b) {
  if (!a.argument->is_mutable && !b.argument->is_mutable) return;
  const bool blame_a = a.argument->is_mutable && (!b.argument->is_mutable || a.argument > b.argument);
  const TensorUse& written = blame_a ? a : b;
  const TensorUse& other = blame_a ? b : a;
  if (may_share(schema, written, other) || !may_overlap(*a.tensor, *b.tensor)) return;
  fail(written.name(), " overlaps ", other.name(), " in memory, so writing it could change ", other.name());
}

Extent extent(const TensorUse& use) { return TensorAccess::impl(*use.tensor).extent; }

}  // namespace

void check_devices_in_full(const Operator& op, Span<const Value> tensors) {
  TensorUses uses = tensor_uses(op.schema(), tensors);
  // Outputs set the expectation, as in torchgen.
  const TensorUse* first =
      std::find_if(uses.begin(), uses.end(), [](const TensorUse& use) { return use.argument->is_out; });
  if (first == uses.end())
    first = std::find_if(uses.begin(), uses.end(), [](const TensorUse& use) { return !use.argument->is_host; });
  for (const TensorUse& use : uses) OPMUX_CHECK(use.tensor->defined(), use.name(), " is an undefined tensor");
  for (const TensorUse& use : uses) {
    const Device device = use.tensor->device();
    if (use.argument->is_host) {
      const bool is_shapes_only = device.is_meta() && (first == uses.end() || first->tensor->device().is_meta());
      OPMUX_CHECK(device.is_cpu() || is_shapes_only, use.name(), " is on ", device, ", expected cpu");
    } else {
      OPMUX_CHECK(device == first->tensor->device(), use.name(), " is on ", device, ", but ", first->name(), " is on ",
                  first->tensor->device());
    }
  }
}

void check_writes_in_full(const Operator& op, Span<const Value> tensors) {
  TensorUses uses = tensor_uses(op.schema(), tensors);
  for (const TensorUse& use : uses) {
    OPMUX_CHECK(use.tensor->defined(), use.name(), " is an undefined tensor");
    if (!use.argument->is_mutable) continue;
    OPMUX_CHECK(use.tensor->is_writable(), use.name(), " is read-only, but the operator writes to it");
    OPMUX_CHECK(!may_overlap_itself(*use.tensor), use.name(), " overlaps itself in memory: it has shape ",
                use.tensor->sizes(), " and strides ", use.tensor->strides());
  }
  // In order of address, only neighbours need comparing, which keeps long lists cheap.
  std::sort(uses.begin(), uses.end(),
            [](const TensorUse& a, const TensorUse& b) { return extent(a).begin < extent(b).begin; });
  for (const TensorUse* a = uses.begin(); a != uses.end(); ++a) {
    for (const TensorUse* b = a + 1; b != uses.end() && extent(*b).begin < extent(*a).end; ++b) {
      check_apart(op.schema(), *a, *b);
    }
  }
}

void add_context(Error& error, const Operator& op, Span<const Value> tensors) {
  std::string subject;
  for (const TensorUse& use : tensor_uses(op.schema(), tensors)) {
    if (&TensorAccess::impl(*use.tensor) != ErrorAccess::subject(error)) continue;
    // A tensor that is passed twice is more likely at fault as the output.
    if (subject.empty() || use.argument->is_mutable) subject = use.name();
  }
  ErrorAccess::add_context(error, op.name(), subject);
}

}  // namespace opmux::detail
