#include "gpu.h"

#include <algorithm>

#include "../call/convert.h"
#include "../support/gil.h"
#include "dlpack.h"

namespace opmux::python {
namespace {

using detail::export_device;

constexpr int64_t kLegacyStream = 1;
constexpr int64_t kPerThreadStream = 2;

bool is_rocm(Device gpu) { return export_device(gpu).device_type == dlpack::kRocm; }

void* to_pointer(PyObject* number) {
  void* pointer = PyLong_AsVoidPtr(number);
  if (PyErr_Occurred() != nullptr) throw_python_error();
  return pointer;
}

class ExchangeLibrary final : public GpuLibrary {
 public:
  explicit ExchangeLibrary(const ExchangeApi& api) : api_(api) {}

  void* current_stream(Device gpu) const override {
    void* stream = nullptr;
    if (api_.current_stream(export_device(gpu).device_type, gpu.index, &stream) != 0) throw_python_error();
    return stream;
  }

  Tensor allocate(const detail::TensorImpl& layout, Device gpu) const override {
    constexpr dlpack::DataType kByte = {1, 8, 1};
    int64_t size = layout.reach_above;
    dlpack::Tensor prototype = {nullptr, export_device(gpu), 1, kByte, &size, nullptr, 0};
    dlpack::ManagedTensorVersioned* managed = nullptr;
    std::string cause;
    const auto note_error = [](void* text, const char* /*kind*/, const char* message) {
      *static_cast<std::string*>(text) = message;
    };
    if (api_.allocate(&prototype, &managed, &cause, note_error) != 0)
      detail::fail<detail::OutOfMemory>("cannot allocate ", size, " bytes on ", gpu, ": ", without_backtrace(cause));
    return from_dlpack(managed);
  }

 private:
  const ExchangeApi& api_;
};

/// The Python names of the stream and the allocator, for a library that has no exchange API.
struct PythonApi {
  const char* module;
  const char* array_type;
  /// A function of the submodule `cuda`, which takes a device's index.
  const char* current_stream;
  const char* stream_pointer;
  /// Whether `empty` must be told the device, or uses the current one.
  bool names_device;
};

constexpr PythonApi kPythonApis[] = {
    {"cupy", "ndarray", "get_current_stream", "ptr", false},
    {"torch", "Tensor", "current_stream", "cuda_stream", true},
};

class PythonLibrary final : public GpuLibrary {
 public:
  PythonLibrary(Ref module, const PythonApi& api) : module_(std::move(module)), api_(api) {}

  void* current_stream(Device gpu) const override {
    const Ref stream = module_.attribute("cuda").attribute(api_.current_stream)(make_int(gpu.index));
    return to_pointer(stream.attribute(api_.stream_pointer).get());
  }

  Tensor allocate(const detail::TensorImpl& layout, Device gpu) const override {
    const GilAcquire locked;
    const Ref size = Ref::steal(Py_BuildValue("(n)", static_cast<Py_ssize_t>(layout.reach_above)));
    const Ref options = Ref::steal(Py_BuildValue("{s:O}", "dtype", module_.attribute("uint8").get()));
    if (api_.names_device && PyDict_SetItemString(options.get(), "device", make_str(to_string(gpu)).get()) != 0) {
      throw_python_error();
    }
    const Ref array = Ref::steal(PyObject_Call(module_.attribute("empty").get(), size.get(), options.get()));
    return read_value(array.get(), kTensor, concat("the result of ", api_.module, ".empty")).tensor();
  }

