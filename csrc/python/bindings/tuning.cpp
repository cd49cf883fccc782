// opmux._core.tuning: what opmux.tuning and `opmux tune` are built on.
#include <opmux/tuning.h>

#include <cstdio>

#include "../gil.h"
#include "../heuristic_values.h"
#include "bindings.h"

namespace opmux::python {
namespace {

using namespace py::literals;

py::dict to_python(const TuningResult& result) {
  py::dict scalars;
  for (const auto& [name, value] : result.scalars) scalars[py::str(name)] = to_pybind(plain_value_to_python(value));
  py::list trials;
  for (const auto& [config, seconds, problem] : result.trials) {
    // A kernel's message may be any bytes, and a long one is cut.
    const py::object text = py::bytes(problem).attr("decode")("utf-8", "replace");
    trials.append(py::make_tuple(to_pybind(config_to_python(config)), seconds, text));
  }
  return py::dict("template_name"_a = result.template_name, "device_type"_a = result.device_type,
                  "op_name"_a = result.op_name, "arch"_a = result.arch, "tensors"_a = result.tensors,
                  "scalars"_a = scalars, "trials"_a = trials, "best"_a = result.best,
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

size_t merge(const std::vector<std::string>& sources, const std::string& target) {
  const GilRelease unlocked;
  return merge_tuning_caches(sources, target);
}

void warn_from_any_thread(std::string_view text) {
  const std::string message(text);
  const bool is_heard = run_or_queue([message] {
    const Ref logger = Ref::steal(PyImport_ImportModule("logging")).attribute("getLogger")(make_str("opmux.tuning"));
    logger.attribute("warning")(Ref::steal(PyUnicode_DecodeFSDefault(message.c_str())));
  });
  if (!is_heard) std::fprintf(stderr, "opmux: warning: %s\n", message.c_str());
}

}  // namespace

void bind_tuning(py::module_& core) {
  py::module_ module = core.def_submodule("tuning");
  py::class_<Autotuner>(module, "Autotuner").def("stop", &Autotuner::stop).def("results", results_of);
  module.def("start", start);
  module.def("cache_path", [] { return py::bytes(tuning_cache_path()); });
  module.def("merge", merge);
  bind_samples(module);
  if (TuningWarningHandler own = set_tuning_warning_handler(warn_from_any_thread)) {
    set_tuning_warning_handler(std::move(own));
  }
}

}  // namespace opmux::python
