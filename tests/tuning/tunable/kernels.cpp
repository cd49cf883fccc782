// A template that shows the tuner nothing of what it writes: its only argument is a function.
//
// A variant is `slow` or `fast`, and right; or it is fast, and `wrong`, `idle`, `refuses`, `throws` or `garbles`.
#include <opmux/device_interface.h>
#include <opmux/strided.h>
#include <tunable/kernels.h>
#include <tunable/ops.h>

#include <array>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#ifndef SLOW_MICROSECONDS
#define SLOW_MICROSECONDS 2000
#endif

namespace tunable::kernels {
namespace {

using opmux::Tensor;
/// Takes the variant, and the error to make.
using Body = std::function<void(int variant, float error)>;

std::mutex mutex;
std::vector<std::string> behaviours;
std::vector<int64_t> runs;

void work(int variant, const Body& body) {
  std::unique_lock lock(mutex);
  runs.push_back(variant);
  const std::string behaviour = behaviours.empty() ? (variant == 2 ? "fast" : "slow") : behaviours.at(variant);
  lock.unlock();
  if (behaviour == "slow") std::this_thread::sleep_for(std::chrono::microseconds(SLOW_MICROSECONDS));
  if (behaviour != "idle") body(variant, behaviour == "slow" || behaviour == "fast" ? 0 : 1);
  OPMUX_CHECK(behaviour != "refuses", "variant ", variant, " refuses\n100% \xc3\xa9 %41");
  if (behaviour == "throws") throw std::out_of_range("thrown");
  if (behaviour == "garbles") throw std::out_of_range("\xff");
}

}  // namespace

template <int VARIANT, bool FLAG>
void work_cpu(const Body& body) {
  work(VARIANT, body);
}
OPMUX_INSTANTIATE(work_cpu);

struct Backwards : opmux::TemplateConfigHeuristics {
  std::vector<opmux::Config> _get_template_configs_impl(const opmux::KernelInputs&, std::string_view) const override {
    return {{{"VARIANT", 3}, {"FLAG", true}}, {{"VARIANT", 2}, {"FLAG", true}}};
  }
};
OPMUX_INSTANTIATE(Backwards);

static void run(const Tensor& subject, std::string_view op, const Body& body) {
  run_work_cpu(opmux::KernelInputs({subject}, {{"N", subject.numel()}}), op, body);
}

void behave_cpu(opmux::Span<const std::string_view> variants) {
  const std::lock_guard lock(mutex);
  behaviours.assign(variants.begin(), variants.end());
}

std::vector<int64_t> take_runs_cpu() {
  const std::lock_guard lock(mutex);
  return std::exchange(runs, {});
}

void twice_meta(opmux::Meta& meta, const opmux::TensorMeta& self, std::string_view /*op*/) {
  meta.set_output_contiguous(0, self.sizes(), opmux::DType::Float32);
}

void twice_cpu(const Tensor& self, std::string_view op, const Tensor& out) {
  const Tensor input = self.dtype() == opmux::DType::Float32 ? self : out;  // other dtypes only serve as keys
  run(self, op, [&](int, float error) {
    const auto visit = [&](int64_t o, int64_t i) {
      out.mutable_data<float>()[o] = error + (input.dtype() == self.dtype() ? 2 * input.data<float>()[i] : 0);
    };
    opmux::for_each_offset(visit, out, input);
  });
}

void accumulate_cpu(const Tensor& self, const Tensor& other) {
  run(self, "accumulate", [&](int, float error) {
    const auto visit = [&](int64_t s, int64_t o) { self.mutable_data<float>()[s] += other.data<float>()[o] + error; };
    opmux::for_each_offset(visit, self, other);
  });
}

void step(opmux::Span<const Tensor> weights, const std::optional<Tensor>& count) {
  if (count) ++*count->mutable_data<int64_t>();
  for (const Tensor& weight : weights) {
    const Tensor host = weight.clone(opmux::Device());
    run(host, "step", [&](int, float error) {
      for (int64_t i = 0; i < host.numel(); ++i) host.mutable_data<float>()[i] += 1 + error;
    });
    opmux::copy(weight, host);
  }
}

void nested_cpu(const Tensor& self) {
  const Tensor temporary = self.clone();
  tunable::accumulate_(self, temporary);
  tunable::accumulate_(temporary, temporary.clone());
  const Tensor row = temporary.as_strided({1, temporary.numel()}, {0, 1});
  tunable::cpu::accumulate_(self.as_strided({1, self.numel()}, {0, self.stride(0)}), row);
}

void lock_cpu(const Tensor& self, const Tensor& out) {
  run(self, "lock", [&](int, float) { OPMUX_CHECK((*out.mutable_data<int64_t>())++ == 0, "it would wait for ever"); });
}

Tensor answer_cpu(opmux::Span<const Tensor> answers) {
  Tensor result;
  run(answers[0], "answer", [&](int variant, float) { result = answers[variant % answers.size()]; });
  return result;
}

Tensor twice_on_thread_cpu(const Tensor& self) {
  Tensor out = opmux::empty(self.sizes(), self.dtype());
  std::async(std::launch::async, twice_cpu, self, "twice", out).get();
  return out;
}

/// Always hands out the same block, as any allocator may.
class OneBlock final : opmux::detail::Caller {
  bool serves(opmux::Device /*device*/) const override { return true; }
  Tensor allocate(const opmux::detail::TensorImpl& layout, opmux::Device /*device*/) const override {
    static std::array<float, 16> block;
    OPMUX_CHECK(layout.reach_above <= int64_t{sizeof block}, "the block is too small");
    return opmux::from_blob(block.data(), {int64_t{block.size()}}, {}, opmux::DType::Float32);
  }
};

Tensor twice_into_own_block_cpu(const Tensor& self) {
  Tensor out = [&] {
    const OneBlock allocator;
    return opmux::empty(self.sizes(), self.dtype());
  }();
  twice_cpu(self, "twice", out);
  return out;
}

}  // namespace tunable::kernels
