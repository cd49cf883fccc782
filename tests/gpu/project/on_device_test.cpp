// Compares every GPU kernel with the CPU's. The values are small integers, so that all results are exact.
#include <demo/ops.h>
#include <opmux/floats.h>
#include <opmux/gpu/runtime.h>
#include <opmux/heuristics.h>
#include <opmux/tuning.h>
#include <probe/ops.h>
#include <stdops/ops.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <thread>
#include <vector>

#include "harness.h"
#include "rounding_cases.h"

namespace {

namespace gpu = opmux::gpu;
using opmux::Device;
using opmux::DType;
using opmux::Tensor;
using Shape = std::vector<int64_t>;

constexpr Device kGpu(opmux::DeviceType::CUDA, 0);
constexpr DType kNumbers[] = {DType::Float16, DType::BFloat16, DType::Float32,
                              DType::Float64, DType::Int32,    DType::Int64};

template <class T>
void fill(const Tensor& tensor, int lowest, int highest) {
  static std::minstd_rand generator;
  std::uniform_int_distribution<int> values(lowest, highest);
  auto* data = static_cast<T*>(tensor.mutable_raw_data());
  const int64_t count = tensor.numel() * opmux::element_size(tensor.dtype()) / static_cast<int64_t>(sizeof(T));
  for (int64_t i = 0; i < count; ++i) data[i] = static_cast<T>(static_cast<float>(values(generator)));
}

Tensor random(const Shape& shape, DType dtype = DType::Float32) {
  Tensor tensor = opmux::empty(shape, dtype);
  switch (dtype) {
    case DType::Float8E4M3FN: return fill<opmux::Float8E4M3FN>(tensor, 1, 9), tensor;
    case DType::Float8E5M2FNUZ: return fill<opmux::Float8E5M2FNUZ>(tensor, 1, 9), tensor;
    case DType::Float16: return fill<opmux::Float16>(tensor, 1, 9), tensor;
    case DType::BFloat16: return fill<opmux::BFloat16>(tensor, 1, 9), tensor;
    case DType::Float32: return fill<float>(tensor, 1, 9), tensor;
    case DType::Float64: return fill<double>(tensor, 1, 9), tensor;
    case DType::Int32: return fill<int32_t>(tensor, -9, 9), tensor;
    case DType::Int64: return fill<int64_t>(tensor, -9, 9), tensor;
    default: return fill<uint8_t>(tensor, 0, 255), tensor;
  }
}

bool same(const Tensor& on_gpu, const Tensor& expected) {
  const Tensor a = on_gpu.clone(Device());
  const Tensor b = expected.contiguous();
  const auto bytes = static_cast<size_t>(a.numel() * opmux::element_size(a.dtype()));
  return a.sizes() == b.sizes() && a.dtype() == b.dtype() && std::memcmp(a.raw_data(), b.raw_data(), bytes) == 0;
}

Tensor transposed(const Tensor& m) { return m.as_strided({m.size(1), m.size(0)}, {m.stride(1), m.stride(0)}); }

/// Every other column, from the last.
Tensor backwards(const Tensor& m) { return m.as_strided({m.size(0), m.size(1) / 2}, {m.size(1), -2}, m.size(1) - 1); }

opmux::Config forced_config;

struct Forced : opmux::TemplateConfigHeuristics {
  std::vector<opmux::Config> _get_template_configs_impl(const opmux::KernelInputs& /*inputs*/,
                                                        std::string_view /*op_name*/) const override {
    return {forced_config};
  }
};

/// Every row matches a tiny product with no cores, on one of these architectures.
std::vector<opmux::Config> compiled_mm_configs() {
  const opmux::KernelInputs inputs({random({1, 1}).to(kGpu)}, {{"M", 1}, {"N", 1}, {"K", 1}, {"CORES", 0}},
                                   std::nullopt, stdops::version::hip != nullptr ? "gfx90a" : "sm_90");
  return opmux::get_template_heuristic("stdops::mm", "cuda", "bmm")->get_template_configs(inputs, "bmm");
}

void check_mm_at_the_edges_of_tiles(DType dtype) {
  const int64_t cases[][3] = {{1, 1, 1}, {5, 130, 33}, {16, 64, 32}, {17, 65, 15}, {131, 3, 70}, {4, 6, 0}, {0, 2, 3}};
  for (const auto& [rows, columns, depth] : cases) {
    const Tensor a = random({rows, depth}, dtype);
    const Tensor b = random({depth, columns}, dtype);
    CHECK(same(stdops::mm(a.to(kGpu), b.to(kGpu)), stdops::mm(a, b)));
  }
}

class SideStream {
 public:
  SideStream() { gpu::check(OPMUX_GPU_NAME(StreamCreateWithFlags)(&stream_, OPMUX_GPU_NAME(StreamNonBlocking))); }
  ~SideStream() { static_cast<void>(OPMUX_GPU_NAME(StreamDestroy)(stream_)); }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

