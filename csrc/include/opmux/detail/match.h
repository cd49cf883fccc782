// Matches the arguments of a call against what the operator declares, and binds the names of dtypes and dimensions.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/boxing.h>
#include <opmux/detail/declaration.h>
#include <opmux/kernel_inputs.h>
#include <opmux/meta.h>
#include <opmux/operator.h>

#include <atomic>
#include <initializer_list>
#include <tuple>
#include <utility>
#include <vector>

namespace opmux::detail {

class OutputBinder;
struct Traced;

/// The arguments or the results of a call, which is either real or traced.
struct CallValues {
  CallValues(Span<const Value> values) : real(values.data()) {}
  CallValues(Span<const Traced> values) : traced(values.data()) {}

  const Value* real = nullptr;
  const Traced* traced = nullptr;
};

/// The values that one call gives to the names in a declaration. `arguments` are in the order of the schema, and must
/// outlive the Match. An argument that the declaration does not name may be None, or left off the end.
class Match {
 public:
  /// Throws for arguments that do not fit. `kernel` has an entry for each name in `dtypes`.
  OPMUX_API Match(const Operator& op, Span<const Value> arguments, Span<const KernelDTypes> kernel = {});
  /// Checks dtypes and shapes alone.
  Match(const Operator& op, Span<const Traced> arguments);
  __attribute__((noinline)) ~Match() = default;
  /// Checks strides, `require` and `constants`, as the first constructor does. No size may be symbolic.
  void check_conditions();

  /// Counts the built dtypes of the kernel in the order of DType, with the last parameter varying fastest.
  size_t instance() const { return instance_; }
  /// With the constants as further parameters: where the call's number is among those that were compiled.
  OPMUX_API size_t instance(Span<const uint32_t> compiled) const;

  /// Sets each output that the arguments determine.
  OPMUX_API void set_outputs(OutputBinder& outputs);
  void set_outputs(Meta& meta, const OutputBinder* outputs = nullptr);
  /// Checks the results that a kernel or a shape function made.
  OPMUX_API void check_results(Span<const Value> results);
  void check_results(Span<const Traced> results);

  /// The greatest value that a data-dependent size may have, if it has a bound.
  std::optional<Dim> bound_of(const DataDependentSize& size) const;
  /// Gives the data-dependent sizes these values, and checks them against their bounds.
  OPMUX_API void decide(Span<const Dim> sizes);
  OPMUX_API void decide_greatest();

  /// Appends the dimensions that have a value, and the constants.
  void add_scalars(SmallVector<NamedScalar>& scalars) const;

 private:
  /// An argument, or an item of a list.
  struct Source {
    const char* name = nullptr;
    int64_t item = -1;

    friend std::string to_string(Source source) {
      return source.item < 0 ? source.name : concat(source.name, "[", source.item, "]");
    }
  };

  template <class T>
  struct Binding {
    bool is_bound() const { return source.name != nullptr; }

    T value{};
    Source source;
  };

  /// The Scope in which the declaration's expressions are evaluated.
  class Names;

  // match.cpp
  template <class Boxed>
  void bind_arguments(Span<const Boxed> arguments);
  template <class Boxed>
  void match_all(Span<const DeclaredTensor> declared, Span<const Boxed> values);
  template <class Boxed>
  void match_single_shapes(Span<const DeclaredTensor> declared, Span<const Boxed> values);
  template <class Boxed>
  void match_extensions(Span<const DeclaredTensor> declared, Span<const Boxed> values);
  template <class AnyTensor>
  void match(const DeclaredTensor& declared, const AnyTensor& tensor, Source source);
  void match_like(const Like& like, const TensorMeta& tensor, Source source);
  void choose_dtypes();

  void match_dtype(const DeclaredTensor& declared, DType dtype, Source source);
  void match_fallback(size_t index, DType dtype, Source source);
  void bind_dtype(size_t index, DType dtype, Source source);
  void bind_fallbacks();
  DType dtype_of(const DeclaredTensor& declared) const;
  DTypeSet choices(size_t index) const;

