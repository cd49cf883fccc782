// Which rows apply to a call, and why.
//
// Rows without `at` are tried one by one. Those with it may be thousands, so they are grouped into series that differ
// only in the names of `nearest`. A hash of the call's other scalars finds the few series that can match, and within
// one, a search finds the nearest point.
#include <opmux/detail/architecture.h>
#include <opmux/detail/float_formats.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "rows.h"

namespace opmux::detail {
namespace {

/// Case does not count, a space equals `_`, and `*` is any text.
bool model_matches(std::string_view actual, std::string_view pattern) {
  const auto fold = [](char c) { return c == ' ' ? '_' : c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
  const auto is_same = [&](char a, char b) { return fold(a) == fold(b); };
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos)
    return std::equal(actual.begin(), actual.end(), pattern.begin(), pattern.end(), is_same);
  if (!model_matches(actual.substr(0, star), pattern.substr(0, star))) return false;
  actual.remove_prefix(star);
  pattern.remove_prefix(star + 1);
  // Each piece between two stars can take its first place. The last piece must end the name.
  for (size_t next = pattern.find('*'); next != std::string_view::npos; next = pattern.find('*')) {
    const auto* found = std::search(actual.begin(), actual.end(), pattern.begin(), pattern.begin() + next, is_same);
    if (found == actual.end() && next != 0) return false;
    actual.remove_prefix(found - actual.begin() + next);
    pattern.remove_prefix(next + 1);
  }
  return actual.size() >= pattern.size() && model_matches(actual.substr(actual.size() - pattern.size()), pattern);
}

const ScalarOrText* find_scalar(const KernelInputs& inputs, std::string_view name) {
  for (const NamedScalar& scalar : inputs.scalars()) {
    if (scalar.name == name) return &scalar.value;
  }
  return nullptr;
}

ExpressionValue value_of_scalar(const ScalarOrText& scalar, std::string_view name) {
  if (scalar.text()) return std::string_view(*scalar.text());
  OPMUX_CHECK(scalar.kind() != Scalar::Kind::Complex, "the scalar `", name, "` is complex");
  return scalar.is_integral() ? ExpressionValue(Dim(scalar.to<int64_t>())) : scalar.real();
}

/// The scalars of a call, as a row's `when` sees them.
class WhenScope final : public Scope {
 public:
  WhenScope(const RowConditions& conditions, const KernelInputs& inputs) : names_(conditions.names), inputs_(inputs) {}

  ExpressionValue value_of(const Expression& node) const override {
    const std::string_view name = names_[node.integer];
    const ScalarOrText* scalar = find_scalar(inputs_, name);
    if (node.kind == Expression::Kind::IsNone) return scalar == nullptr;
    if (scalar == nullptr && parse_dtype(name)) return name;
    return value_of_scalar(scalar != nullptr ? *scalar : inputs_.get_scalar(name), name);
  }
  bool promotes_overflow() const override { return true; }

 private:
  Span<const std::string_view> names_;
  const KernelInputs& inputs_;
};

/// Equal values have equal hashes, whatever their kinds of number.
size_t hash_with(size_t hash, const ExpressionValue& value) {
  constexpr size_t kMultiplier = 0x100000001b3;
  const auto* text = value.get<std::string_view>();
  return hash * kMultiplier +
         (text != nullptr ? std::hash<std::string_view>()(*text) : same_bits<size_t>(as_real(value) + 0.0));
}

}  // namespace

/// The inputs of one lookup. Each condition has a test and a description, for explain().
class RowIndex::Call {
 public:
  explicit Call(const KernelInputs& given) : inputs(given) {}

  struct Condition {
    bool (*is_asked)(const RowConditions& row);
    bool (Call::*is_met)(const RowConditions& row) const;
    std::string (Call::*describe)(const RowConditions& row, bool is_met) const;
  };
  /// `when` comes last, so that a row for another device or dtype may use scalars that this call lacks.
  static Span<const Condition> conditions() {
    static constexpr Condition kConditions[] = {
        {[](const RowConditions& row) { return !row.models.empty(); }, &Call::has_model, &Call::describe_model},
        {[](const RowConditions& row) { return !row.archs.empty(); }, &Call::has_arch, &Call::describe_arch},
        {[](const RowConditions& row) { return !row.gpu.empty(); }, &Call::has_vendor, &Call::describe_vendor},
        {[](const RowConditions& row) { return !row.dtypes.empty(); }, &Call::has_dtype, &Call::describe_dtype},
        {[](const RowConditions& row) { return !row.condition.empty(); }, &Call::meets_when, &Call::describe_when},
    };
    return kConditions;
  }