  gpu::Stream get() const { return stream_; }

 private:
  gpu::Stream stream_ = nullptr;
};

}  // namespace

TEST(quickstart_add) {
  for (const int64_t count : {0, 1, 255, 256, 257, 5000}) {
    const Tensor a = random({count});
    const Tensor b = random({count});
    CHECK(same(demo::add(a.to(kGpu), b.to(kGpu)), demo::add(a, b)));
  }
  const Tensor a = random({600});
  const auto odd = [](const Tensor& vector) { return vector.as_strided({300}, {2}, 1); };
  const Tensor there = a.to(kGpu);
  demo::add_(odd(there), odd(there));
  demo::add_(odd(a), odd(a));
  CHECK(same(there, a));
}

TEST(add_with_broadcasting) {
  const std::pair<Shape, Shape> cases[] = {
      {{}, {}}, {{0, 3}, {3}}, {{1000}, {1000}}, {{37, 1}, {1, 41}}, {{2, 3, 1, 5}, {3, 4, 1}}, {{7, 9}, {}}};
  for (const DType dtype : kNumbers) {
    for (const auto& [first, second] : cases) {
      const Tensor a = random(first, dtype);
      const Tensor b = random(second, dtype);
      CHECK(same(stdops::add(a.to(kGpu), b.to(kGpu), 3), stdops::add(a, b, 3)));
      CHECK(same(stdops::add(a.to(kGpu), 5, 3), stdops::add(a, 5, 3)));
    }
  }
}

TEST(add_with_strides_leaves_the_gaps) {
  const Tensor a = random({20, 30});
  const Tensor b = random({30, 40});
  const Tensor out = random({30, 40});
  const Tensor out_there = out.to(kGpu);
  stdops::add_out(backwards(out_there), transposed(a.to(kGpu)), backwards(b.to(kGpu)));
  stdops::add_out(backwards(out), transposed(a), backwards(b));
  CHECK(same(out_there, out));
}

TEST(the_gradient_of_add) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}) {
    for (const int64_t rows : {0, 37}) {
      const Tensor a = random({rows, 30}, dtype);
      CHECK(same(stdops_backward::add(transposed(a.to(kGpu)), 3), stdops_backward::add(transposed(a), 3)));
    }
  }
}

TEST(mm_with_each_config_and_dtype) {
  const std::vector<opmux::Config> configs = compiled_mm_configs();
  CHECK(configs.size() == 5);
  for (const opmux::Config& config : configs) {
    forced_config = config;
    const opmux::HeuristicScope scope = opmux::override_template_heuristics<Forced>("cuda", {{"stdops::mm", "mm"}});
    for (const DType dtype : kNumbers) check_mm_at_the_edges_of_tiles(dtype);
  }
}

TEST(mm_with_strides) {
  const Tensor a = random({45, 70});
  const Tensor b = random({45, 60});
  const Tensor out = opmux::empty({30, 70}, DType::Float32, kGpu);
  stdops::mm_out(transposed(out), transposed(a.to(kGpu)), backwards(b.to(kGpu)));
  CHECK(same(transposed(out), stdops::mm(transposed(a), backwards(b))));
}

