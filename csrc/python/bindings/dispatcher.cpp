// Lookups, registration and recording. python/opmux puts the public names on them.
#include <opmux/detail/library.h>
#include <opmux/record.h>
#include <opmux/registration.h>

#include "../function_type.h"
#include "../gil.h"
#include "../python_kernel.h"
#include "../tracing.h"
#include "bindings.h"

namespace opmux::python {
namespace {

/// In Python, dropping the object must not remove the kernel: a plain call is how one registers for good.
struct KeptRegistration {
  explicit KeptRegistration(Registration added) : registration(std::move(added)) {}
  KeptRegistration(KeptRegistration&&) = default;
  ~KeptRegistration() { registration.keep(); }

  Registration registration;
};

KeptRegistration add_kernel(py::handle op, std::string_view key, py::handle kernel, bool overrides,
                            const std::string& origin) {
  const std::string name = operator_name(op.ptr());
  BoxedKernel boxed = python_kernel(Ref::borrow(kernel.ptr()));
  return KeptRegistration(overrides ? override_kernel(name, key, std::move(boxed), {origin})
                                    : register_kernel(name, key, std::move(boxed), {origin}));
}

std::vector<std::string_view> operator_names(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Operator* op : list_operators(name)) names.push_back(op->name());
  return names;
}

py::list table_rows(py::handle op) {
  using namespace py::literals;
  py::list rows;
  for (const KernelInfo& row : dispatch_table(find_operator(operator_name(op.ptr())))) {
    rows.append(py::dict("backend"_a = row.backend, "reason"_a = row.reason, "key"_a = row.key, "kernel"_a = row.kernel,
                         "origin"_a = row.origin));
  }
  return rows;
}

}  // namespace

void bind_dispatcher(py::module_& module) {
  module.def("make_function", [](std::string name) { return to_pybind(make_function(std::move(name))); });
  module.def("operator_names", operator_names);
  module.def("schema",
             [](std::string_view name) { return opmux::detail::concat(name, find_operator(name).schema().signature); });
  module.def("explain_unselected", opmux::detail::explain_unselected);
  module.def("dispatch_table", table_rows);
  module.def("add_kernel", add_kernel);
  module.def("trace", [](std::string_view name, const py::tuple& arguments, py::handle tracer) {
    return to_pybind(trace_shapes(find_operator(name), arguments.ptr(), tracer.ptr()));
  });

  const py::call_guard<Exclusive> alone;
  py::class_<KeptRegistration>(module, "Registration",
                               "A registered kernel. `with` removes it at the end of the block.")
      .def(
          "remove", [](KeptRegistration& self) { self.registration.remove(); }, alone,
          "remove(self, /)\n--\n\nRestores what the kernel hid.")
      .def("__enter__", [](py::object self) { return self; })
      .def("__exit__", [](KeptRegistration& self, const py::args&) { self.registration.remove(); }, alone);

  py::class_<Recorder>(module, "Recorder")
      .def(py::init<>())
      .def("stop", &Recorder::stop, alone)
      .def("operators", &Recorder::operators, alone)
      .def("write", &Recorder::write, alone);
}

}  // namespace opmux::python
