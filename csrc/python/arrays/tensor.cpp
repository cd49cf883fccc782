// opmux.Tensor: a Tensor handle as a Python object, which exports DLPack.
#include <cstring>

#include "../call/convert.h"
#include "../support/gil.h"
#include "../support/names.h"
#include "arrays.h"
#include "dlpack.h"
#include "gpu.h"

namespace opmux::python {
namespace {

/// The memory of the last opmux.Tensor that was freed. Each NumPy result needs one, and reusing it saves about 5% of a
/// small call. Guarded by the GIL.
PyObject* spare_object = nullptr;

void deallocate(PyObject* self) {
  reinterpret_cast<TensorObject*>(self)->tensor.~Tensor();
  if (kIsFreeThreaded || spare_object != nullptr) {
    PyObject_Free(self);
  } else {
    spare_object = self;
  }
  Py_DECREF(tensor_type);
}

PyObject* represent_tensor(PyObject* self) {
  const Tensor& tensor = tensor_of(self);
  return guarded(
      [&] { return make_str(concat("<opmux.Tensor ", tensor.dtype(), tensor.sizes(), " on ", tensor.device(), ">")); });
}

template <Ref (*Get)(const Tensor&)>
PyObject* property(PyObject* self, void* /*closure*/) {
  return guarded([&] { return Get(tensor_of(self)); });
}

Ref shape(const Tensor& tensor) { return make_tuple(tensor.sizes()); }
Ref strides(const Tensor& tensor) { return make_tuple(tensor.strides()); }
Ref ndim(const Tensor& tensor) { return make_int(tensor.ndim()); }
Ref dtype(const Tensor& tensor) { return make_str(to_string(tensor.dtype())); }
Ref device(const Tensor& tensor) { return make_str(to_string(tensor.device())); }

Ref dlpack_device(const Tensor& tensor) {
  const dlpack::Device device = detail::export_device(tensor.device());
  return Ref::steal(Py_BuildValue("(ii)", device.device_type, device.device_id));
}

/// Applies the `dl_device` and `copy` arguments of __dlpack__. The only other device that it copies to is the CPU.
Tensor prepare_export(const Tensor& tensor, PyObject* wanted_device, PyObject* copy) {
  const auto is_wanted = [&](const Ref& device) {
    return is_true(PyObject_RichCompareBool(wanted_device, device.get(), Py_EQ));
  };
  if (wanted_device == Py_None || is_wanted(dlpack_device(tensor))) return copy == Py_True ? tensor.clone() : tensor;
  OPMUX_CHECK(is_wanted(Ref::steal(Py_BuildValue("(ii)", dlpack::kCpu, 0))), "it can be moved only to the cpu");
  OPMUX_CHECK(copy != Py_False, "moving it from ", tensor.device(), " needs a copy");
  return tensor.clone(Device());
}

/// Runs `function` on the current stream of the library that `tensor` came from.
template <class Function>
Tensor on_own_stream(const Tensor& tensor, Function function) {
  if (tensor.device().type != DeviceType::CUDA) return function();
  const Value argument = Value::borrow(tensor);
  const GpuCall call({&argument, 1});
  return function();
}

/// Makes the consumer's stream wait for the work that produces `tensor`.
Tensor ordered_before(PyObject* stream, Tensor tensor) {
  if (tensor.device().type != DeviceType::CUDA) return tensor;
  OPMUX_CHECK(stream == Py_None || PyLong_Check(stream), "stream must be an int or None, not ", type_name(stream));
  int overflow = 0;
  if (stream == Py_None || PyLong_AsLongLongAndOverflow(stream, &overflow) != kNoSynchronisation || overflow != 0) {
    make_stream_wait(tensor.device(), stream_of_dlpack_number(stream, tensor.device()));
  }
  return tensor;
}

PyObject* export_dlpack(PyObject* self, PyObject* arguments, PyObject* keywords) {
  const char* names[] = {"stream", "max_version", "dl_device", "copy", nullptr};
  PyObject* stream = Py_None;
  PyObject* max_version = Py_None;
  PyObject* wanted_device = Py_None;
  PyObject* copy = Py_None;
  int major = 0;
  int minor = 0;
  if (PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO:__dlpack__", const_cast<char**>(names), &stream,
                                  &max_version, &wanted_device, &copy) == 0 ||
      (max_version != Py_None && PyArg_Parse(max_version, "(ii)", &major, &minor) == 0)) {
    return nullptr;
  }
  return guarded([&] {
    try {
      const auto prepare = [&] { return ordered_before(stream, prepare_export(tensor_of(self), wanted_device, copy)); };
      return make_capsule(on_own_stream(tensor_of(self), prepare), major >= 1);
    } catch (const Error& error) {
      return Ref::steal(PyErr_Format(PyExc_BufferError, "cannot export the tensor: %s", error.what()));
    }
  });
}

/// __array__. Only NumPy calls it, so NumPy is already imported.
PyObject* export_array(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    const Ref numpy = Ref::import("numpy");
    const Ref convert =
        Ref::import("functools")
            .attribute("partial")(numpy.attribute("asarray"), numpy.attribute("from_dlpack")(Ref::borrow(self)));
    return Ref::steal(PyObject_Call(convert.get(), arguments, keywords));
  });
}

