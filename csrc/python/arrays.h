// The kinds of Python array: how each is read, and how a result becomes one.
#pragma once

#include <opmux/tensor.h>

#include <memory>

#include "object.h"

namespace opmux::python {

class ArrayKind;
class GpuLibrary;

/// A tensor that shows a Python array's memory, and keeps the array alive.
struct BorrowedTensor final : opmux::detail::TensorImpl {
  ~BorrowedTensor() override;

  PyObject* array = nullptr;
  /// What else owns the memory, or null.
  PyObject* keeper = nullptr;
  /// During a call, for a record that holds a reference to its array. Else null.
  const ArrayKind* kind = nullptr;
  bool is_written = false;
};

/// There is one for each Python type that has been seen, and it lives for good.
class ArrayKind {
 public:
  virtual ~ArrayKind() = default;

  /// Describes `array` in `tensor`, without copying. Throws if that would misrepresent it.
  virtual void read(PyObject* array, BorrowedTensor& tensor) const = 0;
  /// Shares the memory. What this kind cannot hold comes back as an opmux.Tensor.
  virtual Ref wrap(Tensor tensor) const = 0;
  /// Called when `tensor` is about to outlive the call, for a kind whose arrays can let go of their memory.
  virtual void pin_memory(BorrowedTensor& /*tensor*/) const noexcept {}
  /// Called before an operator that may write to `array`.
  virtual void note_write(PyObject* /*array*/) const {}
  /// Null if the array's library shows no stream.
  virtual const GpuLibrary* gpu_library() const { return nullptr; }

  bool is_torch = false;
};

/// Null if `object` is no array. An opmux.Tensor needs no reading, and is no array in this sense.
const ArrayKind* find_array_kind(PyObject* object);

/// Each gives null for an object that is not its kind.
std::unique_ptr<ArrayKind> numpy_kind(PyObject* object);
std::unique_ptr<ArrayKind> torch_kind(PyObject* object);
std::unique_ptr<ArrayKind> dlpack_kind(PyObject* object);

}  // namespace opmux::python
