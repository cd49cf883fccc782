#include "overload.h"

#include <opmux/detail/small_vector.h>

#include <algorithm>

#include "../arrays/gpu.h"
#include "function.h"
#include "generators.h"

namespace opmux::python {
namespace {

bool takes_tensor(const Type& type) {
  return (type.kind == Type::Kind::Optional ? *type.element : type).kind == Type::Kind::Tensor;
}

template <class... Parts>
OPMUX_DETAIL_COLD void explain(std::string& why, const Parts&... parts) {
  why = concat(parts...);
}

template <class... Parts>
bool refuse(std::string* why, const Parts&... parts) {
  if (why != nullptr) explain(*why, parts...);
  return false;
}

Ref named_tuple_type(const Schema& schema) {
  std::string fields;
  for (const Result& result : schema.results) {
    if (schema.results.size() < 2 || *result.name == '\0') return {};
    fields += concat(result.name, " ");
  }
  if (fields.empty()) return {};
  return function_hooks.result_type(make_str(fields));
}

bool is_python_keyword(const char* name) {
  return Ref::import("keyword").attribute("iskeyword")(make_str(name)).get() == Py_True;
}

/// Of the opaque addresses, torch can take only its own generators.
bool means_something_to_torch(const Value& value, Type::Kind leaf) {
  if (leaf < Type::Kind::Generator || value.is_none()) return true;
  if (leaf != Type::Kind::Generator || value.is_list()) return false;
  const PythonGenerator* generator = PythonGenerator::find(value.to<Generator>());
  return generator != nullptr && generator->is_torch();
}

/// Rethrows the exception that is being handled, from reading an argument, with that argument's name.
[[noreturn]] void rethrow_unreadable(const Operator& op, const Argument& argument) {
  const std::string context = concat(op.name(), ": ", argument.name, " cannot be used: ");
  try {
    throw;
  } catch (const PythonError& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw UnusableArgument(concat(context, without_backtrace(error.what())));
  } catch (const Error& error) {
    throw UnusableArgument(context + error.what());
  }
}

}  // namespace

/// The state of one attempt to call an overload. Its arrays are on the stack, and are left uninitialised for speed.
struct Overload::Frame {
  explicit Frame(Reading reading) : reader(reading) {}
  OPMUX_DETAIL_INLINE ~Frame() {
    for (size_t i = 0; i < values_to_destroy; ++i) values[i].~Value();
  }

