// Tensor: a shared handle to strided memory. It is not an array library, and has no arithmetic.
#pragma once

#include <opmux/accessor.h>
#include <opmux/config.h>
#include <opmux/detail/tensor_impl.h>
#include <opmux/device.h>
#include <opmux/dtype.h>
#include <opmux/error.h>
#include <opmux/scalar.h>
#include <opmux/span.h>

#include <cstdint>
#include <type_traits>
#include <utility>

namespace opmux {
namespace detail {

[[noreturn]] OPMUX_API void fail_dimension(const void* tensor, int64_t dim, int64_t ndim);

OPMUX_DETAIL_INLINE size_t wrap_dimension(const void* tensor, int64_t dim, int64_t ndim) {
  const auto wrapped = static_cast<size_t>(dim < 0 ? dim + ndim : dim);
  if (OPMUX_DETAIL_UNLIKELY(wrapped >= static_cast<size_t>(ndim))) fail_dimension(tensor, dim, ndim);
  return wrapped;
}

struct TensorAccess;

}  // namespace detail

/// Copies share memory and keep it alive. As with a pointer, a const handle can still be written through.
/// Accessors check dtype, writability and range in every build type, and throw opmux::Error.
class OPMUX_API Tensor {
 public:
  /// An undefined tensor, which every operator refuses.
  Tensor() noexcept = default;
  Tensor(const Tensor& other) noexcept : impl_(other.impl_) {
    if (defined()) impl_->retain();
  }
  Tensor(Tensor&& other) noexcept : impl_(std::exchange(other.impl_, &detail::undefined_tensor)) {}
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(impl_, other.impl_);
    return *this;
  }
  ~Tensor() {
    if (defined()) impl_->release();
  }

  bool defined() const noexcept { return impl_ != &detail::undefined_tensor; }
  int64_t ndim() const noexcept { return impl_->ndim; }
  int64_t numel() const noexcept { return impl_->numel; }
  DType dtype() const noexcept { return impl_->dtype; }
  Device device() const noexcept { return impl_->device; }
  bool is_contiguous() const noexcept { return impl_->contiguous; }
  bool is_writable() const noexcept { return impl_->writable; }

  Span<const int64_t> sizes() const noexcept { return {impl_->sizes, impl_->ndim}; }
  /// In elements. A stride may be negative or zero, and means nothing where the size is 1.
  Span<const int64_t> strides() const noexcept { return {impl_->strides(), impl_->ndim}; }
  /// A negative `dim` counts from the end.
  int64_t size(int64_t dim) const { return impl_->sizes[detail::wrap_dimension(impl_, dim, ndim())]; }
  int64_t stride(int64_t dim) const { return impl_->strides()[detail::wrap_dimension(impl_, dim, ndim())]; }

  /// The first element. May be null when there are none.
  template <class T>
  const T* data() const {
    if (OPMUX_DETAIL_UNLIKELY(!holds<T>())) fail_access(dtype_of<T>, false);
    return static_cast<const T*>(impl_->data);
  }
  template <class T>
  T* mutable_data() const {
    if (OPMUX_DETAIL_UNLIKELY(!holds<T>() || !is_writable())) fail_access(dtype_of<T>, true);
    return static_cast<T*>(impl_->data);
  }
  /// The first element, whatever its dtype and alignment.
  const void* raw_data() const {
    if (OPMUX_DETAIL_UNLIKELY(!has_data())) fail_access(dtype(), false);
    return impl_->data;
  }
  void* mutable_raw_data() const {
    if (OPMUX_DETAIL_UNLIKELY(!has_data() || !is_writable())) fail_access(dtype(), true);
    return impl_->data;
  }

  /// For `a[i][j]`, with any strides. The rank must be N.
  template <class T, int N>
  Accessor<const T, N> accessor() const {
    if (OPMUX_DETAIL_UNLIKELY(ndim() != N)) fail_rank(N);
    return {data<T>(), impl_->sizes, impl_->strides()};
  }
  template <class T, int N>
  Accessor<T, N> mutable_accessor() const {
    if (OPMUX_DETAIL_UNLIKELY(ndim() != N)) fail_rank(N);
    return {mutable_data<T>(), impl_->sizes, impl_->strides()};
  }

  // These four views mean what they do in torch. A negative dimension, index or start counts from the end.
  Tensor select(int64_t dim, int64_t index) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  /// One size may be -1. It never copies, and throws if the strides do not allow the new shape.
  Tensor view(Span<const int64_t> sizes) const;
  /// A view that starts `offset` elements after this tensor's first. It must stay inside the viewed memory.
  Tensor as_strided(Span<const int64_t> sizes, Span<const int64_t> strides, int64_t offset = 0) const;
  /// A contiguous copy, on this device or another.
  Tensor clone() const { return clone(device()); }
  Tensor clone(Device device) const;
  /// This tensor if it is already so, else a copy.
  Tensor contiguous() const { return is_contiguous() ? *this : clone(); }
  Tensor to(Device target) const { return target == device() ? *this : clone(target); }

 private:
  friend struct detail::TensorAccess;
  explicit Tensor(detail::TensorImpl* impl) noexcept : impl_(impl) {}

