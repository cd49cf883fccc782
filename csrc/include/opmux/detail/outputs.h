// The outputs of structured and derived forms: created, resized, checked or replaced by a temporary.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/boxing.h>
#include <opmux/meta.h>
#include <opmux/operator.h>

#include <optional>
#include <utility>
#include <vector>

namespace opmux::detail {

enum class Form : uint8_t { Functional, Out, InPlace };

struct Output {
  /// The caller's tensor; null in the functional form.
  const Tensor* given = nullptr;
  /// What the kernel writes, `given` or `fresh`; null until the shape function sets it.
  const Tensor* target = nullptr;
  Tensor fresh;
};

/// The Meta of a real call. The caller's tensors are changed only by the kernel and by commit().
class OPMUX_API OutputBinder : public Meta {
 public:
  /// The caller's tensor; null in the functional form.
  const Tensor* given(size_t index) const { return outputs_[index].given; }

 protected:
  OutputBinder(Form form, Device device, Span<Output> outputs) : outputs_(outputs), device_(device), form_(form) {}
  ~OutputBinder() = default;

  Device device() const { return device_; }
  static void write_back(const Output& output);

 private:
  void set_output(int64_t index, Span<const Dim> sizes, Span<const Dim> strides, DType dtype, Strides rule) final;
  void bind_output(int64_t index, Span<const Dim> size_dims, Span<const Dim> stride_dims, DType dtype, Strides rule);

  Span<Output> outputs_;
  Device device_;
  Form form_;
};

template <size_t Count>
class Outputs final : public OutputBinder {
 public:
  template <class... Tensors>
  Outputs(Form form, Device device, const Tensors&... given)
      : OutputBinder(form, device, {storage_, Count}), storage_{{&given, nullptr, {}}...} {}

  /// For a caller's tensors whose dtypes and layouts are known to fit. Returns false if one is on another device.
  bool use_given() {
    for (Output& output : storage_) {
      if (OPMUX_DETAIL_UNLIKELY(output.given->device() != device())) return false;
      output.target = output.given;
    }
    return true;
  }
  /// Makes a contiguous result of a functional form.
  void allocate(size_t index, Span<const int64_t> sizes, DType dtype) {
    storage_[index].fresh = empty(sizes, dtype, device());
    storage_[index].target = &storage_[index].fresh;
  }

  /// The tensor for the kernel to write.
  const Tensor& operator[](size_t index) const {
    if (OPMUX_DETAIL_UNLIKELY(storage_[index].target == nullptr)) fail_unset_output(index);
    return *storage_[index].target;
  }
  /// The result of a functional form.
  Tensor take(size_t index) {
    if (OPMUX_DETAIL_UNLIKELY(storage_[index].target == nullptr)) fail_unset_output(index);
    return std::move(storage_[index].fresh);
  }
  /// Resizes the caller's tensors, and copies temporaries back.
  void commit() {
    for (const Output& output : storage_) {
      if (OPMUX_DETAIL_UNLIKELY(output.target != output.given)) write_back(output);
    }
  }
  /// Only resizes: for Meta kernels.
  void commit_shapes() {
    for (size_t i = 0; i < Count; ++i) {
      if ((*this)[i].sizes() != storage_[i].given->sizes()) write_back(storage_[i]);
    }
  }

 private:
  Output storage_[Count];
};

/// Checks all of `results`, and then stores them in the caller's `outs`. Both may hold lists.
OPMUX_API void store_results(const Operator& op, Form form, Span<const Value> outs, Span<const Value> results);

/// A private copy of a mutable argument, for a form that must not change the caller's.
inline Tensor clone_argument(const Tensor& tensor) { return tensor.clone(); }

template <class T>
auto clone_argument(const T& argument) {
  using Clone = decltype(clone_argument(std::declval<typename T::value_type>()));
  if constexpr (kIsOptional<T>) {
    return argument ? std::optional<Clone>(clone_argument(*argument)) : std::nullopt;
  } else {
    std::vector<Clone> clones;
    for (const auto& item : argument) clones.push_back(clone_argument(item));
    return clones;
  }
}

// Conversions to and from a shape function's types. The results live until the end of the statement.

template <class To, class From>
SmallVector<To> convert_list(Span<const From> items) {
  return items;
}
template <class To, class From>
std::optional<SmallVector<To>> convert_list(const std::optional<Span<const From>>& items) {
  return items ? std::optional<SmallVector<To>>(*items) : std::nullopt;
}

inline SmallVector<int64_t> to_integers(Span<const Dim> dims) {
  SmallVector<int64_t> integers;
  for (const Dim dim : dims) integers.push_back(dim.value());
  return integers;
}

/// For a backend in another library, to which the shape function's symbol is hidden.
template <class Function>
Function* shape_function(const Operator& op) {
  return reinterpret_cast<Function*>(op.schema().shape_function->get());
}

}  // namespace opmux::detail
