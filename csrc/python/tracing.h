// Runs an operator's shape rule on a Python tracer's tensors and symbols.
#pragma once

#include <opmux/operator.h>

#include "object.h"

namespace opmux::python {

/// `arguments` is a tuple with an item for each argument of the schema. A tensor has `shape`, `stride()`, `dtype` and
/// `device`. A size that is no int is a symbol with Python's operators, for which `tracer` has `min`, `max`,
/// `expect` and `is_known_true`. Gives a list with (sizes, strides, dtype, device) or None for each result.
Ref trace_shapes(const Operator& op, PyObject* arguments, PyObject* tracer);

}  // namespace opmux::python
