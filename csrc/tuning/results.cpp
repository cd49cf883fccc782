#include "results.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "../heuristics/nearest.h"

namespace opmux::detail {
namespace {

/// Removes and returns the text before the first `separator`, which it also removes.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return taken;
}

/// NaN for anything but a number.
double parse_number(std::string_view text) {
  const std::string terminated(text);
  char* end = nullptr;
  const double number = std::strtod(terminated.c_str(), &end);
  return text.empty() || *end != '\0' ? std::nan("") : number;
}

/// Whether the dimensions lie in the same order in memory. A stride of 0 says nothing.
bool have_same_layouts(const TunedPoint& a, const TunedPoint& b) {
  const auto is_same = [](const std::vector<int64_t>& ours, const std::vector<int64_t>& theirs) {
    for (size_t i = 0; i < ours.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        const bool is_known = ours[i] != 0 && ours[j] != 0 && theirs[i] != 0 && theirs[j] != 0;
        if (is_known && (ours[i] < ours[j]) != (theirs[i] < theirs[j])) return false;
      }
    }
    return true;
  };
  return std::equal(a.strides.begin(), a.strides.end(), b.strides.begin(), is_same);
}

template <class Predicate>
bool all_values(const TunedPoint& a, const TunedPoint& b, Predicate predicate) {
  return std::equal(a.values.begin(), a.values.end(), b.values.begin(), predicate);
}

/// Whether both round up to the same power of two, as 17 and 32 do.
bool is_same_power_of_two(double a, double b) {
  return a == b || (a > 0 && b > 0 && std::ceil(std::log2(a)) == std::ceil(std::log2(b)));
}

const CacheRecord::Trial* find_trial(const CacheRecord& record, const std::string& config) {
  for (const CacheRecord::Trial& trial : record.trials) {
    if (trial.config == config) return &trial;
  }
  return nullptr;
}

}  // namespace

std::optional<TunedPoint> TunedPoint::of(std::string_view key) {
  if (key.find("\nnearest ") == std::string_view::npos) return std::nullopt;
  TunedPoint point;
  std::vector<std::string_view> names;
  while (!key.empty()) {
    const std::string_view line = take_until(key, "\n");
    std::string_view rest = line;
    const std::string_view field = take_until(rest, " ");
    if (field == "nearest") {
      while (!rest.empty()) names.push_back(take_until(rest, " "));
      point.values.resize(names.size(), std::nan(""));
    } else if (field == "scalar") {
      if (const auto name = std::find(names.begin(), names.end(), take_until(rest, " ")); name != names.end()) {
        point.values[name - names.begin()] = parse_number(rest);
        continue;
      }
    } else if (field == "tensor") {  // such as "float32 [8, 4] [4, 1]"
      const std::string_view dtype = take_until(rest, " ");
      take_until(rest, "] [");
      std::vector<int64_t>& strides = point.strides.emplace_back();
      for (rest = take_until(rest, "]"); !rest.empty();)
        strides.push_back(std::strtoll(std::string(take_until(rest, ", ")).c_str(), nullptr, 10));
      point.family += concat("tensor ", dtype, " ", strides.size(), "\n");
      continue;
    }
    point.family.append(line).push_back('\n');
  }
  const bool is_whole =
      std::all_of(point.values.begin(), point.values.end(), [](double v) { return std::isfinite(v); });
  return is_whole ? std::optional(std::move(point)) : std::nullopt;
}

void KnownResults::add(CacheRecord record) {
  const size_t count = records_.size();
  const CacheRecord& kept = add_if_newer(records_, std::move(record));
  std::optional<TunedPoint> point = TunedPoint::of(kept.key);
  if (!point) return;
  Family& family = families_[std::exchange(point->family, {})];
  if (records_.size() > count) family.neighbours.push_back({std::move(*point), &kept});
  for (const CacheRecord::Trial& trial : kept.trials) {
    if (!trial.nanoseconds) family.dropped.insert(trial.config);
  }
}

const CacheRecord* KnownResults::find(const Task& task) const {
  const auto found = records_.find(task.identity);
  // Only a forged record could have the same identity with its configs cut differently.
  return found != records_.end() && winner_among(task, found->second) < task.configs.size() ? &found->second : nullptr;
}