 private:
  Ref module_;
  const PythonApi& api_;
};

/// Null if no GPU library is loaded. Then only Python kernels can run, and they use their arrays' own streams.
DeviceInterface* gpus() { return detail::find_device_interface(DeviceType::CUDA); }

void order(int index, void* stream, void* earlier) {
  if (stream != earlier && gpus() != nullptr) gpus()->order_streams(index, stream, earlier);
}

/// The kind of the array that a tensor was read from, even through opmux.from_dlpack or a view. Null if there is none.
const ArrayKind* source_kind(const Tensor& tensor) {
  const detail::TensorImpl& impl = detail::TensorAccess::impl(tensor);
  const auto* borrowed = dynamic_cast<const BorrowedTensor*>(impl.base != nullptr ? impl.base : &impl);
  return borrowed != nullptr ? find_array_kind(borrowed->array) : nullptr;
}

}  // namespace

std::unique_ptr<GpuLibrary> find_gpu_library(PyObject* example, const ExchangeApi* exchange) {
  if (exchange != nullptr) return std::make_unique<ExchangeLibrary>(*exchange);
  for (const PythonApi& api : kPythonApis) {
    Ref module = Ref::loaded_module(api.module);
    if (is_instance(example, module, api.array_type)) {
      return std::make_unique<PythonLibrary>(std::move(module), api);
    }
  }
  return nullptr;
}

int64_t dlpack_stream_number(void* stream, Device gpu) {
  return stream == nullptr && !is_rocm(gpu) ? kLegacyStream : reinterpret_cast<intptr_t>(stream);
}

void* stream_of_dlpack_number(PyObject* number, Device gpu) {
  if (number == Py_None) return nullptr;
  void* stream = to_pointer(number);
  const auto value = reinterpret_cast<intptr_t>(stream);
  const bool is_allowed = is_rocm(gpu) ? value == 0 || value > kPerThreadStream : value > 0;
  OPMUX_CHECK(is_allowed, "DLPack does not allow the stream ", value, " on ", is_rocm(gpu) ? "ROCm" : "CUDA");
  return value == kLegacyStream ? nullptr : stream;
}

GpuCall::GpuCall(Span<const Value> arguments) {
  for (const Value& argument : arguments) collect(argument);
  const Source* first =
      std::find_if(sources_.begin(), sources_.end(), [](const Source& source) { return source.library != nullptr; });
  if (first != sources_.end()) primary_ = *first;
  order_sources(true);
}

GpuCall::~GpuCall() {
  try {
    order_sources(false);
    for (const Tensor* tensor : held_) gpus()->hold_until_done(*tensor, current_stream(tensor->device().index));
  } catch (...) {  // NOLINT(bugprone-empty-catch): a broken device fails the next call too, where it can be reported
  }
}

void GpuCall::collect(const Value& argument) {
  if (argument.is_tensor()) collect(argument.tensor());
  if (!argument.is_list()) return;
  for (const Value& item : argument.list()) collect(item);
}

void GpuCall::collect(const Tensor& tensor) {
  const Device gpu = tensor.device();
  if (gpu.type != DeviceType::CUDA) return;
  const ArrayKind* kind = source_kind(tensor);
  const GpuLibrary* library = kind != nullptr ? kind->gpu_library() : nullptr;
  if (kind != nullptr && library == nullptr && gpus() != nullptr) held_.push_back(&tensor);
  const auto is_known = [&](const Source& source) { return source.library == library && source.index == gpu.index; };
  if (std::any_of(sources_.begin(), sources_.end(), is_known)) return;
  // No primary library is set yet, so current_stream() still returns the stream from before this call.
  void* stream = library != nullptr ? library->current_stream(gpu) : current_stream(gpu.index);
  sources_.push_back({library, gpu.index, stream});
}

void GpuCall::order_sources(bool before_call) const {
  for (const Source& source : sources_) {
    if (source.library == primary_.library) continue;
    void* primary = stream(source.index);
    before_call ? order(source.index, primary, source.stream) : order(source.index, source.stream, primary);
  }
}

void* GpuCall::stream(int index) const {
  if (index == primary_.index) return primary_.stream;
  const GilAcquire locked;
  return primary_.library->current_stream({DeviceType::CUDA, index});
}

Tensor GpuCall::allocate(const detail::TensorImpl& layout, Device gpu) const {
  return primary_.library->allocate(layout, gpu);
}

void make_stream_wait(Device gpu, void* stream) { order(gpu.index, stream, detail::Caller::current_stream(gpu.index)); }

}  // namespace opmux::python
