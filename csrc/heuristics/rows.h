// The rows of heuristics files, at run time. rows.cpp has the overview.
#pragma once

#include <opmux/detail/heuristic_rows.h>
#include <opmux/heuristic_class.h>

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "../core/evaluate.h"
#include "nearest.h"

namespace opmux::detail {

/// The fields of a row other than `at` and its configs, which many rows share. Empty ones match anything.
struct RowConditions {
  bool is_tuned = false;
  std::string_view device_type;
  std::string_view op_name;
  /// Set only in a process that has no GPU vendor, and so has kept the rows of both.
  std::string_view gpu;
  std::vector<std::string_view> archs;
  std::vector<std::string_view> models;
  std::vector<DType> dtypes;
  std::string_view when;
  /// The scalars that `condition` refers to by index.
  std::vector<std::string_view> names;
  std::vector<Expression> condition;
};

struct Coordinate {
  std::string_view name;
  ExpressionValue value;
};

struct Row {
  /// Such as "heuristics.yaml row 2".
  std::string_view place;
  const RowConditions* conditions;
  /// Empty for a row without `at`.
  std::vector<Coordinate> at;
  std::vector<const Config*> configs;
  /// If it is set, this class proposes in the row's stead.
  HeuristicClassPtr heuristic_class;

  /// Such a row was checked at its own point alone. So elsewhere it may only choose among what other rows propose.
  bool is_tuned_point() const { return conditions->is_tuned && !at.empty(); }
};

/// Keeps alive all that the row points to.
using RowPtr = std::shared_ptr<const Row>;

struct TemplateRows {
  std::string name;
  std::vector<std::string> params;
  std::vector<NearestName> nearest;
  std::vector<RowPtr> rows;
};

// row_format.cpp

/// `classes` are those that the rows name by index.
std::vector<TemplateRows> decode_rows(std::string encoded, Span<const HeuristicClassPtr> classes);

// row_index.cpp

/// Finds which of one key's rows apply to a call.
class RowIndex {
 public:
  /// `label` follows each row's place in messages.
  RowIndex(std::vector<RowPtr> rows, std::vector<NearestName> nearest, std::string label);

  const std::vector<RowPtr>& rows() const { return rows_; }
  /// In order: the rows without `at` that match, and the nearest of those with it, tuned and not. Throws, naming the
  /// row, if the inputs lack what it needs.
  SmallVector<const Row*> find(const KernelInputs& inputs) const;
  /// A verdict for each row without `at`, and one for each of the two kinds with it.
  void explain(const KernelInputs& inputs, std::vector<RowVerdict>& verdicts) const;

 private:
  class Call;

  /// Rows with `at` that differ only in the names of `nearest`, sorted by those.
  struct Series {
    std::vector<Coordinate> exact;
    std::vector<uint32_t> rows;
    /// A value for each name, row after row.
    std::vector<double> points;
  };
  /// The series whose other names are these, by a hash of their values.
  struct Family {
    bool is_tuned;
    std::vector<std::string_view> exact_names;
    std::unordered_multimap<size_t, Series> series;
  };
  struct Nearest {
    uint32_t row;
    std::string distance;
  };
  using PlacedVerdict = std::pair<uint32_t, RowVerdict>;

  void add_point(uint32_t index);
  void sort_points(Series& series) const;
  std::vector<Coordinate> exact_part(const Row& row) const;
  bool is_nearest_name(std::string_view name) const;
  std::optional<Nearest> find_nearest(const Call& call, bool is_tuned, bool describes) const;
  bool matches(const Row& row, const Call& call) const;
  RowVerdict explain_row(const Row& row, const Call& call) const;
  PlacedVerdict explain_points(const Call& call, Span<const uint32_t> points) const;

  std::vector<RowPtr> rows_;
  std::vector<NearestName> nearest_;
  std::string label_;
  std::vector<uint32_t> plain_rows_;
  std::vector<Family> families_;
};

}  // namespace opmux::detail
