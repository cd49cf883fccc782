// Operator lookup, kernels that are written in Python, recording, and the libraries of opmux.load. _ops.py,
// _dispatcher.py and _load wrap these.
#include <opmux/detail/declaration.h>
#include <opmux/detail/library.h>
#include <opmux/detail/platform.h>
#include <opmux/record.h>
#include <opmux/registration.h>

#include "bindings.h"
#include "call/function.h"
#include "entry/entry.h"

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
    detail::fail<TypeError>("the kernel must return a tuple of ", results.size(), " results");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (schema.results[i].argument >= 0) continue;
    PyObject* object = is_tuple ? PyTuple_GET_ITEM(returned, i) : returned;
    results[i] = read_value(object, *schema.results[i].type, concat("the kernel's result ", i));
  }
}

/// The callable gets the arguments as the schema has them, keyword-only ones by keyword, and returns the results.
BoxedKernel python_kernel(Ref callable) {
  if (PyCallable_Check(callable.get()) == 0) {
    detail::fail<TypeError>("a kernel must be callable, not ", type_name(callable.get()));
  }
  return [kernel = share_callback(std::move(callable))](const Operator& op, Span<const Value> arguments,
                                                        Span<Value> results) {
    const GilAcquire locked;
    const Ref returned = call_with(kernel.get(), op.schema(), arguments);
    if (!op.schema().has(detail::Trait::ReturnsArguments)) read_results(returned.get(), op.schema(), results);
  };
}

/// Unlike a Registration, it keeps the kernel when it is destroyed, since Python code may ignore the returned object.
struct KeptRegistration {
  explicit KeptRegistration(Registration added) : registration(std::move(added)) {}
  KeptRegistration(KeptRegistration&&) = default;
  ~KeptRegistration() { registration.keep(); }

  Registration registration;
};

KeptRegistration add_kernel(const Ref& op, std::string_view key, Ref kernel, bool overrides,
                            const std::string& origin) {
  const std::string name = operator_name(op.get());
  BoxedKernel boxed = python_kernel(std::move(kernel));
  return KeptRegistration(overrides ? override_kernel(name, key, std::move(boxed), {origin})
                                    : register_kernel(name, key, std::move(boxed), {origin}));
}

std::vector<std::string_view> operator_names(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Operator* op : list_operators(name)) names.push_back(op->name());
  return names;
}

py::list table_rows(const Ref& op) {
  py::list rows;
  for (const KernelInfo& row : dispatch_table(find_operator(operator_name(op.get())))) {
    rows.append(py::dict("backend"_a = row.backend, "reason"_a = row.reason, "key"_a = row.key, "kernel"_a = row.kernel,
                         "origin"_a = row.origin));
  }
  return rows;
}

/// A shared library that opmux.load has built and opened.
class LoadedLibrary {
 public:
  explicit LoadedLibrary(const std::string& path)
      : entry_(static_cast<const detail::LibraryEntry*>(detail::platform::find_symbol(path.c_str(), "opmux_entry"))) {
    OPMUX_CHECK(entry_ != nullptr, path, " has no entry point for opmux.load");
  }

  void register_all() const { entry_->register_all(); }
  void retire() const {
    detail::retire_library(entry_->library());
    detail::retire_heuristics(entry_->library());
  }
  /// Also those that the module leaves out.
  std::vector<std::string_view> operator_names() const {
    std::vector<std::string_view> names;
    for (const detail::Definition& each : entry_->library().definitions) names.emplace_back(each.schema.name);
    return names;
  }
  /// The arguments of populate_module(), from `attributes` on.
  py::tuple describe() const {
    const detail::Library& library = entry_->library();
    py::dict attributes;
    for (const detail::PythonName& name : library.python_names) attributes[name.attribute] = name.op;
    return py::make_tuple(attributes, entry_->cuda, entry_->hip, library.fingerprint);
  }

 private:
  const detail::LibraryEntry* entry_;
};

}  // namespace

void bind_dispatcher(py::module_& module) {
  module.def("make_function", make_function);
  module.def("refresh_overloads", refresh_overloads);
  module.def("set_function_hooks", [](Ref function, Ref overload, Ref result_type) {
    function_hooks = {std::move(function), std::move(overload), std::move(result_type)};
  });
  module.def("operator_names", operator_names);
  module.def("schema", [](std::string_view name) { return concat(name, find_operator(name).schema().signature); });
  module.def("declaration", [](std::string_view name) {
    const detail::Declaration* declaration = find_operator(name).schema().declaration;
    return declaration != nullptr ? declaration->text : "";
  });
  module.def("explain_unselected", detail::explain_unselected);
  module.def("dispatch_table", table_rows);
  module.def("add_kernel", add_kernel);
  module.def("has_library", detail::has_library);
  module.def("user_cache_folder", [] { return py::bytes(detail::platform::user_cache_folder()); });

  py::class_<LoadedLibrary>(module, "LoadedLibrary")
      .def(py::init<std::string>())
      .def("register", &LoadedLibrary::register_all)
      .def("retire", &LoadedLibrary::retire)
      .def("operator_names", &LoadedLibrary::operator_names)
      .def("describe", &LoadedLibrary::describe);

  const py::call_guard<CriticalSection> locked;
  py::class_<KeptRegistration>(module, "Registration",
                               "A registered kernel. `with` removes it at the end of the block.")
      .def(
          "remove", [](KeptRegistration& self) { self.registration.remove(); }, locked,
          "remove(self, /)\n--\n\nRestores what the kernel hid.")
      .def("__enter__", [](py::object self) { return self; })
      .def("__exit__", [](KeptRegistration& self, const py::args&) { self.registration.remove(); }, locked);

  py::class_<Recorder>(module, "Recorder")
      .def(py::init<>())
      .def("stop", &Recorder::stop, locked)
      .def("operators", &Recorder::operators, locked)
      .def("write", &Recorder::write, locked);
}

}  // namespace opmux::python