  template <class Sizes>
  bool match_shape(const DeclaredShape& shape, Sizes sizes, Source source);
  void match_alternatives(Span<const DeclaredShape> shapes, Span<const Dim> sizes, Source source);
  template <class Sizes>
  bool match_leading(Sizes sizes, Source source);
  bool match_size(const Expression& size, Dim actual, Source source);
  bool match_stride(const Expression& stride, Dim actual, Source source);
  bool match_arithmetic(const Expression& size, Dim actual, Source source);
  bool solve(const Expression& size, const Expression& unknown, Dim actual, Source source);
  bool holds(Condition condition) const;
  Dim value_of(const Expression& size) const;
  DimVector sizes_of(const DeclaredTensor& result) const;
  std::string describe(Span<const DeclaredShape> shapes, Source source, bool are_strides = false) const;
  void check_bounds() const;

  // match_strides.cpp
  void check_strides(Span<const DeclaredTensor> declared, CallValues values);
  bool match_strides(Span<const DeclaredShape> alternatives, const TensorMeta& tensor, Source source);
  DimVector strides_of(const DeclaredTensor& result, Span<const Dim> sizes) const;
  bool accepts_strides(const DeclaredTensor& result, const Tensor* given);

  // match_conditions.cpp
  void check(const Requirement& requirement) const;
  size_t choice_of(const DeclaredConstant& constant) const;
  bool has_dtypes_of(size_t instance) const;
  void note_instance(size_t instance) const;

  const Operator& op_;
  const Declaration& declaration_;
  CallValues arguments_;
  Span<const KernelDTypes> kernel_;
  SmallVector<Binding<DType>, 4> dtypes_;
  SmallVector<Binding<Dim>, 8> dimensions_;
  Binding<DimVector> leading_;
  /// The numbers of the call's combination of dtypes, and of constants.
  size_t instance_ = 0;
  size_t constants_ = 0;
  /// A size that could not be matched yet because a name had no value, and whether a name has got one since.
  const Expression* postponed_ = nullptr;
  bool can_resume_ = false;
  /// Whether another alternative is left, so that a symbolic size need not fit this one.
  bool is_tentative_ = false;
};

// For most declarations, a wrapper recognises the common, valid call with a condition that the generator writes for it
// (emit/cpp/inline_match.py). The condition has checked the rank before it reads a dimension with one of these.

OPMUX_DETAIL_INLINE int64_t size_at(const Tensor& tensor, int64_t dim) {
  const TensorImpl& impl = TensorAccess::impl(tensor);
  return impl.sizes[dim < 0 ? impl.ndim + dim : dim];
}

OPMUX_DETAIL_INLINE int64_t stride_at(const Tensor& tensor, int64_t dim) {
  const TensorImpl& impl = TensorAccess::impl(tensor);
  return impl.strides()[dim < 0 ? impl.ndim + dim : dim];
}

/// What `...` stands for, in a shape that names so many dimensions before and after it.
inline Span<const int64_t> sizes_between(const Tensor& tensor, size_t before, size_t after) {
  return {tensor.sizes().data() + before, tensor.sizes().size() - before - after};
}

OPMUX_API SmallVector<int64_t> join_sizes(Span<const int64_t> before, Span<const int64_t> between,
                                          Span<const int64_t> after);

inline bool is_aligned(const Tensor& tensor, uint32_t alignment) {
  return reinterpret_cast<uintptr_t>(TensorAccess::impl(tensor).data) % alignment == 0;
}

/// For a call that the condition did not recognise. Throws if it does not fit, and else sets the `outputs`, if any.
OPMUX_API OPMUX_DETAIL_COLD void match_in_full(const Operator& op, Span<const KernelDTypes> kernel,
                                               Span<const Boxable> arguments, OutputBinder* outputs = nullptr);
OPMUX_API OPMUX_DETAIL_COLD void check_results_in_full(const Operator& op, Span<const Boxable> arguments,
                                                       Span<const Boxable> results);

// Other generated code reaches the runtime through the templates below. It passes std::nullopt for an argument that
// does not matter, so that operators share a few instances, and each has little code of its own.

template <size_t Count, bool HasList>
struct BoxedArguments {
  template <class... Arguments>
  OPMUX_DETAIL_INLINE explicit BoxedArguments(const Arguments&... arguments) : values{borrow(arguments)...} {}
  /// Of all that a declaration can name, only a list owns memory.
  ~BoxedArguments() {
    if constexpr (HasList) {
      for (Value& value : values) value.~Value();
    }
  }

