// Compares the GPU kernels of examples/llm_kernels with the CPU's, which other tests compare with torch.
#include <llm/ops.h>
#include <opmux/floats.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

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
  const double tolerance = sizeof(T) == 2 ? 1e-2 : sizeof(T) == 4 ? 1e-4 : 1e-12;
  const Tensor actual = on_gpu.clone(opmux::Device());
  for (int64_t i = 0; i < expected.numel(); ++i) {
    const double wanted = expected.data<T>()[i];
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

/// Ragged sequences with grouped heads, the longest of more than one tile. All tensors of floats are slices.
template <class T, class Cached>
void compare_attention(int64_t head_size, int64_t block_size, const char* cache_dtype) {
  const int32_t numbers[] = {17, 0, 300, 1};
  const Tensor lengths = opmux::from_blob(numbers, {4}, {}, opmux::DType::Int32);
  const int64_t table_size = 300 / block_size + 1;
  std::vector<int32_t> blocks(4 * table_size);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), std::minstd_rand());
  const Tensor block_tables = opmux::from_blob(blocks.data(), {4, table_size}, {}, opmux::DType::Int32);
  const Tensor fused = random<T>({4, 8, head_size});
  const Tensor cache = random<Cached>({4 * table_size, 2, 2, block_size, head_size});
  const auto attend = [&](opmux::Device device) {
    const Tensor both = cache.to(device).transpose(2, 3);
    return llm::paged_attention(fused.to(device).narrow(1, 0, 4), both.select(1, 0), both.select(1, 1),
                                block_tables.to(device), lengths.to(device), 0.25, cache_dtype, 0.5, 3);
  };
  CHECK(close<T>(attend(kGpu), attend(opmux::Device())));
}

/// `starts` moves x, the weight and the incoming gradient by so many elements from an aligned address.
template <class T>
void compare_norm(int64_t rows, int64_t width, bool with_backward, std::array<int64_t, 3> starts = {}) {
  const Tensor buffers[] = {random<T>({rows * width + 1}), random<T>({width + 1}), random<T>({rows * width + 1})};
  const auto run = [&](opmux::Device device) -> std::vector<Tensor> {
    const Tensor x = buffers[0].to(device).narrow(0, starts[0], rows * width).view({rows, width});
    const Tensor weight = buffers[1].to(device).narrow(0, starts[1], width);
    const Tensor grad_y = buffers[2].to(device).narrow(0, starts[2], rows * width).view({rows, width});
    if (!with_backward) return {llm::rms_norm(x, weight, 0.1)};
    const auto [grad_x, grad_weight] = llm::rms_norm_backward(grad_y, x, weight, 0.1);
    return {llm::rms_norm(x, weight, 0.1), grad_x, grad_weight};
  };
  const std::vector<Tensor> actual = run(kGpu);
  const std::vector<Tensor> expected = run(opmux::Device());
  CHECK(std::equal(actual.begin(), actual.end(), expected.begin(), close<T>));
}

}  // namespace

// The widths take single elements, packs for only float, packs for all types, and more packs than registers keep.
constexpr int64_t kWidths[] = {1031, 300, 512, 8200};

TEST(silu_and_mul) {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    for (const int64_t rows : {0, 3}) {
      for (const int64_t width : kWidths) {
        const Tensor x = random<T>({rows, 2 * width});
        const Tensor out = random<T>({rows, width});
        const Tensor gpu_out = out.to(kGpu);
        llm::silu_and_mul(out, x);
        llm::silu_and_mul(gpu_out, x.to(kGpu));
        CHECK(close<T>(gpu_out, out));
      }
    }
  });
}

TEST(fused_add_rms_norm) {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    for (const int64_t width : kWidths) {
      const Tensor x = random<T>({3, width});
      const Tensor residual = random<T>({3, width});
      const Tensor weight = random<T>({width});
      const Tensor gpu_x = x.to(kGpu);
      const Tensor gpu_residual = residual.to(kGpu);
      llm::fused_add_rms_norm(x, residual, weight);
      llm::fused_add_rms_norm(gpu_x, gpu_residual, weight.to(kGpu));
      CHECK(close<T>(gpu_x, x) && close<T>(gpu_residual, residual));
    }
  });
}