Tensor moved_to(Device target, const Tensor& tensor) {
  return on_own_stream(tensor, [&] {
    Tensor moved = tensor.to(target);
    // A copy belongs to no library, so its later users will be on the default stream.
    if (moved.device().type == DeviceType::CUDA && target != tensor.device()) make_stream_wait(moved.device(), nullptr);
    return moved;
  });
}

PyObject* move_to(PyObject* self, PyObject* device) {
  return guarded([&] {
    const std::optional<Device> known = read_device(device);
    const Device target = known ? *known : parse_device(text_of(device));  // throws, and lists the backends
    return make_tensor_object(moved_to(target, tensor_of(self)));
  });
}

size_t byte_count(const Tensor& tensor) {
  return tensor.device().is_meta() ? 0 : static_cast<size_t>(tensor.numel()) * element_size(tensor.dtype());
}

/// __reduce__, for pickle and copy. Pickles are kept, so the name and the arguments of `_restore` must not change.
Ref reduce_tensor(const Tensor& tensor) {
  const size_t size = byte_count(tensor);
  const Tensor on_cpu = size == 0 ? empty({0}, tensor.dtype()) : moved_to(Device(), tensor).contiguous();
  const Ref bytes =
      Ref::steal(PyBytes_FromStringAndSize(static_cast<const char*>(on_cpu.raw_data()), static_cast<Py_ssize_t>(size)));
  const Ref restore = Ref::borrow(reinterpret_cast<PyObject*>(tensor_type)).attribute("_restore");
  return Ref::steal(Py_BuildValue("O(OOOO)", restore.get(), shape(tensor).get(), dtype(tensor).get(),
                                  device(tensor).get(), bytes.get()));
}

PyObject* restore_tensor(PyObject* /*type*/, PyObject* arguments) {
  PyObject* sizes = nullptr;
  PyObject* element = nullptr;
  const char* place = nullptr;
  const char* bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyArg_ParseTuple(arguments, "OOsy#:_restore", &sizes, &element, &place, &bytes, &size) == 0) return nullptr;
  return guarded([&] {
    const Device target = parse_device(place);
    const Tensor tensor = empty(read_value(sizes, kShape, "shape").to<std::vector<int64_t>>(),
                                read_value(element, kDType, "dtype").to<DType>(), target.is_meta() ? target : Device());
    OPMUX_CHECK(static_cast<size_t>(size) == byte_count(tensor), "the pickle of an opmux.Tensor has ", size,
                " bytes for ", tensor.dtype(), tensor.sizes());
    if (size != 0) std::memcpy(tensor.mutable_raw_data(), bytes, static_cast<size_t>(size));
    return make_tensor_object(moved_to(target, tensor));
  });
}

}  // namespace

Ref create_tensor_type() {
  static PyGetSetDef properties[] = {
      {"shape", property<shape>, nullptr, "The sizes, as a tuple.", nullptr},
      {"strides", property<strides>, nullptr, "The strides, counted in elements.", nullptr},
      {"ndim", property<ndim>, nullptr, "The number of dimensions.", nullptr},
      {"dtype", property<dtype>, nullptr, "The name of the element type, such as 'float32'.", nullptr},
      {"device", property<device>, nullptr, "The name of the device, such as 'cpu' or 'cuda:0'.", nullptr},
      {},
  };
  static PyMethodDef methods[] = {
      {"__dlpack__", as_method(export_dlpack), METH_VARARGS | METH_KEYWORDS, nullptr},
      {"__dlpack_device__", [](PyObject* self, PyObject*) { return property<dlpack_device>(self, nullptr); },
       METH_NOARGS, nullptr},
      {"__array__", as_method(export_array), METH_VARARGS | METH_KEYWORDS, nullptr},
      {"__reduce__", [](PyObject* self, PyObject*) { return property<reduce_tensor>(self, nullptr); }, METH_NOARGS,
       nullptr},
      {"_restore", restore_tensor, METH_VARARGS | METH_CLASS, nullptr},
      {"to", move_to, METH_O, "to($self, device, /)\n--\n\nThis tensor if it is on the device, else a copy there."},
      {},
  };
  const char* doc = "Strided memory on some device. Any library reads it with its own from_dlpack(), without a copy.";
  PyType_Slot slots[] = {
      {Py_tp_doc, const_cast<char*>(doc)},
      {Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
      {Py_tp_repr, reinterpret_cast<void*>(represent_tensor)},
      {Py_tp_getset, properties},
      {Py_tp_methods, methods},
      {},
  };
  PyType_Spec spec = {"opmux.Tensor", sizeof(TensorObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  Ref type = Ref::steal(PyType_FromSpec(&spec));
  tensor_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(type.get()));
  return type;
}

Ref make_tensor_object(Tensor tensor) {
  Ref object =
      Ref::steal(spare_object != nullptr ? PyObject_Init(std::exchange(spare_object, nullptr), tensor_type)
                                         : reinterpret_cast<PyObject*>(PyObject_New(TensorObject, tensor_type)));
  new (&reinterpret_cast<TensorObject*>(object.get())->tensor) Tensor(std::move(tensor));
  return object;
}

Ref make_tuple(Span<const int64_t> integers) {
  return make_tuple(integers.size(), [&](size_t i) { return make_int(integers[i]); });
}

}  // namespace opmux::python
