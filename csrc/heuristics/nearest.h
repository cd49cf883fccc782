// Finding the measured point that is nearest to a call. Rows and the tuner's results both use this rule.
#pragma once

#include <opmux/detail/heuristic_rows.h>
#include <opmux/detail/small_vector.h>

#include <string>

namespace opmux::detail {

/// Whether a tuned winner may serve a call although it was not timed against that call's default, which may be there
/// for a reason. The two values of a name must then be within four times of each other.
bool is_within_reach(double a, double b);

/// Finds the nearest of the points passed to offer(). A point has a value for each name, or NaN for none.
///
/// Points that have all names beat those that do not. Then each `up` name decides, in order. Then the distances in the
/// other names add up: the difference, or the logarithm of the ratio. A tie goes to the smaller values.
class NearestSearch {
 public:
  NearestSearch(Span<const NearestName> names, Span<const double> target) : names_(names), target_(target) {}

  /// Returns 1 if the point is the nearest so far, 0 if it equals that one, and else -1.
  int offer(Span<const double> point);
  /// Such as "M = 64 for 50, at a distance of 14", for the nearest point.
  std::string describe() const;

 private:
  /// Lesser ranks are nearer.
  using Rank = SmallVector<double, 12>;

  Rank rank_of(Span<const double> point) const;

  Span<const NearestName> names_;
  Span<const double> target_;
  /// The nearest point's rank, which ends with its values.
  Rank best_;
};

}  // namespace opmux::detail
