#include "nearest.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace opmux::detail {
namespace {

/// At least 1. Zero and negative sizes count as smaller than any other.
double ratio_of(double a, double b) {
  constexpr double kLeast = 1e-30;
  return std::max({a, b, kLeast}) / std::max(std::min(a, b), kLeast);
}

/// Rounding must not break a tie, as between the ratios 6 and 2 * 3.
int compare_ranks(double a, double b) {
  constexpr double kRounding = 1e-14;
  if (a == b || std::abs(a - b) <= kRounding * std::min(std::abs(a), std::abs(b))) return 0;
  return a < b ? -1 : 1;
}

}  // namespace

bool is_within_reach(double a, double b) {
  constexpr double kReach = 4;
  return a == b || std::max(a, b) <= kReach * std::min(a, b);
}

NearestSearch::Rank NearestSearch::rank_of(Span<const double> point) const {
  Rank rank = {0};
  double difference = 0;
  double ratio = 1;
  for (size_t i = 0; i < names_.size(); ++i) {
    const bool is_missing = std::isnan(point[i]);
    const double value = is_missing ? target_[i] : point[i];
    rank[0] += is_missing ? 1 : 0;
    switch (names_[i].metric) {
      case Metric::Ratio: ratio *= ratio_of(value, target_[i]); break;
      case Metric::Difference: difference += std::abs(value - target_[i]); break;
      case Metric::Up: rank.push_back(value < target_[i] ? 1 : 0); rank.push_back(value < target_[i] ? -value : value);
    }
  }
  rank.push_back(ratio == 1 ? difference : difference + std::log(ratio));
  for (const double value : point) rank.push_back(std::isnan(value) ? std::numeric_limits<double>::infinity() : value);
  return rank;
}

int NearestSearch::offer(Span<const double> point) {
  const Rank rank = rank_of(point);
  int order = best_.empty() ? -1 : 0;
  for (size_t i = 0; order == 0 && i < rank.size(); ++i) order = compare_ranks(rank[i], best_[i]);
  if (order < 0) best_ = rank;
  return -order;
}

std::string NearestSearch::describe() const {
  constexpr double kHundredths = 100;
  std::string text;
  for (size_t i = 0; i < names_.size(); ++i) {
    const double value = best_[best_.size() - names_.size() + i];
    if (std::isinf(value)) continue;
    const bool is_ratio = names_[i].metric == Metric::Ratio;
    const double distance =
        is_ratio ? std::round(ratio_of(value, target_[i]) * kHundredths) / kHundredths : std::abs(value - target_[i]);
    const auto shown = [](double number) {
      return number == std::trunc(number) && std::abs(number) < 0x1p63 ? concat(static_cast<int64_t>(number))
                                                                       : concat(number);
    };
    text += concat(text.empty() ? "" : "; ", names_[i].name, " = ", shown(value), " for ", shown(target_[i]),
                   ", at a distance of ", shown(distance), is_ratio ? "x" : "");
  }
  return text;
}

}  // namespace opmux::detail
