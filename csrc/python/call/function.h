// The callable behind `demo.add`, which stands for all overloads of one name, or for a single one.
//
// This folder is the path of a call from Python. It uses the C API and the schema's constant tables, and no pybind11.
// The function's vectorcall slot tries each Overload (overload.h), which binds the arguments to its parameters and
// converts them to Values (convert.h). The best overload makes a boxed call, and converts the results to the
// caller's kind of array. If the operator is registered with torch, the call may go through torch.ops instead.
#pragma once

#include <string>

#include "../support/object.h"

namespace opmux::python {

/// The parts of a function that are written in Python. opmux._ops supplies them before it makes any function.
struct FunctionHooks {
  /// Takes an operator's name, and returns the one function of that name.
  Ref function;
  /// Takes an operator's name and an attribute, and returns the function of that overload.
  Ref overload;
  /// Takes field names, and returns a named tuple type.
  Ref result_type;
  /// Takes a function, its arguments and the names of the last ones. It is empty until opmux.jax is imported.
  Ref call_on_jax_tracers = {};
};
/// Never freed, since Python ends before static destructors run.
inline FunctionHooks& function_hooks = *new FunctionHooks;  // NOLINT(bugprone-throwing-static-initialization)

Ref create_function_type();

/// `name` is "demo::add" for all overloads, and "demo::add.out" or "demo::add.default" for one.
Ref make_function(std::string name);
/// Looks the function's operators up again, after their library was replaced.
void refresh_overloads(const Ref& function);

/// Chooses an overload for torch.ops, and calls nothing. `values` is a tuple whose last items `keywords` names. Returns
/// the operator's name and torch's arguments, or None if torch cannot take the call.
Ref resolve_for_torch(PyObject* function, PyObject* values, PyObject* keywords);
/// Chooses in the same way for any framework, and reads no array. Returns the operator's name, and for each argument
/// the caller's object, or None, and its converted value, which for an array means nothing.
Ref resolve_without_arrays(PyObject* function, PyObject* values, PyObject* keywords);
/// Makes a Python function the type's `__call__`, which is what Dynamo traces. Real calls use vectorcall instead.
void set_traced_call(PyObject* call);

/// The full name of the operator that a string or a function stands for.
std::string operator_name(PyObject* object);

}  // namespace opmux::python
