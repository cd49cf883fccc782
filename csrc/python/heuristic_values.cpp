#include "heuristic_values.h"

#include "names.h"
#include "numbers.h"
#include "reader.h"
#include "writer.h"

namespace opmux::python {
namespace {

using opmux::detail::concat;
using opmux::detail::fail;

constexpr Type kTensors = {Type::Kind::List, 0, &kTensor};
constexpr Type kScalar = {Type::Kind::Scalar, 0, nullptr};
constexpr Type kString = {Type::Kind::String, 0, nullptr};
constexpr int kMaxListDepth = 8;

Ref from_inputs_module(const char* name) {
  return Ref::steal(PyImport_ImportModule("opmux.heuristics._inputs")).attribute(name);
}

/// Goes through a copy of the items, since reading one can run code that changes the dict.
template <class Take>
void for_each_item(PyObject* dict, std::string_view what, Take take) {
  const Ref items = Ref::steal(PyDict_Items(dict));
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(items.get()); ++i) {
    PyObject* name = PyTuple_GET_ITEM(PyList_GET_ITEM(items.get(), i), 0);
    if (!PyUnicode_Check(name)) fail<TypeError>("the name of ", what, " must be str, not ", type_name(name));
    take(view_str(name), PyTuple_GET_ITEM(PyList_GET_ITEM(items.get(), i), 1));
  }
}

Value read_config_value(PyObject* object, std::string_view name, int depth) {
  if (object == Py_None) return {};
  if (PyUnicode_Check(object)) return view_str(object);
  if (const std::optional<Scalar> number = to_number(object)) return *number;
  if ((PyList_Check(object) || PyTuple_Check(object)) && depth < kMaxListDepth) {
    const Ref items = Ref::steal(PySequence_Tuple(object));
    Value list = Value::list_of_size(PyTuple_GET_SIZE(items.get()));
    Py_ssize_t index = 0;
    for (Value& item : list.mutable_list())
      item = read_config_value(PyTuple_GET_ITEM(items.get(), index++), name, depth + 1);
    return list;
  }
  if (const std::optional<DType> dtype = read_dtype(object)) return *dtype;
  fail<TypeError>("C++ cannot read the ", type_name(object), " in a config's `", name,
                  "`; it takes 64-bit numbers, str, dtypes, None and lists of them");
}

}  // namespace

Config read_config(PyObject* object) {
  const Ref to_kwargs = PyDict_Check(object) ? Ref() : Ref::borrow(object).find_attribute("to_kwargs");
  const Ref dict = to_kwargs ? to_kwargs() : Ref::borrow(object);
  if (!PyDict_Check(dict.get())) fail<TypeError>("a config must be a dict, not ", type_name(dict.get()));
  Config config;
  for_each_item(dict.get(), "a parameter",
                [&](std::string_view name, PyObject* value) { config.set(name, read_config_value(value, name, 0)); });
  return config;
}

std::vector<Config> read_configs(PyObject* iterable) {
  const Ref items = Ref::steal(PySequence_Tuple(iterable));
  std::vector<Config> configs;
  configs.reserve(PyTuple_GET_SIZE(items.get()));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i)
    configs.push_back(read_config(PyTuple_GET_ITEM(items.get(), i)));
  return configs;
}

Ref config_to_python(const Config& config) {
  Ref dict = Ref::steal(PyDict_New());
  for (const auto& [name, value] : config) {
    if (PyDict_SetItem(dict.get(), make_str(name).get(), plain_value_to_python(value).get()) != 0) throw_python_error();
  }
  return dict;
}

KernelInputs make_inputs(PyObject* tensors, PyObject* scalars, PyObject* out_dtype, PyObject* arch) {
  const auto nodes = read_value(tensors, kTensors, "tensors").to<std::vector<Tensor>>();
  std::vector<NamedScalar> named;
  for_each_item(scalars, "a scalar", [&](std::string_view name, PyObject* value) {
    named.push_back({std::string(name), read_value(value, kScalar, concat("the scalar `", name, "`")).to<Scalar>()});
  });
  std::optional<DType> dtype;
  if (out_dtype != Py_None) dtype = read_value(out_dtype, kDType, "out_dtype").to<DType>();
  return {nodes, named, dtype, arch == Py_None ? "" : read_value(arch, kString, "arch").to<std::string>()};
}

Ref boxed_inputs(PyObject* inputs) { return from_inputs_module("cpp_half")(Ref::borrow(inputs)); }

Ref inputs_to_python(const KernelInputs& inputs) {
  Ref owner = from_inputs_module("owner_of")(address_of(&inputs));
  return owner.get() != Py_None ? owner : from_inputs_module("from_cpp")(box(inputs));
}

Ref tensor_to_python(const Tensor& tensor) { return argument_to_python(tensor, kTensor); }

Ref plain_value_to_python(const Value& value) { return argument_to_python(value, kScalar); }

}  // namespace opmux::python
