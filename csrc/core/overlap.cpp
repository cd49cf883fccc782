// Overlap tests. Both reduce to one problem: can a sum of bounded multiples of the strides land in a given range?
#include <opmux/detail/overlap.h>
#include <opmux/detail/small_vector.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace opmux::detail {
namespace {

/// Enough for slices and transposes of any size, and takes a few milliseconds at worst.
constexpr int64_t kMaxSteps = 1 << 17;
/// Sums of two spans must not overflow. No real memory is this large.
constexpr int64_t kMaxSpan = int64_t{1} << 60;

/// Stands for `stride * i`, with i from 0 to `last`.
struct Term {
  int64_t stride;
  int64_t last;
};

using Terms = SmallVector<Term, 12>;

void add_terms(Terms& terms, const Tensor& tensor, int64_t scale) {
  for (int64_t dim = 0; dim < tensor.ndim(); ++dim) {
    if (tensor.size(dim) > 1) terms.push_back({std::abs(tensor.stride(dim)) * scale, tensor.size(dim) - 1});
  }
}

void sort_largest_first(Terms& terms) {
  std::sort(terms.begin(), terms.end(), [](Term a, Term b) { return a.stride > b.stride; });
}

/// A depth-first search, largest stride first. It prunes by the reach and the common divisor of the smaller strides.
class SumSearch {
 public:
  explicit SumSearch(Terms terms) {
    sort_largest_first(terms);
    for (const Term term : terms) {
      if (term.stride == 0) break;
      if (!levels_.empty() && levels_.back().term.stride == term.stride) {
        levels_.back().term.last += term.last;
      } else {
        levels_.push_back({term, 0, 0});
      }
    }
    int64_t reach = 0;
    int64_t divisor = 0;
    for (size_t i = levels_.size(); i-- > 0;) {
      Level& level = levels_[i];
      level.reach_of_rest = reach;
      reach += level.term.stride * level.term.last;
      divisor = std::gcd(divisor, level.term.stride);
      level.divisor = divisor;
    }
  }

  /// Whether some sum lies in [low, high], or the search ran out of `steps`.
  bool reaches(int64_t low, int64_t high, int64_t& steps, size_t depth = 0) const {
    if (high < 0) return false;
    if (low <= 0) return true;
    if (depth == levels_.size()) return false;
    const auto& [term, reach_of_rest, divisor] = levels_[depth];
    if (high / divisor * divisor < low) return false;
    const int64_t fewest = std::max<int64_t>(0, (low - reach_of_rest + term.stride - 1) / term.stride);
    for (int64_t i = std::min(term.last, high / term.stride); i >= fewest; --i) {
      --steps;
      if (steps < 0 || reaches(low - i * term.stride, high - i * term.stride, steps, depth + 1)) return true;
    }
    return false;
  }

 private:
  struct Level {
    Term term;
    int64_t reach_of_rest;
    /// The greatest common divisor of this stride and all smaller ones.
    int64_t divisor;
  };

  SmallVector<Level, 12> levels_;
};

bool is_too_large(const TensorImpl& impl) { return impl.reach_below + impl.reach_above > kMaxSpan; }

/// Whether stepping along terms[first] can be undone by steps, either way, along the smaller strides.
bool can_cancel(const Terms& terms, size_t first, int64_t& steps) {
  Terms shifted{{terms[first].stride, terms[first].last - 1}};
  int64_t target = -terms[first].stride;
  for (size_t i = first + 1; i < terms.size(); ++i) {
    shifted.push_back({terms[i].stride, 2 * terms[i].last});
    target += terms[i].stride * terms[i].last;
  }
  return target >= 0 && SumSearch(shifted).reaches(target, target, steps);
}

}  // namespace

bool may_overlap(const Tensor& a, const Tensor& b) {
  const TensorImpl& left = TensorAccess::impl(a);
  const TensorImpl& right = TensorAccess::impl(b);
  if (a.device() != b.device() || !left.extent.meets(right.extent)) return false;
  if ((a.is_contiguous() && b.is_contiguous()) || is_too_large(left) || is_too_large(right)) return true;

  // Count up from the lowest byte of `a` and down from the highest of `b`: they share a byte if the counts can meet.
  const int64_t a_width = element_size(a.dtype());
  const int64_t b_width = element_size(b.dtype());
  Terms terms;
  add_terms(terms, a, a_width);
  add_terms(terms, b, b_width);
  const auto distance = static_cast<int64_t>(right.extent.end - 1 - left.extent.begin);
  int64_t steps = kMaxSteps;
  return SumSearch(terms).reaches(distance - (a_width - 1) - (b_width - 1), distance, steps);
}

bool may_overlap_itself(const Tensor& tensor) {
  if (tensor.is_contiguous()) return false;
  if (is_too_large(TensorAccess::impl(tensor))) return true;
  Terms terms;
  add_terms(terms, tensor, 1);
  sort_largest_first(terms);
  int64_t steps = kMaxSteps;
  for (size_t first = 0; first < terms.size(); ++first) {
    if (terms[first].stride == 0 || can_cancel(terms, first, steps)) return true;
  }
  return false;
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  if (TensorAccess::impl(a).data != TensorAccess::impl(b).data || a.device() != b.device() || a.dtype() != b.dtype() ||
      a.sizes() != b.sizes()) {
    return false;
  }
  for (int64_t dim = 0; dim < a.ndim(); ++dim) {
    if (a.size(dim) > 1 && a.stride(dim) != b.stride(dim)) return false;
  }
  return true;
}

}  // namespace opmux::detail
