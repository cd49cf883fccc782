// opmux._core.tuning: the autotuner and its cache, Python's kernels, and the random tensors of `opmux tune`.
#include <opmux/detail/tuning_bindings.h>
#include <opmux/floats.h>
#include <opmux/tuning.h>

#include <algorithm>
#include <cstdio>

#include "arrays/gpu.h"
#include "bindings.h"

namespace opmux::python {
namespace {

py::dict to_python(const TuningResult& result) {
  py::list trials;
  // A kernel's message may be any bytes, or be cut in mid-character, which make_str() tolerates.
  for (const auto& [config, seconds, problem] : result.trials)
    trials.append(py::make_tuple(config, seconds, make_str(problem)));
  return py::dict("template_name"_a = result.template_name, "device_type"_a = result.device_type,
                  "op_name"_a = result.op_name, "arch"_a = result.arch, "tensors"_a = result.tensors,
                  "scalars"_a = scalars_to_python(result.scalars), "trials"_a = trials, "best"_a = result.best,
                  "from_cache"_a = result.from_cache);
}

py::list results_of(const Autotuner& tuner) {
  py::list results;
  for (const TuningResult& result : tuner.results()) results.append(to_python(result));
  return results;
}

std::unique_ptr<Autotuner> start(int mode, std::string cache, double seconds, std::optional<double> tolerance) {
  return std::make_unique<Autotuner>(
      TuningOptions{static_cast<TuningMode>(mode), std::move(cache), seconds, tolerance});
}

void warn_from_any_thread(std::string_view text) {
  const std::string message(text);
  const bool is_logged = run_or_queue([message] {
    get_logger("opmux.tuning").attribute("warning")(Ref::steal(PyUnicode_DecodeFSDefault(message.c_str())));
  });
  if (!is_logged) std::fprintf(stderr, "opmux: warning: %s\n", message.c_str());
}

std::vector<Tensor> read_mutated(const Ref& arrays) {
  auto tensors = read_value(arrays.get(), kTensorList, "mutates").to<std::vector<Tensor>>();
  for (size_t i = 0; i < tensors.size(); ++i) OPMUX_CHECK(tensors[i].is_writable(), "mutates[", i, "] is read-only");
  return tensors;
}

/// The arrays and numbers in a kernel's result. The rest, such as what a Triton launch returns, is not compared.
Value read_comparable(PyObject* object) {
  if (const std::optional<Scalar> number = to_number(object)) return *number;
  ArgumentReader reader;
  Value borrowed;
  return reader.read(object, kTensor, false, borrowed) != Fit::None ? Value(std::as_const(borrowed)) : Value();
}

/// `run` takes a config. `mutated` and `results` take nothing, and give lists.
void run_template(std::string_view template_name, std::string_view op_name, const KernelInputs& inputs,
                  std::string_view kernel_name, std::string_view version, const Ref& run, const Ref& mutated,
                  const Ref& results) {
  // Copies and timing use the stream of the arrays' library.
  const std::vector<Value> nodes(inputs.nodes().begin(), inputs.nodes().end());
  std::optional<GpuCall> gpu_call;
  if (inputs.device().type == DeviceType::CUDA) gpu_call.emplace(nodes);
  const auto read_results = [&] {
    const Items items(results().get());
    Value list = Value::list_of_size(items.size());
    for (size_t i = 0; i < items.size(); ++i) list.mutable_list()[i] = read_comparable(items[i]);
    return list;
  };
  detail::run_open_kernel({template_name, op_name, inputs, kernel_name, version,
                           [&](const Config& config) { run(Ref::borrow(config_to_python(config).ptr())); },
                           [&] { return read_mutated(mutated()); }, read_results});
}

/// Floating-point numbers lie in [-1, 1). Integers are 0 or 1, which also serve as indices.
template <class T>
void fill_with_noise(const Tensor& tensor, uint64_t state) {
  const int64_t count = tensor.numel() * element_size(tensor.dtype()) / static_cast<int64_t>(sizeof(T));
  const auto draw = [&] {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return static_cast<float>(state >> 40U) / (1U << 24U);
  };
  std::generate_n(static_cast<T*>(tensor.mutable_raw_data()), count, [&] {
    const float unit = draw();
    if constexpr (std::is_integral_v<T>)
      return static_cast<T>(unit < 0.5F);
    else if constexpr (std::is_same_v<T, Float4E2M1FNx2>)
      return T(2 * unit - 1, 2 * draw() - 1);
    else
      return static_cast<T>(std::is_same_v<T, Float8E8M0FNU> ? 0.5F + unit : 2 * unit - 1);
  });
}

Ref sample(std::vector<int64_t> sizes, const Ref& dtype, std::string_view device, bool transposed, uint64_t seed) {
  OPMUX_CHECK(!transposed || sizes.size() >= 2, "only a tensor with two dimensions or more can be transposed");
  const Tensor noise = empty(sizes, read_value(dtype.get(), kDType, "dtype").to<DType>());
  detail::visit_real_type(noise.dtype(), [&](auto zero) { fill_with_noise<decltype(zero)>(noise, seed); });
  const Tensor placed = noise.to(parse_device(device));
  std::vector<int64_t> strides = placed.strides().to_vector();
  if (transposed) {
    std::swap(sizes.rbegin()[0], sizes.rbegin()[1]);
    std::swap(strides.rbegin()[0], strides.rbegin()[1]);
  }
  return make_tensor_object(placed.as_strided(sizes, strides));
}

}  // namespace

void bind_tuning(py::module_& core) {
  py::module_ module = core.def_submodule("tuning");
  py::class_<Autotuner>(module, "Autotuner").def("stop", &Autotuner::stop).def("results", results_of);
  module.def("start", start);
  module.def("cache_path", [] { return py::bytes(tuning_cache_path()); });
  module.def(
      "merge",
      [](const std::vector<std::string>& sources, const std::string& target) {
        return merge_tuning_caches(sources, target);
      },
      py::call_guard<GilRelease>());
  module.def("run_template", run_template);
  module.def("count_template_calls", detail::count_template_calls);
  module.def("forget_results", detail::forget_tuning_results);
  module.def("sample", sample);
  // A handler that the program has already installed stays.
  if (TuningWarningHandler own = set_tuning_warning_handler(warn_from_any_thread)) {
    set_tuning_warning_handler(std::move(own));
  }
}

}  // namespace opmux::python
