#include "dlpack.h"

#include <opmux/device_interface.h>

namespace opmux::python {
namespace {

template <class Managed>
struct CapsuleNames {
  static constexpr bool kIsVersioned = std::is_same_v<Managed, dlpack::ManagedTensorVersioned>;
  static constexpr const char* kFresh = kIsVersioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* kUsed = kIsVersioned ? "used_dltensor_versioned" : "used_dltensor";
};

/// Takes the tensor out of a capsule; the caller must run its deleter. Returns null if the capsule holds anything else.
template <class Managed>
Managed* consume(PyObject* capsule) {
  using Names = CapsuleNames<Managed>;
  if (PyCapsule_IsValid(capsule, Names::kFresh) == 0) return nullptr;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Names::kFresh));
  PyCapsule_SetName(capsule, Names::kUsed);
  return managed;
}

template <class Managed>
Ref capsule_of(const Tensor& tensor) {
  auto* managed = to_dlpack<Managed>(tensor);
  PyObject* capsule = PyCapsule_New(managed, CapsuleNames<Managed>::kFresh, [](PyObject* self) {
    if (auto* unused = consume<Managed>(self)) unused->deleter(unused);
  });
  if (capsule == nullptr) managed->deleter(managed);
  return Ref::steal(capsule);
}

bool is_own_memory(const Tensor& tensor) {
  const detail::TensorImpl* owner = &detail::TensorAccess::impl(tensor);
  while (owner->base != nullptr) owner = owner->base;
  return owner->allocated_here;
}

Ref call_dlpack(PyObject* array, PyObject* stream) {
  const Ref method = Ref::borrow(array).attribute("__dlpack__");
  const Ref options =
      Ref::steal(Py_BuildValue("{s:(II)}", "max_version", dlpack::kMajorVersion, dlpack::kMinorVersion));
  if (stream != nullptr && PyDict_SetItemString(options.get(), "stream", stream) != 0) throw_python_error();
  if (Ref capsule =
          Ref::steal_unless(PyExc_TypeError, PyObject_VectorcallDict(method.get(), nullptr, 0, options.get())))
    return capsule;
  PyDict_DelItemString(options.get(), "max_version");  // a producer from before DLPack 1.0
  return Ref::steal(PyObject_VectorcallDict(method.get(), nullptr, 0, options.get()));
}

/// The array's GPU, if it is on one that a loaded library can use.
std::optional<Device> find_gpu(PyObject* array) {
  const DeviceInterface* gpus = detail::find_device_interface(DeviceType::CUDA);
  const Ref method = gpus != nullptr ? Ref::borrow(array).find_attribute("__dlpack_device__") : Ref();
  if (!method) return std::nullopt;
  int type = 0;
  int index = 0;
  if (PyArg_Parse(method().get(), "(ii)", &type, &index) == 0) throw_python_error();
  const bool is_served = (type == dlpack::kCudaManaged ? dlpack::kCuda : type) == gpus->dlpack_device_type();
  return is_served ? std::optional(Device(DeviceType::CUDA, index)) : std::nullopt;
}

const ExchangeApi* find_exchange_api(const Ref& type) {
  const Ref capsule = type.find_attribute("__dlpack_c_exchange_api__");
  if (!capsule || PyCapsule_IsValid(capsule.get(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.get(), "dlpack_exchange_api"));
  while (api != nullptr && api->version.major != dlpack::kMajorVersion) api = api->older;
  return api;
}

Ref find_from_dlpack(PyObject* example) {
  const Ref array_api = Ref::borrow(example).find_attribute("__array_namespace__");
  const std::string package = package_of(example);
  // If a script defines the array class, its `from_dlpack` is probably one that it imported from some other library.
  const Ref library = array_api ? array_api() : package == "__main__" ? Ref() : Ref::loaded_module(package.c_str());
  return library ? library.find_attribute("from_dlpack") : Ref();
}

/// JAX exports and imports the old form of DLPack, which has no read-only flag, and it has no strides.
class JaxArrays final : public DLPackArrays {
 public:
  using DLPackArrays::DLPackArrays;

  void read(PyObject* array, BorrowedTensor& tensor) const override {
    DLPackArrays::read(array, tensor);
    tensor.writable = false;
  }

  Ref wrap(Tensor tensor) const override {
    if (!can_hold(tensor.dtype())) return make_tensor_object(std::move(tensor));
    return DLPackArrays::wrap(tensor.is_writable() && tensor.is_contiguous() ? std::move(tensor) : tensor.clone());
  }

  void note_write(const BorrowedTensor& tensor) const override {
    detail::fail_about(
        static_cast<const detail::TensorImpl*>(&tensor),
        "is read-only, as all of JAX's arrays are; opmux.jax.functional(op) returns the new value instead");
  }

 private:
  /// Unless 64 bits are switched on, which can change at any time, JAX narrows them without a word.
  static bool can_hold(DType dtype) {
    if (element_size(dtype) < 8) return dtype != DType::Complex32 && dtype != DType::Float4E2M1FNx2;
    const Ref name = make_str(to_string(dtype));
    const Ref in_jax = Ref::import("jax").attribute("dtypes").attribute("canonicalize_dtype")(name);
    return is_true(PyObject_RichCompareBool(in_jax.get(), name.get(), Py_EQ));
  }
};

}  // namespace

