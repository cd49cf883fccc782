// Conversions between typed and boxed calls. They are instantiated once for each distinct C++ signature, which is much
// of a library's compile time. So code that depends on only one type is a separate function, and is never inlined.
#pragma once

#include <opmux/detail/signature.h>
#include <opmux/detail/small_vector.h>
#include <opmux/operator.h>
#include <opmux/value.h>

#include <new>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

namespace opmux::detail {

template <class T>
inline constexpr bool kHasSpan = kIsSpan<T>;
template <class T>
inline constexpr bool kHasSpan<std::optional<T>> = kHasSpan<T>;

/// Converts a Value to the C++ parameter type `T`, and owns any memory that the parameter points into.
template <class T, bool = kHasSpan<T>>
class Unboxed {
 public:
  explicit Unboxed(const Value& value) : value_(value.to<T>()) {}
  const T& get() const { return value_; }

 private:
  T value_;
};

template <>
class Unboxed<Tensor> {
 public:
  explicit Unboxed(const Value& value) : tensor_(&value.tensor()) {}
  const Tensor& get() const { return *tensor_; }

 private:
  const Tensor* tensor_;
};

/// Borrows the Value's reference, so the optional is never destroyed.
template <>
class Unboxed<std::optional<Tensor>> {
  using Optional = std::optional<Tensor>;

 public:
  __attribute__((noinline)) explicit Unboxed(const Value& value) {
    auto* optional = new (storage_) Optional();
    if (!value.is_none()) optional->emplace(TensorAccess::adopt(&TensorAccess::impl(value.tensor())));
  }
  const Optional& get() const { return *std::launder(reinterpret_cast<const Optional*>(storage_)); }

 private:
  alignas(Optional) unsigned char storage_[sizeof(Optional)];
};

template <class T>
class Unboxed<std::optional<T>, true> {
 public:
  __attribute__((noinline)) explicit Unboxed(const Value& value) {
    if (!value.is_none()) held_.emplace(value);
  }
  Unboxed(const Unboxed&) = default;
  __attribute__((noinline)) ~Unboxed() = default;
  std::optional<T> get() const { return held_ ? std::optional<T>(held_->get()) : std::nullopt; }

 private:
  std::optional<Unboxed<T>> held_;
};

template <class T, bool = kHasSpan<T>>
struct UnboxedItems {
  explicit UnboxedItems(Span<const Value> values) {
    items.reserve(values.size());
    for (const Value& value : values) items.push_back(value.to<T>());
  }

  SmallVector<T> items;
};

/// Nested lists point into their holders, which therefore must not move.
template <class T>
struct UnboxedItems<T, true> {
  explicit UnboxedItems(Span<const Value> values) {
    holders.reserve(values.size());
    for (const Value& value : values) holders.push_back(Unboxed<T>(value));
    point_into_holders();
  }
  UnboxedItems(const UnboxedItems& other) : holders(other.holders) { point_into_holders(); }

  void point_into_holders() {
    for (const Unboxed<T>& holder : holders) items.push_back(holder.get());
  }

  SmallVector<Unboxed<T>> holders;
  SmallVector<T> items;
};

template <class T>
class Unboxed<Span<const T>, true> {
 public:
  __attribute__((noinline)) explicit Unboxed(const Value& value) : list_(value.list()) {}
  Unboxed(const Unboxed&) = default;
  __attribute__((noinline)) ~Unboxed() = default;
  Span<const T> get() const { return list_.items; }

 private:
  UnboxedItems<T> list_;
};

/// Boxes an argument without counting references to its tensor, or copying its text. The result must not outlive
/// `argument`.
template <class T>
OPMUX_DETAIL_INLINE Value borrow(const T& argument) {
  if constexpr (std::is_same_v<T, Tensor>) {
    return Value::borrow(argument);
  } else if constexpr (std::is_same_v<T, std::optional<Tensor>>) {
    return argument ? Value::borrow(*argument) : Value();
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return borrow_text(argument);
  } else if constexpr (std::is_same_v<T, std::optional<std::string_view>>) {
    return argument ? borrow_text(*argument) : Value();
  } else {
    return Value(argument);
  }
}

/// An out-of-line borrow(), for cold paths.
template <class T>
__attribute__((noinline)) Value box_argument(const T& argument) {
  return borrow(argument);
}

/// A reference to an argument that can be boxed later. Unlike a Value, it is trivial to create and to destroy.
class Boxable {
 public:
  template <class T>
  Boxable(const T& argument) : argument_(&argument), box_(&box_as<T>) {}
  Value box() const { return box_(argument_); }

