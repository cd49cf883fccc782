// What every framework's adapter needs: _core.describe gives an operator's schema, and _core.trace runs its declaration
// and shape function on a Python tracer's tensors and symbolic sizes.
#include <opmux/detail/trace.h>

#include <deque>

#include "bindings.h"

namespace opmux::python {
namespace {

using detail::DimOp;
using detail::Traced;
using detail::TracedResult;

int64_t integer_of(const Ref& number) {
  const int64_t integer = PyLong_AsLongLong(Ref::steal(PyNumber_Long(number.get())).get());
  if (PyErr_Occurred() != nullptr) throw_python_error();
  return integer;
}

/// Owns the symbols of one traced call.
class Symbols final : public detail::Tracer {
 public:
  explicit Symbols(PyObject* tracer) : tracer_(Ref::borrow(tracer)) {}

  Dim read(Ref size) {
    return PyLong_Check(size.get()) ? Dim(integer_of(size)) : Dim(nodes_.emplace_back(*this, std::move(size)));
  }
  DimVector read_all(PyObject* sizes) {
    DimVector dims;
    for (PyObject* size : Items(sizes)) dims.push_back(read(Ref::borrow(size)));
    return dims;
  }

  std::optional<int64_t> hint(Dim size) override {
    if (!size.is_symbolic()) return size.value();
    const Ref value = tracer_.attribute("hint")(write(size));
    return value.get() != Py_None ? std::optional(integer_of(value)) : std::nullopt;
  }
  Dim new_size(std::optional<Dim> bound) override {
    return read(tracer_.attribute("new_size")(bound ? write(*bound) : Ref::none()));
  }

  static Ref write(Dim size) {
    const auto* node = static_cast<const Node*>(detail::symbol_of(size));
    return node != nullptr ? node->object : make_int(size.value());
  }
  static Ref write_all(Span<const Dim> sizes) {
    return make_list(sizes.size(), [&](size_t i) { return write(sizes[i]); });
  }

 private:
  struct Node final : detail::Symbol {
    Node(Symbols& all, Ref symbol) : symbols(&all), object(std::move(symbol)) {}

    Dim combine(DimOp op, Dim left, Dim right) const override {
      // torch would raise an error of its own, which names no operator.
      OPMUX_CHECK((op != DimOp::Divide && op != DimOp::Remainder) || symbols->hint(right) != 0, "the size ", left,
                  " is divided by zero");
      return symbols->read(symbols->apply(op, write(left), write(right)));
    }
    int64_t fix() const override { return integer_of(object); }
    bool expect() const override { return ask("expect"); }
    bool is_known_true() const override { return ask("is_known_true"); }
    std::string text() const override { return text_of(object.get()); }
    bool ask(const char* method) const {
      return PyObject_IsTrue(symbols->tracer_.attribute(method)(object).get()) == 1;
    }

    Symbols* symbols;
    Ref object;
  };

  Ref apply(DimOp op, const Ref& left, const Ref& right) const {
    const auto compare = [&](int relation) {
      return Ref::steal(PyObject_RichCompare(left.get(), right.get(), relation));
    };
    switch (op) {
      case DimOp::Add: return Ref::steal(PyNumber_Add(left.get(), right.get()));
      case DimOp::Subtract: return Ref::steal(PyNumber_Subtract(left.get(), right.get()));
      case DimOp::Multiply: return Ref::steal(PyNumber_Multiply(left.get(), right.get()));
      case DimOp::Divide: return Ref::steal(PyNumber_FloorDivide(left.get(), right.get()));
      case DimOp::Remainder: return Ref::steal(PyNumber_Remainder(left.get(), right.get()));
      case DimOp::Min: return tracer_.attribute("min")(left, right);
      case DimOp::Max: return tracer_.attribute("max")(left, right);
      case DimOp::Equal: return compare(Py_EQ);
      case DimOp::NotEqual: return compare(Py_NE);
      case DimOp::Less: return tracer_.attribute("lt")(left, right);
      case DimOp::LessEqual: break;
    }
    return tracer_.attribute("le")(left, right);
  }

  Ref tracer_;
  std::deque<Node> nodes_;
};

/// Converts the arguments of a traced call. They point into this reader, so it must outlive them.
class TracedReader {
 public:
  explicit TracedReader(Symbols& symbols) : symbols_(symbols) {}

