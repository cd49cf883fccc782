// The callable behind `demo.add`: all overloads of one name, or a single one.
#pragma once

#include <string>

#include "object.h"

namespace opmux::python {

Ref create_function_type();

/// `name` is "demo::add" for all overloads, and "demo::add.out" or "demo::add.default" for one.
Ref make_function(std::string name);

/// Chooses an overload for torch.ops, and calls nothing. `values` is a tuple whose last items `keywords` names. Gives
/// the operator's name and torch's arguments, or None if torch cannot take the call.
Ref resolve_for_torch(PyObject* function, PyObject* values, PyObject* keywords);
/// Makes a Python function the type's `__call__`, which is what Dynamo traces. Real calls do not look there.
void set_traced_call(PyObject* call);

/// The full name of the operator that a string or a function stands for.
std::string operator_name(PyObject* object);

}  // namespace opmux::python