 private:
  template <class T>
  static Value box_as(const void* argument) {
    return box_argument(*static_cast<const T*>(argument));
  }

  const void* argument_;
  Value (*box_)(const void*);
};

template <class T>
inline constexpr size_t kResultCount = 1;
template <>
inline constexpr size_t kResultCount<void> = 0;
template <class... Ts>
inline constexpr size_t kResultCount<std::tuple<Ts...>> = sizeof...(Ts);

/// A kernel's result, without a destructor. The function that receives it must call take(), so that its many callers
/// need no code to destroy the result.
template <class T>
union PendingResult {
  ~PendingResult() {}  // NOLINT(modernize-use-equals-default): in a union, that would delete it
  T take() {
    T taken = std::move(value);
    value.~T();  // NOLINT(bugprone-use-after-move)
    return taken;
  }

  T value;
};

template <class T>
using Handed = PendingResult<T>;

template <class Return>
__attribute__((noinline)) void box_results(PendingResult<Return>&& pending, Value* results) {
  Return returned = pending.take();
  if constexpr (kIsTuple<Return>) {
    std::apply([&](auto&... each) { ((*results++ = Value(std::move(each))), ...); }, returned);
  } else {
    *results = Value(std::move(returned));
  }
}

template <class Return, size_t... I>
Return unbox_results(const Value* results, std::index_sequence<I...> /*indices*/) {
  if constexpr (kIsTuple<Return>) {
    return Return(results[I].template to<std::tuple_element_t<I, Return>>()...);
  } else if constexpr (!std::is_void_v<Return>) {
    return results->to<Return>();
  }
}

OPMUX_DETAIL_COLD inline void box_and_dispatch(const Operator& op, Span<const Boxable> arguments, Value* results) {
  SmallVector<Value, 16> boxed;
  for (const Boxable& argument : arguments) boxed.push_back(argument.box());
  dispatch(op, boxed.data(), results);
}

template <class Return>
OPMUX_DETAIL_COLD Return dispatch_boxed(const Operator& op, std::initializer_list<Boxable> arguments) {
  Value results[kResultCount<Return> + 1];
  box_and_dispatch(op, arguments, results);
  return unbox_results<Return>(results, std::make_index_sequence<kResultCount<Return>>());
}

template <class Signature>
struct Boxing;

template <class Return, class... Arguments>
struct Boxing<Return(Arguments...)> {
  /// Calls `function(leading..., unboxed arguments...)`.
  template <size_t... I, class Function, class... Leading>
  static OPMUX_DETAIL_INLINE void call_unboxed(std::index_sequence<I...> /*indices*/, const Function& function,
                                               [[maybe_unused]] const Value* arguments, [[maybe_unused]] Value* results,
                                               const Leading&... leading) {
    if constexpr (std::is_void_v<Return>) {
      function(leading..., Unboxed<std::decay_t<Arguments>>(arguments[I]).get()...);
    } else {
      box_results<Return>({function(leading..., Unboxed<std::decay_t<Arguments>>(arguments[I]).get()...)}, results);
    }
  }

  static void call_typed(ErasedFunction typed, const Operator& op, const Value* arguments, Value* results) {
    const auto function = reinterpret_cast<Return (*)(const Operator&, Arguments...)>(typed);
    call_unboxed(std::index_sequence_for<Arguments...>(), function, arguments, results, op);
  }

  OPMUX_DETAIL_COLD static Return call_boxed(const Operator& op, Arguments... arguments) {
    return dispatch_boxed<Return>(op, {Boxable(arguments)...});
  }
};

/// A cast is not a constant expression. Tables hold this function instead, and so need no code to run at load.
template <class Function, Function* Pointer>
ErasedFunction erased() {
  return reinterpret_cast<ErasedFunction>(Pointer);
}

template <class Signature>
inline constexpr Adapters kAdapters = {
    &Boxing<Signature>::call_typed,
    &erased<decltype(Boxing<Signature>::call_boxed), &Boxing<Signature>::call_boxed>,
};

}  // namespace opmux::detail