  /// The value that a name of `at` is compared with. A scalar that the inputs lack is the empty text.
  ExpressionValue exact_value(std::string_view name) const {
    const ScalarOrText* scalar = find_scalar(inputs, name);
    return scalar != nullptr ? value_of_scalar(*scalar, name) : std::string_view();
  }

  const KernelInputs& inputs;

 private:
  const std::string& arch() const { return arch_ ? *arch_ : arch_.emplace(inputs.arch()); }
  std::string_view model() const {
    if (!inputs.given_model().empty()) return inputs.given_model();
    return model_ ? *model_ : model_.emplace(inputs.model());
  }
  std::optional<DType> dtype() const { return inputs.nodes().empty() ? inputs.given_out_dtype() : inputs.dtype(); }

  bool has_model(const RowConditions& row) const {
    return std::any_of(row.models.begin(), row.models.end(), [&](auto each) { return model_matches(model(), each); });
  }
  std::string describe_model(const RowConditions& row, bool is_met) const {
    return concat("model ", model().empty() ? "unknown" : model(), is_met ? " fits " : " does not fit ", row.models);
  }

  bool has_arch(const RowConditions& row) const {
    return std::any_of(row.archs.begin(), row.archs.end(),
                       [&](auto each) { return architecture_matches(arch(), each); });
  }
  std::string describe_arch(const RowConditions& row, bool is_met) const {
    return concat("arch ", arch().empty() ? "unknown" : arch(), is_met ? " fits " : " does not fit ", row.archs);
  }

  /// Where the architecture tells no vendor, a model that has matched does.
  bool has_vendor(const RowConditions& row) const {
    const bool is_cuda = arch().rfind("sm_", 0) == 0;
    return is_cuda || arch().rfind("gfx", 0) == 0 ? is_cuda == (row.gpu == "cuda") : !row.models.empty();
  }
  std::string describe_vendor(const RowConditions& row, bool is_met) const {
    return concat("the device is ", is_met ? "" : "not ", "for ", row.gpu);
  }

  bool has_dtype(const RowConditions& row) const {
    return std::find(row.dtypes.begin(), row.dtypes.end(), dtype()) != row.dtypes.end();
  }
  std::string describe_dtype(const RowConditions& row, bool is_met) const {
    const std::optional<DType> actual = dtype();
    return concat("dtype ", actual ? to_string(*actual) : "unknown", is_met ? " is in " : " is not in ", row.dtypes);
  }

  bool meets_when(const RowConditions& row) const try {
    return evaluate(row.condition.front(), WhenScope(row, inputs)).is_true();
  } catch (const Error& error) {
    fail("`", row.when, "` cannot be calculated: ", error.what());
  }
  std::string describe_when(const RowConditions& row, bool is_met) const {
    std::string text = concat("`", row.when, "` is ", is_met);
    for (const NamedScalar& scalar : inputs.scalars())
      text += concat(&scalar == inputs.scalars().data() ? " for " : ", ", scalar.name, " = ", scalar.value);
    return text;
  }

