// What an array library offers to kernels on its GPU arrays: its current stream, and its allocator.
#pragma once

#include <opmux/tensor.h>

#include <memory>

#include "object.h"

namespace opmux::python {

struct ExchangeApi;

class GpuLibrary {
 public:
  virtual ~GpuLibrary() = default;

  /// Needs the GIL.
  virtual void* current_stream(Device gpu) const = 0;
  /// Room for `layout`, for the current stream. Called with `gpu` current, and with or without the GIL.
  virtual Tensor allocate(const opmux::detail::TensorImpl& layout, Device gpu) const = 0;
};

/// Null for a library that shows no stream, as JAX. `exchange` is that of the example's type, or null.
std::unique_ptr<GpuLibrary> find_gpu_library(PyObject* example, const ExchangeApi* exchange);

/// As the `stream` of __dlpack__: the consumer sees to the order itself.
inline constexpr int64_t kNoSynchronisation = -1;

/// DLPack's number for a stream. Null is 1 on CUDA, where 0 would be ambiguous.
int64_t dlpack_stream_number(void* stream, Device gpu);
/// Throws for a number that the vendor does not allow. None is the default stream.
void* stream_of_dlpack_number(PyObject* number, Device gpu);

}  // namespace opmux::python
