#include "pybind11_arrays.h"

// This needs the names above.
#include "add.h"

namespace {

/// Only what a hit in a registry of heuristics needs: the instance for each template, device and operator.
std::map<std::tuple<std::string, std::string, std::string>, py::handle, std::less<>> instances;

void set_instance(Text name, Text device, Text op, py::object instance) {
  instances.emplace(std::tuple(name, device, op), instance.release());
}

py::handle get_template_heuristic(Text name, Text device, Text op) {
  const auto found = instances.find(std::tuple(name, device, op));
  if (found == instances.end()) throw py::key_error(std::string(name));
  return found->second;
}

}  // namespace

PYBIND11_MODULE(pybind11_calls, module) {
  module.def("add", add, py::arg("a"), py::arg("b"));
  module.def("add_out", add_out, py::arg("a"), py::arg("b"), py::arg("out"));
  module.def("set_instance", set_instance);
  module.def("get_template_heuristic", get_template_heuristic);
}
