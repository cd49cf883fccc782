// Decodes rows. The generator's emit/rows.py writes and describes the format, for a build and for load() alike.
#include <opmux/detail/float_formats.h>

#include <algorithm>
#include <charconv>
#include <deque>

#include "rows.h"

namespace opmux::detail {
namespace {

/// All that decoded rows point into.
struct RowStorage {
  std::string text;
  std::deque<RowConditions> conditions;
  std::deque<Config> configs;
  std::deque<Row> rows;
};

Expression::Kind node_kind(std::string_view name) {
  using Node = Expression::Kind;
  constexpr std::pair<std::string_view, Node> kKinds[] = {
      {"Integer", Node::Integer},
      {"Boolean", Node::Boolean},
      {"Real", Node::Real},
      {"Text", Node::Text},
      {"Name", Node::Name},
      {"IsNone", Node::IsNone},
      {"Add", Node::Add},
      {"Subtract", Node::Subtract},
      {"Multiply", Node::Multiply},
      {"Divide", Node::Divide},
      {"FloorDivide", Node::FloorDivide},
      {"CeilDivide", Node::CeilDivide},
      {"Remainder", Node::Remainder},
      {"Min", Node::Min},
      {"Max", Node::Max},
      {"Equal", Node::Equal},
      {"NotEqual", Node::NotEqual},
      {"Less", Node::Less},
      {"LessEqual", Node::LessEqual},
      {"In", Node::In},
      {"Not", Node::Not},
      {"And", Node::And},
      {"Or", Node::Or},
      {"If", Node::If},
  };
  for (const auto& [spelling, kind] : kKinds) {
    if (spelling == name) return kind;
  }
  fail("a row's condition has the unknown node ", name);
}

class RowDecoder {
 public:
  RowDecoder(std::string encoded, Span<const HeuristicClassPtr> classes) : classes_(classes) {
    storage_->text = std::move(encoded);
  }

  std::vector<TemplateRows> templates() {
    return list([&] { return one_template(); });
  }

 private:
  TemplateRows one_template() {
    TemplateRows result;
    result.name = text();
    result.params = list([&] { return std::string(text()); });
    result.nearest = list([&] { return NearestName{std::string(text()), static_cast<Metric>(integer())}; });
    const auto all_conditions = list([&] { return &storage_->conditions.emplace_back(conditions()); });
    const auto configs = list([&] { return &storage_->configs.emplace_back(config(result.params)); });
    const auto names = texts();
    result.rows = list([&] {
      Row& row = storage_->rows.emplace_back();
      row.place = text();
      row.conditions = all_conditions.at(integer());
      row.at = list([&] { return Coordinate{names.at(integer()), value()}; });
      row.configs = list([&]() -> const Config* { return configs.at(integer()); });
      if (const int64_t index = integer(); index >= 0) row.heuristic_class = classes_[index];
      return RowPtr(storage_, &row);
    });
    return result;
  }

  // A braced list is evaluated from left to right, and so reads the fields in order.
  RowConditions conditions() {
    const auto dtype = [&] { return parse_dtype(text()).value(); };  // NOLINT(bugprone-unchecked-optional-access)
    const auto node = [&] {
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): text() ends it with a NUL
      return Expression{node_kind(text()), static_cast<uint32_t>(integer()), integer(), real(), text().data()};
    };
    return {integer() != 0, text(), text(), text(), texts(), texts(), list(dtype), text(), texts(), list(node)};
  }

  Config config(const std::vector<std::string>& params) {
    Config config;
    for (int64_t left = integer(); left > 0; --left) {
      const std::string& name = params.at(integer());
      const ExpressionValue given = value();
      if (const Dim* number = given.get<Dim>()) config.set(name, number->value());
      if (const bool* truth = given.get<bool>()) config.set(name, *truth);
      if (const double* number = given.get<double>()) config.set(name, *number);
      if (const auto* word = given.get<std::string_view>()) config.set(name, *word);
    }
    return config;
  }

  ExpressionValue value() {
    switch (storage_->text.at(position_++)) {
      case 'i': return Dim(integer());
      case 'b': return integer() != 0;
      case 'r': return real();
      default: return text();
    }
  }

  template <class Read>
  auto list(Read read) -> std::vector<decltype(read())> {
    std::vector<decltype(read())> items;
    const auto count = static_cast<size_t>(integer());
    items.reserve(count);
    while (items.size() < count) items.push_back(read());
    return items;
  }

  std::vector<std::string_view> texts() {
    return list([&] { return text(); });
  }

  /// Replaces the separator after the text with a NUL, so that it is also a C string.
  std::string_view text() {
    const auto size = static_cast<size_t>(integer());
    storage_->text.at(position_ + size) = '\0';
    return {&storage_->text[std::exchange(position_, position_ + size + 1)], size};
  }

  double real() { return same_bits<double>(integer()); }

  int64_t integer() {
    const std::string& all = storage_->text;
    int64_t number = 0;
    const auto [end, error] = std::from_chars(&all.at(position_), all.data() + all.size(), number);
    OPMUX_CHECK(error == std::errc(), "the encoded rows are damaged at byte ", position_);
    position_ = end - all.data() + 1;
    return number;
  }

  std::shared_ptr<RowStorage> storage_ = std::make_shared<RowStorage>();
  Span<const HeuristicClassPtr> classes_;
  size_t position_ = 0;
};

}  // namespace

std::vector<TemplateRows> decode_rows(std::string encoded, Span<const HeuristicClassPtr> classes) {
  return RowDecoder(std::move(encoded), classes).templates();
}

}  // namespace opmux::detail
