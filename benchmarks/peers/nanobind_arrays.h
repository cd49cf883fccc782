// Arrays in nanobind, whose types check the dtype, the strides, the device and that an output is writable.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace nb = nanobind;

template <class Element>
using Array = nb::ndarray<Element, nb::c_contig, nb::device::cpu>;

using Input = const Array<const float>&;
using OptionalInput = const std::optional<Array<const float>>&;
using Output = const Array<float>&;
using Result = nb::ndarray<nb::numpy, float>;
using Integers = const std::vector<int64_t>&;
using Text = std::string_view;

inline void require_rank(Input array, const char* name, size_t rank) {
  if (array.ndim() != rank) nb::raise("%s has the wrong rank", name);
}

template <class Element>
Element* to_read(const Array<Element>& array, const char* name, Input like) {
  const int64_t* shape = array.shape_ptr();
  if (!std::equal(shape, shape + array.ndim(), like.shape_ptr(), like.shape_ptr() + like.ndim()))
    nb::raise("%s has the wrong shape", name);
  return array.data();
}

inline const float* to_read(OptionalInput array, const char* name, Input like) {
  return array ? to_read(*array, name, like) : nullptr;
}

inline float* to_write(Output array, const char* name, Input like) { return to_read(array, name, like); }

inline Result result_like(Input like) {
  auto* data = new float[like.size()];
  const nb::capsule owner(data, [](void* memory) noexcept { delete[] static_cast<float*>(memory); });
  return {data, like.ndim(), reinterpret_cast<const size_t*>(like.shape_ptr()), owner};
}

inline float* data_of(const Result& result) { return result.data(); }
inline int64_t count_of(Input array) { return static_cast<int64_t>(array.size()); }
