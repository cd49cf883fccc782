// What a shape function sees: tensors without data, and the Meta through which it describes the outputs.
#pragma once

#include <opmux/config.h>
#include <opmux/dim.h>
#include <opmux/error.h>
#include <opmux/tensor.h>

#include <new>

namespace opmux {

class TensorMeta;

namespace detail {

/// The address that identifies this argument in an error. See ErrorAccess.
inline const void* subject_of(const TensorMeta& tensor);
/// Always false for traced tensors, since comparing their sizes would specialize them.
inline bool have_same_concrete_shape(const TensorMeta& a, const TensorMeta& b);
/// For implementations of Meta.
OPMUX_API void check_output(int64_t index, size_t count, Span<const Dim> sizes, Span<const Dim> strides);
[[noreturn]] OPMUX_API void fail_unset_output(size_t index);

}  // namespace detail

/// A tensor's shape, strides, dtype and device. It must not outlive its tensor or strides, and is not thread-safe.
class TensorMeta {
 public:
  TensorMeta(const Tensor& tensor) noexcept
      : tensor_(&detail::TensorAccess::impl(tensor)),
        ndim_(tensor_->ndim),
        device_(tensor.device()),
        dtype_(tensor.dtype()) {}
  /// A traced tensor, with one stride for each size.
  OPMUX_API TensorMeta(Span<const Dim> sizes, Span<const Dim> strides, DType dtype, Device device);
  TensorMeta(const TensorMeta& other) noexcept { *this = other; }
  OPMUX_API TensorMeta& operator=(const TensorMeta& other) noexcept;
  ~TensorMeta() = default;

  int64_t ndim() const { return ndim_; }
  Span<const Dim> sizes() const {
    if (!has_sizes_) {
      for (size_t dim = 0, count = ndim_; dim < count; ++dim) new (sizes_ + dim) Dim(tensor_->sizes[dim]);
      has_sizes_ = true;
    }
    return {sizes_, ndim_};
  }
  /// A negative `dim` counts from the end.
  Dim size(int64_t dim) const {
    const size_t index = detail::wrap_dimension(detail::subject_of(*this), dim, ndim());
    return tensor_ != nullptr ? tensor_->sizes[index] : sizes_[index];
  }
  Dim stride(int64_t dim) const {
    const size_t index = detail::wrap_dimension(detail::subject_of(*this), dim, ndim());
    return tensor_ != nullptr ? tensor_->strides()[index] : traced_strides_[index];
  }
  Dim numel() const {
    if (tensor_ != nullptr) return tensor_->numel;
    Dim count = 1;
    for (const Dim size : sizes()) count *= size;
    return count;
  }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }

 private:
  friend const void* detail::subject_of(const TensorMeta& tensor);
  friend bool detail::have_same_concrete_shape(const TensorMeta& a, const TensorMeta& b);

  const detail::TensorImpl* tensor_ = nullptr;
  const Dim* traced_strides_ = nullptr;
  uint32_t ndim_ = 0;
  Device device_;
  DType dtype_ = DType::Float32;
  /// A real tensor's sizes become Dims only on demand, since every wrapper makes one of these for each tensor.
  mutable bool has_sizes_ = false;
  union {
    mutable Dim sizes_[detail::TensorImpl::kMaxRank];
  };
};

inline bool detail::have_same_concrete_shape(const TensorMeta& a, const TensorMeta& b) {
  if (a.tensor_ == nullptr || b.tensor_ == nullptr) return false;
  return Span<const int64_t>(a.tensor_->sizes, a.ndim_) == Span<const int64_t>(b.tensor_->sizes, b.ndim_);
}

inline const void* detail::subject_of(const TensorMeta& tensor) {
  return tensor.tensor_ != nullptr ? static_cast<const void*>(tensor.tensor_) : tensor.traced_strides_;
}

/// A shape function checks its arguments with require(), and sets each output. Nothing is written until it returns.
class OPMUX_API Meta {
 public:
  Meta(const Meta&) = delete;
  Meta& operator=(const Meta&) = delete;

  /// Throws opmux::Error unless the condition holds. A symbolic condition is recorded, and specializes no size.
  template <class... Parts>
  void require(Condition condition, const Parts&... message) const {
    if (OPMUX_DETAIL_UNLIKELY(!detail::expect(condition)))
      detail::FailedCheck{"a condition of the shape function"}(message...);
  }
  /// The same, with the argument's name put before the message: `require_of(x, x.ndim() == 2, "must be a matrix")`.
  template <class... Parts>
  void require_of(const TensorMeta& argument, Condition condition, const Parts&... message) const {
    if (OPMUX_DETAIL_UNLIKELY(!detail::expect(condition))) detail::fail_about(detail::subject_of(argument), message...);
  }

  /// The kernel needs a contiguous output. Any other `out` is filled through a temporary.
  void set_output_contiguous(int64_t index, Span<const Dim> sizes, DType dtype) {
    set_output(index, sizes, {}, dtype, Strides::Required);
  }
  /// The kernel needs these strides. Any other `out` is filled through a temporary.
  void set_output_strided(int64_t index, Span<const Dim> sizes, Span<const Dim> strides, DType dtype) {
    set_output(index, sizes, strides, dtype, Strides::Required);
  }
  /// The kernel handles any strides. A new output gets these, or contiguous ones if the list is empty.
  void set_output_raw_strided(int64_t index, Span<const Dim> sizes, Span<const Dim> strides, DType dtype) {
    set_output(index, sizes, strides, dtype, Strides::Advised);
  }

  // The same for lists of integers, such as an `int[]` argument. They are templates so that `{2, 3}` is not ambiguous.
  template <class = void>
  void set_output_contiguous(int64_t index, Span<const int64_t> sizes, DType dtype) {
    set_output_contiguous(index, DimVector(sizes), dtype);
  }
  template <class = void>
  void set_output_strided(int64_t index, Span<const int64_t> sizes, Span<const int64_t> strides, DType dtype) {
    set_output_strided(index, DimVector(sizes), DimVector(strides), dtype);
  }
  template <class = void>
  void set_output_raw_strided(int64_t index, Span<const int64_t> sizes, Span<const int64_t> strides, DType dtype) {
    set_output_raw_strided(index, DimVector(sizes), DimVector(strides), dtype);
  }

 protected:
  enum class Strides : uint8_t { Required, Advised };

  Meta() = default;
  ~Meta() = default;
  virtual void set_output(int64_t index, Span<const Dim> sizes, Span<const Dim> strides, DType dtype, Strides rule) = 0;
};

}  // namespace opmux
