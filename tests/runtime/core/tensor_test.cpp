#include <opmux/opmux.h>

#include <complex>
#include <functional>
#include <memory>

#include "harness.h"
#include "tensors.h"

using opmux::DType;
using opmux::Error;
using opmux::Tensor;
using Sizes = opmux::Span<const int64_t>;

TEST(empty_is_contiguous_and_aligned) {
  for (const int64_t rows : {1, 2, 1000}) {
    const Tensor tensor = opmux::empty({rows, 3}, DType::Float64);
    CHECK(tensor.ndim() == 2 && tensor.numel() == 3 * rows && tensor.size(-1) == 3);
    CHECK(tensor.strides() == Sizes{3, 1} && tensor.is_contiguous() && tensor.device().is_cpu());
    CHECK(reinterpret_cast<uintptr_t>(tensor.data<double>()) % 64 == 0);
  }
  CHECK(opmux::empty({}, DType::Bool).numel() == 1);
  CHECK(opmux::empty(std::vector<int64_t>(20, 2), DType::Bool).stride(0) == 1 << 19);
}

TEST(impossible_shapes_are_refused) {
  CHECK_THROWS(Error, "negative size", opmux::empty({2, -1}, DType::Float32));
  CHECK_THROWS(Error, "more than 64 bits", opmux::empty({INT64_MAX / 2, 4}, DType::Bool));
  CHECK_THROWS(Error, "more than 64 bits", opmux::empty({INT64_MAX / 2}, DType::Float32));
  CHECK_THROWS(Error, "above the limit of 64", opmux::empty(std::vector<int64_t>(65, 1), DType::Bool));
  CHECK_THROWS(Error, "do not fit the shape", opmux::empty_strided({2, 2}, {1}, DType::Bool));
  CHECK_THROWS(Error, "negative strides", opmux::empty_strided({2}, {-1}, DType::Bool));
}

TEST(accessors_check) {
  const float values[3] = {};
  const Tensor read_only = opmux::from_blob(values, {2}, {1}, DType::Float32);
  CHECK(read_only.data<float>() == values);
  CHECK_THROWS(Error, "has dtype float32, expected int32", read_only.data<int32_t>());
  CHECK_THROWS(Error, "is read-only", read_only.mutable_data<float>());
  CHECK_THROWS(Error, "has rank 1, and so no dimension 1", read_only.size(1));
  CHECK_THROWS(Error, "no dimension -2", read_only.stride(-2));
  CHECK_THROWS(Error, "index 1 is out of range", read_only.sizes()[1]);
  const char* shifted = reinterpret_cast<const char*>(values) + 1;
  CHECK_THROWS(Error, "not aligned", opmux::from_blob(shifted, {2}, {1}, DType::Float32).data<float>());
  CHECK_THROWS(Error, "is undefined", Tensor().data<float>());
  CHECK_THROWS(Error, "has no data", opmux::empty({2}, DType::Float32, opmux::DeviceType::Meta).raw_data());
  CHECK(opmux::empty({1}, DType::Complex128).data<std::complex<double>>() != nullptr);
}

TEST(a_deleter_runs_once_after_the_last_view_or_on_an_error) {
  float values[4] = {};
  int deletions = 0;
  const auto deleter = [&](void* data) { deletions += data == values ? 1 : 100; };
  Tensor view = opmux::from_blob(values, {4}, {1}, DType::Float32, {}, deleter).as_strided({1}, {1}, 3);
  CHECK(deletions == 0);
  view = Tensor();
  CHECK(deletions == 1);
  CHECK_THROWS(Error, "negative size", opmux::from_blob(values, {-4}, {1}, DType::Float32, {}, deleter));
  CHECK(deletions == 2);
  CHECK(opmux::from_blob(values, {4}, {}, DType::Float32, {}, std::function<void(void*)>()).is_contiguous());
  CHECK(opmux::from_blob(new float[2], {2}, {1}, DType::Float32, {}, std::default_delete<float[]>()).is_writable());
  CHECK(opmux::from_blob(nullptr, {0}, {1}, DType::Float32).numel() == 0);
}

TEST(views_stay_inside_the_memory) {
  const Tensor base = vector_of({0, 1, 2, 3, 4, 5});
  const Tensor middle = base.as_strided({2}, {1}, 2);
  CHECK(values_of(base.as_strided({3, 2}, {1, 3})) == Floats{0, 3, 1, 4, 2, 5});
  CHECK(values_of(middle.as_strided({3}, {-2}, 2)) == Floats{4, 2, 0});
  CHECK(values_of(middle.as_strided({2, 2}, {0, 1}, -2)) == Floats{0, 1, 0, 1});
  CHECK_THROWS(Error, "too small for a view", base.as_strided({7}, {1}));
  CHECK_THROWS(Error, "too small for a view", middle.as_strided({1}, {1}, -3));
  CHECK_THROWS(Error, "too small for a view", base.as_strided({2}, {-1}));
  CHECK_THROWS(Error, "too small for a view", base.as_strided({1}, {1}, INT64_MAX));
  CHECK_THROWS(Error, "too small for a view", vector_of({}).as_strided({1}, {1}));
}

TEST(copy_takes_strides_and_overlap) {
  const Tensor base = vector_of({0, 1, 2, 3});
  opmux::copy(base, base.as_strided({4}, {-1}, 3));
  CHECK(values_of(base) == Floats{3, 2, 1, 0});
  opmux::copy(base.as_strided({2}, {2}), vector_of({8, 9}));
  CHECK(values_of(base) == Floats{8, 2, 9, 0});
  CHECK_THROWS(Error, "has shape [4], expected [1]", opmux::copy(base, vector_of({1})));
  CHECK_THROWS(Error, "overlaps itself", opmux::copy(base.as_strided({2}, {0}), vector_of({1, 2})));
}

TEST(scalars_convert_without_loss) {
  using opmux::Scalar;
  CHECK(Scalar(INT64_MAX).to<int64_t>() == INT64_MAX && Scalar(2.0).to<int>() == 2 && Scalar(3).to<float>() == 3);
  CHECK(Scalar(true).kind() == Scalar::Kind::Bool && Scalar(0.5).to<bool>());
  CHECK(Scalar(std::complex<float>(1, 2)).to<std::complex<double>>() == std::complex<double>(1, 2));
  CHECK_THROWS(Error, "2.5 does not fit int64", Scalar(2.5).to<int64_t>());
  CHECK_THROWS(Error, "300 does not fit uint8", Scalar(300).to<uint8_t>());
  CHECK_THROWS(Error, "-1 does not fit uint64", Scalar(-1).to<uint64_t>());
  CHECK_THROWS(Error, "(1+2j) does not fit float64", Scalar(1, 2).to<double>());
  CHECK_THROWS(Error, "does not fit int64", Scalar(UINT64_MAX));
}

TEST(devices_parse_and_print) {
  for (const char* name : {"cpu", "meta", "cuda", "cuda:3"}) CHECK(to_string(opmux::parse_device(name)) == name);
  CHECK_THROWS(Error, "unknown device `gpu`; the backends are cpu, meta, cuda", opmux::parse_device("gpu"));
  CHECK_THROWS(Error, "no valid index", opmux::parse_device("cuda:x"));
  CHECK_THROWS(Error, "provides devices for the backend Other",
               opmux::empty({1}, DType::Bool, opmux::device_type("Other")));
}