  union {
    Value values[Count > 0 ? Count : 1];
  };
};

/// A Match that holds its arguments.
template <size_t Count, bool HasList>
class MatchedCall : BoxedArguments<Count, HasList>, public Match {
 public:
  template <class... Arguments>
  OPMUX_DETAIL_INLINE MatchedCall(const Operator& op, Span<const KernelDTypes> kernel, const Arguments&... arguments)
      : BoxedArguments<Count, HasList>(arguments...), Match(op, Span<const Value>(this->values, Count), kernel) {}
};

template <class... Arguments>
__attribute__((noinline)) MatchedCall<sizeof...(Arguments), (kHasSpan<Arguments> || ...)> match_arguments(
    const Operator& op, Span<const KernelDTypes> kernel, const Arguments&... arguments) {
  return {op, kernel, arguments...};
}

template <class Return>
__attribute__((noinline)) Return checked_results(Match& match, Handed<Return>&& handed) {
  Return returned = handed.take();
  if constexpr (kIsTuple<Return>) {
    std::apply([&](const auto&... each) { match.check_results({borrow(each)...}); }, returned);
  } else {
    match.check_results({borrow(returned)});
  }
  return returned;
}

/// For `contiguous: copy`: the tensor itself if it is contiguous and aligned, and else a copy.
OPMUX_API Tensor contiguous_input(const Tensor& tensor, uint32_t alignment);

template <class T>
auto contiguous_input(const T& argument, uint32_t alignment) {
  using Copy = decltype(contiguous_input(std::declval<typename T::value_type>(), alignment));
  if constexpr (kIsOptional<T>) {
    return argument ? std::optional<Copy>(contiguous_input(*argument, alignment)) : std::nullopt;
  } else {
    std::vector<Copy> copies;
    for (const auto& item : argument) copies.push_back(contiguous_input(item, alignment));
    return copies;
  }
}

/// Fills an output that has data-dependent sizes from the beginning of the larger tensor that the kernel wrote.
OPMUX_API void copy_beginning(const Tensor& to, const Tensor& from);

/// An operator that is found at its first use. Unlike a static reference, it needs no guard.
class NamedOperator {
 public:
  explicit constexpr NamedOperator(const char* name) : name_(name) {}

  const Operator& get() {
    const Operator* op = op_.load(std::memory_order_acquire);
    return OPMUX_DETAIL_UNLIKELY(op == nullptr) ? find() : *op;
  }

 private:
  OPMUX_DETAIL_COLD const Operator& find() {
    const Operator& op = find_operator(name_);
    op_.store(&op, std::memory_order_release);
    return op;
  }

  const char* name_;
  std::atomic<const Operator*> op_{nullptr};
};

/// `arguments` has a value for each of the schema's.
OPMUX_API KernelInputs declared_inputs(const Operator& op, Span<const Value> arguments, Span<const NamedScalar> more);
OPMUX_API std::vector<Tensor> declared_results(const Operator& op, Span<const Value> arguments,
                                               Span<const Dim> decided);
/// All that a wrapper for Meta does, its checks included.
OPMUX_API std::vector<Tensor> declared_results_on_meta(const Operator& op, Span<const Value> arguments);

template <class Return, size_t... I>
Return unpack_results([[maybe_unused]] std::vector<Tensor>&& results, std::index_sequence<I...> /*indices*/) {
  return Return(std::move(results[I])...);
}

/// Implements `<name>_inputs`.
template <class... Arguments>
__attribute__((noinline)) KernelInputs inputs_of(NamedOperator& op, Span<const NamedScalar> more,
                                                 const Arguments&... arguments) {
  return declared_inputs(op.get(), std::initializer_list<Value>{borrow(arguments)...}, more);
}

/// Implements `<name>_results`. `decided` are the data-dependent sizes.
template <class Return, class... Arguments>
__attribute__((noinline)) Return results_of(NamedOperator& op, Span<const Dim> decided, const Arguments&... arguments) {
  return unpack_results<Return>(declared_results(op.get(), std::initializer_list<Value>{borrow(arguments)...}, decided),
                                std::make_index_sequence<kResultCount<Return>>());
}

template <class Return, class... Arguments>
OPMUX_DETAIL_COLD Return results_on_meta(const Operator& op, const Arguments&... arguments) {
  return unpack_results<Return>(declared_results_on_meta(op, std::initializer_list<Value>{box_argument(arguments)...}),
                                std::make_index_sequence<kResultCount<Return>>());
}

}  // namespace opmux::detail
