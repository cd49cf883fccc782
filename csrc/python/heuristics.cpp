// opmux._core.heuristics: the registry of template heuristics, and its classes.
//
// KernelInputs, Heuristic (C++'s TemplateConfigHeuristics) and HeuristicClass are pybind11 classes, and the last two
// have trampolines. A user's class cannot derive from them, since it may have any metaclass and may skip __init__, and
// pybind11 allows neither. So the adapters in python/opmux/heuristics/_classes.py derive from them instead:
//
//   the registry -> HeuristicTrampoline -> _InstanceAdapter -> the user's object
//   the user's super() -> a forwarding method of the C++ base's wrapper -> a C++ instance
#include <opmux/detail/heuristic_cache.h>
#include <opmux/detail/heuristic_rows.h>
#include <opmux/heuristics.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <unordered_map>

#include "bindings.h"
#include "support/names.h"

namespace opmux::python {
namespace {

using detail::fail;
using detail::HeuristicAccess;
using Heuristic = TemplateConfigHeuristics;
using Name = std::optional<std::string_view>;

// Configs and kernel inputs

/// Goes through a copy of the items, since reading one can run code that changes the dict.
template <class Take>
void for_each_named(py::handle dict, std::string_view what, Take take) {
  for (PyObject* item : Items(Ref::steal(PyDict_Items(dict.ptr())).get())) {
    PyObject* name = PyTuple_GET_ITEM(item, 0);
    if (!PyUnicode_Check(name)) fail<TypeError>("the name of ", what, " must be str, not ", type_name(name));
    take(view_str(name), PyTuple_GET_ITEM(item, 1));
  }
}

Value read_config_value(PyObject* object, std::string_view name, int depth) {
  constexpr int kMaxListDepth = 8;
  if (object == Py_None) return {};
  if (PyUnicode_Check(object)) return view_str(object);
  if (const std::optional<Scalar> number = to_number(object)) return *number;
  if ((PyList_Check(object) || PyTuple_Check(object)) && depth < kMaxListDepth) {
    const Items items(object);
    Value list = Value::list_of_size(items.size());
    for (size_t i = 0; i < items.size(); ++i) list.mutable_list()[i] = read_config_value(items[i], name, depth + 1);
    return list;
  }
  if (const std::optional<DType> dtype = read_dtype(object)) return *dtype;
  fail<TypeError>("C++ cannot read the ", type_name(object), " in a config's `", name,
                  "`; it takes 64-bit numbers, str, dtypes, None and lists of them");
}

KernelInputs make_inputs(const Ref& tensors, const py::dict& scalars, const Ref& out_dtype, const Ref& arch,
                         const Ref& model) {
  constexpr Type kString = {Type::Kind::String, 0, nullptr};
  const auto nodes = read_value(tensors.get(), kTensorList, "tensors").to<std::vector<Tensor>>();
  std::vector<NamedScalar> named;
  for_each_named(scalars, "a scalar", [&](std::string_view name, PyObject* value) {
    if (PyUnicode_Check(value)) return named.push_back({std::string(name), view_str(value)});
    if (const std::optional<DType> dtype = to_number(value) ? std::nullopt : read_dtype(value))
      return named.push_back({std::string(name), to_string(*dtype)});
    named.push_back({std::string(name), read_value(value, kScalar, concat("the scalar `", name, "`")).to<Scalar>()});
  });
  std::optional<DType> dtype;
  if (out_dtype.get() != Py_None) dtype = read_value(out_dtype.get(), kDType, "out_dtype").to<DType>();
  const auto text = [&](const Ref& given, const char* name) {
    return given.get() == Py_None ? "" : read_value(given.get(), kString, name).to<std::string>();
  };
  return {nodes, named, dtype, text(arch, "arch"), text(model, "model")};
}

/// With pickle's oldest protocols, pybind11 would otherwise abort the process.
void refuse_pickling(py::handle self) { fail<TypeError>("cannot pickle ", type_name(self.ptr())); }

void bind_inputs(py::module_& module) {
  py::class_<KernelInputs>(module, "KernelInputs", py::module_local(), py::dynamic_attr())
      .def(py::init(&make_inputs))
      .def("__reduce__", refuse_pickling)
      .def("nodes",
           [](const KernelInputs& self) {
             return make_list(self.nodes().size(),
                              [&](size_t i) { return argument_to_python(self.nodes()[i], kTensor); });
           })
      .def("dtype", [](const KernelInputs& self, size_t index) { return to_string(self.dtype(index)); })
      .def("out_dtype", [](const KernelInputs& self) { return to_string(self.out_dtype()); })
      .def("scalars", [](const KernelInputs& self) { return scalars_to_python(self.scalars()); })
      .def("get_scalar", &KernelInputs::get_scalar)
      .def("shapes_hinted", &KernelInputs::shapes_hinted)
      .def("strides_hinted", &KernelInputs::strides_hinted)
      .def("device_type", &KernelInputs::device_type)
      .def("arch", &KernelInputs::arch)
      .def("model", &KernelInputs::model);
  module.def("dtype_name", [](const Ref& object) {
    const std::optional<DType> dtype = read_dtype(object.get());
    return dtype ? Name(to_string(*dtype)) : std::nullopt;
  });
}

// get_template_heuristic
//
// This one function is on the C API and has a cache, since a call through pybind11 alone costs as much as Inductor's
// whole lookup. Whatever misses the cache goes to a function that is written in Python.

using Key = std::array<PyObject*, 3>;

/// Takes the three names, and returns the instance and whether the registry had one. It is never freed.
PyObject* uncached_lookup = nullptr;

/// Only exact strings are cached, since a subclass of str could run any code when it is hashed or compared.
bool is_cacheable(const Key& key) {
  return PyUnicode_CheckExact(key[0]) && PyUnicode_CheckExact(key[1]) && PyUnicode_CheckExact(key[2]);
}

struct KeyHash {
  static size_t of(PyObject* text) {
    const Py_hash_t known = reinterpret_cast<PyASCIIObject*>(text)->hash;
    return known != -1 ? known : PyObject_Hash(text);
  }
  size_t operator()(const Key& key) const { return of(key[0]) ^ of(key[1]) >> 1U ^ of(key[2]) >> 2U; }
};

struct KeyEqual {
  static bool same(PyObject* a, PyObject* b) { return a == b || PyUnicode_Compare(a, b) == 0; }
  bool operator()(const Key& a, const Key& b) const { return same(a[0], b[0]) && same(a[1], b[1]) && same(a[2], b[2]); }
};

/// Each value is a tuple of the instance and the key's three strings, and so keeps its key alive.
using Hits = std::unordered_map<Key, Ref, KeyHash, KeyEqual>;

/// The cache is valid while the registry's generation is `hits_generation`. CriticalSection guards both.
// It is never freed, since Python ends before static destructors run.
Hits& hits = *new Hits;  // NOLINT(bugprone-throwing-static-initialization)
uint64_t hits_generation = 0;
const std::atomic<uint64_t>& generation = detail::heuristic_generation();

/// Returns a new reference, or null.
PyObject* find_hit(const Key& key) {
  const CriticalSection locked;
  const auto found = hits_generation == generation.load(std::memory_order_acquire) ? hits.find(key) : hits.end();
  return found != hits.end() ? Py_NewRef(PyTuple_GET_ITEM(found->second.get(), 0)) : nullptr;
}

/// Returns the instance to use, which is another thread's if that thread has cached one first.
Ref add_hit(const Key& key, PyObject* instance, uint64_t generation_at_lookup) {
  // Creating or freeing an object can run any code, so neither happens while the cache is being changed.
  const Ref hit = Ref::steal(PyTuple_Pack(4, instance, key[0], key[1], key[2]));
  Hits stale;
  const CriticalSection locked;
  if (generation_at_lookup != generation.load(std::memory_order_acquire)) return Ref::borrow(instance);
  if (std::exchange(hits_generation, generation_at_lookup) != generation_at_lookup) stale.swap(hits);
  return Ref::borrow(PyTuple_GET_ITEM(hits.try_emplace(key, hit).first->second.get(), 0));
}

void clear_hits() {
  Hits stale;
  const CriticalSection locked;
  stale.swap(hits);
}

Key bind_key(PyObject* const* arguments, size_t count, PyObject* keywords) {
  constexpr std::array<std::string_view, 3> kNames = {"template_name", "device_type", "op_name"};
  const auto refuse = [](const auto&... parts) { fail<TypeError>("get_template_heuristic() ", parts...); };
  Key key{};
  if (count > key.size()) refuse("takes ", key.size(), " arguments, but was given ", count);
  std::copy_n(arguments, count, key.begin());
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    const std::string_view name = view_str(PyTuple_GET_ITEM(keywords, i));
    const size_t position = std::find(kNames.begin(), kNames.end(), name) - kNames.begin();
    if (position == kNames.size()) refuse("has no parameter `", name, "`");
    if (std::exchange(key[position], arguments[count + i]) != nullptr) refuse("was given `", name, "` twice");
  }
  for (size_t position = 0; position < key.size(); ++position) {
    if (key[position] == nullptr) refuse("is missing `", kNames[position], "`");
  }
  return key;
}

Ref look_up_uncached(const Key& key) {
  const GilAcquire inside_gate;  // Python code runs below, and an exiting interpreter must wait for it
  const uint64_t before = generation.load(std::memory_order_acquire);
  const Items found(Ref::steal(PyObject_Vectorcall(uncached_lookup, key.data(), key.size(), nullptr)).get());
  return found[1] == Py_True && is_cacheable(key) ? add_hit(key, found[0], before) : Ref::borrow(found[0]);
}

PyObject* look_up(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) noexcept try {
  const bool is_positional = count == 3 && keywords == nullptr;
  const Key key = is_positional ? Key{arguments[0], arguments[1], arguments[2]} : bind_key(arguments, count, keywords);
  if (PyObject* hit = is_cacheable(key) ? find_hit(key) : nullptr) return hit;
  return look_up_uncached(key).release();
} catch (...) {
  set_python_error();
  return nullptr;
}

// Trampolines

/// Calls a method of the Python subclass, on any thread. PYBIND11_OVERRIDE would take the GIL without passing the gate
/// of gil.h, and so would its exception when it is destroyed.
template <class Result, class Base, class... Arguments>
Result call_override(const Base* self, const char* name, const Arguments&... arguments) {
  const GilAcquire locked;
  try {
    const py::function method = py::get_override(self, name);
    OPMUX_CHECK(method, "a Python heuristic's adapter has no ", name, "()");
    return method(arguments...).template cast<Result>();
  } catch (py::error_already_set& error) {
    error.restore();
    throw_python_error();
  }
}

/// A pointer for C++ to keep. If the object is of a Python subclass, the pointer keeps that Python object alive.
template <class Base>
std::shared_ptr<Base> share_with_cpp(py::handle object) {
  auto held = object.cast<std::shared_ptr<Base>>();
  if (py::type::handle_of(object).is(py::type::handle_of<Base>())) return held;
  return {share_callback(Ref::borrow(object.ptr())), held.get()};
}

class HeuristicTrampoline final : public Heuristic {
 public:
  /// The registry has dropped this instance, so the cache must not keep the user's object alive.
  ~HeuristicTrampoline() override { clear_hits(); }

