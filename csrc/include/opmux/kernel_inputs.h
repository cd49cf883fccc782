// What a heuristic knows about one call of a kernel.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/small_vector.h>
#include <opmux/scalar.h>
#include <opmux/span.h>
#include <opmux/tensor.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opmux {

/// A number, or a text such as the name of a dtype. As a number, a text is NaN.
class ScalarOrText : public Scalar {
 public:
  using Scalar::Scalar;
  ScalarOrText() = default;
  ScalarOrText(const Scalar& number) : Scalar(number) {}
  template <class Text, std::enable_if_t<std::is_convertible_v<const Text&, std::string_view>, int> = 0>
  ScalarOrText(const Text& text) : Scalar(__builtin_nan("")), text_(text) {}

  /// Empty for a number.
  const std::optional<std::string>& text() const { return text_; }

 private:
  std::optional<std::string> text_;
};

/// A text is in quotes.
OPMUX_API std::string to_string(const ScalarOrText& value);

struct NamedScalar {
  std::string name;
  ScalarOrText value;
};

namespace detail {

struct KernelInputsAccess;

/// An item of a braced list of tensors. Unlike a Tensor, it counts no reference.
struct ListedTensor {
  ListedTensor(const Tensor& item) : tensor(item) {}

  const Tensor& tensor;
};

}  // namespace detail

/// Keeps its tensors alive. A heuristic should read their shapes, strides and dtypes, and not their data.
class OPMUX_API KernelInputs {
 public:
  /// A given `arch` or `model` replaces the device's own, to ask what another machine would choose.
  KernelInputs(Span<const Tensor> tensors, Span<const NamedScalar> scalars = {},
               std::optional<DType> out_dtype = std::nullopt, std::string_view arch = {}, std::string_view model = {});
  /// The same for tensors in braces, as a kernel writes them for each of its calls. With a default for `scalars`,
  /// any `{a, b}` would convert to a KernelInputs.
  KernelInputs(std::initializer_list<detail::ListedTensor> tensors, Span<const NamedScalar> scalars,
               std::optional<DType> out_dtype = std::nullopt)
      : scalars_(scalars), out_dtype_(out_dtype) {
    for (const detail::ListedTensor each : tensors) add(each.tensor);
  }

  Span<const Tensor> nodes() const { return tensors_; }
  DType dtype(size_t index = 0) const;
  /// The dtype that the constructor was given, or else the first tensor's.
  DType out_dtype() const { return out_dtype_ ? *out_dtype_ : dtype(); }
  std::vector<std::vector<int64_t>> shapes_hinted() const;
  std::vector<std::vector<int64_t>> strides_hinted() const;

  Span<const NamedScalar> scalars() const { return scalars_; }
  /// Throws if there is none of that name.
  const ScalarOrText& get_scalar(std::string_view name) const;

  /// The device of the first tensor that is not on the CPU, or else the CPU.
  Device device() const;
  /// In lower case, such as "cuda".
  std::string device_type() const;
  /// Such as "sm_90" or "avx2". Empty for a device that has none, as Meta.
  std::string arch() const;
  /// The device's name, such as "NVIDIA H200". Empty if it is unknown.
  std::string model() const;

  /// What the constructor was given.
  std::optional<DType> given_out_dtype() const { return out_dtype_; }
  std::string_view given_arch() const { return arch_; }
  std::string_view given_model() const { return model_; }

 private:
  friend struct detail::KernelInputsAccess;

  void add(const Tensor& tensor) {
    if (OPMUX_DETAIL_UNLIKELY(!tensor.defined())) fail_undefined();
    tensors_.emplace_made([&] { return tensor; });
  }
  [[noreturn]] void fail_undefined() const;

  detail::SmallVector<Tensor> tensors_;
  detail::SmallVector<NamedScalar> scalars_;
  std::optional<DType> out_dtype_;
  std::string arch_;
  std::string model_;
};

/// Lets the runtime fill a KernelInputs in place.
struct detail::KernelInputsAccess {
  static void add(KernelInputs& inputs, const Tensor& tensor) { inputs.add(tensor); }
  static SmallVector<NamedScalar>& scalars(KernelInputs& inputs) { return inputs.scalars_; }
};

}  // namespace opmux
