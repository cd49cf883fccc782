#include "gpu_call.h"

#include <algorithm>

#include "arrays.h"
#include "gil.h"

namespace opmux::python {
namespace {

/// Null if no GPU library is loaded. Then only Python kernels can run, and they use their arrays' own streams.
DeviceInterface* gpus() { return opmux::detail::find_device_interface(DeviceType::CUDA); }

void order(int index, void* stream, void* earlier) {
  if (stream != earlier && gpus() != nullptr) gpus()->order_streams(index, stream, earlier);
}

/// That of the array which the tensor shows, also through opmux.from_dlpack or as a view.
const ArrayKind* kind_behind(const Tensor& tensor) {
  const opmux::detail::TensorImpl& impl = opmux::detail::TensorAccess::impl(tensor);
  const auto* borrowed = dynamic_cast<const BorrowedTensor*>(impl.base != nullptr ? impl.base : &impl);
  return borrowed != nullptr ? find_array_kind(borrowed->array) : nullptr;
}

}  // namespace

GpuCall::GpuCall(Span<const Value> arguments) {
  for (const Value& argument : arguments) collect(argument);
  const Source* first =
      std::find_if(sources_.begin(), sources_.end(), [](const Source& source) { return source.library != nullptr; });
  if (first != sources_.end()) leader_ = *first;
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
  const ArrayKind* kind = kind_behind(tensor);
  const GpuLibrary* library = kind != nullptr ? kind->gpu_library() : nullptr;
  if (kind != nullptr && library == nullptr && gpus() != nullptr) held_.push_back(&tensor);
  const auto is_known = [&](const Source& source) { return source.library == library && source.index == gpu.index; };
  if (std::any_of(sources_.begin(), sources_.end(), is_known)) return;
  // There is no leader yet, so the current stream is that from before this call.
  void* stream = library != nullptr ? library->current_stream(gpu) : current_stream(gpu.index);
  sources_.push_back({library, gpu.index, stream});
}

void GpuCall::order_sources(bool before_call) const {
  for (const Source& source : sources_) {
    if (source.library == leader_.library) continue;
    void* leading = stream(source.index);
    before_call ? order(source.index, leading, source.stream) : order(source.index, source.stream, leading);
  }
}

void* GpuCall::stream(int index) const {
  if (index == leader_.index) return leader_.stream;
  const GilAcquire locked;
  return leader_.library->current_stream({DeviceType::CUDA, index});
}

Tensor GpuCall::allocate(const opmux::detail::TensorImpl& layout, Device gpu) const {
  return leader_.library->allocate(layout, gpu);
}

void hand_over(Device gpu, void* stream) { order(gpu.index, stream, opmux::detail::Caller::current_stream(gpu.index)); }

}  // namespace opmux::python