  bool should_run(const KernelInputs& inputs) const override {
    return call_override<bool, Heuristic>(this, "should_run", inputs);
  }
  std::vector<Config> get_template_configs(const KernelInputs& inputs, std::string_view op) const override {
    return call_override<std::vector<Config>, Heuristic>(this, "get_template_configs", inputs, op);
  }
  std::vector<Config> _get_template_configs_impl(const KernelInputs& inputs, std::string_view op) const override {
    return call_override<std::vector<Config>, Heuristic>(this, "_get_template_configs_impl", inputs, op);
  }
  Config get_extra_kwargs(const KernelInputs& inputs, std::string_view op) const override {
    return call_override<Config, Heuristic>(this, "get_extra_kwargs", inputs, op);
  }
  KernelInputs adjust_kernel_inputs(const KernelInputs& inputs, std::string_view op) const override {
    return call_override<KernelInputs, Heuristic>(this, "adjust_kernel_inputs", inputs, op);
  }
};

/// Only create() calls Python. The registry asks for the rest under its lock, where it must not wait for the GIL.
class ClassTrampoline final : public HeuristicClass {
 public:
  /// `cpp_base` is the nearest C++ class that the user's class derives from, or null.
  ClassTrampoline(const py::type& cls, std::shared_ptr<HeuristicClass> cpp_base)
      : name_(py::str(cls.attr("__name__"))), identity_(cls.ptr()), cpp_base_(std::move(cpp_base)) {}