TEST(batches_and_addends) {
  for (const DType dtype : kNumbers) {
    for (const auto& [rows, columns] : {std::pair{3, 4}, {20, 70}}) {
      const Tensor a = random({3, rows, 9}, dtype);
      const Tensor b = random({3, 9, columns}, dtype);
      const Tensor c = random({3, 1, columns}, dtype);
      CHECK(same(stdops::bmm(a.to(kGpu), b.to(kGpu)), stdops::bmm(a, b)));
      CHECK(same(stdops::baddbmm(c.to(kGpu), a.to(kGpu), b.to(kGpu), 2, 3), stdops::baddbmm(c, a, b, 2, 3)));
    }
  }
}

TEST(addmm_in_place_and_without_its_addend) {
  const Tensor a = random({20, 9});
  const Tensor b = random({9, 70});
  const Tensor c = random({70, 20});
  const Tensor there = c.to(kGpu);
  stdops::addmm_(transposed(there), a.to(kGpu), b.to(kGpu), 0.5, 2);
  stdops::addmm_(transposed(c), a, b, 0.5, 2);
  CHECK(same(there, c));
  const Tensor nans = stdops::add(random({70}), std::numeric_limits<float>::quiet_NaN());
  CHECK(same(stdops::addmm(nans.to(kGpu), a.to(kGpu), b.to(kGpu), 0), stdops::mm(a, b)));
}

TEST(a_float32_product_of_halves) {
  const Tensor a = random({20, 33}, DType::BFloat16);
  const Tensor c = random({20});
  const Tensor there = a.to(kGpu);
  CHECK(same(stdops::mm(there, transposed(there), DType::Float32), stdops::mm(a, transposed(a), DType::Float32)));
  CHECK(same(stdops::addmm(c.to(kGpu), there, transposed(there), DType::Float32),
             stdops::addmm(c, a, transposed(a), DType::Float32)));
}

TEST(scaled_mm) {
  const DType cases[][4] = {{DType::Float8E4M3FN, DType::Float8E5M2FNUZ, DType::Float32, DType::BFloat16},
                            {DType::Float16, DType::Float8E4M3FN, DType::Float32, DType::Float8E5M2},
                            {DType::Float64, DType::Float64, DType::Float64, DType::Float64}};
  for (const auto& [first, second, scales, result] : cases) {
    for (const auto& [down, across] : {std::pair{1, 1}, {20, 70}}) {
      const Tensor a = random({20, 19}, first);
      const Tensor b = random({19, 70}, second);
      const Tensor scale_a = random({down, 1}, scales);
      const Tensor scale_b = random({1, across}, scales);
      const Tensor bias = random({70}, first);
      CHECK(same(stdops::scaled_mm(a.to(kGpu), b.to(kGpu), scale_a.to(kGpu), scale_b.to(kGpu), bias.to(kGpu), result),
                 stdops::scaled_mm(a, b, scale_a, scale_b, bias, result)));
    }
  }
}

TEST(strided_copies_of_each_width) {
  for (const DType dtype : {DType::UInt8, DType::Int16, DType::Float32, DType::Int64, DType::Complex128}) {
    const Tensor source = random({19, 34}, dtype);
    CHECK(same(transposed(source.to(kGpu)).clone(), transposed(source)));
    const Tensor target = random({19, 68}, dtype);
    const Tensor target_there = target.to(kGpu);
    opmux::copy(backwards(target_there), source);
    opmux::copy(backwards(target), source);
    CHECK(same(target_there, target));
  }
}

TEST(a_misaligned_strided_copy) {
  const Tensor bytes = random({1 + 8 * 6 * 10}, DType::UInt8);
  const auto matrix_in = [](const Tensor& memory) {
    return opmux::from_blob(memory.data<uint8_t>() + 1, {10, 6}, {1, 10}, DType::Float64, memory.device());
  };
  const Tensor there = bytes.to(kGpu);
  CHECK(same(matrix_in(there).clone(), matrix_in(bytes)));
}

