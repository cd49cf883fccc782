// The ArrayKind of torch's tensors. A direct call bypasses torch's dispatcher, so this refuses every tensor that a
// kernel would misread.
#include <opmux/detail/small_vector.h>

#include "../../torch/tensors.h"
#include "../arrays/dlpack.h"
#include "../support/names.h"
#include "calls.h"
#include "state.h"

namespace opmux::python {
namespace {

constexpr const char* kNeedsDispatcher = ", which works only through torch's dispatcher; call opmux.torch.register()";

detail::SmallVector<int64_t> integers_of(const Ref& tuple) {
  detail::SmallVector<int64_t> integers;
  for (PyObject* item : Items(tuple.get())) integers.push_back(PyLong_AsLongLong(item));
  if (PyErr_Occurred() != nullptr) throw_python_error();
  return integers;
}

/// Throws, with torch's name for it, if opmux lacks the tensor's dtype.
DType dtype_of_tensor(PyObject* tensor) {
  const Ref name = Ref::borrow(tensor).attribute("dtype");
  const std::optional<DType> dtype = read_dtype(name.get());
  OPMUX_CHECK(dtype, "opmux has no dtype for ", text_of(name.get()));
  return *dtype;
}

/// Tensor-like objects whose memory a kernel cannot use: FX proxies, and subclasses with __torch_dispatch__.
class OpaqueTensors final : public ArrayKind {
 public:
  void read(PyObject* array, BorrowedTensor& /*tensor*/) const override {
    detail::fail("it is a ", type_name(array), kNeedsDispatcher);
  }
  Ref wrap(Tensor tensor) const override { return make_tensor_object(std::move(tensor)); }
};

class TorchGpus final : public GpuLibrary {
 public:
  void* current_stream(Device gpu) const override { return torch::current_stream(gpu.index); }
  Tensor allocate(const detail::TensorImpl& layout, Device gpu) const override { return torch::allocate(layout, gpu); }
};

/// Uses torch's shim, and falls back to DLPack for a release without one or for a plug-in's device.
class TorchTensors final : public DLPackArrays {
 public:
  TorchTensors(PyObject* example, Ref torch)
      : DLPackArrays(example),
        torch_(std::move(torch)),
        increment_version_(torch_.attribute("_C").attribute("_increment_version")) {
    is_torch = true;
  }

  void read(PyObject* array, BorrowedTensor& tensor) const override {
    const bool is_plain = state_ != nullptr && state_->has_plain_keys(array);
    if (!is_plain) refuse_special(array);
    if (state_ == nullptr || state_->may_have_derivative(array)) {
      OPMUX_CHECK(!derivatives_.needs_gradient(array),
                  "it requires grad, and this call would drop the gradient; use torch.no_grad(), detach() or "
                  "opmux.torch.register()");
      OPMUX_CHECK(!derivatives_.has_tangent(array), "it is a dual tensor, and this call would drop its tangent");
    }
    if (is_plain && has_shim_) {
      try {
        torch::describe(state_->handle(array).get, tensor, true);
      } catch (const Error&) {
        dtype_of_tensor(array);  // the shim knows only a dtype's number
        throw;
      }
    } else if (Ref::borrow(array).find_attribute("is_meta").get() == Py_True) {
      read_meta(Ref::borrow(array), tensor);
    } else {
      dtype_of_tensor(array);  // torch exports uint4 and its like as uint8
      DLPackArrays::read(Ref::borrow(array).attribute("detach")().get(), tensor);
    }
  }

  Ref wrap(Tensor tensor) const override {
    const Device device = tensor.device();
    if (has_shim_ && device.type <= DeviceType::CUDA) {
      torch::OwnedHandle result = torch::to_torch(std::move(tensor));
      // The kernel, and any copy that to_torch() made, may have run on another library's stream.
      if (device.type == DeviceType::CUDA) make_stream_wait(device, gpu_library()->current_stream(device));
      return state_->to_object(std::move(result));
    }
    if (device.is_meta()) return wrap_meta(tensor);
    return DLPackArrays::wrap(torch::fits_torch(tensor) ? std::move(tensor) : tensor.clone());
  }

  /// Assigning to `data`, as Module.to() does, replaces a tensor's storage and frees the old one.
  void pin_memory(BorrowedTensor& tensor) const noexcept override {
    if (tensor.memory_owner == nullptr)
      tensor.memory_owner = PyObject_CallMethod(tensor.array, "untyped_storage", nullptr);
    if (tensor.memory_owner == nullptr) PyErr_WriteUnraisable(tensor.array);
  }

  /// Bumps the version. Without that, autograd would use the new values in the gradient of an earlier operation.
  void note_write(const BorrowedTensor& tensor) const override {
    PyObject* array = tensor.array;
    if (state_ != nullptr && state_->internals() != nullptr) return state_->bump_version(TorchInternals::handle(array));
    increment_version_(Ref::steal(PyTuple_Pack(1, array)));
  }

  const GpuLibrary* gpu_library() const override {
    return has_shim_ && torch::shim().has_gpus() ? &gpus_ : DLPackArrays::gpu_library();
  }

 private:
  void refuse_special(PyObject* array) const {
    const auto ask = [&](const char* method) { return Ref::borrow(array).attribute(method)().get() == Py_True; };
    OPMUX_CHECK(state_ == nullptr || !state_->is_wrapper(array), "it belongs to a transform", kNeedsDispatcher);
    OPMUX_CHECK(!ask("is_neg"), "it has the negative bit set; use resolve_neg()");
    OPMUX_CHECK(!ask("is_conj"), "it has the conjugate bit set; use resolve_conj()");
  }

  /// DLPack has no meta device.
  static void read_meta(const Ref& source, BorrowedTensor& tensor) {
    const DType dtype = dtype_of_tensor(source.get());
    tensor.set_layout(integers_of(source.attribute("shape")), integers_of(source.attribute("stride")()).data(), dtype);
    tensor.set_data(nullptr, DeviceType::Meta);
    tensor.writable = true;
  }

  Ref wrap_meta(const Tensor& tensor) const {
    const Ref dtype = torch_.attribute(std::string(to_string(tensor.dtype())).c_str());
    const Ref layout =
        Ref::steal(PyTuple_Pack(2, make_tuple(tensor.sizes()).get(), make_tuple(tensor.strides()).get()));
    const Ref options = Ref::steal(Py_BuildValue("{s:O,s:s}", "dtype", dtype.get(), "device", "meta"));
    return Ref::steal(PyObject_Call(torch_.attribute("empty_strided").get(), layout.get(), options.get()));
  }

  Ref torch_;
  Ref increment_version_;
  const TorchState* state_ = TorchState::find();
  bool has_shim_ = state_ != nullptr && state_->has_shim();
  Derivatives derivatives_{torch_};
  TorchGpus gpus_;
};

}  // namespace

std::unique_ptr<ArrayKind> torch_kind(PyObject* object) {
  Ref torch = Ref::loaded_module("torch");
  if (is_instance(object, Ref::loaded_module("torch.fx"), "Proxy")) return std::make_unique<OpaqueTensors>();
  if (!is_instance(object, torch, "Tensor")) return nullptr;
  const char* hook = "__torch_dispatch__";
  if (Ref::steal(PyObject_Type(object)).attribute(hook).get() != torch.attribute("Tensor").attribute(hook).get())
    return std::make_unique<OpaqueTensors>();
  return std::make_unique<TorchTensors>(object, std::move(torch));
}

}  // namespace opmux::python