  std::shared_ptr<Heuristic> create(std::string_view device_type) const override {
    const GilAcquire locked;
    auto adapter = share_with_cpp<Heuristic>(call_override<py::object, HeuristicClass>(this, "create", device_type));
    // A traceback can keep the adapter alive after C++ is done with it. It must not keep this class, which counts as a
    // callback, alive too.
    Heuristic* const instance = adapter.get();
    return {instance, [adapter = std::move(adapter)](Heuristic* done) mutable {
              HeuristicAccess::set_class(*done, nullptr);
              adapter.reset();
            }};
  }
  std::string name() const override { return name_; }
  const void* identity() const override { return identity_; }
  std::vector<RowVerdict> explain_rows(std::string_view device_type, const KernelInputs& inputs) const override {
    return cpp_base_ ? HeuristicAccess::explain_rows(*cpp_base_, device_type, inputs) : std::vector<RowVerdict>();
  }

 private:
  std::string name_;
  const void* identity_;
  HeuristicClassPtr cpp_base_;
};

void bind_classes(py::module_& module) {
  // A C++ heuristic may wait for a thread that needs the GIL.
  const py::call_guard<GilRelease> unlocked;
  py::class_<Heuristic, HeuristicTrampoline, std::shared_ptr<Heuristic>>(module, "Heuristic", py::module_local(),
                                                                         py::dynamic_attr())
      .def(py::init_alias<>())
      .def("__reduce__", refuse_pickling)
      .def("should_run", &Heuristic::should_run, unlocked)
      .def("get_template_configs", &Heuristic::get_template_configs, unlocked)
      .def("_get_template_configs_impl", &Heuristic::_get_template_configs_impl, unlocked)
      .def("get_extra_kwargs", &Heuristic::get_extra_kwargs, unlocked)
      .def("adjust_kernel_inputs", &Heuristic::adjust_kernel_inputs, unlocked)
      .def("heuristic_class", &HeuristicAccess::class_of)
      .def("set_subclass", [](Heuristic& self, py::handle subclass) {
        HeuristicAccess::set_subclass(self, share_with_cpp<Heuristic>(subclass));
      });

  py::class_<HeuristicClass, ClassTrampoline, std::shared_ptr<HeuristicClass>>(module, "HeuristicClass",
                                                                               py::module_local())
      .def(py::init_alias<py::type, std::shared_ptr<HeuristicClass>>())
      .def("__reduce__", refuse_pickling)
      // Python finds wrappers by the C++ object, for which two threads without a GIL can each make a Python object.
      .def(
          "__eq__", [](const HeuristicClass& a, const HeuristicClass& b) { return &a == &b; }, py::is_operator())
      .def("__hash__", [](const HeuristicClass& self) { return std::hash<const void*>()(&self); })
      .def("name", &HeuristicClass::name)
      .def("create", &HeuristicClass::create)
      .def("own_methods", &HeuristicAccess::own_methods);
  module.attr("BASE_CLASS") = heuristic_class<Heuristic>();
}

// The registry

py::tuple key_to_python(const HeuristicKey& key) {
  const auto part = [](const std::string& name) { return name.empty() ? Name() : Name(name); };
  return py::make_tuple(key.template_name, part(key.device_type), part(key.op_name));
}

void bind_records(py::module_& module) {
  py::class_<RegisteredHeuristic>(module, "RegisteredHeuristic", py::module_local())
      .def_property_readonly("key", [](const RegisteredHeuristic& self) { return key_to_python(self.key); })
      .def_readonly("heuristic", &RegisteredHeuristic::heuristic)
      .def_readonly("origin", &RegisteredHeuristic::origin)
      .def_readonly("is_override", &RegisteredHeuristic::is_override);
  py::class_<HeuristicScope>(module, "Scope", py::module_local())
      .def("end", &HeuristicScope::end, py::call_guard<CriticalSection>());
}

py::dict explain_lookup(std::string_view name, Name device, Name op, const KernelInputs& inputs) {
  const Explanation why = [&] {
    const GilRelease unlocked;
    return explain(name, device.value_or(""), op.value_or(""), inputs);
  }();
  py::list keys;
  py::list rows;
  for (const HeuristicKey& key : why.keys_tried) keys.append(key_to_python(key));
  for (const RowVerdict& verdict : why.rows) rows.append(py::make_tuple(verdict.row, verdict.matches, verdict.reason));
  return py::dict("keys_tried"_a = keys, "winner"_a = why.winner, "rows"_a = rows, "configs"_a = why.configs,
                  "problem"_a = why.problem, "text"_a = to_string(why));
}

HeuristicPtr find_or_log(std::string_view name, Name device, Name op) {
  HeuristicPtr found = detail::find_heuristic(name, device.value_or(""), op.value_or(""));
  if (!found) detail::log_heuristic_miss(name, device.value_or(""), op.value_or(""));
  return found;
}

py::object template_to_python(std::string_view name) {
  const std::optional<detail::TemplateFacts> facts = detail::describe_template(name);
  if (!facts) return py::none();
  py::list nearest;
  py::list kernels;
  for (const auto& [scalar, metric] : facts->nearest) nearest.append(py::make_tuple(scalar, static_cast<int>(metric)));
  for (const auto& [kernel, device, configs] : facts->kernels) kernels.append(py::make_tuple(kernel, device, configs));
  return py::make_tuple(facts->params, nearest, facts->gpu, kernels);
}

void bind_registry(py::module_& module) {
  static PyMethodDef lookup = {
      "get_template_heuristic", as_method(look_up), METH_FASTCALL | METH_KEYWORDS,
      "get_template_heuristic(template_name, device_type, op_name)\n--\n\n"
      "The instance of the class that get_registered_heuristic_class() finds, made once for each triple.\n\n"
      "A miss logs an error, and gives a new TemplateConfigHeuristics, which yields no configs."};
  module.def("make_cached_lookup", [](Ref uncached) {
    uncached_lookup = uncached.release();
    return Ref::steal(PyCFunction_NewEx(&lookup, nullptr, make_str("opmux.heuristics").get()));
  });
  module.def("find", find_or_log);
  module.def("find_class", [](std::string_view name, Name device, Name op) {
    return get_registered_heuristic_class(name, device.value_or(""), op.value_or(""));
  });
  module.def("register", [](py::handle cls, std::string_view name, Name device, Name op, std::string origin) {
    register_template_heuristic(share_with_cpp<HeuristicClass>(cls), name, device, true, op, {std::move(origin)});
  });
  module.def("override", [](py::handle cls, Name device, const std::vector<TemplateOpPair>& pairs, std::string origin) {
    return override_template_heuristics(device, pairs, share_with_cpp<HeuristicClass>(cls), {std::move(origin)});
  });
  module.def("snapshot", snapshot_registry);
  module.def("clear", clear_registry);
  module.def("listing", list_template_heuristics);
  module.def("explain", explain_lookup);
  module.def("describe_template", template_to_python);
  module.def("device_type_names", detail::device_type_names);
  module.def("load_rows", detail::load_rows);
}

void log_from_any_thread(LogLevel level, std::string_view text) {
  const std::string message(text);
  const bool is_logged = run_or_queue([level, message] {
    // Importing logging is slow, and before it is imported no handler can be listening for INFO.
    if (level == LogLevel::Info && !Ref::loaded_module("logging")) return;
    get_logger("opmux.heuristics").attribute(level == LogLevel::Info ? "info" : "error")(make_str(message));
  });
  if (!is_logged && level == LogLevel::Error) std::fprintf(stderr, "opmux: %s\n", message.c_str());
}

}  // namespace

