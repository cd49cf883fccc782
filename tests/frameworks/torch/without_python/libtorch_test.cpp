#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <c10/core/InferenceMode.h>
#include <opmux/error.h>
#include <opmux/torch.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <cstdlib>
#include <set>

#undef CHECK  // c10's
#include "harness.h"

namespace {

using opmux::torch::pack_scalar;
using opmux::torch::register_library;

torch::jit::Stack call(const char* name, const char* overload, torch::jit::Stack stack) {
  register_library("edges");
  register_library("stdops");
  register_library("toolbox");
  c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).callBoxed(stack);
  return stack;
}

/// Its version is 0, which that of at::ones() is not.
at::Tensor ones(size_t count) { return at::tensor(std::vector<float>(count, 1)); }

bool has(const c10::IValue& tensor, at::ArrayRef<float> values) { return tensor.toTensor().equal(at::tensor(values)); }

}  // namespace

TEST(mistakes_are_named_and_add_nothing) {
  CHECK_THROWS(opmux::Error, "no library named `absent` is linked or loaded; there is", register_library("absent"));
  CHECK_THROWS(opmux::Error, "torch could not define aten::", register_library("stdops", "aten"));
  CHECK(!c10::Dispatcher::singleton().findSchema({"aten::_opmux_twin_add", ""}));
  register_library("edges");
  CHECK_THROWS(opmux::Error, "already registered with torch, as edges::", register_library("edges", "other"));
}

TEST(namesakes_stay_apart_in_another_namespace) {
  register_library("stdops", "other");
  CHECK(c10::Dispatcher::singleton().findSchemaOrThrow("other::add", "").schema().arguments().size() == 3);
  CHECK(c10::Dispatcher::singleton().findSchema({"stdops_backward::add", ""}).has_value());
}

TEST(every_form_runs) {
  const at::Tensor x = ones(2);
  const at::Tensor out = ones(2);
  CHECK(has(call("stdops::mm", "", {x.view({1, 2}), x.view({2, 1})})[0].toTensor().view(-1), {2}));
  CHECK(has(call("stdops::add", "", {x, x, pack_scalar(0.5)})[0], {1.5, 1.5}));
  CHECK(call("stdops::add", "out", {x, x, pack_scalar(2), out})[0].toTensor().is_same(out));
  CHECK(has(out, {3, 3}) && out._version() == 1);
  CHECK_THROWS(opmux::Error, "is no Scalar", call("stdops::add", "", {x, x, std::vector<int64_t>{2}}));
  CHECK_THROWS(opmux::Error, "y overlaps x", call("edges::add_into", "", {out, out}));
  CHECK_THROWS(opmux::Error, "negative or conjugate bit", call("edges::add_into", "", {out._neg_view(), x}));
}

TEST(a_view_is_a_real_one) {
  const at::Tensor x = ones(4);
  call("edges::first", "", {x, 2})[0].toTensor().mul_(5);
  CHECK(has(x, {5, 5, 1, 1}) && x._version() == 1);
}

TEST(a_gradient_is_never_dropped) {
  const at::Tensor x = ones(2).requires_grad_();
  CHECK_THROWS(opmux::Error, "edges::aligned: x requires grad", call("edges::aligned", "", {x}));
  CHECK_THROWS(opmux::Error, "edges::aligned: x requires grad", call("edges::aligned", "", {x.mul(2)}));
  at::Tensor made_for_inference;
  {
    const c10::InferenceMode inference;
    made_for_inference = call("edges::aligned", "", {x})[0].toTensor();
    call("edges::add_into", "", {made_for_inference, x});
  }
  CHECK(has(call("edges::aligned", "", {made_for_inference})[0], {2, 2}));
  const c10::NoGradGuard no_grad;
  call("edges::add_into", "", {x, made_for_inference});
  CHECK(has(x, {3, 3}) && x._version() == 1);
}

TEST(a_loop_has_as_many_threads_as_torch) {
  for (const int count : {5, 1}) {
    at::set_num_threads(count);
    const at::Tensor ids = call("toolbox::thread_ids", "", {ones(100), false})[0].toTensor();
    CHECK(std::set(ids.data_ptr<int64_t>(), ids.data_ptr<int64_t>() + 100).size() == count);
  }
}

TEST(seeds_follow_torchs_generators) {
  const auto seeds = [](const c10::IValue& generator) {
    return call("toolbox::seeds", "", {ones(1), generator})[0].toTensor().select(1, 0);
  };
  const at::Tensor expected = at::arange(2).random_(at::detail::createCPUGenerator(7));
  at::manual_seed(7);
  CHECK(seeds(at::detail::createCPUGenerator(7)).equal(expected));
  CHECK(seeds(c10::IValue()).equal(expected));
  CHECK(!seeds(c10::IValue()).equal(expected));
}

TEST(a_compiled_package_runs) {
  register_library("edges");
  register_library("stdops");
  torch::inductor::AOTIModelPackageLoader package(std::getenv("PACKAGE"));
  const std::vector<at::Tensor> results = package.run({at::arange(3, at::kFloat)});
  CHECK(has(results[0], {3, 6, 9}) && has(results[1], {0, 3, 6}) && has(results[2].view(-1), {5.5}));
  CHECK(results[3][1].item<int64_t>() == INT64_MAX);
}
