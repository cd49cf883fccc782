// Compares the GPU kernels of examples/llm_kernels with the CPU's, which other tests compare with torch.
#include <llm/ops.h>
#include <opmux/floats.h>

#include <cmath>
#include <random>

#include "harness.h"

namespace {

using opmux::Tensor;

constexpr opmux::Device kGpu(opmux::DeviceType::CUDA, 0);

template <class T>
Tensor random(opmux::Span<const int64_t> shape) {
  static std::minstd_rand generator;
  std::uniform_real_distribution<float> values(-2, 2);
  Tensor tensor = opmux::empty(shape, opmux::dtype_of<T>);
  for (int64_t i = 0; i < tensor.numel(); ++i) tensor.mutable_data<T>()[i] = values(generator);
  return tensor;
}

/// To within a rounding of the storage type.
template <class T>
bool close(const Tensor& on_gpu, const Tensor& expected) {
  const float tolerance = std::is_same_v<T, float> ? 1e-4F : 1e-2F;
  const Tensor actual = on_gpu.clone(opmux::Device());
  for (int64_t i = 0; i < expected.numel(); ++i) {
    const float wanted = expected.data<T>()[i];
    if (!(std::abs(actual.data<T>()[i] - wanted) <= tolerance * (1 + std::abs(wanted)))) return false;
  }
  return true;
}

template <class Check>
void for_each_type(Check check) {
  check(float{});
  check(opmux::Float16{});
  check(opmux::BFloat16{});
}

}  // namespace

TEST(silu_and_mul) {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    for (const int64_t rows : {0, 3}) {
      const Tensor x = random<T>({rows, 600});
      const Tensor out = random<T>({rows, 300});
      const Tensor gpu_out = out.to(kGpu);
      llm::silu_and_mul(out, x);
      llm::silu_and_mul(gpu_out, x.to(kGpu));
      CHECK(close<T>(gpu_out, out));
    }
  });
}

TEST(fused_add_rms_norm) {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    const Tensor x = random<T>({3, 300});
    const Tensor residual = random<T>({3, 300});
    const Tensor weight = random<T>({300});
    const Tensor gpu_x = x.to(kGpu);
    const Tensor gpu_residual = residual.to(kGpu);
    llm::fused_add_rms_norm(x, residual, weight);
    llm::fused_add_rms_norm(gpu_x, gpu_residual, weight.to(kGpu));
    CHECK(close<T>(gpu_x, x) && close<T>(gpu_residual, residual));
  });
}

TEST(rotary_embedding) {
  const int64_t numbers[] = {0, 9, 2};
  const Tensor positions = opmux::from_blob(numbers, {3}, {}, opmux::DType::Int64);
  const auto rotate = [&](const Tensor& fused, bool with_key) {
    const Tensor key = fused.as_strided({3, 1, 8}, fused.strides(), 16);
    llm::rotary_embedding(positions.to(fused.device()), fused.as_strided({3, 2, 8}, fused.strides()),
                          with_key ? std::optional(key) : std::nullopt);
  };
  for_each_type([&](auto zero) {
    using T = decltype(zero);
    for (const bool with_key : {true, false}) {
      const Tensor fused = random<T>({3, 4, 8});
      const Tensor gpu_fused = fused.to(kGpu);
      rotate(fused, with_key);
      rotate(gpu_fused, with_key);
      CHECK(close<T>(gpu_fused, fused));
    }
  });
}

TEST(rotary_embedding_with_frequencies) {
  const int64_t numbers[] = {0, 9, 2};
  const Tensor positions = opmux::from_blob(numbers, {3}, {}, opmux::DType::Int64);
  const Tensor frequencies = random<float>({4});
  for_each_type([&](auto zero) {
    using T = decltype(zero);
    const Tensor query = random<T>({3, 2, 8});
    const Tensor gpu_query = query.to(kGpu);
    llm::rotary_embedding(positions, query, std::nullopt, 0, frequencies);
    llm::rotary_embedding(positions.to(kGpu), gpu_query, std::nullopt, 0, frequencies.to(kGpu));
    CHECK(close<T>(gpu_query, query));
  });
}
