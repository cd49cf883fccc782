// Exchange of tensors through DLPack.
//
// Frameworks ship different versions of dlpack.h under one include guard, so the structs are declared again here, in
// our own namespace. The functions at the end also take the real header's structs.
#pragma once

#include <opmux/config.h>
#include <opmux/tensor.h>

#include <cstdint>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace opmux {
namespace dlpack {

inline constexpr uint32_t kMajorVersion = 1;
inline constexpr uint32_t kMinorVersion = 3;
inline constexpr uint64_t kReadOnly = 1;
inline constexpr uint64_t kCopied = 2;

enum DeviceCode : int32_t {
  kCpu = 1,
  kCuda = 2,
  kCudaHost = 3,
  kRocm = 10,
  kRocmHost = 11,
  kExtension = 12,
  kCudaManaged = 13,
};

struct Version {
  uint32_t major;
  uint32_t minor;
};

struct Device {
  int32_t device_type;
  int32_t device_id;
};

struct DataType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
};

struct Tensor {
  void* data;
  Device device;
  int32_t ndim;
  DataType dtype;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

/// The struct from before DLPack 1.0, which cannot mark memory as read-only.
struct ManagedTensor {
  Tensor dl_tensor;
  void* manager_ctx;
  void (*deleter)(ManagedTensor*);
};

struct ManagedTensorVersioned {
  Version version;
  void* manager_ctx;
  void (*deleter)(ManagedTensorVersioned*);
  uint64_t flags;
  Tensor dl_tensor;
};

}  // namespace dlpack

/// Takes ownership of `managed`. Its deleter runs exactly once, also if this call throws.
OPMUX_API Tensor from_dlpack(dlpack::ManagedTensorVersioned* managed);
OPMUX_API Tensor from_dlpack(dlpack::ManagedTensor* managed);

inline Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  return from_dlpack(reinterpret_cast<dlpack::ManagedTensorVersioned*>(managed));
}
inline Tensor from_dlpack(DLManagedTensor* managed) {
  return from_dlpack(reinterpret_cast<dlpack::ManagedTensor*>(managed));
}

namespace detail {
constexpr const char* vendor_name(int32_t device_type) { return device_type == dlpack::kRocm ? "ROCm" : "CUDA"; }
OPMUX_API dlpack::ManagedTensorVersioned* export_versioned(const Tensor& tensor);
OPMUX_API dlpack::ManagedTensor* export_unversioned(const Tensor& tensor);
OPMUX_API dlpack::Device export_device(Device device);
OPMUX_API Device import_device(dlpack::Device device);
/// Points `impl` at the memory of `source`, without owning it.
OPMUX_API void import_layout(TensorImpl& impl, const dlpack::Tensor& source, bool writable);
}  // namespace detail

/// Shares the memory until the receiver calls the deleter. `Managed` is any of the four managed structs.
template <class Managed = dlpack::ManagedTensorVersioned>
Managed* to_dlpack(const Tensor& tensor) {
  if constexpr (std::is_same_v<Managed, dlpack::ManagedTensor> || std::is_same_v<Managed, DLManagedTensor>) {
    return reinterpret_cast<Managed*>(detail::export_unversioned(tensor));
  } else {
    static_assert(std::is_same_v<Managed, dlpack::ManagedTensorVersioned> ||
                  std::is_same_v<Managed, DLManagedTensorVersioned>);
    return reinterpret_cast<Managed*>(detail::export_versioned(tensor));
  }
}

}  // namespace opmux
