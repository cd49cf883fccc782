// What calls from C++ ask of the vendor's runtime. It runs on the stand-in.
#include <demo/ops.h>
#include <opmux/gpu/runtime.h>
#include <opmux/random.h>
#include <probe/ops.h>
#include <stdops/ops.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "stand_in/controls.h"

namespace {

using namespace stand_in::controls;
using opmux::Device;
using opmux::DeviceType;
using opmux::DType;
using opmux::Tensor;
using opmux::gpu::StreamGuard;

/// Whether the requests since the last look were these. Of a launch, only the grid and the block are compared.
bool recorded(const std::string& expected) {
  std::string seen;
  for (std::string& line : take_log()) {
    if (line.rfind("launch", 0) == 0) line.resize(line.find(' ', line.find('x')));
    seen += (seen.empty() ? "" : "; ") + line;
  }
  if (seen != expected) std::cerr << "recorded: " << seen << '\n';
  return seen == expected;
}

Tensor vector_on(Device device, int64_t count = 4) {
  Tensor tensor = opmux::empty({count}, DType::Float32, device);
  take_log();
  return tensor;
}

Tensor every_other(const Tensor& vector) { return vector.as_strided({vector.size(0) / 2}, {2}); }

}  // namespace

TEST(the_version_constants_describe_the_build) {
#ifdef OPMUX_GPU_CUDA
  static_assert(demo::version::cuda != nullptr && demo::version::hip == nullptr);
  CHECK(std::atoi(demo::version::cuda) == CUDART_VERSION / 1000);
#else
  static_assert(demo::version::hip != nullptr && demo::version::cuda == nullptr);
  CHECK(std::atoi(demo::version::hip) == HIP_VERSION_MAJOR);
#endif
}

TEST(a_kernel_runs_on_the_tensors_device_which_is_then_left) {
  const Tensor a = vector_on(kSecond, 300);
  const Tensor sum = demo::add(a, a);
  CHECK(sum.device() == kSecond && current_device() == 0);
  CHECK(recorded("allocate 1 0 1200; launch 1 0 2x256"));
  demo::cuda::add_out(sum, a, a);
  CHECK(recorded("launch 1 0 2x256") && current_device() == 0);
}

TEST(dispatch_by_architecture_follows_the_calls_device) {
  for (int round = 0; round < 2; ++round) {  // The second round takes the remembered choices.
    CHECK(probe::generation(vector_on(kSecond)) == "new");
    CHECK(probe::generation(vector_on(kFirst)) == "old");
  }
}

TEST(the_device_is_restored_after_a_throw) {
  CHECK_THROWS(opmux::Error, "probe::refuse: refused on device 1", probe::refuse(vector_on(kSecond)));
  CHECK(current_device() == 0);
}

TEST(a_failed_launch_names_the_operator_and_is_not_reported_twice) {
  const Tensor a = vector_on(kSecond);
  CHECK_THROWS(opmux::Error,
               "probe::oversized_launch: cannot launch a kernel: the stand-in refuses (InvalidConfiguration)",
               probe::oversized_launch(a));
  CHECK(current_device() == 0);
  take_log();
  demo::add_(a, a);
  CHECK(recorded("launch 1 0 1x256"));
}

TEST(an_error_that_other_code_left_is_not_blamed_on_an_operator) {
  const Tensor a = vector_on(kFirst);
  CHECK(OPMUX_GPU_NAME(SetDevice)(9) != OPMUX_GPU_NAME(Success));
  demo::add_(a, a);
  CHECK(recorded("launch 0 0 1x256"));
}

TEST(stream_guards_nest_and_each_serves_one_device) {
  const Tensor a = vector_on(kFirst);
  const Tensor b = vector_on(kSecond);
  {
    const StreamGuard outer(stream(7));
    const StreamGuard other(stream(107), kSecond);
    demo::add_(a, a);
    demo::add_(b, b);
    {
      const StreamGuard inner(stream(8), kFirst);
      demo::add_(a, a);
    }
    demo::add_(a, a);
  }
  demo::add_(a, a);
  CHECK(recorded("launch 0 7 1x256; launch 1 107 1x256; launch 0 8 1x256; launch 0 7 1x256; launch 0 0 1x256"));
  CHECK_THROWS(opmux::Error, "needs a GPU, not cpu", StreamGuard(stream(7), Device()));
}