  ArgumentReader reader;
  /// The number of values up to the last one that may own memory.
  size_t values_to_destroy = 0;
  /// For each argument of the schema, the caller's object, or null where the default applies.
  PyObject* objects[Schema::kMaxArguments];
  union {
    Value values[Schema::kMaxArguments];
  };
};

Overload::Overload(const Operator& op)
    : op_(&op),
      in_torch_(&TorchOperator::of(op)),
      results_(op.schema().results),
      gil_policy_(op.schema()),
      result_type_(named_tuple_type(op.schema())) {
  for (const Argument& argument : op.schema().arguments) {
    if (argument.is_out) outs_.push_back(parameters_.size());
    required_count_ += argument.has_default() || (argument.is_out && outs_.size() > 1) ? 0 : 1;
    positional_count_ += argument.keyword_only ? 0 : 1;
    parameters_.push_back({*argument.type, takes_tensor(*argument.type), argument.is_mutable, !argument.has_default(),
                           interned(argument.name), argument.has_default() ? argument.default_value() : Value()});
  }
  takes_out_ = !outs_.empty() || find_parameter(CallArguments::out_keyword) >= 0;
}

Py_ssize_t Overload::find_parameter(PyObject* keyword) const {
  const auto same =
      std::find_if(parameters_.begin(), parameters_.end(), [&](const Parameter& p) { return p.keyword == keyword; });
  if (same != parameters_.end()) return same - parameters_.begin();
  const std::string_view name = view_str(keyword);
  Py_ssize_t index = 0;
  for (const Argument& argument : op_->schema().arguments) {
    // `from_` stands for `from`, which cannot be written as a keyword argument.
    const bool is_escaped = !name.empty() && name.back() == '_' && name.substr(0, name.size() - 1) == argument.name;
    if (name == argument.name || (is_escaped && is_python_keyword(argument.name))) return index;
    ++index;
  }
  return -1;
}

bool Overload::bind_outs(PyObject* object, Frame& frame, std::string* why) const {
  const bool is_spread = outs_.size() > 1;
  if (is_spread && (!PyTuple_Check(object) || static_cast<size_t>(PyTuple_GET_SIZE(object)) != outs_.size())) {
    return refuse(why, "out must be a tuple of ", outs_.size(), " tensors");
  }
  for (size_t i = 0; i < outs_.size(); ++i) {
    PyObject* out = is_spread ? PyTuple_GET_ITEM(object, i) : object;
    if (std::exchange(frame.objects[outs_[i]], out) != nullptr) return refuse(why, "an output is given twice");
  }
  return true;
}

bool Overload::bind_keyword(PyObject* keyword, PyObject* object, Frame& frame, std::string* why) const {
  const Py_ssize_t index = find_parameter(keyword);
  if (index >= 0) {
    if (std::exchange(frame.objects[index], object) == nullptr) return true;
    return refuse(why, op_->schema().arguments[index].name, " is given twice");
  }
  // As in NumPy and torch, `out=` names the outputs whatever the schema calls them, and `out=None` is no `out`.
  if (view_str(keyword) == "out") {
    if (object == Py_None) return true;
    if (!outs_.empty()) return bind_outs(object, frame, why);
  }
  return why != nullptr && refuse(why, "there is no argument named ", view_str(keyword));
}

OPMUX_DETAIL_INLINE bool Overload::bind(const CallArguments& call, Frame& frame, std::string* why) const {
  if (call.positional_count > positional_count_) {
    return refuse(why, "it takes ", positional_count_, " positional argument", positional_count_ == 1 ? "" : "s",
                  ", but was given ", call.positional_count);
  }
  // Keywords that are written in source code are interned, and nearly always come in the schema's order.
  PyObject* const* given = call.objects;
  PyObject* const* keyword = call.keyword_count != 0 ? &PyTuple_GET_ITEM(call.keywords, 0) : nullptr;
  PyObject* const* keywords_end = keyword + call.keyword_count;
  PyObject** object = frame.objects;
  for (size_t left = call.positional_count; left > 0; --left) {
    *object++ = *given++;
    asm("");  // a call of memcpy would cost more than this loop
  }
  const Parameter* end = parameters_.data() + parameters_.size();
  for (const Parameter* parameter = parameters_.data() + call.positional_count; parameter != end; ++parameter) {
    const bool is_given = keyword != keywords_end && *keyword == parameter->keyword;
    if (!is_given && parameter->is_required) return bind_by_name(call, frame, why);
    *object++ = is_given ? *given++ : nullptr;
    keyword += is_given ? 1 : 0;
  }
  return keyword == keywords_end || bind_by_name(call, frame, why);
}

/// The general case: keywords in any order and spelling, and mistakes.
bool Overload::bind_by_name(const CallArguments& call, Frame& frame, std::string* why) const {
  std::fill(frame.objects + call.positional_count, frame.objects + parameters_.size(), nullptr);
  for (size_t i = 0; i < call.keyword_count; ++i) {
    if (!bind_keyword(PyTuple_GET_ITEM(call.keywords, i), call.objects[call.positional_count + i], frame, why))
      return false;
  }
  for (size_t i = call.positional_count; i < parameters_.size(); ++i) {
    if (frame.objects[i] == nullptr && parameters_[i].is_required)
      return refuse(why, "missing argument ", op_->schema().arguments[i].name);
  }
  return true;
}

OPMUX_DETAIL_INLINE Fit Overload::read(Frame& frame, std::string* why) const {
  Fit fit = Fit::Exact;
  size_t index = 0;
  try {
    for (const Parameter& parameter : parameters_) {
      PyObject* object = frame.objects[index];
      Value* place = &frame.values[index];
      if (object == nullptr) {
        new (place) Value(Value::borrow(parameter.default_value));
      } else if (BorrowedTensor* array = parameter.takes_tensor ? frame.reader.read_simple_array(object) : nullptr) {
        new (place) Value(value_of(*array));
      } else {
        new (place) Value;
        if (!parameter.takes_tensor) frame.values_to_destroy = index + 1;
        const Fit own = frame.reader.read(object, parameter.type, parameter.is_mutable, *place);
        if (own != Fit::Exact) fit = own;
        if (own == Fit::None) break;
      }
      ++index;
    }
    if (fit == Fit::None && why != nullptr) {
      explain(*why, op_->schema().arguments[index].name,
              frame.reader.explain(frame.objects[index], parameters_[index].type));
    }
  } catch (...) {
    rethrow_unreadable(*op_, op_->schema().arguments[index]);
  }
  return fit;
}

OPMUX_DETAIL_INLINE void Overload::dispatch(const Frame& frame, Value* results) const {
  frame.reader.note_writes(*op_, frame.values);  // before the call, since a kernel may write and then throw
  if (gil_policy_.releases(frame.reader.element_count())) {
    const GilRelease unlocked;
    return detail::dispatch(*op_, frame.values, results);
  }
  // Such a call is short, so it pays not to look for its device again.
  if (frame.reader.has_tensor() && !frame.reader.has_device_tensor())
    return detail::OperatorAccess::dispatch(*op_, static_cast<unsigned>(DeviceType::CPU), frame.values, results);
  detail::dispatch(*op_, frame.values, results);
}

OPMUX_DETAIL_INLINE Ref Overload::result(size_t index, Value& value, const Frame& frame) const {
  const Result& result = results_.data()[index];
  if (result.argument < 0) {
    return value.is_tensor() ? result_to_python(std::move(value).take_tensor(), frame.reader)
                             : result_to_python(std::move(value), *result.type, frame.reader);
  }
  PyObject* argument = frame.objects[result.argument];
  return argument != nullptr ? Ref::borrow(argument) : Ref::none();
}

OPMUX_DETAIL_INLINE Ref Overload::call_for_one_result(Frame& frame) const {
  Value value;
  dispatch(frame, &value);
  return results_.empty() ? Ref::none() : result(0, value, frame);
}

OPMUX_DETAIL_INLINE Ref Overload::finish(Frame& frame) const {
  if (frame.reader.has_torch_tensor()) return call_with_torch_tensors(frame);
  if (frame.reader.has_device_tensor()) return call_with_devices(frame);
  return results_.size() <= 1 ? call_for_one_result(frame) : call_for_any_results(frame);
}

template <Reading kReading, class Finish>
OPMUX_DETAIL_INLINE Ref Overload::choose(const Overloads& overloads, const CallArguments& call, Finish finish) {
  const auto may_bind = [&](const Overload& overload) { return overload.may_bind(call); };
  const Overload* first_converted = nullptr;
  const Overload* end = overloads.data() + overloads.size();
  for (const Overload* overload = overloads.data(); overload != end; ++overload) {
    if (!may_bind(*overload)) continue;
    Frame frame(kReading);
    const Fit fit = overload->bind(call, frame, nullptr) ? overload->read(frame, nullptr) : Fit::None;
    if (OPMUX_DETAIL_UNLIKELY(fit != Fit::Exact)) {
      if (fit == Fit::None || first_converted != nullptr) continue;
      first_converted = overload;
      if (std::any_of(overload + 1, end, may_bind)) continue;  // one of those may fit better
    }
    return finish(*overload, frame);
  }
  return first_converted != nullptr ? first_converted->read_again<kReading>(call, finish) : Ref();
}

template <Reading kReading, class Finish>
[[gnu::noinline]] Ref Overload::read_again(const CallArguments& call, Finish finish) const {
  Frame frame(kReading);
  return bind(call, frame, nullptr) && read(frame, nullptr) != Fit::None ? finish(*this, frame) : Ref();
}

Ref Overload::call_best(const Overloads& overloads, const CallArguments& call) {
  return choose<Reading::All>(overloads, call, [](const Overload& chosen, Frame& frame) __attribute__((always_inline)) {
    return chosen.finish(frame);
  });
}

std::pair<const Overload*, Ref> Overload::resolve_for_torch(const Overloads& overloads, const CallArguments& call) {
  const Overload* best = nullptr;
  Ref arguments = choose<Reading::ExceptTorch>(overloads, call, [&](const Overload& chosen, Frame& frame) {
    best = &chosen;
    return chosen.arguments_for_torch(frame);
  });
  return {best, std::move(arguments)};
}

Ref Overload::arguments_for_torch(Frame& frame) const {
  if (frame.reader.has_tensor() || !in_torch_->is_registered()) return {};
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (!means_something_to_torch(frame.values[i], parameters_[i].type.leaf())) return {};
  }
  return make_tuple(parameters_.size(), [&](size_t i) {
    return argument_for_torch(frame.objects[i], frame.values[i], parameters_[i].type);
  });
}

