// Makes the GPU work of a call from Python use the stream and the allocator of the caller's array library.
#pragma once

#include <opmux/detail/small_vector.h>
#include <opmux/device_interface.h>
#include <opmux/value.h>

#include <memory>
#include <vector>

#include "../support/object.h"

namespace opmux::python {

struct ExchangeApi;

/// An array library's current stream and allocator.
class GpuLibrary {
 public:
  virtual ~GpuLibrary() = default;

  /// Needs the GIL.
  virtual void* current_stream(Device gpu) const = 0;
  /// Allocates `layout` for use on the current stream. Called with `gpu` current, and with or without the GIL.
  virtual Tensor allocate(const detail::TensorImpl& layout, Device gpu) const = 0;
};

/// Returns null for a library that exposes no stream, such as JAX. `exchange` is that of the example's type, or null.
std::unique_ptr<GpuLibrary> find_gpu_library(PyObject* example, const ExchangeApi* exchange);

/// The `stream` argument of __dlpack__ with which the consumer says that it does its own synchronisation.
inline constexpr int64_t kNoSynchronisation = -1;

/// DLPack's number for a stream. The null stream is 1 on CUDA, where 0 would be ambiguous.
int64_t dlpack_stream_number(void* stream, Device gpu);
/// The inverse. It throws for a number that the vendor does not allow. None is the default stream.
void* stream_of_dlpack_number(PyObject* number, Device gpu);

/// The scope of a call with GPU arrays. The call runs on the stream of the primary library, which is that of the first
/// GPU array whose library exposes one. If libraries are mixed, their streams are synchronised with the primary one
/// before and after the call.
///
/// It is created and destroyed with the GIL. The arguments must outlive it.
class GpuCall final : private detail::Caller {
 public:
  explicit GpuCall(Span<const Value> arguments);
  ~GpuCall() override;

 private:
  /// A library and a GPU that some arguments come from, and that library's stream.
  struct Source {
    const GpuLibrary* library;
    int index;
    void* stream;
  };

  void collect(const Value& argument);
  void collect(const Tensor& tensor);
  void order_sources(bool before_call) const;
  void hold_arguments();

  bool serves(Device device) const override { return device.type == DeviceType::CUDA && primary_.library != nullptr; }
  void* stream(int index) const override;
  Tensor allocate(const detail::TensorImpl& layout, Device gpu) const override;

  Source primary_{};
  detail::SmallVector<Source> sources_;
  /// Arrays to keep alive until the GPU is done, since their library exposes no stream and may reuse their memory.
  std::vector<Tensor> held_;
};

/// Makes later work on `stream` wait for this thread's current stream on `gpu`, if that is another.
void make_stream_wait(Device gpu, void* stream);

/// The same elements, for a library whose streams are unknown. XLA, for one, lets go of imported memory while its own
/// work on it is still queued. So the memory is freed only after a later wait for the whole GPU. Needs the GIL.
Tensor lend(Tensor tensor);

}  // namespace opmux::python
