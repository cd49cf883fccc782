// The parts of opmux._core that are bound with pybind11, because their speed does not matter.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "../object.h"

namespace opmux::python {

namespace py = pybind11;

inline py::object to_pybind(Ref object) { return py::reinterpret_steal<py::object>(object.release()); }

void bind_dispatcher(py::module_& module);
void bind_heuristics(py::module_& core);
void bind_torch(py::module_& core);
void bind_tuning(py::module_& core);
void bind_samples(py::module_& tuning);

}  // namespace opmux::python
