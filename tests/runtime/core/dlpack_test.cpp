#include <ATen/dlpack.h>
#include <lab/ops.h>
#include <opmux/dlpack.h>

#include <thread>

#include "harness.h"
#include "tensors.h"

namespace {

using opmux::DType;
using opmux::Error;
using opmux::Tensor;
namespace ours = opmux::dlpack;

#define SAME_PLACE(Ours, Theirs, field) \
  static_assert(offsetof(Ours, field) == offsetof(Theirs, field) && sizeof(Ours) == sizeof(Theirs))
SAME_PLACE(ours::Version, DLPackVersion, minor);
SAME_PLACE(ours::Device, DLDevice, device_id);
SAME_PLACE(ours::DataType, DLDataType, bits);
SAME_PLACE(ours::DataType, DLDataType, lanes);
SAME_PLACE(ours::Tensor, DLTensor, device);
SAME_PLACE(ours::Tensor, DLTensor, ndim);
SAME_PLACE(ours::Tensor, DLTensor, dtype);
SAME_PLACE(ours::Tensor, DLTensor, shape);
SAME_PLACE(ours::Tensor, DLTensor, strides);
SAME_PLACE(ours::Tensor, DLTensor, byte_offset);
SAME_PLACE(ours::ManagedTensor, DLManagedTensor, manager_ctx);
SAME_PLACE(ours::ManagedTensor, DLManagedTensor, deleter);
SAME_PLACE(ours::ManagedTensorVersioned, DLManagedTensorVersioned, manager_ctx);
SAME_PLACE(ours::ManagedTensorVersioned, DLManagedTensorVersioned, deleter);
SAME_PLACE(ours::ManagedTensorVersioned, DLManagedTensorVersioned, flags);
SAME_PLACE(ours::ManagedTensorVersioned, DLManagedTensorVersioned, dl_tensor);
static_assert(ours::kReadOnly == DLPACK_FLAG_BITMASK_READ_ONLY && ours::kCopied == DLPACK_FLAG_BITMASK_IS_COPIED);

/// Six floats, offered as a 2 x 2 matrix that starts at the third, with null strides.
struct Producer {
  Producer() {
    managed.deleter = [](DLManagedTensorVersioned* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
  }
  Tensor import() { return opmux::from_dlpack(&managed); }

  float values[6] = {0, 1, 2, 3, 4, 5};
  int64_t shape[2] = {2, 2};
  DLManagedTensorVersioned managed{
      {1, 3}, this, nullptr, 0, {values, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, 2 * sizeof(float)}};
  int deletions = 0;
};

template <class Spoil>
void check_refused(std::string_view message, Spoil spoil) {
  Producer producer;
  spoil(producer.managed);
  CHECK_THROWS(Error, message, producer.import());
  CHECK(producer.deletions == 1);
}

}  // namespace

TEST(null_strides_and_byte_offset) {
  Producer producer;
  CHECK(values_of(lab::negate(producer.import())) == Floats{-2, -3, -4, -5});
  CHECK(producer.deletions == 1);
}

TEST(negative_strides) {
  Producer producer;
  int64_t strides[] = {2, -1};
  producer.managed.dl_tensor.strides = strides;
  CHECK(values_of(lab::twice(producer.import())) == Floats{4, 2, 8, 6});
}

TEST(rank_zero_with_null_shape) {
  Producer producer;
  producer.managed.dl_tensor.ndim = 0;
  producer.managed.dl_tensor.shape = nullptr;
  CHECK(values_of(lab::negate_(producer.import())) == Floats{-2});
}

TEST(empty_with_null_data_and_no_deleter) {
  Producer producer;
  producer.shape[0] = 0;
  producer.managed.dl_tensor.data = nullptr;
  producer.managed.deleter = nullptr;
  CHECK(lab::negate_(producer.import()).sizes() == opmux::Span<const int64_t>{0, 2});
}

TEST(size_one_dimension_with_any_stride) {
  Producer producer;
  int64_t strides[] = {INT64_MIN, 1};
  producer.shape[0] = 1;
  producer.managed.dl_tensor.strides = strides;
  const Tensor row = producer.import();
  CHECK(row.is_contiguous());
  CHECK(values_of(lab::negate_(row)) == Floats{-2, -3});
}

TEST(read_only_and_copied_are_not_written) {
  for (const uint64_t flag : {ours::kReadOnly, ours::kCopied}) {
    Producer producer;
    producer.managed.flags = flag;
    const Tensor tensor = producer.import();
    CHECK(values_of(lab::negate(tensor))[0] == -2);
    CHECK_THROWS(Error, "lab::negate_: self is read-only", lab::negate_(tensor));
    CHECK_THROWS(Error, "read-only", opmux::to_dlpack<DLManagedTensor>(tensor));
  }
}

TEST(refusals_run_the_deleter_once) {
  using Managed = DLManagedTensorVersioned;
  check_refused("DLPack 2.3 cannot be read", [](Managed& m) { m.version.major = 2; });
  check_refused("4 lanes", [](Managed& m) { m.dl_tensor.dtype.lanes = 4; });
  check_refused("type code 3", [](Managed& m) { m.dl_tensor.dtype.code = kDLOpaqueHandle; });
  check_refused("device type 7", [](Managed& m) { m.dl_tensor.device.device_type = kDLVulkan; });
  check_refused("no data", [](Managed& m) { m.dl_tensor.data = nullptr; });
  check_refused("has no shape", [](Managed& m) { m.dl_tensor.shape = nullptr; });
  check_refused("negative size", [](Managed& m) { m.dl_tensor.shape[0] = -1; });
}

TEST(a_view_keeps_the_memory_until_another_thread_drops_it) {
  Producer producer;
  Tensor view = producer.import().as_strided({2}, {2});
  CHECK(producer.deletions == 0 && values_of(view) == Floats{2, 4});
  std::thread([last = std::move(view)] {}).join();
  CHECK(producer.deletions == 1);
}

TEST(every_dtype_round_trips) {
  for (int i = 0; i < opmux::detail::kDTypeCount; ++i) {
    const Tensor tensor = opmux::empty({2, 3}, static_cast<DType>(i));
    DLManagedTensorVersioned* managed = opmux::to_dlpack<DLManagedTensorVersioned>(tensor);
    const DLDataType type = managed->dl_tensor.dtype;
    CHECK(managed->dl_tensor.strides[0] == 3 && type.bits * type.lanes == 8 * element_size(tensor.dtype()));
    const Tensor back = opmux::from_dlpack(managed);
    CHECK(back.dtype() == tensor.dtype() && back.raw_data() == tensor.raw_data());
    CHECK(opmux::from_dlpack(opmux::to_dlpack<DLManagedTensor>(tensor)).dtype() == tensor.dtype());
  }
}

TEST(float4_is_read_only_in_packed_pairs) {
  check_refused("type code 17 with 4 bits and 1 lane", [](auto& m) { m.dl_tensor.dtype = {kDLFloat4_e2m1fn, 4, 1}; });
  check_refused("4-bit numbers are padded to bytes", [](auto& m) {
    m.dl_tensor.dtype = {kDLFloat4_e2m1fn, 4, 2};
    m.flags = DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
  });
}