Ref Overload::resolve_without_arrays(const Overloads& overloads, const CallArguments& call) {
  return choose<Reading::NoArrays>(overloads, call, [](const Overload& chosen, Frame& frame) {
    const Ref arguments = make_tuple(chosen.parameters_.size(), [&](size_t i) {
      const Ref converted = argument_to_python(frame.values[i], chosen.parameters_[i].type);
      return Ref::steal(PyTuple_Pack(2, frame.objects[i] != nullptr ? frame.objects[i] : Py_None, converted.get()));
    });
    return Ref::steal(PyTuple_Pack(2, make_str(chosen.op().name()).get(), arguments.get()));
  });
}

std::string Overload::why_not(const CallArguments& call, Reading reading) const {
  Frame frame(reading);
  std::string why;
  if (bind(call, frame, &why)) read(frame, &why);
  return why;
}

[[gnu::noinline]] Ref Overload::call_with_torch_tensors(Frame& frame) const {
  const TorchCall torch_call(*op_, *in_torch_, frame.reader);
  return frame.reader.has_device_tensor() ? call_with_devices(frame) : call_for_any_results(frame);
}

/// The results are wrapped while the caller's stream is still current, so that wrapping needs no synchronisation.
[[gnu::noinline]] Ref Overload::call_with_devices(Frame& frame) const {
  std::optional<GpuCall> gpu_call;
  try {
    gpu_call.emplace(Span<const Value>(frame.values, parameters_.size()));
  } catch (Error& error) {
    detail::ErrorAccess::add_context(error, op_->name(), {});
    throw;
  }
  return call_for_any_results(frame);
}

Ref Overload::call_for_any_results(Frame& frame) const {
  const size_t count = results_.size();
  detail::SmallVector<Value> results(count);
  dispatch(frame, results.data());
  if (frame.reader.gives_torch_tensors() && in_torch_->is_registered())
    torch::separate_results(op_->schema(), {frame.values, parameters_.size()}, results, false);
  if (count <= 1) return count == 0 ? Ref::none() : result(0, results[0], frame);
  Ref tuple = make_tuple(count, [&](size_t i) { return result(i, results[i], frame); });
  if (!result_type_) return tuple;
  const Ref items = Ref::steal(PyTuple_Pack(1, tuple.get()));
  return Ref::steal(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(result_type_.get()), items.get(), nullptr));
}

}  // namespace opmux::python
