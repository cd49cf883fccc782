#include "arrays.h"

#include <algorithm>
#include <atomic>
#include <tuple>

#include "../support/gil.h"

namespace opmux::python {
namespace {

/// The types that last as long as the process, which are a handful. The list only grows, so it is read without a lock.
struct KnownType {
  Ref type;
  std::unique_ptr<ArrayKind> kind;
  const KnownType* next;
};

std::atomic<const KnownType*> known_types{nullptr};

/// The other types, of which a program may make any number: a dict from a weak reference to a capsule with the kind.
PyObject* mortal_types = nullptr;

const ArrayKind* kind_in(PyObject* capsule) { return static_cast<ArrayKind*>(PyCapsule_GetPointer(capsule, nullptr)); }

/// The entry removes itself when the type dies, which it cannot while a call holds one of its arrays.
const ArrayKind* add_mortal_type(const Ref& type, std::unique_ptr<ArrayKind> kind) {
  const Ref key = Ref::steal(PyWeakref_NewRef(type.get(), Ref::borrow(mortal_types).attribute("pop").get()));
  const Ref capsule = Ref::steal(PyCapsule_New(kind.get(), nullptr, [](PyObject* self) { delete kind_in(self); }));
  std::ignore = kind.release();
  return kind_in(Ref::borrow(mortal_types).attribute("setdefault")(key, capsule).get());
}

bool is_never_an_array(PyObject* object) {
  return object == Py_None || PyLong_Check(object) || PyFloat_Check(object) || PyUnicode_Check(object) ||
         PyTuple_Check(object) || PyList_Check(object) || PyType_Check(object) || is_tensor_object(object);
}

/// A call with one of these goes to opmux.jax, if that has been imported.
class JaxTracers final : public ArrayKind {
  void read(PyObject* /*array*/, BorrowedTensor& /*tensor*/) const override {
    detail::fail("JAX is tracing it; to trace operators, call opmux.jax.register()");
  }
  Ref wrap(Tensor tensor) const override { return make_tensor_object(std::move(tensor)); }
};

OPMUX_DETAIL_COLD const ArrayKind* find_or_add_kind(PyObject* object) {
  if (is_never_an_array(object)) return nullptr;
  const Ref type = Ref::steal(PyObject_Type(object));
  const bool is_static = PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) == 0;
  if (!is_static) {
    const Ref key = Ref::steal(PyWeakref_NewRef(type.get(), nullptr));
    if (PyObject* capsule = PyDict_GetItemWithError(mortal_types, key.get())) return kind_in(capsule);
    if (PyErr_Occurred() != nullptr) throw_python_error();
  }
  std::unique_ptr<ArrayKind> kind = numpy_kind(object);
  if (!kind) kind = torch_kind(object);
  if (!kind && is_jax_tracer(object)) kind = std::make_unique<JaxTracers>();
  if (!kind) kind = dlpack_kind(object);
  if (!kind) return nullptr;
  if (!is_static && package_of(object) != "torch") return add_mortal_type(type, std::move(kind));
  auto* known = new KnownType{type, std::move(kind), known_types.load()};
  while (!known_types.compare_exchange_weak(known->next, known)) {
  }
  return known->kind.get();
}

/// Limits the memory that a call with a long list of tensors leaves in the pool.
constexpr size_t kMaxBatchSize = 64;

}  // namespace

BorrowedTensor::~BorrowedTensor() {
  drop_reference(memory_owner);
  drop_reference(array);
}

void prepare_array_kinds() { mortal_types = Ref::steal(PyDict_New()).release(); }

bool is_jax_tracer(PyObject* object) { return is_instance(object, Ref::loaded_module("jax.core"), "Tracer"); }

const ArrayKind* find_array_kind(PyObject* object) {
  const auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  for (const KnownType* known = known_types.load(std::memory_order_acquire); known != nullptr; known = known->next) {
    if (known->type.get() == type) return known->kind.get();
  }
  return find_or_add_kind(object);
}

BorrowedTensors::Batch* BorrowedTensors::new_batch() {
#ifdef Py_GIL_DISABLED
  thread_local const struct AtThreadExit {
    ~AtThreadExit() {
      while (spare_batches != nullptr) delete std::exchange(spare_batches, spare_batches->next);
    }
  } at_thread_exit;
#endif
  return new Batch;
}

BorrowedTensors::Batch::~Batch() {
  for (BorrowedTensor* tensor : tensors) {
    tensor->array = nullptr;  // a pooled tensor may still point to its last array, without a reference
    tensor->release();
  }
}

void BorrowedTensors::Batch::grow() {
  auto tensor = std::make_unique<BorrowedTensor>();
  tensors.push_back(nullptr);
  tensors.back() = tensor.release();
}

void BorrowedTensors::clean_up() noexcept {
  std::vector<BorrowedTensor*>& tensors = batch_->tensors;
  batch_->kept.clear();
  bool has_gaps = false;
  for (size_t i = 0; i < used_; ++i) {
    BorrowedTensor& tensor = *tensors[i];
    if (const ArrayKind* kind = std::exchange(tensor.kind, nullptr); kind == nullptr) {
      Py_INCREF(tensor.array);
    } else if (tensor.is_shared()) {
      kind->pin_memory(tensor);
    }
    if (tensor.is_shared() || i >= kMaxBatchSize || tensor.sizes != tensor.inline_dims) {
      std::exchange(tensors[i], nullptr)->release();
      has_gaps = true;
    } else {
      Py_CLEAR(tensor.memory_owner);
      Py_CLEAR(tensor.array);
      tensor.is_written = false;
    }
  }
  if (has_gaps) tensors.erase(std::remove(tensors.begin(), tensors.end(), nullptr), tensors.end());
}

}  // namespace opmux::python