std::vector<std::optional<int64_t>> KnownResults::earlier_times(const Task& task) const {
  std::vector<const CacheRecord*> same_inputs;
  for (auto next = records_.lower_bound(task.key + "{"); next != records_.end() && next->second.key == task.key; ++next)
    same_inputs.push_back(&next->second);
  std::stable_sort(same_inputs.begin(), same_inputs.end(), [](auto* a, auto* b) { return a->tuned_at < b->tuned_at; });
  std::vector<std::optional<int64_t>> times(task.configs.size());
  for (const CacheRecord* record : same_inputs) {
    for (size_t i = 0; i < times.size(); ++i) {
      if (const CacheRecord::Trial* trial = find_trial(*record, task.configs[i])) times[i] = trial->nanoseconds;
    }
  }
  return times;
}

std::vector<const KnownResults::Neighbour*> KnownResults::usable_neighbours(const Task& task,
                                                                            const TunedPoint& point) const {
  std::vector<const Neighbour*> usable;
  const auto family = families_.find(point.family);
  if (family == families_.end()) return usable;
  for (const Neighbour& each : family->second.neighbours) {
    const size_t winner = winner_among(task, *each.record);
    if (winner == task.configs.size() || family->second.dropped.count(task.configs[winner]) != 0) continue;
    if (have_same_layouts(point, each.point)) usable.push_back(&each);
  }
  return usable;
}

const CacheRecord* KnownResults::find_nearest(const Task& task, const TunedPoint& point) const {
  NearestSearch search(task.nearest, point.values);
  const CacheRecord* nearest = nullptr;
  for (const Neighbour* each : usable_neighbours(task, point)) {
    const CacheRecord& record = *each->record;
    if (find_trial(record, task.configs.front()) == nullptr && !all_values(point, each->point, is_within_reach))
      continue;
    const int verdict = search.offer(each->point.values);
    if (nearest == nullptr || verdict > 0 || (verdict == 0 && record.tuned_at >= nearest->tuned_at)) nearest = &record;
  }
  return nearest;
}

bool KnownResults::covers(const Task& task, const TunedPoint& point) const {
  const std::vector<const Neighbour*> usable = usable_neighbours(task, point);
  return std::any_of(usable.begin(), usable.end(), [&](const Neighbour* each) {
    const auto was_tried = [&](const std::string& config) { return find_trial(*each->record, config) != nullptr; };
    return all_values(point, each->point, is_same_power_of_two) &&
           std::all_of(task.configs.begin(), task.configs.end(), was_tried);
  });
}

size_t winner_among(const Task& task, const CacheRecord& record) {
  return std::find(task.configs.begin(), task.configs.end(), record.trials[record.best].config) - task.configs.begin();
}

TuningResult to_result(const Task& task, const CacheRecord& record, bool from_cache) {
  TuningResult result = task.description;
  if (const std::optional<TunedPoint> point = record.key != task.key ? TunedPoint::of(record.key) : std::nullopt) {
    result.tensors.clear();
    for (std::string_view lines = record.key; !lines.empty();) {
      std::string_view line = take_until(lines, "\n");
      if (take_until(line, " ") == "tensor") result.tensors.emplace_back(line);
    }
    for (auto& [name, value] : result.scalars) {
      for (size_t i = 0; i < task.nearest.size(); ++i) {
        const double measured = point->values[i];
        const bool is_integer = value.is_integral() && measured == std::trunc(measured) && std::abs(measured) < 0x1p63;
        if (task.nearest[i].name == name)
          value = is_integer ? Scalar(static_cast<int64_t>(measured)) : Scalar(measured);
      }
    }
  }
  for (size_t i = 0; i < task.candidates.size(); ++i) {
    const CacheRecord::Trial* trial = find_trial(record, task.configs[i]);
    result.trials.push_back({task.candidates[i].config, std::nullopt,
                             trial != nullptr ? unescape(trial->problem) : "was not proposed for the measured inputs"});
    if (trial != nullptr && trial->nanoseconds)
      result.trials.back().seconds = static_cast<double>(*trial->nanoseconds) / 1e9;
  }
  result.best = winner_among(task, record);
  result.from_cache = from_cache;
  return result;
}

}  // namespace opmux::detail
