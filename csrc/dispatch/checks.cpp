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
  if (!overlaps_illegally(schema, *written.argument, *written.tensor, *other.argument, *other.tensor)) return;
  fail(written.name(), " overlaps ", other.name(), " in memory, so writing it could change ", other.name());
}

Extent extent(const TensorUse& use) { return TensorAccess::impl(*use.tensor).extent; }

}  // namespace

bool overlaps_illegally(const Schema& schema, const Argument& written_argument, const Tensor& written,
                        const Argument& other_argument, const Tensor& other) {
  return !may_share(schema, {&written_argument, &written, -1}, {&other_argument, &other, -1}) &&
         may_overlap(written, other);
}

void check_devices_in_full(const Operator& op, Span<const Value> tensors) {
  const TensorUses uses = tensor_uses(op.schema(), tensors);
  for (const TensorUse& use : uses) OPMUX_CHECK(use.tensor->defined(), use.name(), " is an undefined tensor");
  check_one_device<Tensor>(uses);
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
