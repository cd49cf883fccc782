// Dtypes, devices and enumerators, which Python spells as names or as a framework's own objects.
#pragma once

#include <opmux/schema.h>

#include <optional>

#include "object.h"

namespace opmux::python {

/// Accepts "float32", np.float32, np.dtype("float32"), torch.float32, float and the like.
std::optional<DType> read_dtype(PyObject* object);

/// Accepts "cuda:1" or a torch.device.
std::optional<Device> read_device(PyObject* object);

/// For a kind with enumerators, such as Layout. Accepts "strided" or torch.strided.
std::optional<int64_t> read_enumerator(Type::Kind kind, PyObject* object);

}  // namespace opmux::python
