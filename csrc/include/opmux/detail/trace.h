// Runs an operator's declaration and shape function on symbolic sizes, for a tracer such as torch.compile.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/boxing.h>
#include <opmux/meta.h>

#include <optional>
#include <vector>

namespace opmux::detail {

/// An argument of a traced call. Its schema type decides which members are used.
struct Traced {
  bool is_present = false;
  bool is_list = false;
  /// A tensor, or the items of a list of them. `tensors` has those that are present.
  std::vector<std::optional<TensorMeta>> items;
  std::vector<TensorMeta> tensors;
  /// A SymInt, or the items of a list of them.
  std::vector<Dim> sizes;
  /// Anything else.
  Value value;
};

struct TracedResult {
  DimVector sizes;
  /// Empty for contiguous ones.
  DimVector strides;
  DType dtype;
};

/// The owner of a traced call's symbols.
class Tracer {
 public:
  /// A size's present value, without specializing the trace. Empty for a data-dependent size.
  virtual std::optional<int64_t> hint(Dim size) = 0;
  /// A symbol for a size that depends on a tensor's data.
  virtual Dim new_size(std::optional<Dim> bound) = 0;

 protected:
  ~Tracer() = default;
};

/// Throws as a real call would, except for what it says of contiguity, alignment and overlap. Returns one item for each
/// result of the schema. It is empty if the result is a mutable argument, or if neither a declaration nor a shape
/// function describes it.
OPMUX_API std::vector<std::optional<TracedResult>> trace(const Operator& op, Span<const Traced> arguments,
                                                         Tracer& tracer);

/// The device that the call would run on.
OPMUX_API Device traced_device(const Operator& op, Span<const Traced> arguments);

template <class T>
inline constexpr bool kIsSymbolic = std::is_same_v<T, TensorMeta> || std::is_same_v<T, Dim>;
template <class T>
inline constexpr bool kIsSymbolic<std::optional<T>> = kIsSymbolic<T>;
template <class T>
inline constexpr bool kIsSymbolic<Span<const T>> = kIsSymbolic<T>;

/// Converts a traced argument to the parameter type `T` of a shape function.
template <class T, bool = kIsSymbolic<T>>
struct Untraced : Unboxed<T> {
  explicit Untraced(const Traced& argument) : Unboxed<T>(argument.value) {}
};

template <class T>
class Untraced<T, true> {
 public:
  explicit Untraced(const Traced& argument) : argument_(&argument) {}

  T get() const {
    if constexpr (kIsOptional<T>) {
      return argument_->is_present ? T(Untraced<typename T::value_type>(*argument_).get()) : std::nullopt;
    } else if constexpr (std::is_same_v<T, TensorMeta>) {
      return argument_->tensors.front();
    } else if constexpr (std::is_same_v<T, Dim>) {
      return argument_->sizes.front();
    } else if constexpr (std::is_same_v<T, Span<const TensorMeta>>) {
      return argument_->tensors;
    } else if constexpr (std::is_same_v<T, Span<const Dim>>) {
      return argument_->sizes;
    } else {
      return argument_->items;
    }
  }

 private:
  const Traced* argument_;
};

/// Instantiated once for each distinct signature of a shape function.
template <class Signature>
struct Tracing;

template <class Return, class... Parameters>
struct Tracing<Return(Meta&, Parameters...)> {
  OPMUX_DETAIL_COLD static void call(ErasedFunction function, Meta& meta, const Traced* const* inputs) {
    call_with(std::index_sequence_for<Parameters...>(), function, meta, inputs);
  }

  template <size_t... I>
  static void call_with(std::index_sequence<I...> /*indices*/, ErasedFunction function, Meta& meta,
                        [[maybe_unused]] const Traced* const* inputs) {
    reinterpret_cast<Return (*)(Meta&, Parameters...)>(function)(
        meta, Untraced<std::decay_t<Parameters>>(*inputs[I]).get()...);
  }
};

}  // namespace opmux::detail
