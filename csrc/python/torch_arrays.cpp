// torch tensors. Their exchange API checks nothing, so all that DLPack cannot express is refused here.
#include <opmux/detail/small_vector.h>

#include <algorithm>

#include "direct_calls.h"
#include "dlpack_arrays.h"
#include "names.h"
#include "tensor_type.h"
#include "torch_record.h"

namespace opmux::python {
namespace {

opmux::detail::SmallVector<int64_t> integers_of(const Ref& tuple) {
  opmux::detail::SmallVector<int64_t> integers;
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple.get()); ++i)
    integers.push_back(PyLong_AsLongLong(PyTuple_GetItem(tuple.get(), i)));
  if (PyErr_Occurred() != nullptr) throw_python_error();
  return integers;
}

/// Such a subclass gives its own meaning to each operation, whatever its memory holds. Tracers' tensors are of this
/// kind.
bool intercepts_operations(PyObject* example, const Ref& torch) {
  const char* hook = "__torch_dispatch__";
  return Ref::steal(PyObject_Type(example)).attribute(hook).get() != torch.attribute("Tensor").attribute(hook).get();
}

class TorchTensors final : public DLPackArrays {
 public:
  TorchTensors(PyObject* example, Ref torch)
      : DLPackArrays(example),
        torch_(std::move(torch)),
        is_grad_enabled_(torch_.attribute("is_grad_enabled")),
        increment_version_(torch_.attribute("_C").attribute("_increment_version")),
        requires_grad_(example, "requires_grad"),
        is_neg_(example, "is_neg"),
        is_conj_(example, "is_conj"),
        record_(example, torch_, [this] { return DLPackArrays::wrap(empty({1}, DType::Float32)); }),
        intercepts_(intercepts_operations(example, torch_)) {}

  void read(PyObject* array, BorrowedTensor& tensor) const override {
    OPMUX_CHECK(!intercepts_, "it is a ", type_name(array),
                ", which works only through torch's dispatcher; call opmux.torch.register()");
    if (record_.may_have_derivative(array)) {
      OPMUX_CHECK(!requires_grad_(array) || is_grad_enabled_().get() == Py_False,
                  "it requires grad, and this call would drop the gradient; use torch.no_grad(), detach() or "
                  "opmux.torch.register()");
      OPMUX_CHECK(!has_tangent(array), "it is a dual tensor, and this call would drop its tangent");
    }
    if (record_.may_be_lazy(array)) {
      OPMUX_CHECK(!is_neg_(array), "it has the negative bit set; use resolve_neg()");
      OPMUX_CHECK(!is_conj_(array), "it has the conjugate bit set; use resolve_conj()");
    }
    if (record_.may_be_meta(array) && Ref::borrow(array).find_attribute("is_meta").get() == Py_True) {
      read_meta(Ref::borrow(array), tensor);
    } else if (exchange() != nullptr && exchange()->export_borrowed != nullptr) {
      read_in_place(array, tensor);
    } else {
      DLPackArrays::read(Ref::borrow(array).attribute("detach")().get(), tensor);
    }
  }

  Ref wrap(Tensor tensor) const override {
    if (tensor.device().is_meta()) return wrap_meta(tensor);
    // torch has neither negative strides nor read-only tensors.
    const bool is_reversed =
        std::any_of(tensor.strides().begin(), tensor.strides().end(), [](int64_t s) { return s < 0; });
    return DLPackArrays::wrap(is_reversed || !tensor.is_writable() ? tensor.clone() : std::move(tensor));
  }

  /// Assigning to `data`, as Module.to() does, gives a tensor other storage and frees what it had.
  void pin_memory(BorrowedTensor& tensor) const noexcept override {
    if (tensor.keeper == nullptr) tensor.keeper = PyObject_CallMethod(tensor.array, "untyped_storage", nullptr);
    if (tensor.keeper == nullptr) PyErr_Clear();
  }

  /// Without this, autograd would use the new values in the gradient of an earlier operation.
  void note_write(PyObject* array) const override { call_with_tuple_of(increment_version_, array); }

 private:
  bool has_tangent(PyObject* array) const {
    // The level is -1 unless forward-mode differentiation is under way.
    PyObject* level = PyDict_GetItemWithError(forward_ad_globals_, current_level_);
    if (level == no_level_.get()) return false;
    return forward_ad_.attribute("unpack_dual")(Ref::borrow(array)).attribute("tangent").get() != Py_None;
  }

  void read_in_place(PyObject* array, BorrowedTensor& tensor) const {
    dlpack::Tensor view{};
    if (exchange()->export_borrowed(array, &view) != 0) throw_python_error();
    opmux::detail::import_layout(tensor, view, true);
  }

  /// DLPack has no meta device.
  static void read_meta(const Ref& source, BorrowedTensor& tensor) {
    const std::optional<DType> dtype = read_dtype(source.attribute("dtype").get());
    OPMUX_CHECK(dtype, "opmux has no dtype for ", text_of(source.attribute("dtype").get()));
    tensor.set_layout(integers_of(source.attribute("shape")), integers_of(source.attribute("stride")()).data(), *dtype);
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
  Ref is_grad_enabled_;
  Ref increment_version_;
  Ref forward_ad_ = torch_.attribute("autograd").attribute("forward_ad");
  PyObject* forward_ad_globals_ = PyModule_GetDict(forward_ad_.get());
  PyObject* current_level_ = interned("_current_level");
  Ref no_level_ = Ref::steal(PyLong_FromLong(-1));
  Predicate requires_grad_;
  Predicate is_neg_;
  Predicate is_conj_;
  TorchRecord record_;
  bool intercepts_;
};

}  // namespace

std::unique_ptr<ArrayKind> torch_kind(PyObject* object) {
  Ref torch = Ref::loaded_module("torch");
  if (!is_instance(object, torch, "Tensor")) return nullptr;
  return std::make_unique<TorchTensors>(object, std::move(torch));
}

}  // namespace opmux::python
