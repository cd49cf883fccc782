// What the pybind11 files share. Only the files in this folder include pybind11: it takes seconds to compile, and its
// generic dispatch is too slow for the path of an operator call.
#pragma once

#include <opmux/heuristic_config.h>
#include <opmux/kernel_inputs.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "call/convert.h"
#include "support/gil.h"

namespace opmux::python {

namespace py = pybind11;
using namespace py::literals;

/// Reads a dict, or an object with to_kwargs(). Throws TypeError for a value that C++ cannot hold.
Config read_config(py::handle object);
py::dict config_to_python(const Config& config);
py::dict scalars_to_python(Span<const NamedScalar> scalars);

void bind_casters(py::module_& core);
void bind_dispatcher(py::module_& module);
void bind_heuristics(py::module_& core);
void bind_jax(py::module_& core);
void bind_torch(py::module_& core);
void bind_tracing(py::module_& core);
void bind_tuning(py::module_& core);

}  // namespace opmux::python

namespace pybind11::detail {

template <>
struct type_caster<opmux::python::Ref> {
  PYBIND11_TYPE_CASTER(opmux::python::Ref, const_name("object"));

  bool load(handle source, bool /*convert*/) {
    value = opmux::python::Ref::borrow(source.ptr());
    return true;
  }
  static handle cast(opmux::python::Ref object, return_value_policy /*policy*/, handle /*parent*/) {
    return object.release();
  }
};

template <>
struct type_caster<opmux::ScalarOrText> {
  static constexpr auto name = const_name("complex | str");

  static handle cast(const opmux::ScalarOrText& value, return_value_policy /*policy*/, handle /*parent*/) {
    const opmux::Scalar& number = value;
    const opmux::Value boxed = value.text() ? opmux::Value(*value.text()) : opmux::Value(number);
    return opmux::python::argument_to_python(boxed, opmux::python::kScalar).release();
  }
};

template <>
struct type_caster<opmux::Scalar> {
  static constexpr auto name = const_name("complex");

  static handle cast(const opmux::Scalar& scalar, return_value_policy /*policy*/, handle /*parent*/) {
    return opmux::python::argument_to_python(scalar, opmux::python::kScalar).release();
  }
};

template <>
struct type_caster<opmux::Config> {
  PYBIND11_TYPE_CASTER(opmux::Config, const_name("dict"));

  bool load(handle source, bool /*convert*/) {
    value = opmux::python::read_config(source);
    return true;
  }
  static handle cast(const opmux::Config& config, return_value_policy /*policy*/, handle /*parent*/) {
    return opmux::python::config_to_python(config).release();
  }
};

}  // namespace pybind11::detail
