#include "function.h"

#include <opmux/detail/library.h>
#include <structmember.h>

#include <atomic>
#include <vector>

#include "overload.h"

namespace opmux::python {
namespace {

constexpr std::string_view kDefaultOverload = ".default";

/// Functions are cached by name and, like the operators, are never freed.
struct FunctionObject {
  PyObject base;
  vectorcallfunc vectorcall;
  const std::string* name;
  /// Prepared at the first call, so that importing a large library stays cheap.
  std::atomic<const Overloads*> overloads;
  PyObject* weak_references;
};

PyTypeObject* function_type = nullptr;

FunctionObject& function_of(PyObject* self) { return *reinterpret_cast<FunctionObject*>(self); }

std::string_view without_default(std::string_view name) {
  const size_t dot = name.find('.');
  return dot != std::string_view::npos && name.substr(dot) == kDefaultOverload ? name.substr(0, dot) : name;
}

std::vector<const Operator*> operators_of(const std::string& name) {
  if (name.find('.') == std::string::npos) return list_operators(name);
  return {&find_operator(without_default(name))};
}

OPMUX_DETAIL_COLD const Overloads& prepare(FunctionObject& function) {
  for (;;) {
    const std::vector<const Operator*> operators = operators_of(*function.name);
    if (operators.empty()) find_operator(*function.name);  // throws, since its library has been replaced
    auto made = std::make_unique<Overloads>();
    for (const Operator* op : operators) made->emplace_back(*op);
    const Overloads* overloads = made.release();  // never freed: another thread may still use it after it is replaced
    function.overloads.store(overloads, std::memory_order_release);
    if (operators == operators_of(*function.name)) return *overloads;  // else a library was replaced meanwhile
  }
}

/// Throws a TypeError that says for each overload why the arguments do not fit.
[[noreturn]] void fail_to_match(const std::string& name, const Overloads& overloads, const CallArguments& arguments,
                                Reading reading) {
  const bool is_alone = overloads.size() == 1;
  std::string message = is_alone ? concat(overloads[0].op().name(), ": ", overloads[0].why_not(arguments, reading))
                                 : concat(name, ": the arguments fit no overload");
  for (const Overload& overload : overloads) {
    message += concat("\n  ", overload.op().name(), overload.op().schema().signature);
    if (!is_alone) message += concat("\n    ", overload.why_not(arguments, reading));
  }
  for (const std::string& note : detail::explain_unselected(name)) message += concat("\n  ", note);
  throw TypeError(message);
}

bool is_registered_with_torch(const Overloads& overloads) {
  return !overloads.empty() && overloads.front().in_torch().is_registered();
}

/// Returns an empty Ref if torch cannot take the arguments.
[[gnu::noinline]] Ref call_through_torch(const FunctionObject& function, const Overloads& overloads,
                                         const CallArguments& call) {
  const auto [overload, arguments] = Overload::resolve_for_torch(overloads, call);
  if (overload == nullptr) fail_to_match(*function.name, overloads, call, Reading::ExceptTorch);
  return arguments ? overload->in_torch().call(overloads.size() == 1, arguments) : Ref();
}

/// Returns an empty Ref if no overload fits.
OPMUX_DETAIL_INLINE Ref call_overloads(const FunctionObject& function, const Overloads& overloads,
                                       const CallArguments& call) {
  if (!is_registered_with_torch(overloads)) return Overload::call_best(overloads, call);
  if (needs_dispatcher(call.all())) {
    if (Ref result = call_through_torch(function, overloads, call)) return result;
  }
  try {
    return Overload::call_best(overloads, call);
  } catch (const UnusableArgument&) {
    if (Ref result = call_through_torch(function, overloads, call)) return result;
    throw;
  }
}

/// A tracer cannot be read, so a call that has one always fails first. Other calls then pay nothing for JAX.
OPMUX_DETAIL_COLD PyObject* call_on_jax_tracers(PyObject* function, const CallArguments& call) noexcept {
  return guarded([&] {
    const Ref values = make_tuple(call.all().size(), [&](size_t i) { return Ref::borrow(call.all()[i]); });
    const Ref keywords = call.keywords != nullptr ? Ref::borrow(call.keywords) : Ref::steal(PyTuple_New(0));
    return function_hooks.call_on_jax_tracers(Ref::borrow(function), values, keywords);
  });
}

const Overloads& overloads_of(PyObject* function) {
  if (!Py_IS_TYPE(function, function_type)) detail::fail<TypeError>("an operator is needed, not ", type_name(function));
  const Overloads* prepared = function_of(function).overloads.load(std::memory_order_acquire);
  return prepared != nullptr ? *prepared : prepare(function_of(function));
}

CallArguments as_call(PyObject* values, PyObject* keywords) {
  return {&PyTuple_GET_ITEM(values, 0), static_cast<size_t>(PyTuple_GET_SIZE(values) - PyTuple_GET_SIZE(keywords)),
          keywords};
}

PyObject* call(PyObject* self, PyObject* const* objects, size_t count, PyObject* keywords) noexcept {
  FunctionObject& function = function_of(self);
  const CallArguments arguments(objects, count, keywords);
  try {
    const Overloads* overloads = function.overloads.load(std::memory_order_acquire);
    for (;;) {
      if (overloads != nullptr) {
        if (Ref result = call_overloads(function, *overloads, arguments)) return run_queued_tasks(), result.release();
        // A library that was loaded since may have added an overload.
        if (overloads->size() == operators_of(*function.name).size())
          fail_to_match(*function.name, *overloads, arguments,
                        is_registered_with_torch(*overloads) ? Reading::ExceptTorch : Reading::All);
      }
      overloads = &prepare(function);
    }
  } catch (...) {
    if (function_hooks.call_on_jax_tracers && has_jax_tracer(arguments.all()))
      return call_on_jax_tracers(self, arguments);
    set_python_error(without_default(*function.name));
    return nullptr;
  }
}

/// An attribute that the type does not have names an overload.
PyObject* get_attribute(PyObject* self, PyObject* attribute) {
  PyObject* found = PyObject_GenericGetAttr(self, attribute);
  if (found != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return found;
  PyErr_Clear();
  return guarded([&] { return function_hooks.overload(make_str(*function_of(self).name), Ref::borrow(attribute)); });
}

PyObject* get_name(PyObject* self, void* /*closure*/) {
  const std::string& name = *function_of(self).name;
  return guarded([&] { return make_str(name.substr(name.find("::") + 2)); });
}

PyObject* get_doc(PyObject* self, void* /*closure*/) {
  return guarded([&] {
    std::string text;
    std::string_view last_doc;
    for (const Operator* op : operators_of(*function_of(self).name)) {
      const Schema& schema = op->schema();
      text += concat(text.empty() ? "" : "\n", schema.name, schema.signature, "\n");
      if (!schema.doc.empty() && std::exchange(last_doc, schema.doc) != schema.doc)
        text += concat("\n", schema.doc, "\n");
    }
    return make_str(text);
  });
}

PyObject* get_signature(PyObject* self, void* /*closure*/) {
  return guarded([&] {
    const std::vector<const Operator*> operators = operators_of(*function_of(self).name);
    const Ref names = make_list(operators.size(), [&](size_t i) { return make_str(operators[i]->name()); });
    return Ref::import("opmux._signature").attribute("signature_of")(names);
  });
}

PyObject* represent_function(PyObject* self) {
  return PyUnicode_FromFormat("<operator %s>", function_of(self).name->c_str());
}

PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    return Ref::steal(Py_BuildValue("O(s)", function_hooks.function.get(), function_of(self).name->c_str()));
  });
}

}  // namespace