TEST(fills_of_each_width) {
  for (const DType dtype : {DType::UInt8, DType::BFloat16, DType::Float32, DType::Int64, DType::Complex128}) {
    CHECK(same(opmux::zeros({19, 34}, dtype, kGpu), opmux::zeros({19, 34}, dtype)));
    const opmux::Scalar number = opmux::is_complex(dtype) ? opmux::Scalar(3, -4) : 3;
    const Tensor here = random({19, 34}, dtype);
    const Tensor there = here.to(kGpu);
    for (const Tensor& tensor : {here, there}) {
      opmux::fill(tensor.narrow(0, 2, 9), number);
      opmux::fill(backwards(tensor).narrow(0, 8, 6), 0);
    }
    CHECK(same(there, here));
  }
}

TEST(a_misaligned_fill) {
  const Tensor here = random({2 + 8 * 6}, DType::UInt8);
  const Tensor there = here.to(kGpu);
  for (const Tensor& bytes : {here, there})
    opmux::fill(opmux::from_blob(bytes.mutable_data<uint8_t>() + 1, {6}, {}, DType::Float64, bytes.device()), 0.1);
  CHECK(same(there, here));
}

TEST(accessors_in_a_kernel) {
  const Tensor a = random({5, 14});
  CHECK(same(probe::transposed(backwards(a.to(kGpu))), backwards(a).transpose(0, 1)));
}

TEST(a_copy_to_the_last_gpu) {
  const Device last(opmux::DeviceType::CUDA, gpu::devices().device_count() - 1);
  const Tensor a = random({30, 40});
  const Tensor there = backwards(a.to(kGpu)).clone(last);
  CHECK(same(stdops::add(there, there), stdops::add(backwards(a), backwards(a))));
  CHECK(gpu::devices().current_device() == 0);
}

// It needs a process of its own.
TEST(only_the_gpu_that_is_used_gets_a_context) {
  const int last = gpu::devices().device_count() - 1;
  const auto contexts = [&] {
    int count = 0;
    for (int index = 0; index <= last; ++index) count += gpu::devices().has_context(index) ? 1 : 0;
    return count;
  };
  const int before = contexts();
  const Tensor a = random({300});
  Tensor there;
  std::thread([&] { there = a.to({opmux::DeviceType::CUDA, last}); }).join();
  std::thread([&] { CHECK(same(demo::add(there, there), demo::add(a, a))); }).join();
  std::thread([&] { there = {}; }).join();
  // On CUDA, this also shows that the driver's answer is real. HIP's GPUs all count as having one.
  CHECK(contexts() == (demo::version::cuda != nullptr ? before + 1 : before));
}

TEST(a_held_tensor_is_released_with_no_further_call) {
  const SideStream side;
  std::atomic<bool> is_released{false};
  const auto note = [&](void* /*data*/) { is_released = true; };
  gpu::devices().hold_until_done(opmux::from_blob(nullptr, {0}, {}, DType::UInt8, kGpu, note), side.get());
  gpu::devices().synchronize(0);
  while (!is_released) std::this_thread::yield();
  CHECK(gpu::devices().current_device() == 0);
}

TEST(tuning) {
  const Tensor a = random({9, 40});
  const Tensor b = random({40, 70});
  const Tensor expected = stdops::mm(a, b);
  const opmux::Autotuner tuner({opmux::TuningMode::On, {}, 0});
  CHECK(same(stdops::mm(a.to(kGpu), b.to(kGpu)), expected));
  const opmux::TuningResult result = tuner.results().at(0);
  CHECK(result.device_type == "cuda" && result.trials.size() == 3);
  for (const opmux::TuningTrial& trial : result.trials) CHECK(trial.problem.empty() && trial.seconds);
}

TEST(half_and_bfloat16) {
  // The bits of 3 and -1, and of their halves.
  const auto halves = [](DType dtype, std::vector<uint16_t> values, std::vector<uint16_t> expected) {
    return same(probe::halve(opmux::from_blob(values.data(), {2}, {1}, dtype).to(kGpu)),
                opmux::from_blob(expected.data(), {2}, {1}, dtype));
  };
  CHECK(halves(DType::Float16, {0x4200, 0xBC00}, {0x3E00, 0xB800}));
  CHECK(halves(DType::BFloat16, {0x4040, 0xBF80}, {0x3FC0, 0xBF00}));
}

