#include "gpu.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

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

/// A tensor without elements on `gpu` that keeps others alive.
Tensor bundle(std::vector<Tensor> tensors, Device gpu) {
  return from_blob(nullptr, {0}, {}, DType::UInt8, gpu, [tensors = std::move(tensors)](void* /*data*/) {});
}

/// Lent memory that its borrower has given back, perhaps with work still queued that reads it. Only a wait for the
/// whole device covers streams that opmux cannot see. That drains the device, so one wait serves many tensors.
class ReturnedMemory {
 public:
  static ReturnedMemory& get() {
    static auto* const all = new ReturnedMemory;  // never destroyed: a borrower may outlive main
    return *all;
  }

  /// It makes no call of the GPU runtime, since a borrower may be in one of the runtime's callbacks.
  void add(Tensor tensor) {
    const std::lock_guard lock(mutex_);
    bytes_ += cost(tensor);
    by_device_[tensor.device().index].push_back(std::move(tensor));
  }

  /// Called with the GIL.
  void reclaim_if_due() {
    if (bytes_ < kMaxBytes) return;
    for (auto& [index, tensors] : take()) {
      if (wait_for_device(index)) continue;
      for (Tensor& tensor : tensors) add(std::move(tensor));
    }
  }

 private:
  static constexpr int64_t kMaxBytes = int64_t{256} << 20;
  /// The least that a tensor counts for, which limits their number.
  static constexpr int64_t kMinBytes = kMaxBytes / 4096;

  static bool wait_for_device(int index) try {
    if (gpus()->is_capturing(index)) return false;  // the wait would break the capture
    const GilRelease unlocked;                      // the queued work may call Python
    gpus()->synchronize(index);
    return true;
  } catch (const Error&) {
    return false;  // a broken device fails the call too, where it can be reported
  }

  /// A view keeps all the memory of its base alive.
  static int64_t cost(const Tensor& tensor) {
    int64_t bytes = kMinBytes;
    for (const auto* impl = &detail::TensorAccess::impl(tensor); impl != nullptr; impl = impl->base)
      bytes = std::max(bytes, impl->reach_below + impl->reach_above);
    return bytes;
  }

  std::map<int, std::vector<Tensor>> take() {
    const std::lock_guard lock(mutex_);
    bytes_ = 0;
    return std::exchange(by_device_, {});
  }

  std::mutex mutex_;
  std::map<int, std::vector<Tensor>> by_device_;
  std::atomic<int64_t> bytes_{0};
};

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
  if (primary_.library == nullptr) ReturnedMemory::get().reclaim_if_due();
}

GpuCall::~GpuCall() {
  try {
    order_sources(false);
    hold_arguments();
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
  if (kind != nullptr && library == nullptr && gpus() != nullptr) held_.push_back(tensor);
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

/// One event for each GPU serves all its arrays.
void GpuCall::hold_arguments() {
  while (!held_.empty()) {
    const Device gpu = held_.back().device();
    const auto first =
        std::partition(held_.begin(), held_.end(), [&](const Tensor& each) { return each.device() != gpu; });
    gpus()->hold_until_done(bundle({first, held_.end()}, gpu), current_stream(gpu.index));
    held_.erase(first, held_.end());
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

Tensor lend(Tensor tensor) {
  if (tensor.device().type != DeviceType::CUDA || tensor.numel() == 0 || gpus() == nullptr) return tensor;
  ReturnedMemory::get().reclaim_if_due();
  Tensor loan =
      from_blob(const_cast<void*>(tensor.raw_data()), tensor.sizes(), tensor.strides(), tensor.dtype(), tensor.device(),
                [tensor](void* /*data*/) mutable { ReturnedMemory::get().add(std::move(tensor)); });
  detail::TensorAccess::impl(loan).writable = tensor.is_writable();
  return loan;
}

}  // namespace opmux::python
