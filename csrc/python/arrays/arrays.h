// Python arrays as tensors, and tensors as Python arrays, without copying.
//
// Each Python array type has an ArrayKind, which reads an argument into a BorrowedTensor and wraps a result as an array
// of that type. NumPy's kind reads the array's struct (numpy.h), torch's is in ../torch, and every other library's goes
// through DLPack (dlpack.h). opmux.Tensor (tensor.cpp) holds a Tensor, and needs no kind. gpu.h makes a call use the
// stream and the allocator of its arrays' library.
#pragma once

#include <opmux/tensor.h>

#include <memory>
#include <vector>

#include "../support/object.h"

namespace opmux::python {

class ArrayKind;
class GpuLibrary;

/// A tensor over a Python array's memory. It keeps the array alive.
struct BorrowedTensor final : detail::TensorImpl {
  ~BorrowedTensor() override;

  PyObject* array = nullptr;
  /// Another object that the memory depends on, or null.
  PyObject* memory_owner = nullptr;
  /// Set during a call if `array` is a counted reference, and null otherwise.
  const ArrayKind* kind = nullptr;
  bool is_written = false;
};

/// Converts the arrays of one Python type. It is created when that type is first seen, and lasts as long as the type.
class ArrayKind {
 public:
  virtual ~ArrayKind() = default;

  /// Describes `array` in `tensor`, without copying. Throws if that would misrepresent it.
  virtual void read(PyObject* array, BorrowedTensor& tensor) const = 0;
  /// Makes an array that shares the tensor's memory, or an opmux.Tensor if this kind cannot hold it.
  virtual Ref wrap(Tensor tensor) const = 0;
  /// Called when `tensor` is about to outlive the call, for a kind whose arrays can replace their memory.
  virtual void pin_memory(BorrowedTensor& /*tensor*/) const noexcept {}
  /// Called before an operator that may write to the tensor's array. It may refuse that.
  virtual void note_write(const BorrowedTensor& /*tensor*/) const {}
  /// Null if the array's library does not expose its current stream.
  virtual const GpuLibrary* gpu_library() const { return nullptr; }

  bool is_torch = false;
};

/// Called once, when _core is imported.
void prepare_array_kinds();

/// Returns null if `object` is not an array, and for an opmux.Tensor.
const ArrayKind* find_array_kind(PyObject* object);

bool is_jax_tracer(PyObject* object);

/// Each creates the kind for the type of `object`, or returns null if it does not handle that type.
std::unique_ptr<ArrayKind> numpy_kind(PyObject* object);
std::unique_ptr<ArrayKind> torch_kind(PyObject* object);
std::unique_ptr<ArrayKind> dlpack_kind(PyObject* object);

/// The BorrowedTensors of one call. They come from a pool, since allocating them would add half to a call's cost. One
/// that a kernel keeps leaves the pool at the end of the call, and takes a reference to its array.
class BorrowedTensors {
 public:
  BorrowedTensors() : batch_(spare_batches) {
    if (OPMUX_DETAIL_UNLIKELY(batch_ == nullptr)) batch_ = new_batch();
    spare_batches = batch_->next;
  }
  BorrowedTensors(const BorrowedTensors&) = delete;
  BorrowedTensors& operator=(const BorrowedTensors&) = delete;
  OPMUX_DETAIL_INLINE ~BorrowedTensors() {
    bool needs_cleanup = holds_references_;
    for (const BorrowedTensor* tensor : in_use()) needs_cleanup |= tensor->is_shared();
    if (OPMUX_DETAIL_UNLIKELY(needs_cleanup)) clean_up();
    batch_->next = std::exchange(spare_batches, batch_);
  }

  /// For an array that the caller keeps alive during the call. No reference is taken, and `kind` stays null.
  OPMUX_DETAIL_INLINE BorrowedTensor& add_unowned(PyObject* array) {
    if (OPMUX_DETAIL_UNLIKELY(used_ == batch_->tensors.size())) batch_->grow();
    BorrowedTensor& tensor = *batch_->tensors[used_++];
    tensor.array = array;
    return tensor;
  }
  BorrowedTensor& add(PyObject* array, const ArrayKind& kind, bool is_written) {
    BorrowedTensor& tensor = add_unowned(array);
    Py_INCREF(array);
    tensor.kind = &kind;
    tensor.is_written = is_written;
    holds_references_ = true;
    return tensor;
  }
  /// Keeps something else that an argument refers to until the call ends. Calls that keep nothing pay nothing for it.
  void keep(std::shared_ptr<void> object) {
    batch_->kept.push_back(std::move(object));
    holds_references_ = true;
  }

  Span<BorrowedTensor* const> in_use() const { return {batch_->tensors.data(), used_}; }

 private:
  /// The pool holds one batch for each call that was ever active at once. Thread-local ones are freed with the thread.
  struct Batch {
    ~Batch();
    void grow();

    std::vector<BorrowedTensor*> tensors;
    Batch* next = nullptr;
    std::vector<std::shared_ptr<void>> kept;
  };

  static Batch* new_batch();
  void clean_up() noexcept;

#ifdef Py_GIL_DISABLED
  static inline thread_local Batch* spare_batches = nullptr;
#else
  static inline Batch* spare_batches = nullptr;  // guarded by the GIL, which is cheaper than a thread-local
#endif

  Batch* batch_;
  size_t used_ = 0;
  bool holds_references_ = false;
};

/// The layout of an opmux.Tensor.
struct TensorObject {
  PyObject base;
  Tensor tensor;
};

inline PyTypeObject* tensor_type = nullptr;

Ref create_tensor_type();

inline bool is_tensor_object(PyObject* object) { return Py_IS_TYPE(object, tensor_type); }
inline const Tensor& tensor_of(PyObject* object) { return reinterpret_cast<TensorObject*>(object)->tensor; }

Ref make_tensor_object(Tensor tensor);
Ref make_tuple(Span<const int64_t> integers);

}  // namespace opmux::python