TEST(narrow_floats) {
  const std::vector<float> cases = rounding_cases();
  const Tensor x = opmux::from_blob(cases.data(), {static_cast<int64_t>(cases.size())}, {}, DType::Float32).to(kGpu);
  const auto check = [&](auto zero) {
    using T = decltype(zero);
    const Tensor rounded = probe::round_to(x, opmux::dtype_of<T>).to(Device());
    const float* theirs = rounded.data<float>();
    for (size_t i = 0; i < cases.size(); ++i) {
      const float ours = T(cases[i]);
      CHECK(std::isnan(ours) ? std::isnan(theirs[i])
                             : ours == theirs[i] && std::signbit(ours) == std::signbit(theirs[i]));
    }
  };
  check(opmux::Float16());
  check(opmux::BFloat16());
  check(opmux::Float8E4M3FN());
  check(opmux::Float8E5M2());
}

TEST(a_sum_over_a_warp) {
  const int lanes = gpu::warp_size();
  const Tensor out = opmux::empty({lanes}, DType::Int32, kGpu);
  probe::lane_sums(out);
  std::vector<int32_t> expected(lanes, lanes * (lanes - 1) / 2);
  CHECK(lanes <= gpu::kMaxWarpSize && same(out, opmux::from_blob(expected.data(), {lanes}, {1}, DType::Int32)));
}

TEST(a_failed_launch) {
  const Tensor a = random({4});
  CHECK_THROWS(opmux::Error, "probe::oversized_launch: cannot launch a kernel", probe::oversized_launch(a.to(kGpu)));
  CHECK(same(demo::add(a.to(kGpu), a.to(kGpu)), demo::add(a, a)));
}

TEST(a_side_stream) {
  const SideStream side;
  const gpu::StreamGuard guard(side.get(), kGpu);
  const Tensor a = random({96, 96}, DType::Int64);
  const Tensor a_there = a.to(kGpu);
  Tensor result = a;
  Tensor result_there = a_there;
  // Each step reads the last one's result, so a step on another stream would race.
  for (int step = 0; step < 8; ++step) {
    result = stdops::add(stdops::mm(result, a), transposed(result));
    result_there = stdops::add(stdops::mm(result_there, a_there), transposed(result_there));
  }
  CHECK(same(result_there, result));
}

TEST(graph_replay) {
  const SideStream side;
  const gpu::StreamGuard guard(side.get(), kGpu);
  const Tensor input = opmux::empty({40, 40}, DType::Float32, kGpu);
  const Tensor output = opmux::empty({40, 40}, DType::Float32, kGpu);
  // It allocates two temporaries, and ends with a strided copy.
  const auto compute = [](const Tensor& out, const Tensor& x) {
    stdops::mm_out(transposed(out), stdops::add(x, x), x);
  };

  OPMUX_GPU_NAME(Graph_t) graph = nullptr;
  OPMUX_GPU_NAME(GraphExec_t) replay = nullptr;
  gpu::check(OPMUX_GPU_NAME(StreamBeginCapture)(side.get(), OPMUX_GPU_NAME(StreamCaptureModeGlobal)));
  compute(output, input);
  gpu::check(OPMUX_GPU_NAME(StreamEndCapture)(side.get(), &graph));
  gpu::check(OPMUX_GPU_NAME(GraphInstantiateWithFlags)(&replay, graph, 0));
  for (int round = 0; round < 3; ++round) {
    const Tensor x = random({40, 40});
    const Tensor expected = opmux::empty({40, 40}, DType::Float32);
    compute(expected, x);
    opmux::copy(input, x);
    gpu::check(OPMUX_GPU_NAME(GraphLaunch)(replay, side.get()));
    CHECK(same(output, expected));
  }
  gpu::check(OPMUX_GPU_NAME(GraphExecDestroy)(replay));
  gpu::check(OPMUX_GPU_NAME(GraphDestroy)(graph));
}
