// Compares the outputs of two runs of an operator.
#include <opmux/floats.h>
#include <opmux/heuristic_config.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "benchmark.h"

namespace opmux::detail {
namespace {

/// How many of a large tensor's numbers are sampled for their median.
constexpr int64_t kSamples = 4096;

void flatten(const Value& value, RunOutputs& outputs) {
  if (value.is_list()) {
    outputs.emplace_back(value.list().size());
    for (const Value& item : value.list()) flatten(item, outputs);
  } else if (value.is_tensor() && value.tensor().defined() && !value.tensor().device().is_meta()) {
    outputs.emplace_back(value.tensor().clone(Device()));
  } else if (!value.is_tensor()) {
    outputs.push_back(value);
  }
}

/// A tensor's real numbers. A complex element counts as two.
template <class T>
Span<const T> numbers_of(const Tensor& tensor) {
  return {static_cast<const T*>(tensor.raw_data()), tensor.numel() * element_size(tensor.dtype()) / sizeof(T)};
}

/// The rounding error of a sum depends on the size of its terms, not of the result, and the median estimates that size.
/// With a mean, one huge number such as a mask value would excuse any error.
template <class T>
double typical_magnitude(Span<const T> numbers) {
  std::vector<double> magnitudes;
  const size_t step = numbers.size() / kSamples | 1U;  // odd, so that the samples do not all fall in one column
  for (size_t i = 0; i < numbers.size(); i += step) {
    const double magnitude = std::abs(static_cast<double>(numbers[i]));
    if (magnitude != 0 && std::isfinite(magnitude)) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 0;
  const auto median = magnitudes.begin() + static_cast<int64_t>(magnitudes.size() - 1) / 2;
  std::nth_element(magnitudes.begin(), median, magnitudes.end());
  return *median;
}

bool is_close(double actual, double expected, double typical, double tolerance) {
  if (!std::isfinite(expected)) return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= tolerance * std::abs(expected) + tolerance * typical;
}

/// Each number of a tensor of pairs, in a type that holds it exactly.
std::vector<Float8E4M3FN> unpacked(const Tensor& pairs) {
  std::vector<Float8E4M3FN> numbers;
  numbers.reserve(2 * pairs.numel());
  for (const auto pair : numbers_of<Float4E2M1FNx2>(pairs)) numbers.insert(numbers.end(), {pair.low(), pair.high()});
  return numbers;
}

template <class T>
std::string compare_numbers(Span<const T> ours, Span<const T> theirs, size_t element_count, double tolerance) {
  const double typical = typical_magnitude(theirs);
  for (size_t i = 0; i < ours.size(); ++i) {
    if (is_close(ours[i], theirs[i], typical, tolerance)) continue;
    using Shown = std::conditional_t<std::is_same_v<T, double>, double, float>;
    return concat("element ", i / (ours.size() / element_count), " is ", Shown{ours[i]}, ", not ", Shown{theirs[i]});
  }
  return "";
}

std::string compare_bytes(const Tensor& actual, const Tensor& expected) {
  const Span<const char> ours = numbers_of<char>(actual);
  const char* first = std::mismatch(ours.begin(), ours.end(), numbers_of<char>(expected).begin()).first;
  return first == ours.end() ? ""
                             : concat("element ", (first - ours.begin()) / element_size(actual.dtype()), " differs");
}

/// A dtype's tolerance leaves room for another order of summation, and for a few roundings to the dtype.
std::string compare_tensors(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance) {
  if (actual.dtype() != expected.dtype() || actual.sizes() != expected.sizes()) {
    return concat("it is ", actual.dtype(), actual.sizes(), ", not ", expected.dtype(), expected.sizes());
  }
  if (actual.numel() == 0) return "";
  const double usual = DTypeInfo::of(actual.dtype()).tolerance;
  if (usual == 0) return compare_bytes(actual, expected);
  const double allowed = tolerance.value_or(usual);
  return visit_real_type(actual.dtype(), [&](auto number) {
    using T = decltype(number);
    if constexpr (std::is_integral_v<T>) {
      return compare_bytes(actual, expected);
    } else if constexpr (std::is_same_v<T, Float4E2M1FNx2>) {
      return compare_numbers<Float8E4M3FN>(unpacked(actual), unpacked(expected), actual.numel(), allowed);
    } else {
      return compare_numbers(numbers_of<T>(actual), numbers_of<T>(expected), actual.numel(), allowed);
    }
  });
}

bool is_inexact(const Value& value) {
  return value.kind() == Value::Kind::Float || value.kind() == Value::Kind::Complex;
}

std::string compare(const Value& actual, const Value& expected, std::optional<double> tolerance) {
  if (actual.kind() != expected.kind()) return concat("it is ", actual.kind(), ", not ", expected.kind());
  if (actual.is_tensor()) return compare_tensors(actual.tensor(), expected.tensor(), tolerance);
  if (!is_inexact(actual)) return Config{{"", actual}} == Config{{"", expected}} ? "" : "a value differs";
  // A schema's float is always a double, but may have been computed in float32.
  const auto close = [&](double ours, double theirs) {
    return is_close(ours, theirs, 0, tolerance.value_or(DTypeInfo::of(DType::Float32).tolerance));
  };
  const auto ours = actual.to<Scalar>();
  const auto theirs = expected.to<Scalar>();
  return close(ours.real(), theirs.real()) && close(ours.imag(), theirs.imag()) ? "" : concat(ours, " is not ", theirs);
}

}  // namespace

RunOutputs collect_outputs(Span<const Value> results, Span<const Tensor> written) {
  RunOutputs outputs;
  for (const Value& result : results) flatten(result, outputs);
  for (const Tensor& tensor : written) flatten(tensor, outputs);
  return outputs;
}

std::string find_disagreement(const RunOutputs& actual, const RunOutputs& expected, std::optional<double> tolerance) {
  if (actual.size() != expected.size()) return concat("it has ", actual.size(), " values, not ", expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    std::string difference = compare(actual[i], expected[i], tolerance);
    if (!difference.empty()) return difference;
  }
  return "";
}

}  // namespace opmux::detail