  bool has_data() const noexcept { return !device().is_meta() && device().type != DeviceType::Undefined; }
  template <class T>
  bool holds() const noexcept {
    return dtype() == dtype_of<T> && has_data() && reinterpret_cast<uintptr_t>(impl_->data) % alignof(T) == 0;
  }
  [[noreturn]] void fail_access(DType wanted, bool writing) const;
  [[noreturn]] void fail_rank(int wanted) const;

  detail::TensorImpl* impl_ = &detail::undefined_tensor;
};

/// Uninitialised and contiguous. Host memory is aligned to 64 bytes.
OPMUX_API Tensor empty(Span<const int64_t> sizes, DType dtype, Device device = {});
OPMUX_API Tensor empty_strided(Span<const int64_t> sizes, Span<const int64_t> strides, DType dtype, Device device = {});

namespace detail {

/// Takes what a Scalar does, and a narrow float. If Scalar itself did, some calls of overloads would be ambiguous.
struct FillValue {
  template <class T, std::enable_if_t<std::is_convertible_v<T, Scalar>, int> = 0>
  FillValue(const T& value) : number(value) {}
  template <class T, std::enable_if_t<kNamesItsDType<T> && std::is_convertible_v<T, float>, int> = 0>
  FillValue(T value) : number(static_cast<float>(value)) {}

  Scalar number;
};

OPMUX_API void fill_tensor(const Tensor& tensor, const Scalar& value);

}  // namespace detail

// Many programs have a `fill` or a `zeros` of their own, beside which argument-dependent lookup finds these two. So
// they are templates that take no template argument: such a function loses every tie.

/// Sets each element, with any strides, on any device. The number is converted as by Scalar::to().
template <int&...>
void fill(const Tensor& tensor, const detail::FillValue& value) {
  detail::fill_tensor(tensor, value.number);
}

/// Like empty(), and filled with zeros.
template <int&...>
Tensor zeros(Span<const int64_t> sizes, DType dtype, Device device = {}) {
  Tensor tensor = empty(sizes, dtype, device);
  detail::fill_tensor(tensor, 0);
  return tensor;
}

/// Copies elements between tensors of one shape and dtype, with any strides, on any devices. They may overlap.
OPMUX_API void copy(const Tensor& to, const Tensor& from);

/// For unstructured `out=` kernels. It accepts an `out` that has this shape, resizes an empty one that opmux allocated,
/// and throws for any other.
OPMUX_API void resize_output(const Tensor& out, Span<const int64_t> sizes);

namespace detail {

struct TensorAccess {
  static TensorImpl& impl(const Tensor& tensor) noexcept { return *tensor.impl_; }
  /// Takes ownership of one reference.
  static Tensor adopt(TensorImpl* impl) noexcept { return Tensor(impl); }
  /// Empties the handle without releasing its reference.
  static void detach(Tensor& tensor) noexcept { tensor.impl_ = &undefined_tensor; }
};

template <class Pointer, class Deleter>
struct Blob final : TensorImpl {
  Blob(Pointer start, Deleter release) : memory(start), deleter(std::move(release)) {}
  ~Blob() override {
    if constexpr (std::is_null_pointer_v<Deleter>) {
      return;
    } else if constexpr (std::is_constructible_v<bool, Deleter&> && std::is_assignable_v<Deleter&, std::nullptr_t>) {
      if (deleter) deleter(memory);  // a function pointer or a std::function may be empty
    } else {
      deleter(memory);
    }
  }

  Pointer memory;
  Deleter deleter;
};

/// Takes ownership of `owner`, also if it throws.
OPMUX_API Tensor describe_blob(TensorImpl* owner, void* data, Span<const int64_t> sizes, Span<const int64_t> strides,
                               DType dtype, Device device, bool writable);

}  // namespace detail

/// Wraps the caller's memory; a pointer to const gives a read-only tensor. Empty `strides` mean contiguous.
/// `deleter` takes a `T*` or a `void*`. It runs exactly once: on the thread that destroys the last handle or view, or
/// when this call throws. Without a deleter, the memory must outlive all handles and views.
template <class T, class Deleter = std::nullptr_t>
Tensor from_blob(T* data, Span<const int64_t> sizes, Span<const int64_t> strides, DType dtype, Device device = {},
                 Deleter deleter = {}) {
  void* memory = const_cast<void*>(static_cast<const void*>(data));
  using Pointer = std::conditional_t<std::is_invocable_v<Deleter&, T*>, T*, void*>;
  auto* owner = new detail::Blob<Pointer, Deleter>(static_cast<Pointer>(memory), std::move(deleter));
  return detail::describe_blob(owner, memory, sizes, strides, dtype, device, !std::is_const_v<T>);
}

template <class Deleter = std::nullptr_t>
Tensor from_blob(std::nullptr_t, Span<const int64_t> sizes, Span<const int64_t> strides, DType dtype,
                 Device device = {}, Deleter deleter = {}) {
  return from_blob(static_cast<void*>(nullptr), sizes, strides, dtype, device, std::move(deleter));
}

}  // namespace opmux
