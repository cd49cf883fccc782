#include "numpy.h"

#include <array>
#include <optional>

namespace opmux::python {
namespace {

using detail::kDTypeCount;
using detail::TensorImpl;
using namespace numpy;

/// The index of PyArray_NewFromDescr in the table of NumPy's C API, which is the same in NumPy 1 and 2.
constexpr int kNewFromDescrSlot = 94;

/// For the dtypes of ml_dtypes, such as bfloat16, which have the same names as ours.
OPMUX_DETAIL_COLD DType dtype_by_name(Descriptor* descriptor) {
  const std::string name = text_of(&descriptor->base);
  OPMUX_CHECK(descriptor->byte_order != kSwappedOrder, "its dtype ", name, " is byte-swapped");
  const std::optional<DType> dtype = parse_dtype(name);
  OPMUX_CHECK(dtype, "opmux has no dtype for ", name);
  return *dtype;
}

const int64_t* byte_strides(const TensorImpl& impl, int64_t* buffer) {
  for (size_t dim = 0; dim < impl.ndim; ++dim) {
    // Only the meaningless stride of a size-1 dimension can overflow.
    if (__builtin_mul_overflow(impl.strides()[dim], element_size(impl.dtype), &buffer[dim])) buffer[dim] = 0;
  }
  return buffer;
}

class NumPyArrays : public ArrayKind {
 public:
  NumPyArrays(const Ref& numpy, const Ref& core)
      : array_type_(numpy.attribute("ndarray")), dtype_type_(numpy.attribute("dtype")) {
    void** table = static_cast<void**>(PyCapsule_GetPointer(core.attribute("_ARRAY_API").get(), nullptr));
    if (table == nullptr) throw_python_error();
    new_array_ = reinterpret_cast<decltype(new_array_)>(table[kNewFromDescrSlot]);
    for (const auto [dtype, width] : kBuiltInDTypes) {
      if (width != 0) descriptors_[static_cast<size_t>(dtype)] = dtype_type_(make_str(to_string(dtype)));
    }
  }

  void read(PyObject* object, BorrowedTensor& tensor) const override {
    const Array& array = *reinterpret_cast<Array*>(object);
    const BuiltInDType built_in = array.built_in_dtype();
    const DType dtype = built_in.width != 0 ? built_in.dtype : dtype_by_name(array.descriptor);
    const int shift = __builtin_ctzll(element_size(dtype));
    int64_t strides[TensorImpl::kMaxRank];
    const size_t ndim = std::min<size_t>(array.ndim, TensorImpl::kMaxRank);
    for (size_t dim = 0; dim < ndim; ++dim) {
      const int64_t bytes = array.byte_strides[dim];
      strides[dim] = bytes >> shift;
      OPMUX_CHECK(strides[dim] * (1 << shift) == bytes || array.shape[dim] <= 1, "its stride of ", bytes,
                  " bytes is not a whole number of ", dtype, " elements");
    }
    tensor.set_layout({array.shape, static_cast<size_t>(array.ndim)}, strides, dtype);
    tensor.set_data(array.data, Device());
    tensor.writable = array.is_writable();
  }

  Ref wrap(Tensor tensor) const override {
    Ref descriptor = tensor.device().is_cpu() ? find_descriptor(tensor.dtype()) : Ref();
    if (!descriptor) return make_tensor_object(std::move(tensor));
    const TensorImpl& impl = detail::TensorAccess::impl(tensor);
    int64_t buffer[TensorImpl::kMaxRank];
    const int64_t* strides = impl.contiguous ? nullptr : byte_strides(impl, buffer);
    Ref array = Ref::steal(new_array_(array_type_.get(), descriptor.release(), static_cast<int>(impl.ndim), impl.sizes,
                                      strides, impl.data, impl.writable ? kWritable : 0, nullptr));
    reinterpret_cast<Array*>(array.get())->owner = make_tensor_object(std::move(tensor)).release();
    return array;
  }

 private:
  Ref find_descriptor(DType dtype) const {
    const Ref& built_in = descriptors_[static_cast<size_t>(dtype)];
    return built_in ? built_in : find_extension_descriptor(dtype);
  }

  OPMUX_DETAIL_COLD Ref find_extension_descriptor(DType dtype) const {
    const Ref extension = Ref::loaded_module("ml_dtypes");
    const Ref scalar_type = extension ? extension.find_attribute(std::string(to_string(dtype)).c_str()) : Ref();
    return scalar_type ? dtype_type_(scalar_type) : Ref();
  }

  Ref array_type_;
  Ref dtype_type_;
  std::array<Ref, kDTypeCount> descriptors_;
  PyObject* (*new_array_)(PyObject*, PyObject*, int, const int64_t*, const int64_t*, void*, int, PyObject*);
};

/// A kernel would take the fillers under a mask for data.
class MaskedArrays final : public NumPyArrays {
 public:
  using NumPyArrays::NumPyArrays;

  void read(PyObject* object, BorrowedTensor& tensor) const override {
    NumPyArrays::read(object, tensor);
    OPMUX_CHECK(!is_true(PyObject_IsTrue(is_masked_(Ref::borrow(object)).get())),
                "it has masked elements, and a kernel would not see the mask; use filled() or compressed()");
  }

 private:
  Ref is_masked_ = Ref::import("numpy.ma").attribute("is_masked");
};

}  // namespace

std::unique_ptr<ArrayKind> numpy_kind(PyObject* object) {
  const Ref numpy = Ref::loaded_module("numpy");
  if (!is_instance(object, numpy, "ndarray")) return nullptr;
  // Another major version may have another struct layout, so it is read through DLPack.
  const std::string version = text_of(numpy.attribute("__version__").get()).substr(0, 2);
  if (version != "1." && version != "2.") return nullptr;
  const Ref core =
      Ref::loaded_module(version == "1." ? "numpy.core._multiarray_umath" : "numpy._core._multiarray_umath");
  if (!core) return nullptr;
  if (is_instance(object, Ref::loaded_module("numpy.ma"), "MaskedArray"))
    return std::make_unique<MaskedArrays>(numpy, core);
  auto kind = std::make_unique<NumPyArrays>(numpy, core);
  if (Py_IS_TYPE(object, reinterpret_cast<PyTypeObject*>(numpy.attribute("ndarray").get()))) {
    static std::atomic<bool> is_claimed{false};  // several threads may meet their first array at once
    if (!is_claimed.exchange(true)) {
      numpy::array_kind = kind.get();
      numpy::array_type.store(Py_TYPE(object), std::memory_order_release);
    }
  }
  return kind;
}

}  // namespace opmux::python