TEST(rms_norm_and_its_backward) {
  const auto check = [](auto zero) {
    using T = decltype(zero);
    for (const int64_t width : kWidths) compare_norm<T>(2, width, false);
    for (const auto& [rows, width] : {std::pair(0, 8), {3, 0}, {3, 5}, {2, 16}}) compare_norm<T>(rows, width, true);
  };
  for_each_type(check);
  check(double{});
  // More packs than a block has threads, and then more rows.
  compare_norm<float>(1, 259, true);
  compare_norm<float>(259, 4, true);
  for (const auto& starts : {std::array<int64_t, 3>{1, 0, 0}, {0, 1, 0}, {0, 0, 1}})
    compare_norm<float>(2, 8, true, starts);
}

TEST(rows_of_whole_packs_that_are_not_aligned) {
  // The row stride, and then the start of the first tensor, of the second and of the weight.
  const int64_t cases[][4] = {{64, 0, 0, 0}, {65, 0, 0, 0}, {64, 1, 0, 0}, {64, 0, 1, 0}, {64, 0, 0, 1}};
  for (const int64_t* layout : cases) {
    const auto run = [&](const Tensor& buffer, const Tensor& weights) {
      const auto rows = [&](int64_t width, int64_t start) {
        return buffer.as_strided({2, width}, {layout[0], 1}, start);
      };
      llm::silu_and_mul(rows(8, layout[1]), rows(16, 256 + layout[2]));
      llm::fused_add_rms_norm(rows(8, layout[1]), rows(8, 256 + layout[2]), weights.narrow(0, layout[3], 8));
    };
    const Tensor buffer = random<float>({512});
    const Tensor weights = random<float>({9});
    const Tensor there = buffer.to(kGpu);
    run(buffer, weights);
    run(there, weights.to(kGpu));
    CHECK(close<float>(there, buffer));
  }
}

TEST(activation_and_norm_on_slices) {
  const auto run = [](const Tensor& fused, const Tensor& weight) {
    const Tensor rows = fused.transpose(0, 1);
    llm::silu_and_mul(rows.narrow(2, 0, 10), rows.narrow(2, 11, 20));
    llm::fused_add_rms_norm(rows.narrow(2, 31, 10), rows.narrow(2, 42, 10), weight.to(fused.device()));
  };
  const Tensor fused = random<float>({3, 2, 53});
  const Tensor weight = random<float>({10});
  const Tensor gpu_fused = fused.to(kGpu);
  run(fused, weight);
  run(gpu_fused, weight);
  CHECK(close<float>(gpu_fused, fused));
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

TEST(paged_attention) {
  for (const int64_t head_size : {64, 128, 5, 256}) {
    for (const int64_t block_size : {16, 7}) {
      for_each_type(
          [&](auto zero) { compare_attention<decltype(zero), decltype(zero)>(head_size, block_size, "auto"); });
      compare_attention<opmux::Float16, opmux::Float8E4M3FN>(head_size, block_size, "fp8");
      compare_attention<opmux::BFloat16, opmux::Float8E4M3FN>(head_size, block_size, "fp8");
    }
  }
}

TEST(top_k) {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    for (const int64_t size : {0, 4, 700}) {
      const Tensor buffer = random<T>({size, 2});
      const auto logits = buffer.mutable_accessor<T, 2>();
      for (int64_t i = 0; i < size; ++i) logits[i][0] = std::round(logits[i][0] * 16) / 2;  // Many are equal.
      for (int64_t i = 1; i < size; i += 2) logits[i][0] = i % 4 == 1 ? -INFINITY : NAN;
      for (const auto& [k, min_p] : {std::pair(0, 0.0), std::pair(20, 0.0), std::pair(900, 0.3)}) {
        const auto [values, tokens] = llm::top_k(buffer.select(1, 0), k, min_p);
        const auto [gpu_values, gpu_tokens] = llm::top_k(buffer.to(kGpu).select(1, 0), k, min_p);
        CHECK(gpu_tokens.sizes() == tokens.sizes());
        CHECK(close<T>(gpu_values, values) && close<int64_t>(gpu_tokens, tokens));
      }
    }
  });
}
