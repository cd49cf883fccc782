// Accessors, views and fills. tests/python/test_tools.py compares the last two with torch's.
#include <opmux/opmux.h>

#include <limits>

#include "harness.h"
#include "tensors.h"

using opmux::DType;
using opmux::Error;
using opmux::Tensor;

static_assert(std::is_trivially_copyable_v<opmux::Accessor<float, 3>>);

namespace {

Tensor matrix() { return vector_of({0, 1, 2, 3, 4, 5}).view({2, 3}); }

// What programs had before opmux did. Argument-dependent lookup now finds opmux's beside them.
int fill(const Tensor& /*tensor*/, const opmux::Scalar& /*value*/) { return 1; }
int fill(const Tensor& /*tensor*/, float /*value*/) { return 2; }
template <class T>
int fill(const Tensor& /*tensor*/, const opmux::Scalar& /*value*/) {
  return 3;
}
int zeros(const std::vector<int64_t>& /*sizes*/, DType /*dtype*/) { return 4; }

}  // namespace

TEST(a_programs_own_fill_and_zeros_are_still_called) {
  const Tensor x = matrix();
  CHECK(fill(x, opmux::Scalar(1)) == 1 && fill(x, 1) == 2 && fill(x, opmux::Float16(1)) == 2 && fill<float>(x, 1) == 3);
  CHECK(zeros({2, 3}, DType::Int8) == 4);
}

TEST(an_accessor_follows_the_strides) {
  const Tensor x = matrix();
  const auto backwards = x.as_strided({3, 2}, {-1, 3}, 2).mutable_accessor<float, 2>();
  CHECK(backwards.size(0) == 3 && backwards.stride(-1) == 3 && backwards[1].size(0) == 2 && *backwards.data() == 2);
  backwards[2][1] += 10;
  CHECK(x.accessor<float, 2>()[1][0] == 13 && values_of(x) == Floats{0, 1, 2, 13, 4, 5});
}

TEST(an_accessor_checks_its_tensor) {
  const float value = 1;
  CHECK_THROWS(Error, "has shape [2, 3], expected rank 3", matrix().accessor<float, 3>());
  CHECK_THROWS(Error, "has dtype float32, expected int32", matrix().accessor<int32_t, 2>());
  CHECK_THROWS(Error, "is read-only", opmux::from_blob(&value, {1}, {}, DType::Float32).mutable_accessor<float, 1>());
  CHECK_THROWS(Error, "is undefined", Tensor().accessor<float, 1>());
}

TEST(a_view_says_why_it_is_refused) {
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  const Tensor x = matrix();
  CHECK_THROWS(Error, "has rank 2, and so no dimension -3", x.transpose(0, -3));
  CHECK_THROWS(Error, "has shape [2, 3], and so no index 3 in dimension 1", x.select(1, 3));
  CHECK_THROWS(Error, "no range of length 2 from -1 in dimension 0", x.narrow(0, -1, 2));
  CHECK_THROWS(Error, "no range of length", x.narrow(0, kHuge, kHuge));
  CHECK_THROWS(Error, "cannot be viewed as [4, -1]: it has 6 elements", x.view({4, -1}));
  CHECK_THROWS(Error, "only one size may be negative", x.view({-1, -1}));
  CHECK_THROWS(Error, "too many elements", x.view({kHuge, kHuge, 6}));
  CHECK_THROWS(Error, "-1 could be any size", x.narrow(0, 0, 0).view({0, -1}));
  CHECK_THROWS(Error, "call contiguous() first", x.transpose(0, 1).view({6}));
  CHECK_THROWS(Error, "is undefined", Tensor().view({1}));
  CHECK_THROWS(Error, "is undefined", Tensor().select(0, 0));
}

TEST(fill_works_on_a_plug_in_device) {
  const opmux::Device sim(opmux::device_type("Sim"), 1);
  const Tensor x = opmux::zeros({2, 3}, DType::Float32, sim);
  opmux::fill(x.select(1, 1), 7);
  opmux::fill(opmux::broadcast_to(x.select(0, 1).narrow(0, 2, 1), {1 << 30, 1 << 20}), -1);
  CHECK(x.device() == sim && values_of(x) == Floats{0, 7, 0, 0, 7, -1});
  CHECK(opmux::zeros({4}, DType::Int8, opmux::DeviceType::Meta).select(0, 1).ndim() == 0);
}

TEST(fill_takes_a_narrow_float_and_unaligned_memory) {
  alignas(2) unsigned char bytes[6] = {};
  opmux::fill(opmux::from_blob(bytes + 1, {2}, {}, DType::Float16), std::numeric_limits<opmux::Float16>::max());
  CHECK(std::vector<int>(bytes, bytes + 6) == std::vector<int>{0, 0xff, 0x7b, 0xff, 0x7b, 0});
}

TEST(fill_refuses_what_it_would_lose) {
  const float value = 1;
  const Tensor bytes = opmux::zeros({2}, DType::UInt8);
  CHECK_THROWS(Error, "uint8", opmux::fill(bytes, 256));
  CHECK_THROWS(Error, "1.5", opmux::fill(bytes, 1.5));
  CHECK_THROWS(Error, "a tensor of uint8 cannot be filled with", opmux::fill(bytes, opmux::Scalar(1, 1)));
  CHECK_THROWS(Error, "is read-only", opmux::fill(opmux::from_blob(&value, {1}, {}, DType::Float32), 0));
  CHECK_THROWS(Error, "is undefined", opmux::fill(Tensor(), 0));
}
