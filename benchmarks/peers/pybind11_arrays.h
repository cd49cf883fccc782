// NumPy arrays in pybind11, checked by hand. That is faster than py::array_t, which goes through NumPy's conversion.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>

namespace py = pybind11;

using Input = const py::array&;
using OptionalInput = const std::optional<py::array>&;
using Output = py::array&;
using Result = py::array_t<float>;
using Integers = const std::vector<int64_t>&;
using Text = std::string_view;

[[noreturn]] inline void refuse(const char* name, const char* why) { throw py::value_error(std::string(name) + why); }

inline void require_rank(Input array, const char* name, int rank) {
  if (array.ndim() != rank) refuse(name, " has the wrong rank");
}

inline const float* to_read(Input array, const char* name, Input like) {
  const py::dtype dtype = array.dtype();
  if (dtype.num() != py::dtype::num_of<float>() || dtype.byteorder() != '=') refuse(name, " is not float32");
  if ((array.flags() & py::array::c_style) == 0) refuse(name, " is not contiguous");
  if (!std::equal(array.shape(), array.shape() + array.ndim(), like.shape(), like.shape() + like.ndim()))
    refuse(name, " has the wrong shape");
  return static_cast<const float*>(array.data());
}

inline const float* to_read(OptionalInput array, const char* name, Input like) {
  return array ? to_read(*array, name, like) : nullptr;
}

inline float* to_write(Output array, const char* name, Input like) {
  to_read(array, name, like);
  return static_cast<float*>(array.mutable_data());
}

inline Result result_like(Input like) {
  return Result(py::array::ShapeContainer(like.shape(), like.shape() + like.ndim()));
}
inline float* data_of(Result& result) { return result.mutable_data(); }
inline int64_t count_of(Input array) { return array.size(); }
