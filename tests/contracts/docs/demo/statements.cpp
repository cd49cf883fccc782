// Runs the statements that the manual shows, each in the setting that its page describes.
#include <demo/ops.h>
#include <opmux/gpu/stream_guard.h>
#include <opmux/opmux.h>

#include <algorithm>
#include <fstream>
#include <iostream>

namespace {

const float kValues[] = {1, 2, 3, 4};
const opmux::Tensor kVector = opmux::from_blob(kValues, {4}, {1}, opmux::DType::Float32);
const opmux::Tensor kMatrix = kVector.as_strided({2, 2}, {2, 1});

float last(const opmux::Tensor& tensor) { return tensor.data<float>()[tensor.numel() - 1]; }

void calls() {
#include "calls.inc"
  OPMUX_CHECK(last(c) == 33);
#include "calls_by_name.inc"
  OPMUX_CHECK(last(y) == 9 && last(results[0].to<opmux::Tensor>()) == 6);
}

void kernels_by_hand(const opmux::Tensor& x) {
#include "kernels_by_hand.inc"
  OPMUX_CHECK(last(demo::scale(x)) == 8);
  OPMUX_CHECK(opmux::find_operator("demo::unique").call({x})[0].to<opmux::Tensor>().numel() == 4);
}

void recording(const opmux::Tensor& a, const opmux::Tensor& b) {
#include "recording.inc"
  OPMUX_CHECK(recorder.operators() == std::vector<std::string>{"demo::add"} && std::ifstream("select.yaml"));
}

void tuning(const opmux::Tensor& a, const opmux::Tensor& b) {
#include "tuning.inc"
  OPMUX_CHECK(tuner.results().size() == 1);
}

struct Narrow : opmux::TemplateConfigHeuristics {
  std::vector<opmux::Config> _get_template_configs_impl(const opmux::KernelInputs&, std::string_view) const override {
    return {{{"BM", 3}}};
  }
};

void registry(const opmux::Tensor& a, const opmux::Tensor& b) {
  int64_t used = 0;
  const auto use = [&](int64_t rows) { used = rows; };
#include "registry.inc"
  OPMUX_CHECK(used == 3);
}

void tools() {
#include "tools.inc"
  OPMUX_CHECK(qkv.data<float>()[0] == 0.5F && out[3][1] == 1 && seed == 42 && offset == 0);
}

void narrow_floats() {
#include "narrow_floats.inc"
  OPMUX_CHECK(quantised == 224);
}

// Only compiled, since it needs a GPU.
[[maybe_unused]] void on_a_stream(void* my_stream, const opmux::Tensor& a, const opmux::Tensor& b) {
#include "on_a_stream.inc"
}

}  // namespace

int main() {
  calls();
  kernels_by_hand(kVector);
  recording(kVector, kVector);
  tuning(kMatrix, kMatrix);
  registry(kMatrix, kMatrix);
  tools();
  narrow_floats();
}
