// Values to Python objects.
#pragma once

#include <opmux/schema.h>
#include <opmux/value.h>

#include "object.h"
#include "reader.h"

namespace opmux::python {

/// For a result of the call whose arguments `caller` read: tensors become the caller's kind of array.
Ref result_to_python(Value value, const Type& type, const Reader& caller);
Ref result_to_python(Tensor tensor, const Reader& caller);

/// For what C++ hands to a Python callback: an array that came from Python is itself again, any other an opmux.Tensor.
Ref argument_to_python(Value value, const Type& type);

}  // namespace opmux::python