TEST(a_stream_guard_belongs_to_its_thread) {
  const Tensor a = vector_on(kFirst);
  const StreamGuard guard(stream(7));
  std::thread([&] { demo::add_(a, a); }).join();
  CHECK(recorded("launch 0 0 1x256"));
}

TEST(memory_is_freed_on_the_stream_that_allocated_it) {
  Tensor kept;
  {
    const StreamGuard guard(stream(107), kSecond);
    kept = opmux::empty({5}, DType::Float64, kSecond);
  }
  kept = {};
  CHECK(recorded("allocate 1 107 40; free 1 107") && current_device() == 0);
}

TEST(freed_memory_stays_in_the_pool_until_an_allocation_fails) {
  opmux::empty({1000}, DType::UInt8, kFirst);
  opmux::gpu::devices().synchronize(0);
  CHECK(pooled_bytes() == 1000);
  CHECK_THROWS(opmux::Error, "cannot allocate", opmux::empty({int64_t{1} << 33}, DType::UInt8, kFirst));
  CHECK(pooled_bytes() == 0);
}

TEST(no_context_is_created_on_a_gpu_that_was_not_used) {
  forget_contexts();
  Tensor a;
  std::atomic<bool> is_released{false};
  std::thread([&] { a = vector_on(kSecond); }).join();
  std::thread([&] { demo::add(a, a); }).join();
  std::thread([&] {
    const auto note = [&](void* /*data*/) { is_released = true; };
    opmux::gpu::devices().hold_until_done(opmux::from_blob(nullptr, {0}, {}, DType::UInt8, kSecond, note), nullptr);
  }).join();
  std::thread([&] { a = {}; }).join();
  finish_work();
  while (!is_released) std::this_thread::yield();
#ifdef OPMUX_GPU_CUDA  // HIP has no such cost, and so its guard always goes back
  CHECK(!has_context(0));
#endif
  CHECK(has_context(1));
}

TEST(an_inner_guard_goes_back_to_a_gpu_that_has_no_context_yet) {
  forget_contexts();
  const opmux::DeviceGuard guard(kFirst);
  vector_on(kSecond);
  CHECK(current_device() == 0);
}

TEST(a_gpu_without_pools_allocates_at_once) {
  setenv("STAND_IN_WITHOUT_POOLS", "1", 1);
  const StreamGuard guard(stream(7));
  opmux::empty({5}, DType::Float64, kFirst);
  CHECK(recorded("allocate_now 0 0 40; free_now 0 0"));
  capture(stream(7));
  CHECK_THROWS(opmux::Error, "while a graph is captured", opmux::empty({5}, DType::Float64, kFirst));
}

TEST(running_out_of_memory_and_a_missing_device_are_errors) {
  CHECK_THROWS(opmux::Error, "cannot allocate 8589934592 bytes on cuda:1",
               opmux::empty({int64_t{1} << 33}, DType::UInt8, kSecond));
  CHECK_THROWS(opmux::Error, "there is no device cuda:2", opmux::empty({1}, DType::UInt8, {DeviceType::CUDA, 2}));
  float value = 0;
  const Tensor absent = opmux::from_blob(&value, {1}, {1}, DType::Float32, {DeviceType::CUDA, 5});
  CHECK_THROWS(opmux::Error, "demo::add_: there is no device cuda:5", demo::add_(absent, absent));
  const Tensor a = vector_on(kFirst);
  demo::add_(a, a);
  CHECK(recorded("launch 0 0 1x256"));
}