  mutable std::optional<std::string> arch_;
  mutable std::optional<std::string> model_;
};

// Building the index

RowIndex::RowIndex(std::vector<RowPtr> rows, std::vector<NearestName> nearest, std::string label)
    : rows_(std::move(rows)), nearest_(std::move(nearest)), label_(std::move(label)) {
  for (uint32_t index = 0; index < rows_.size(); ++index)
    rows_[index]->at.empty() ? plain_rows_.push_back(index) : add_point(index);
  for (Family& family : families_) {
    for (auto& [hash, series] : family.series) sort_points(series);
  }
}

bool RowIndex::is_nearest_name(std::string_view name) const {
  return std::any_of(nearest_.begin(), nearest_.end(), [&](const NearestName& each) { return each.name == name; });
}

std::vector<Coordinate> RowIndex::exact_part(const Row& row) const {
  std::vector<Coordinate> exact;
  std::copy_if(row.at.begin(), row.at.end(), std::back_inserter(exact),
               [&](const Coordinate& each) { return !is_nearest_name(each.name); });
  return exact;
}

void RowIndex::add_point(uint32_t index) {
  const Row& row = *rows_[index];
  const std::vector<Coordinate> exact = exact_part(row);
  std::vector<std::string_view> names;
  size_t hash = 0;
  for (const auto& [name, value] : exact) {
    names.push_back(name);
    hash = hash_with(hash, value);
  }
  auto family = std::find_if(families_.begin(), families_.end(), [&](const Family& each) {
    return each.is_tuned == row.conditions->is_tuned && each.exact_names == names;
  });
  if (family == families_.end()) family = families_.insert(family, {row.conditions->is_tuned, std::move(names), {}});

  const auto is_own = [&](const auto& entry) {
    const Row& other = *rows_[entry.second.rows.front()];
    const auto is_same = [](const Coordinate& a, const Coordinate& b) { return are_equal(a.value, b.value); };
    return other.conditions == row.conditions &&
           std::equal(exact.begin(), exact.end(), entry.second.exact.begin(), is_same);
  };
  const auto [first, last] = family->series.equal_range(hash);
  const auto found = std::find_if(first, last, is_own);
  (found != last ? found : family->series.emplace(hash, Series{exact, {}, {}}))->second.rows.push_back(index);
}

/// Rows that lack a name come last.
void RowIndex::sort_points(Series& series) const {
  const auto value_in = [&](uint32_t row, const NearestName& wanted) {
    for (const auto& [name, value] : rows_[row]->at) {
      if (name == wanted.name) return as_real(value);
    }
    return std::nan("");
  };
  if (!nearest_.empty()) {
    std::stable_sort(series.rows.begin(), series.rows.end(), [&](uint32_t a, uint32_t b) {
      const double first = value_in(a, nearest_.front());
      return !std::isnan(first) && !(first >= value_in(b, nearest_.front()));
    });
  }
  for (const uint32_t row : series.rows) {
    for (const NearestName& name : nearest_) series.points.push_back(value_in(row, name));
  }
}

// Lookups

bool RowIndex::matches(const Row& row, const Call& call) const try {
  for (const Call::Condition& condition : Call::conditions()) {
    if (condition.is_asked(*row.conditions) && !(call.*condition.is_met)(*row.conditions)) return false;
  }
  return true;
} catch (const Error& error) {
  fail(row.place, label_, ": ", error.what());
}

std::optional<RowIndex::Nearest> RowIndex::find_nearest(const Call& call, bool is_tuned, bool describes) const {
  SmallVector<double> target(nearest_.size(), 0);
  NearestSearch search(nearest_, target);
  std::optional<uint32_t> best;
  const auto read_target = [&](const Row& row) {
    try {
      for (size_t i = 0; i < nearest_.size(); ++i)
        target[i] = as_real(value_of_scalar(call.inputs.get_scalar(nearest_[i].name), nearest_[i].name));
    } catch (const Error& error) {
      fail(row.place, label_, ": the nearest row cannot be found: ", error.what());
    }
  };
  const auto search_in = [&](const Series& series) {
    size_t first = 0;
    size_t last = series.rows.size();
    if (nearest_.size() == 1) {  // only the points on either side can be the nearest
      const auto below = [&](double limit) {
        return std::partition_point(series.points.begin(), series.points.end(),
                                    [&](double value) { return value < limit; }) -
               series.points.begin();
      };
      const size_t above = below(target[0]);
      first = above > 0 ? below(series.points[above - 1]) : 0;
      last = std::min(last, above + 1);
    }
    for (size_t i = first; i < last; ++i) {
      const int verdict = search.offer({series.points.data() + i * nearest_.size(), nearest_.size()});
      if (verdict > 0 || (verdict == 0 && series.rows[i] < best)) best = series.rows[i];
    }
  };

  for (const Family& family : families_) {
    if (family.is_tuned != is_tuned) continue;
    SmallVector<ExpressionValue, 8> values;
    for (const std::string_view name : family.exact_names) values.push_back(call.exact_value(name));
    const auto [first, last] =
        family.series.equal_range(std::accumulate(values.begin(), values.end(), size_t{0}, hash_with));
    for (auto entry = first; entry != last; ++entry) {
      const Series& series = entry->second;
      const auto is_same = [](const ExpressionValue& value, const Coordinate& exact) {
        return are_equal(value, exact.value);
      };
      const Row& row = *rows_[series.rows.front()];
      if (!std::equal(values.begin(), values.end(), series.exact.begin(), is_same) || !matches(row, call)) continue;
      if (!best) read_target(row);
      search_in(series);
    }
  }
  if (!best) return std::nullopt;
  return Nearest{*best, describes ? search.describe() : std::string()};
}

SmallVector<const Row*> RowIndex::find(const KernelInputs& inputs) const {
  const Call call(inputs);
  SmallVector<uint32_t> indices;
  for (const uint32_t index : plain_rows_) {
    if (matches(*rows_[index], call)) indices.push_back(index);
  }
  for (const bool is_tuned : {true, false}) {
    if (const auto nearest = families_.empty() ? std::nullopt : find_nearest(call, is_tuned, false))
      indices.push_back(nearest->row);
  }
  std::sort(indices.begin(), indices.end());
  SmallVector<const Row*> found;
  for (const uint32_t index : indices) found.push_back(rows_[index].get());
  return found;
}

// Explanations

RowVerdict RowIndex::explain_row(const Row& row, const Call& call) const {
  const std::string label = concat(row.place, label_);
  if (row.heuristic_class) return {label, true, concat(row.heuristic_class->name(), " decides")};
  std::string reasons;
  try {
    for (const auto& [name, value] : exact_part(row)) {
      const ExpressionValue actual = call.exact_value(name);
      if (!are_equal(actual, value)) return {label, false, concat(name, " is ", actual, ", and not ", value)};
      reasons += concat(reasons.empty() ? "" : ", ", name, " = ", value);
    }
    for (const Call::Condition& condition : Call::conditions()) {
      if (!condition.is_asked(*row.conditions)) continue;
      const bool is_met = (call.*condition.is_met)(*row.conditions);
      const std::string reason = (call.*condition.describe)(*row.conditions, is_met);
      if (!is_met) return {label, false, reason};
      reasons += concat(reasons.empty() ? "" : "; ", reason);
    }
  } catch (const Error& error) {
    return {label, false, error.what()};
  }
  return {label, true, reasons.empty() && row.at.empty() ? "it has no conditions" : reasons};
}

/// Speaks of the nearest of `points`, or else of the one that has most of the call's values.
RowIndex::PlacedVerdict RowIndex::explain_points(const Call& call, Span<const uint32_t> points) const {
  const bool is_tuned = rows_[points[0]]->conditions->is_tuned;
  const std::string among = concat(points.size(), is_tuned ? " tuned" : "", " with `at`");
  uint32_t closest = points[0];
  try {
    if (const std::optional<Nearest> nearest = find_nearest(call, is_tuned, true)) {
      RowVerdict verdict = explain_row(*rows_[nearest->row], call);
      verdict.reason += concat(verdict.reason.empty() ? "" : "; ", "it is the nearest of the ", among,
                               nearest->distance.empty() ? "" : ": ", nearest->distance,
                               is_tuned ? "; it only chooses among the other rows' configs" : "");
      return {nearest->row, std::move(verdict)};
    }
    std::optional<int64_t> least;
    for (const uint32_t index : points) {
      const std::vector<Coordinate> exact = exact_part(*rows_[index]);
      const int64_t misses = std::count_if(exact.begin(), exact.end(), [&](const Coordinate& each) {
        return !are_equal(call.exact_value(each.name), each.value);
      });
      if (least && misses >= *least) continue;
      least = misses;
      closest = index;
    }
  } catch (const Error& error) {
    return {closest, {concat(rows_[closest]->place, label_), false, error.what()}};
  }
  RowVerdict verdict = explain_row(*rows_[closest], call);
  verdict.reason += concat("; no other of the ", among, " matches either");
  return {closest, std::move(verdict)};
}

void RowIndex::explain(const KernelInputs& inputs, std::vector<RowVerdict>& verdicts) const {
  const Call call(inputs);
  std::map<uint32_t, RowVerdict> in_order;
  for (const uint32_t index : plain_rows_) in_order.emplace(index, explain_row(*rows_[index], call));
  for (const bool is_tuned : {true, false}) {
    std::vector<uint32_t> points;
    for (uint32_t index = 0; index < rows_.size(); ++index) {
      if (!rows_[index]->at.empty() && rows_[index]->conditions->is_tuned == is_tuned) points.push_back(index);
    }
    if (!points.empty()) in_order.insert(explain_points(call, points));
  }
  for (auto& [index, verdict] : in_order) verdicts.push_back(std::move(verdict));
}

}  // namespace opmux::detail