Config read_config(py::handle object) {
  const Ref given = Ref::borrow(object.ptr());
  const Ref to_kwargs = PyDict_Check(given.get()) ? Ref() : given.find_attribute("to_kwargs");
  const Ref dict = to_kwargs ? to_kwargs() : given;
  if (!PyDict_Check(dict.get())) fail<TypeError>("a config must be a dict, not ", type_name(dict.get()));
  Config config;
  for_each_named(dict.get(), "a parameter",
                 [&](std::string_view name, PyObject* value) { config.set(name, read_config_value(value, name, 0)); });
  return config;
}

py::dict config_to_python(const Config& config) {
  py::dict dict;
  for (const auto& [name, value] : config) dict[py::cast(make_str(name))] = argument_to_python(value, kScalar);
  return dict;
}

py::dict scalars_to_python(Span<const NamedScalar> scalars) {
  py::dict dict;
  for (const auto& [name, value] : scalars) dict[py::str(name)] = value;
  return dict;
}

void bind_heuristics(py::module_& core) {
  py::module_ module = core.def_submodule("heuristics");
  bind_inputs(module);
  bind_classes(module);
  bind_records(module);
  bind_registry(module);
  // A handler that the program has already installed stays.
  if (HeuristicLogHandler own = set_heuristic_log_handler(log_from_any_thread))
    set_heuristic_log_handler(std::move(own));
}

}  // namespace opmux::python
