// opmux._core.jax: the parts of the adapter in csrc/jax that python/opmux/jax needs to write custom calls.
#include "../jax/arguments.h"
#include "../jax/handler.h"
#include "bindings.h"
#include "call/function.h"

namespace opmux::python {
namespace {

void write_argument(jax::ArgumentWriter& writer, PyObject* object, const Type& type, const char* name) {
  const bool has_operands = type.leaf() == Type::Kind::Tensor || type.leaf() == Type::Kind::SymInt;
  if (!has_operands || object == Py_None || PyLong_Check(object)) return writer.add(read_value(object, type, name));
  switch (type.kind) {
    case Type::Kind::Optional: return write_argument(writer, object, *type.element, name);
    case Type::Kind::Tensor: return writer.add_operand();
    case Type::Kind::SymInt: return writer.add_symbolic_size();
    default:
      const Items items(object);
      writer.add_list(items.size());
      for (PyObject* item : items) write_argument(writer, item, *type.element, name);
  }
}

/// `values` has an item for each argument of the schema. A SymInt that is not an int is a symbolic size.
std::vector<int64_t> encode_arguments(std::string_view name, const py::tuple& values,
                                      const std::vector<jax::ReversedDimensions>& layouts) {
  const Span<const Argument> arguments = find_operator(name).schema().arguments;
  jax::ArgumentWriter writer(layouts);
  for (size_t i = 0; i < values.size(); ++i)
    write_argument(writer, values[i].ptr(), *arguments[i].type, arguments[i].name);
  return writer.words();
}

}  // namespace

void bind_jax(py::module_& core) {
  jax::call_with_gil = [](const Operator& op, Span<const Value> arguments, Span<Value> results) {
    const GilAcquire locked;
    op.call(arguments, results);
  };
  py::module_ module = core.def_submodule("jax");
  module.attr("CPU_HANDLER") = py::capsule(reinterpret_cast<void*>(jax::handle_on_cpu));
  module.attr("GPU_HANDLER") = py::capsule(reinterpret_cast<void*>(jax::handle_on_gpu));
  module.def("encode_arguments", encode_arguments);
  module.def("forget_operators", jax::forget_operators);
  module.def("resolve", [](py::handle function, const py::tuple& values, const py::tuple& keywords) {
    return resolve_without_arrays(function.ptr(), values.ptr(), keywords.ptr());
  });
  module.def("set_traced_call", [](Ref call) { function_hooks.call_on_jax_tracers = std::move(call); });
}

}  // namespace opmux::python
