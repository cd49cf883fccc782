// A class in the same module as the operators. It keeps a filter's taps, and asks the heuristic just once.
#include <fir/ops.h>
#include <opmux/heuristics.h>
#include <opmux/pybind11.h>

#include <utility>

namespace py = pybind11;

namespace {

int64_t choose_block(const opmux::Tensor& taps) {
  const opmux::KernelInputs inputs({taps}, {{"K", taps.numel()}});
  const auto heuristic = opmux::get_template_heuristic("fir::correlate", inputs.device_type(), "correlate");
  const std::vector<opmux::Config> configs = heuristic->get_template_configs(inputs, "correlate");
  OPMUX_CHECK(!configs.empty(), "the heuristic proposes no block for ", taps.numel(), " taps");
  return configs.front().get_int("BLOCK");
}

struct Plan {
  explicit Plan(opmux::Tensor given) : taps(std::move(given)), block(choose_block(taps)) {}

  opmux::Tensor run(const opmux::Tensor& x) const { return fir::correlate(x, taps, block); }

  opmux::Tensor taps;  // shares the caller's array, and keeps it alive
  int64_t block;
};

}  // namespace

OPMUX_BINDINGS(m) {
  py::class_<Plan>(m, "Plan")
      .def(py::init<opmux::Tensor>(), py::arg("taps"))
      .def("run", &Plan::run, py::arg("x"), py::call_guard<py::gil_scoped_release>())
      .def_readonly("taps", &Plan::taps)
      .def_readonly("block", &Plan::block);
}