Ref create_function_type() {
  static PyGetSetDef properties[] = {
      {"__name__", get_name, nullptr, nullptr, nullptr},
      {"__qualname__", get_name, nullptr, nullptr, nullptr},
      {"__doc__", get_doc, nullptr, nullptr, nullptr},
      {"__signature__", get_signature, nullptr, nullptr, nullptr},
      {},
  };
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, vectorcall), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(FunctionObject, weak_references), READONLY, nullptr},
      {},
  };
  PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      // Makes help() and inspect take it for a routine. Like a built-in function, it does not bind as a method.
      {Py_tp_descr_get, reinterpret_cast<void*>(+[](PyObject* self, PyObject*, PyObject*) { return Py_NewRef(self); })},
      {Py_tp_getattro, reinterpret_cast<void*>(get_attribute)},
      {Py_tp_repr, reinterpret_cast<void*>(represent_function)},
      {Py_tp_getset, properties},
      {Py_tp_methods, methods},
      {Py_tp_members, members},
      {},
  };
  constexpr auto kFlags =
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE;
  PyType_Spec spec = {"opmux._core.Function", sizeof(FunctionObject), 0, kFlags, slots};
  Ref type = Ref::steal(PyType_FromSpec(&spec));
  function_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(type.get()));
  return type;
}

Ref make_function(std::string name) {
  Ref self = Ref::steal(PyType_GenericAlloc(function_type, 0));
  function_of(self.get()).vectorcall = call;
  function_of(self.get()).name = new std::string(std::move(name));
  return self;
}

void refresh_overloads(const Ref& function) {
  OPMUX_CHECK(Py_IS_TYPE(function.get(), function_type), "an operator is needed, not ", type_name(function.get()));
  FunctionObject& object = function_of(function.get());
  try {
    if (object.overloads.load(std::memory_order_acquire) != nullptr) prepare(object);
  } catch (const Error&) {
    object.overloads.store(nullptr, std::memory_order_release);  // it has none now, which its next call will say
  }
}

Ref resolve_for_torch(PyObject* function, PyObject* values, PyObject* keywords) {
  const Overloads& overloads = overloads_of(function);
  if (!is_registered_with_torch(overloads)) return Ref::none();
  const auto [overload, arguments] = Overload::resolve_for_torch(overloads, as_call(values, keywords));
  return arguments ? Ref::steal(PyTuple_Pack(2, make_str(overload->op().name()).get(), arguments.get())) : Ref::none();
}

Ref resolve_without_arrays(PyObject* function, PyObject* values, PyObject* keywords) {
  const Overloads& overloads = overloads_of(function);
  Ref resolved = Overload::resolve_without_arrays(overloads, as_call(values, keywords));
  if (!resolved) fail_to_match(*function_of(function).name, overloads, as_call(values, keywords), Reading::NoArrays);
  return resolved;
}

void set_traced_call(PyObject* call) {
  // Not with setattr, which would also replace the slot that real calls take.
  if (PyDict_SetItemString(function_type->tp_dict, "__call__", call) != 0) throw_python_error();
  PyType_Modified(function_type);
}

std::string operator_name(PyObject* object) {
  if (PyUnicode_Check(object)) return std::string(without_default(view_str(object)));
  if (!Py_IS_TYPE(object, function_type)) {
    detail::fail<TypeError>("an operator or its full name is needed, not ", type_name(object));
  }
  const std::string& name = *function_of(object).name;
  const std::vector<const Operator*> operators = operators_of(name);
  // Of several overloads, take the one with no name. If there is none, find_operator() throws and lists them.
  return std::string(operators.size() == 1 ? operators[0]->name() : find_operator(name).name());
}

}  // namespace opmux::python