TEST(a_strided_output_gets_a_temporary_on_the_same_stream) {
  const Tensor a = vector_on(kFirst);
  const Tensor out = every_other(vector_on(kFirst, 8));
  const StreamGuard guard(stream(7));
  capture(stream(7));
  demo::add_out(out, a, a);
  CHECK(recorded("allocate 0 7 16; launch 0 7 1x256; launch 0 7 1x256; free 0 7"));
}

TEST(a_capture_frees_nothing_that_is_older_than_it) {
  const StreamGuard guard(stream(7));
  Tensor older = vector_on(kFirst);
  capture(stream(7));
  older = {};
  CHECK(recorded(""));
  capture(nullptr);
  opmux::empty({1}, DType::UInt8, kFirst);
  CHECK(recorded("allocate 0 7 1; free 0 7; free 0 7"));
}

TEST(copies_with_the_host_wait_and_are_refused_in_a_capture) {
  const float values[] = {1, 2, 3, 4};
  const StreamGuard guard(stream(107), kSecond);
  const Tensor there = every_other(opmux::from_blob(values, {4}, {1}, DType::Float32)).to(kSecond);
  const Tensor back = there.to(Device());
  CHECK(back.data<float>()[0] == 1 && back.data<float>()[1] == 3);
  CHECK(recorded("allocate 1 107 8; upload 1 107 8; synchronise 1 107; download 1 107 8; synchronise 1 107"));
  capture(stream(107));
  CHECK_THROWS(opmux::Error, "cannot be made while a graph is captured", there.to(Device()));
  CHECK(recorded(""));
}

TEST(a_fill_waits_for_nothing_and_so_can_be_captured) {
  const StreamGuard guard(stream(107), kSecond);
  capture(stream(107));
  const Tensor x = opmux::zeros({2, 4}, DType::Float32, kSecond);
  opmux::fill(x.transpose(0, 1), 0);
  CHECK(recorded("allocate 1 107 32; set 1 107 32; set 1 107 32"));
  opmux::fill(x, 1);
  opmux::fill(x.select(1, 0), 0);
  CHECK(recorded("launch 1 107 1x256; launch 1 107 1x256") && current_device() == 0);
}

TEST(random_numbers_are_refused_in_a_capture) {
  const StreamGuard guard(stream(7));
  const opmux::RandomGenerator generator(1);
  capture(stream(7));
  CHECK_THROWS(opmux::Error, "while cuda captures a graph", opmux::reserve_random(generator, DeviceType::CUDA, 1));
  CHECK(opmux::reserve_random(generator, Device(), 1).offset == 0);
}

TEST(a_copy_between_gpus_orders_both_streams) {
  const Tensor from = every_other(vector_on(kFirst, 8));
  const Tensor to = vector_on(kSecond);
  const StreamGuard first(stream(7), kFirst);
  const StreamGuard second(stream(107), kSecond);
  opmux::copy(to, from);
  CHECK(recorded(
      "allocate 0 7 16; launch 0 7 1x256; wait 1 107 for 0 7; copy_peer 1 107 0->1; wait 0 7 for 1 107; free 0 7"));
  CHECK(current_device() == 0);
}

TEST(empty_tensors_launch_nothing) {
  const Tensor none = opmux::empty({0, 3}, DType::Float32, kFirst);
  stdops::add(none, none);
  stdops::mm(none, opmux::empty({3, 0}, DType::Float32, kFirst));
  demo::add(vector_on(kFirst, 0), none.as_strided({0}, {1}));
  CHECK(recorded(""));
}

TEST(tensors_on_different_devices_are_refused_before_any_request) {
  const Tensor a = vector_on(kFirst);
  const Tensor b = vector_on(kSecond);
  CHECK_THROWS(opmux::Error, "demo::add: other is on cuda:1, but self is on cuda:0", demo::add(a, b));
  CHECK_THROWS(opmux::Error, "other is on cuda:0, but self is on cpu", demo::add(vector_on(Device()), a));
  CHECK_THROWS(opmux::Error, "items[1] is on cuda:1", probe::first_of({a, b}));
  CHECK_THROWS(opmux::Error, "extra is on cuda:1", probe::first_of({a}, b));
  CHECK(recorded(""));
}
