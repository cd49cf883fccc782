#include "gpu_library.h"

#include "dlpack_arrays.h"
#include "errors.h"
#include "gil.h"
#include "reader.h"

namespace opmux::python {
namespace {

using opmux::detail::concat;
using opmux::detail::export_device;
using opmux::detail::TensorImpl;

constexpr int64_t kLegacyStream = 1;
constexpr int64_t kPerThreadStream = 2;

bool is_rocm(Device gpu) { return export_device(gpu).device_type == dlpack::kRocm; }

Ref make_int(int64_t number) { return Ref::steal(PyLong_FromLongLong(number)); }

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

  Tensor allocate(const TensorImpl& layout, Device gpu) const override {
    constexpr dlpack::DataType kByte = {1, 8, 1};
    int64_t size = layout.reach_above;
    dlpack::Tensor prototype = {nullptr, export_device(gpu), 1, kByte, &size, nullptr, 0};
    dlpack::ManagedTensorVersioned* managed = nullptr;
    std::string cause;
    const auto note_error = [](void* text, const char* /*kind*/, const char* message) {
      *static_cast<std::string*>(text) = message;
    };
    OPMUX_CHECK(api_.allocate(&prototype, &managed, &cause, note_error) == 0, "cannot allocate ", size, " bytes on ",
                gpu, ": ", without_backtrace(cause));
    return from_dlpack(managed);
  }

 private:
  const ExchangeApi& api_;
};

/// The names under which a library without the exchange API offers the same in Python.
struct Spelling {
  const char* module;
  const char* array_type;
  /// In its submodule `cuda`. It takes a device's index.
  const char* current_stream;
  const char* stream_pointer;
  /// Whether `empty` must be told the device, or uses the current one.
  bool names_device;
};

constexpr Spelling kSpellings[] = {
    {"cupy", "ndarray", "get_current_stream", "ptr", false},
    {"torch", "Tensor", "current_stream", "cuda_stream", true},
};

class PythonLibrary final : public GpuLibrary {
 public:
  PythonLibrary(Ref module, const Spelling& spelling) : module_(std::move(module)), spelling_(spelling) {}

  void* current_stream(Device gpu) const override {
    const Ref stream = module_.attribute("cuda").attribute(spelling_.current_stream)(make_int(gpu.index));
    return to_pointer(stream.attribute(spelling_.stream_pointer).get());
  }

  Tensor allocate(const TensorImpl& layout, Device gpu) const override {
    const GilAcquire locked;
    const Ref size = Ref::steal(Py_BuildValue("(n)", static_cast<Py_ssize_t>(layout.reach_above)));
    const Ref options = Ref::steal(Py_BuildValue("{s:O}", "dtype", module_.attribute("uint8").get()));
    if (spelling_.names_device && PyDict_SetItemString(options.get(), "device", make_str(to_string(gpu)).get()) != 0) {
      throw_python_error();
    }
    const Ref array = Ref::steal(PyObject_Call(module_.attribute("empty").get(), size.get(), options.get()));
    return read_value(array.get(), kTensor, concat("the result of ", spelling_.module, ".empty")).tensor();
  }

 private:
  Ref module_;
  const Spelling& spelling_;
};

}  // namespace

std::unique_ptr<GpuLibrary> find_gpu_library(PyObject* example, const ExchangeApi* exchange) {
  if (exchange != nullptr) return std::make_unique<ExchangeLibrary>(*exchange);
  for (const Spelling& spelling : kSpellings) {
    Ref module = Ref::loaded_module(spelling.module);
    if (is_instance(example, module, spelling.array_type)) {
      return std::make_unique<PythonLibrary>(std::move(module), spelling);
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

}  // namespace opmux::python
