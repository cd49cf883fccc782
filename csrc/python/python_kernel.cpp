#include "python_kernel.h"

#include "gil.h"
#include "reader.h"
#include "writer.h"

namespace opmux::python {
namespace {

Ref call_with(PyObject* callable, const Schema& schema, Span<const Value> values) {
  const Ref positional = Ref::steal(PyList_New(0));
  const Ref keywords = Ref::steal(PyDict_New());
  for (size_t i = 0; i < values.size(); ++i) {
    const Argument& argument = schema.arguments[i];
    const Ref object = argument_to_python(values[i], *argument.type);
    const int status = argument.keyword_only ? PyDict_SetItemString(keywords.get(), argument.name, object.get())
                                             : PyList_Append(positional.get(), object.get());
    if (status != 0) throw_python_error();
  }
  return Ref::steal(PyObject_Call(callable, Ref::steal(PyList_AsTuple(positional.get())).get(), keywords.get()));
}

void read_results(PyObject* returned, const Schema& schema, Span<Value> results) {
  const bool is_tuple = results.size() > 1;
  if (is_tuple && (!PyTuple_Check(returned) || static_cast<size_t>(PyTuple_GET_SIZE(returned)) != results.size())) {
    opmux::detail::fail<TypeError>("the kernel must return a tuple of ", results.size(), " results");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (schema.results[i].argument >= 0) continue;
    PyObject* object = is_tuple ? PyTuple_GET_ITEM(returned, i) : returned;
    results[i] = read_value(object, *schema.results[i].type, opmux::detail::concat("the kernel's result ", i));
  }
}

}  // namespace

BoxedKernel python_kernel(Ref callable) {
  if (PyCallable_Check(callable.get()) == 0) {
    opmux::detail::fail<TypeError>("a kernel must be callable, not ", type_name(callable.get()));
  }
  return [kernel = share_callback(std::move(callable))](const Operator& op, Span<const Value> arguments,
                                                        Span<Value> results) {
    const GilAcquire locked;
    const Ref returned = call_with(kernel.get(), op.schema(), arguments);
    if (!op.schema().has(opmux::detail::Trait::ReturnsArguments)) read_results(returned.get(), op.schema(), results);
  };
}

}  // namespace opmux::python