  Traced read(PyObject* object, const Argument& argument) {
    const Type& type = argument.type->kind == Type::Kind::Optional ? *argument.type->element : *argument.type;
    Traced traced;
    traced.is_present = object != Py_None;
    traced.is_list = type.kind == Type::Kind::List;
    if (!traced.is_present) return traced;
    if (type.leaf() == Type::Kind::Tensor) {
      add_tensors(object, type, argument.name, traced);
    } else if (type.kind == Type::Kind::SymInt) {
      traced.sizes = {symbols_.read(Ref::borrow(object))};
    } else if (traced.is_list && type.element->kind == Type::Kind::SymInt) {
      const DimVector sizes = symbols_.read_all(object);
      traced.sizes.assign(sizes.begin(), sizes.end());
    } else if (type.leaf() != Type::Kind::SymInt) {
      traced.value = read_value(object, type, argument.name);
    }
    return traced;
  }

 private:
  void add_tensors(PyObject* object, const Type& type, const char* name, Traced& traced) {
    if (object == Py_None) {
      traced.items.emplace_back();
    } else if (type.kind == Type::Kind::List) {
      for (PyObject* item : Items(object)) add_tensors(item, *type.element, name, traced);
    } else if (type.kind == Type::Kind::Optional) {
      add_tensors(object, *type.element, name, traced);
    } else {
      traced.items.emplace_back(traced.tensors.emplace_back(read_tensor(Ref::borrow(object), name)));
    }
  }

  TensorMeta read_tensor(const Ref& tensor, const char* name) {
    return {symbols_.read_all(tensor.attribute("shape").get()),
            strides_.emplace_back(symbols_.read_all(tensor.attribute("stride")().get())),
            read_value(tensor.attribute("dtype").get(), kDType, detail::concat("the dtype of ", name)).to<DType>(),
            read_value(tensor.attribute("device").get(), kDevice, "a tensor's device").to<Device>()};
  }

  Symbols& symbols_;
  std::deque<DimVector> strides_;
};

Ref write_result(const std::optional<TracedResult>& result, Device device) {
  if (!result) return Ref::none();
  return Ref::steal(PyTuple_Pack(4, Symbols::write_all(result->sizes).get(), Symbols::write_all(result->strides).get(),
                                 make_str(to_string(result->dtype)).get(), make_str(to_string(device)).get()));
}

/// `arguments` has an item for each argument of the schema. A tensor has `shape`, `stride()`, `dtype` and `device`. A
/// size that is not an int is a symbol with Python's operators, for which `tracer` has `min`, `max`, `lt`, `le`,
/// `expect`, `is_known_true`, `hint` and `new_size`. Returns a list with (sizes, strides, dtype, device) or None for
/// each result.
Ref trace_shapes(std::string_view name, const py::tuple& arguments, const Ref& tracer) {
  const Operator& op = find_operator(name);
  OPMUX_CHECK(arguments.size() == op.schema().arguments.size(), op.name(), ": a trace needs every argument");
  Symbols symbols(tracer.get());
  TracedReader reader(symbols);
  std::vector<Traced> traced;
  for (const py::handle object : arguments)
    traced.push_back(reader.read(object.ptr(), op.schema().arguments[traced.size()]));
  const Device device = detail::traced_device(op, traced);
  const std::vector<std::optional<TracedResult>> results = detail::trace(op, traced, symbols);
  return make_list(results.size(), [&](size_t i) { return write_result(results[i], device); });
}

py::dict describe_operator(std::string_view name) {
  const Schema& schema = find_operator(name).schema();
  py::list arguments;
  for (const Argument& each : schema.arguments)
    arguments.append(
        py::make_tuple(each.name, to_string(*each.type), each.marked_type, each.is_mutable, each.keyword_only));
  py::dict defaults;
  for (const Argument& each : schema.arguments) {
    if (each.has_default()) defaults[each.name] = argument_to_python(each.default_value(), *each.type);
  }
  py::list results;
  for (const Result& each : schema.results)
    results.append(py::make_tuple(each.name, to_string(*each.type), each.argument));
  return py::dict("arguments"_a = arguments, "defaults"_a = defaults, "results"_a = results,
                  "derived_from"_a = schema.derived_from, "has_shape_function"_a = schema.shape_function != nullptr,
                  "tags"_a = schema.tags, "transforms"_a = schema.transforms);
}

}  // namespace

void bind_tracing(py::module_& core) {
  core.def("describe", describe_operator);
  core.def("trace", trace_shapes);
}

}  // namespace opmux::python
