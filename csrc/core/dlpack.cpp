// Import and export of tensors through DLPack.
#include <opmux/detail/small_vector.h>
#include <opmux/device_interface.h>
#include <opmux/dlpack.h>

#include <limits>

namespace opmux {
namespace {

using detail::TensorAccess;
using detail::TensorImpl;

constexpr uint64_t kSubByteTypePadded = 1U << 2U;

constexpr dlpack::DataType export_dtype(DType dtype) {
  const detail::DTypeInfo info = detail::DTypeInfo::of(dtype);
  return {info.dlpack_code, static_cast<uint8_t>(8 * info.size / info.lanes), info.lanes};
}

/// Maps a DLPack type code and a size in bytes to a dtype that has one lane.
struct DTypeTable {
  static constexpr unsigned kCodes = 16;
  static constexpr unsigned kWidths = 32;

  constexpr DTypeTable() {
    for (int i = 0; i < detail::kDTypeCount; ++i) {
      const dlpack::DataType type = export_dtype(static_cast<DType>(i));
      if (type.lanes == 1) numbers[type.code][type.bits / 8] = i + 1;
    }
  }

  /// One more than the enumerator, or 0.
  uint8_t numbers[kCodes][kWidths] = {};
};

constexpr DTypeTable kDTypeTable;

[[gnu::noinline]] DType search_dtype(dlpack::DataType type) {
  for (int i = 0; i < detail::kDTypeCount; ++i) {
    const dlpack::DataType ours = export_dtype(static_cast<DType>(i));
    if (ours.code == type.code && ours.bits == type.bits && ours.lanes == type.lanes) return static_cast<DType>(i);
  }
  detail::fail("opmux has no dtype for DLPack's type code ", type.code, " with ", type.bits, " bits and ", type.lanes,
               type.lanes == 1 ? " lane" : " lanes");
}

OPMUX_DETAIL_INLINE DType import_dtype(dlpack::DataType type) {
  if (type.code < DTypeTable::kCodes && type.bits % 8 == 0 && type.lanes == 1) {
    if (const uint8_t number = kDTypeTable.numbers[type.code][type.bits / 8]) return static_cast<DType>(number - 1);
  }
  return search_dtype(type);
}

/// Both vendors' devices are called cuda in opmux, so this is the last point at which a mix can be noticed.
void check_vendor(int32_t code) {
  const DeviceInterface* gpus = detail::find_device_interface(DeviceType::CUDA);
  if (gpus == nullptr) return;
  OPMUX_CHECK((code == dlpack::kRocm) == (gpus->dlpack_device_type() == dlpack::kRocm), "it is on a ",
              detail::vendor_name(code), " device, but the loaded GPU libraries were built for ",
              detail::vendor_name(gpus->dlpack_device_type()));
}

[[gnu::noinline]] Device import_other_device(dlpack::Device device) {
  const int32_t code = device.device_type;
  if (code == dlpack::kCudaHost || code == dlpack::kRocmHost) return {};
  OPMUX_CHECK(device.device_id >= 0 && device.device_id <= std::numeric_limits<int16_t>::max(), "the device index ",
              device.device_id, " is out of range");
  for (unsigned i = 0; i < detail::device_type_count(); ++i) {
    const DeviceInterface* devices = detail::find_device_interface(static_cast<DeviceType>(i));
    if (devices != nullptr && devices->dlpack_device_type() == code)
      return {static_cast<DeviceType>(i), device.device_id};
  }
  OPMUX_CHECK(code == dlpack::kCuda || code == dlpack::kCudaManaged || code == dlpack::kRocm,
              "no loaded backend serves DLPack's device type ", code);
  check_vendor(code);
  return {DeviceType::CUDA, device.device_id};
}

/// CuPy divides a stride in bytes by the size of an element as unsigned numbers, and so exports -1 as 2^64 / size - 1.
/// No memory is that large. Returns the stride that was meant, and any other unchanged.
int64_t unwrap_stride(int64_t stride, int64_t element_bytes) {
  constexpr int64_t kAddressSpace = int64_t{1} << 48;
  const auto bytes = static_cast<int64_t>(static_cast<uint64_t>(stride) * static_cast<uint64_t>(element_bytes));
  const bool is_wrapped = bytes < 0 && bytes > -kAddressSpace &&
                          static_cast<uint64_t>(stride) == static_cast<uint64_t>(bytes) / element_bytes;
  return is_wrapped ? bytes / element_bytes : stride;
}

[[gnu::noinline]] void set_unwrapped_layout(TensorImpl& impl, Span<const int64_t> sizes, const int64_t* given,
                                            DType dtype) {
  detail::SmallVector<int64_t> strides(Span<const int64_t>(given, sizes.size()));
  for (int64_t& stride : strides) stride = unwrap_stride(stride, element_size(dtype));
  impl.set_layout(sizes, strides.data(), dtype);
}

template <class Managed>
struct Imported final : TensorImpl {
  explicit Imported(Managed* source) : managed(source) {}
  ~Imported() override {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }

  Managed* managed;
};

template <class Managed>
Tensor take_ownership(Managed* managed) {
  OPMUX_CHECK(managed != nullptr, "from_dlpack was given a null pointer");
  return TensorAccess::adopt(new Imported<Managed>(managed));
}

template <class Managed>
struct Exported {
  Managed managed{};
  Tensor tensor;
  // Copies, since the tensor's own change if it is resized.
  detail::SmallVector<int64_t> sizes;
  detail::SmallVector<int64_t> strides;
};

template <class Managed>
Managed* export_as(const Tensor& tensor) {
  void* data = const_cast<void*>(tensor.raw_data());
  const dlpack::Device device = detail::export_device(tensor.device());
  auto* exported = new Exported<Managed>{{}, tensor, tensor.sizes(), tensor.strides()};
  Managed& managed = exported->managed;
  managed.dl_tensor = {data,
                       device,
                       static_cast<int32_t>(tensor.ndim()),
                       export_dtype(tensor.dtype()),
                       exported->sizes.data(),
                       exported->strides.data(),
                       0};
  managed.manager_ctx = exported;
  managed.deleter = [](Managed* self) { delete static_cast<Exported<Managed>*>(self->manager_ctx); };
  return &managed;
}

}  // namespace

Device detail::import_device(dlpack::Device device) {
  return device.device_type == dlpack::kCpu ? Device() : import_other_device(device);
}

void detail::import_layout(TensorImpl& impl, const dlpack::Tensor& source, bool writable) {
  OPMUX_CHECK(source.ndim == 0 || (source.ndim > 0 && source.shape != nullptr), "the DLPack tensor of rank ",
              source.ndim, " has no shape");
  const Span<const int64_t> sizes(source.shape, static_cast<size_t>(source.ndim));
  if (source.device.device_type != dlpack::kCpu && source.strides != nullptr && sizes.size() <= TensorImpl::kMaxRank) {
    set_unwrapped_layout(impl, sizes, source.strides, import_dtype(source.dtype));
  } else {
    impl.set_layout(sizes, source.strides, import_dtype(source.dtype));
  }
  impl.set_data(source.data == nullptr ? nullptr : static_cast<char*>(source.data) + source.byte_offset,
                import_device(source.device));
  impl.writable = writable;
}

Tensor from_dlpack(dlpack::ManagedTensorVersioned* managed) {
  Tensor tensor = take_ownership(managed);
  OPMUX_CHECK(managed->version.major == dlpack::kMajorVersion, "DLPack ", managed->version.major, ".",
              managed->version.minor, " cannot be read; opmux reads ", dlpack::kMajorVersion, ".x");
  OPMUX_CHECK((managed->flags & kSubByteTypePadded) == 0 || managed->dl_tensor.dtype.bits >= 8, "its ",
              managed->dl_tensor.dtype.bits, "-bit numbers are padded to bytes, and opmux reads only packed ones");
  // A write to a copy would be lost.
  const bool writable = (managed->flags & (dlpack::kReadOnly | dlpack::kCopied)) == 0;
  detail::import_layout(TensorAccess::impl(tensor), managed->dl_tensor, writable);
  return tensor;
}

Tensor from_dlpack(dlpack::ManagedTensor* managed) {
  Tensor tensor = take_ownership(managed);
  detail::import_layout(TensorAccess::impl(tensor), managed->dl_tensor, true);
  return tensor;
}

dlpack::Device detail::export_device(Device device) {
  if (device.is_cpu()) return {dlpack::kCpu, 0};
  OPMUX_CHECK(!device.is_meta(), "DLPack has no meta device");
  if (device.type == DeviceType::CUDA && find_device_interface(device.type) == nullptr) {
    return {dlpack::kCuda, device.index};
  }
  return {device_interface(device.type).dlpack_device_type(), device.index};
}

dlpack::ManagedTensorVersioned* detail::export_versioned(const Tensor& tensor) {
  auto* managed = export_as<dlpack::ManagedTensorVersioned>(tensor);
  managed->version = {dlpack::kMajorVersion, dlpack::kMinorVersion};
  managed->flags = tensor.is_writable() ? 0 : dlpack::kReadOnly;
  return managed;
}

dlpack::ManagedTensor* detail::export_unversioned(const Tensor& tensor) {
  OPMUX_CHECK(tensor.is_writable(), "a read-only tensor can be exported only as DLPack 1.0 or later");
  return export_as<dlpack::ManagedTensor>(tensor);
}

}  // namespace opmux