DLPackArrays::DLPackArrays(PyObject* example)
    : exchange_(find_exchange_api(Ref::steal(PyObject_Type(example)))),
      gpu_library_(find_gpu_library(example, exchange_)),
      from_dlpack_(find_from_dlpack(example)) {}

Ref DLPackArrays::request_capsule(PyObject* array) const {
  const std::optional<Device> gpu = find_gpu(array);
  if (!gpu) return call_dlpack(array, nullptr);
  // The kernel will run on the library's stream if the library exposes it. Otherwise the library must make ours wait.
  const int64_t stream =
      gpu_library_ ? kNoSynchronisation : dlpack_stream_number(detail::Caller::current_stream(gpu->index), *gpu);
  const DeviceGuard guard(*gpu);  // torch exports only from the current device
  return call_dlpack(array, make_int(stream).get());
}

Tensor DLPackArrays::import(PyObject* array) const {
  if (exchange_ != nullptr) {
    dlpack::ManagedTensorVersioned* managed = nullptr;
    if (exchange_->export_owned(array, &managed) != 0) throw_python_error();
    return from_dlpack(managed);
  }
  const Ref capsule = request_capsule(array);
  if (auto* managed = consume<dlpack::ManagedTensorVersioned>(capsule.get())) return from_dlpack(managed);
  auto* unversioned = consume<dlpack::ManagedTensor>(capsule.get());
  OPMUX_CHECK(unversioned != nullptr, "its __dlpack__ did not return an unused DLPack capsule");
  return from_dlpack(unversioned);
}

void DLPackArrays::read(PyObject* array, BorrowedTensor& tensor) const {
  Tensor imported = import(array);
  const detail::TensorImpl& source = detail::TensorAccess::impl(imported);
  tensor.set_layout(imported.sizes(), source.strides(), source.dtype);
  tensor.set_data(source.data, source.device);
  tensor.writable = source.writable;
  // Held as a Python object, so that the producer's deleter runs with the GIL, whichever thread releases it last.
  tensor.memory_owner = make_tensor_object(std::move(imported)).release();
}

Ref DLPackArrays::wrap(Tensor tensor) const {
  const bool is_foreign = !tensor.device().is_cpu() && tensor.device().type != DeviceType::CUDA;
  if (is_foreign || (exchange_ == nullptr && !from_dlpack_)) return make_tensor_object(std::move(tensor));
  if (exchange_ == nullptr) {
    if (gpu_library_ || tensor.device().is_cpu()) return from_dlpack_(make_tensor_object(std::move(tensor)));
    return from_dlpack_(make_tensor_object(lend(std::move(tensor))));
  }
  // The import does not synchronise, and the kernel may have run on another library's stream.
  if (!tensor.device().is_cpu()) make_stream_wait(tensor.device(), gpu_library_->current_stream(tensor.device()));
  void* array = nullptr;
  if (exchange_->import(to_dlpack(tensor), &array) != 0) throw_python_error();
  return Ref::steal(static_cast<PyObject*>(array));
}

std::unique_ptr<ArrayKind> dlpack_kind(PyObject* object) {
  const Ref type = Ref::steal(PyObject_Type(object));
  if (!Ref::borrow(object).find_attribute("__dlpack__") && find_exchange_api(type) == nullptr) return nullptr;
  const std::string package = package_of(object);
  if (package == "jax" || package == "jaxlib") return std::make_unique<JaxArrays>(object);
  return std::make_unique<DLPackArrays>(object);
}

Ref make_capsule(const Tensor& tensor, bool versioned) {
  // Any library may take the capsule. Memory that opmux has only borrowed is left to the rules of its own library.
  const Tensor shared = is_own_memory(tensor) ? lend(tensor) : tensor;
  return versioned ? capsule_of<dlpack::ManagedTensorVersioned>(shared) : capsule_of<dlpack::ManagedTensor>(shared);
}

}  // namespace opmux::python
