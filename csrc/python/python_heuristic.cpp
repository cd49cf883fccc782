#include "python_heuristic.h"

#include <cstdio>

#include "gil.h"
#include "heuristic_values.h"

namespace opmux::python {
namespace {

using opmux::detail::HeuristicAccess;

Ref from_classes_module(const char* name) {
  return Ref::steal(PyImport_ImportModule("opmux.heuristics._classes")).attribute(name);
}

class PythonHeuristic final : public TemplateConfigHeuristics {
 public:
  explicit PythonHeuristic(Ref instance) : instance_(share_callback(std::move(instance))) {}

  PyObject* instance() const { return instance_.get(); }

  bool should_run(const KernelInputs& inputs) const override {
    const GilAcquire locked;
    const int answer = PyObject_IsTrue(method("should_run")(inputs_to_python(inputs)).get());
    if (answer < 0) throw_python_error();
    return answer != 0;
  }
  std::vector<Config> get_template_configs(const KernelInputs& inputs, std::string_view op_name) const override {
    const GilAcquire locked;
    return read_configs(call("get_template_configs", inputs, op_name).get());
  }
  std::vector<Config> _get_template_configs_impl(const KernelInputs& inputs, std::string_view op_name) const override {
    const GilAcquire locked;
    return read_configs(call("_get_template_configs_impl", inputs, op_name).get());
  }
  Config get_extra_kwargs(const KernelInputs& inputs, std::string_view op_name) const override {
    const GilAcquire locked;
    return read_config(call("get_extra_kwargs", inputs, op_name).get());
  }
  KernelInputs adjust_kernel_inputs(const KernelInputs& inputs, std::string_view op_name) const override {
    const GilAcquire locked;
    return unbox<KernelInputs>(boxed_inputs(call("adjust_kernel_inputs", inputs, op_name).get()).get());
  }

 private:
  Ref method(const char* name) const { return Ref::borrow(instance()).attribute(name); }
  Ref call(const char* name, const KernelInputs& inputs, std::string_view op_name) const {
    return method(name)(inputs_to_python(inputs), make_str(op_name));
  }

  SharedObject instance_;
};

class PythonClass final : public HeuristicClass {
 public:
  /// `cpp_base` is null unless the class derives from a C++ one.
  PythonClass(const Ref& cls, HeuristicClassPtr cpp_base)
      : name_(text_of(cls.attribute("__name__").get())), class_(share_callback(cls)), cpp_base_(std::move(cpp_base)) {}

  Ref object() const { return Ref::borrow(class_.get()); }
  std::string name() const override { return name_; }
  const void* identity() const override { return class_.get(); }

  std::shared_ptr<TemplateConfigHeuristics> create(std::string_view device_type) const override {
    const GilAcquire locked;
    return std::make_shared<PythonHeuristic>(from_classes_module("instantiate")(object(), make_str(device_type)));
  }
  std::vector<RowVerdict> explain_rows(std::string_view device_type, const KernelInputs& inputs) const override {
    return cpp_base_ ? HeuristicAccess::explain_rows(*cpp_base_, device_type, inputs) : std::vector<RowVerdict>();
  }

 private:
  std::string name_;
  SharedObject class_;
  HeuristicClassPtr cpp_base_;
};

void write_to_logger(LogLevel level, const std::string& message) {
  // Importing logging is slow, and until someone has, nothing can be listening for less than a warning.
  if (level == LogLevel::Info && !Ref::loaded_module("logging")) return;
  const Ref logger = Ref::steal(PyImport_ImportModule("logging")).attribute("getLogger")(make_str("opmux.heuristics"));
  logger.attribute(level == LogLevel::Info ? "info" : "error")(make_str(message));
}

void log_from_any_thread(LogLevel level, std::string_view text) {
  const std::string message(text);
  const bool is_heard = run_or_queue([level, message] { write_to_logger(level, message); });
  if (!is_heard && level == LogLevel::Error) std::fprintf(stderr, "opmux: %s\n", message.c_str());
}

}  // namespace

HeuristicClassPtr read_heuristic_class(PyObject* cls) {
  const Ref wrapper = from_classes_module("cpp_base_of")(Ref::borrow(cls));
  HeuristicClassPtr cpp_class;
  if (wrapper.get() != Py_None) cpp_class = unbox<HeuristicClassPtr>(wrapper.attribute("_cpp_class").get());
  return wrapper.get() == cls ? cpp_class : std::make_shared<const PythonClass>(Ref::borrow(cls), cpp_class);
}

Ref heuristic_class_to_python(const HeuristicClassPtr& heuristic_class) {
  if (const auto* own = dynamic_cast<const PythonClass*>(heuristic_class.get())) return own->object();
  const Ref methods = Ref::steal(PyList_New(0));
  for (const std::string_view name : HeuristicAccess::own_methods(*heuristic_class))
    methods.attribute("append")(make_str(name));
  return from_classes_module("wrap_class")(box(heuristic_class),
                                           address_of(HeuristicAccess::identity(*heuristic_class)),
                                           make_str(heuristic_class->name()), methods);
}

HeuristicPtr python_heuristic(Ref instance) { return std::make_shared<const PythonHeuristic>(std::move(instance)); }

PyObject* python_instance_of(const TemplateConfigHeuristics& heuristic) {
  const auto* own = dynamic_cast<const PythonHeuristic*>(&heuristic);
  return own != nullptr ? own->instance() : nullptr;
}

Ref wrap_cpp_instance(const HeuristicPtr& heuristic) {
  const Ref cls = heuristic_class_to_python(HeuristicAccess::class_of(*heuristic));
  return from_classes_module("wrap_instance")(cls, box(heuristic), address_of(heuristic.get()));
}

void route_heuristic_log() {
  if (HeuristicLogHandler own = set_heuristic_log_handler(log_from_any_thread))
    set_heuristic_log_handler(std::move(own));
}

}  // namespace opmux::python
