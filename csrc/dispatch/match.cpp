// Matches a call against its operator's declaration. One walk serves real tensors and traced ones with symbolic sizes.
//
// The walk visits each declared tensor in order. The first use of a dtype's or a dimension's name binds it, and each
// later use must agree. A size such as `H*D` is solved if one name in it is unknown, and else waits for another pass.
//
// For most declarations that is all. An extended one goes on, with every size that has one shape known: to alternative
// shapes and `like`, here; to strides, in match_strides.cpp; and to `require` and `constants`, in match_conditions.cpp.
#include <opmux/detail/outputs.h>

#include <algorithm>

#include "kernel.h"
#include "match_internal.h"

namespace opmux::detail {
namespace {

DType first_of(DTypeSet set) { return static_cast<DType>(__builtin_ctz(set)); }

/// Such as "float16, float32 or float64".
std::string listing(DTypeSet set) {
  std::string text;
  for (; set != 0; set &= set - 1)
    append(text, concat(text.empty() ? "" : size_of(set) == 1 ? " or " : ", ", first_of(set)));
  return text;
}

Dim size_in(const Value& value) { return value.to<int64_t>(); }
Dim size_in(const Traced& traced) { return traced.sizes.empty() ? size_in(traced.value) : traced.sizes.front(); }
DType dtype_in(const Value& value) { return value.to<DType>(); }
DType dtype_in(const Traced& traced) { return dtype_in(traced.value); }

template <class Name>
OPMUX_DETAIL_INLINE void check_memory(const DeclaredTensor& declared, const Tensor& tensor, Name name) {
  OPMUX_CHECK(!declared.contiguous || tensor.is_contiguous(), name, " has shape ", tensor.sizes(), " and strides ",
              tensor.strides(), ", expected a contiguous tensor");
  const auto excess = reinterpret_cast<uintptr_t>(TensorAccess::impl(tensor).data) & (declared.alignment - 1);
  OPMUX_CHECK(excess == 0 || tensor.numel() == 0 || declared.is_copied, name, " starts ", excess,
              " bytes past a multiple of ", declared.alignment, ", expected an aligned tensor");
}

/// A name has no value if it stands only in an empty list, or in a product with zero.
[[noreturn]] OPMUX_DETAIL_COLD void fail_undetermined(const char* name) {
  fail("these arguments do not determine ", name);
}

}  // namespace

// Shapes

template <class Sizes>
OPMUX_DETAIL_INLINE bool Match::match_shape(const DeclaredShape& shape, Sizes sizes, Source source) {
  if (!fits_rank(shape, sizes.size())) return false;
  const size_t named = shape.sizes.size();
  const size_t leading = sizes.size() - named;
  if (shape.ellipsis >= 0 && !match_leading(Sizes(sizes.data() + shape.ellipsis, leading), source)) return false;
  for (size_t i = 0; i < named; ++i) {
    if (!match_size(*shape.sizes.data()[i], sizes.data()[dimension_of(shape, i, sizes.size())], source)) return false;
  }
  return true;
}

template <class Sizes>
bool Match::match_leading(Sizes sizes, Source source) {
  if (!leading_.is_bound()) {
    for (const Dim size : sizes) leading_.value.push_back(size);
    leading_.source = source;
    return true;
  }
  if (sizes.size() != leading_.value.size()) return false;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!holds(leading_.value.data()[i] == sizes.data()[i])) return false;
  }
  return true;
}

OPMUX_DETAIL_INLINE bool Match::match_size(const Expression& size, Dim actual, Source source) {
  if (!size.is_name()) return match_arithmetic(size, actual, source);
  Binding<Dim>& dimension = dimensions_.data()[size.integer];
  if (dimension.is_bound()) return holds(dimension.value == actual);
  dimension = {actual, source};
  can_resume_ |= postponed_ != nullptr;
  return true;
}

bool Match::match_stride(const Expression& stride, Dim actual, Source source) {
  return match_size(stride, actual, source);
}

OPMUX_DETAIL_INLINE bool Match::holds(Condition condition) const {
  return is_tentative_ ? is_known_true(condition) : expect(condition);
}

void Match::match_alternatives(Span<const DeclaredShape> shapes, Span<const Dim> sizes, Source source) {
  const auto has_rank = [&](const DeclaredShape& shape) { return fits_rank(shape, sizes.size()); };
  const auto dimensions = dimensions_;
  const auto leading = leading_;
  for (const DeclaredShape& shape : shapes) {
    is_tentative_ = std::any_of(&shape + 1, shapes.end(), has_rank);
    bool fits = true;
    do {
      postponed_ = nullptr;
      can_resume_ = false;
      fits = match_shape(shape, sizes, source);
    } while (fits && can_resume_);
    is_tentative_ = false;
    if (fits && postponed_ == nullptr) return;
    dimensions_ = dimensions;
    leading_ = leading;
  }
  fail(source, " has shape ", sizes, ", expected ", describe(shapes, source));
}

OPMUX_DETAIL_INLINE Dim Match::value_of(const Expression& size) const {
  // Most sizes are a bare name or number, which need no call of the evaluator.
  if (size.kind == Expression::Kind::Integer) return size.integer;
  const Names names(*this);
  const ExpressionValue value = size.is_name() ? names.value_of(size) : evaluate(size, names);
  if (OPMUX_DETAIL_UNLIKELY(!value.is_known())) {
    const auto is_unknown = [&](const Expression& node) {
      return node.is_from_call() && !names.value_of(node).is_known();
    };
    fail_undetermined(names.text_of(*std::find_if(size.begin(), size.end(), is_unknown)));
  }
  return *value.get<Dim>();
}

[[gnu::noinline]] bool Match::match_arithmetic(const Expression& size, Dim actual, Source source) {
  if (size.kind == Expression::Kind::Integer) return holds(actual == size.integer);
  const auto is_unknown = [&](const Expression& node) {
    return node.is_name() && !dimensions_[node.integer].is_bound();
  };
  const Expression* unknown = std::find_if(size.begin(), size.end(), is_unknown);
  if (unknown != size.end() && unknown->kind == Expression::Kind::LinearName &&
      std::none_of(unknown + 1, size.end(), is_unknown)) {
    return solve(size, *unknown, actual, source);
  }
  // An `if` may have no need of the unknown names.
  const ExpressionValue value = evaluate(size, Names(*this));
  if (value.is_known()) return holds(*value.get<Dim>() == actual);
  postponed_ = &size;
  return true;
}

/// The size is `slope * unknown + offset`, and its values at 0 and 1 give those two.
bool Match::solve(const Expression& size, const Expression& unknown, Dim actual, Source source) {
  const ExpressionValue at_zero = evaluate(size, Names(*this, 0));
  if (!at_zero.is_known()) {
    postponed_ = &size;
    return true;
  }
  const Dim offset = *at_zero.get<Dim>();
  const Dim slope = *evaluate(size, Names(*this, 1)).get<Dim>() - offset;
  if (!holds(slope != 0)) return holds(actual == offset);
  if (!holds((actual - offset) % slope == 0)) return false;
  const Dim value = (actual - offset) / slope;
  return holds(value >= 0) && match_size(unknown, value, source);
}

OPMUX_DETAIL_INLINE DimVector Match::sizes_of(const DeclaredTensor& result) const {
  if (OPMUX_DETAIL_UNLIKELY(result.like.shape)) return tensor_in(arguments_, result.like.argument).sizes();
  const DeclaredShape& shape = *result.shape;
  DimVector sizes;
  for (size_t i = 0; i <= shape.sizes.size(); ++i) {
    if (static_cast<int64_t>(i) == shape.ellipsis) {
      if (!leading_.is_bound()) fail_undetermined("...");
      for (const Dim size : leading_.value) sizes.push_back(size);
    }
    if (i < shape.sizes.size()) sizes.push_back(value_of(*shape.sizes[i]));
  }
  for (const Dim size : sizes) {
    OPMUX_CHECK(expect(size >= 0), result.name, " would have shape ", sizes, ", from ", describe({&shape, 1}, {}));
  }
  return sizes;
}

/// Such as "[K, N] with K = 4 (from a)": the shapes, and those of their names that others than `source` have bound.
OPMUX_DETAIL_COLD std::string Match::describe(Span<const DeclaredShape> shapes, Source source, bool are_strides) const {
  std::string texts;
  bool has_leading = false;
  SmallVector<bool> is_used(dimensions_.size(), false);
  for (const DeclaredShape& shape : shapes) {
    texts += concat(texts.empty() ? "" : " or ", shape.text);
    has_leading |= shape.ellipsis >= 0 && !are_strides;
    for (const Expression* size : shape.sizes) {
      if (size == nullptr) continue;
      for (const Expression& node : *size) {
        if (node.is_name()) is_used[node.integer] = true;
      }
    }
  }
  std::string values;
  const auto add = [&](const char* name, const auto& binding) {
    const Source from = binding.source;
    const bool is_own = from.name == source.name && from.item == source.item;
    if (!binding.is_bound() || (is_own && !are_strides)) return;
    values += concat(values.empty() ? " with " : ", ", name, " = ", binding.value);
    if (from.name != name && !is_own) values += concat(" (from ", from, ")");
  };
  if (has_leading) add("...", leading_);
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    if (is_used[i]) add(declaration_.dimensions[i].name, dimensions_[i]);
  }
  return texts + values;
}

// The walk over the arguments, dtypes and outputs

Match::Match(const Operator& op, Span<const Value> arguments, Span<const KernelDTypes> kernel)
    : op_(op), declaration_(*op.schema().declaration), arguments_(arguments), kernel_(kernel) {
  bind_arguments(arguments);
  if (OPMUX_DETAIL_UNLIKELY(declaration_.is_extended)) check_conditions();
  choose_dtypes();
}

Match::Match(const Operator& op, Span<const Traced> arguments)
    : op_(op), declaration_(*op.schema().declaration), arguments_(arguments) {
  bind_arguments(arguments);
}

void Match::check_results(Span<const Value> results) {
  match_all(declaration_.results, results);
  if (OPMUX_DETAIL_UNLIKELY(declaration_.is_extended)) {
    check_bounds();
    check_strides(declaration_.results, results);
  }
}

void Match::check_results(Span<const Traced> results) {
  match_all(declaration_.results, results);
  check_bounds();
}

template <class Boxed>
OPMUX_DETAIL_INLINE void Match::bind_arguments(Span<const Boxed> arguments) {
  const auto is_given = [&](int32_t index) { return index >= 0 && is_present(arguments[index]); };
  for (const DimensionName& name : declaration_.dimensions) {
    dimensions_.push_back({});
    if (is_given(name.argument)) dimensions_.back() = {size_in(arguments[name.argument]), {name.name}};
  }
  for (const DTypeName& name : declaration_.dtypes) {
    dtypes_.push_back({});
    if (is_given(name.argument)) bind_dtype(dtypes_.size() - 1, dtype_in(arguments[name.argument]), {name.name});
  }
  match_all(declaration_.arguments, arguments);
  if (OPMUX_DETAIL_UNLIKELY(declaration_.is_extended)) bind_fallbacks();
}

template <class Boxed>
OPMUX_DETAIL_INLINE void Match::match_all(Span<const DeclaredTensor> declared, Span<const Boxed> values) {
  match_single_shapes(declared, values);
  if (OPMUX_DETAIL_UNLIKELY(declaration_.is_extended)) match_extensions(declared, values);
  if (OPMUX_DETAIL_UNLIKELY(postponed_ != nullptr)) value_of(*postponed_);  // throws, and names the unknown
}

template <class Boxed>
OPMUX_DETAIL_INLINE void Match::match_single_shapes(Span<const DeclaredTensor> declared, Span<const Boxed> values) {
  // A size such as `H*D` can be checked only once another tensor has given H or D.
  do {
    postponed_ = nullptr;
    can_resume_ = false;
    for (const DeclaredTensor& each : declared) {
      for_each_tensor(values[each.index], [&](const auto& tensor, int64_t item) __attribute__((always_inline)) {
        match(each, tensor, {each.name, item});
      });
    }
  } while (OPMUX_DETAIL_UNLIKELY(can_resume_));
}

template <class Boxed>
[[gnu::noinline]] void Match::match_extensions(Span<const DeclaredTensor> declared, Span<const Boxed> values) {
  const bool is_waiting = postponed_ != nullptr;
  for (const DeclaredTensor& each : declared) {
    for_each_tensor(values[each.index], [&](const TensorMeta& tensor, int64_t item) {
      if (!each.alternatives.empty()) match_alternatives(each.alternatives, tensor.sizes(), {each.name, item});
      if (each.like.argument >= 0) match_like(each.like, tensor, {each.name, item});
    });
  }
  if (is_waiting) match_single_shapes(declared, values);
}

void Match::match_like(const Like& like, const TensorMeta& tensor, Source source) {
  const TensorMeta model = tensor_in(arguments_, like.argument);
  OPMUX_CHECK(!like.dtype || tensor.dtype() == model.dtype(), source, " has dtype ", tensor.dtype(), ", expected ",
              model.dtype(), " (from ", like.name, ")");
  const auto same = [](Dim a, Dim b) { return expect(a == b); };
  const Span<const Dim> own = tensor.sizes();
  OPMUX_CHECK(!like.shape || std::equal(own.begin(), own.end(), model.sizes().begin(), model.sizes().end(), same),
              source, " has shape ", own, ", expected ", model.sizes(), " (from ", like.name, ")");
}

template <class AnyTensor>
OPMUX_DETAIL_INLINE void Match::match(const DeclaredTensor& declared, const AnyTensor& tensor, Source source) {
  constexpr bool kIsReal = std::is_same_v<AnyTensor, Tensor>;
  if constexpr (kIsReal) OPMUX_CHECK(tensor.defined(), source, " is an undefined tensor");
  match_dtype(declared, tensor.dtype(), source);
  OPMUX_CHECK(declared.shape == nullptr || match_shape(*declared.shape, tensor.sizes(), source), source, " has shape ",
              tensor.sizes(), ", expected ", describe({declared.shape, 1}, source));
  if constexpr (kIsReal) check_memory(declared, tensor, source);
}

OPMUX_DETAIL_INLINE void Match::match_dtype(const DeclaredTensor& declared, DType dtype, Source source) {
  if (declared.dtype_name < 0) {
    OPMUX_CHECK(contains(declared.dtypes, dtype), source, " has dtype ", dtype, ", expected ",
                listing(declared.dtypes));
    return;
  }
  const Binding<DType>& bound = dtypes_.data()[declared.dtype_name];
  if (!bound.is_bound()) {
    if (OPMUX_DETAIL_UNLIKELY(declaration_.dtypes.data()[declared.dtype_name].has_fallback()))
      match_fallback(declared.dtype_name, dtype, source);
    return bind_dtype(declared.dtype_name, dtype, source);
  }
  OPMUX_CHECK(dtype == bound.value, source, " has dtype ", dtype, ", expected ", bound.value, " (from ", bound.source,
              ")");
}

/// The name's argument is None, so a tensor that has the name as its dtype must fit the fallback.
[[gnu::noinline]] void Match::match_fallback(size_t index, DType dtype, Source source) {
  DeclaredTensor fallback{};
  fallback.dtype_name = declaration_.dtypes[index].fallback_name;
  fallback.dtypes = declaration_.dtypes[index].fallback;
  match_dtype(fallback, dtype, source);
}

void Match::bind_fallbacks() {
  for (size_t i = 0; i < dtypes_.size(); ++i) {
    const DTypeName& name = declaration_.dtypes[i];
    if (dtypes_[i].is_bound() || !name.has_fallback()) continue;
    if (name.fallback_name < 0) {
      bind_dtype(i, first_of(name.fallback), {name.name});
    } else if (const Binding<DType>& other = dtypes_[name.fallback_name]; other.is_bound()) {
      bind_dtype(i, other.value, other.source);
    }
  }
}

OPMUX_DETAIL_INLINE void Match::bind_dtype(size_t index, DType dtype, Source source) {
  OPMUX_CHECK(contains(choices(index), dtype), source,
              source.name == declaration_.dtypes[index].name ? " is " : " has dtype ", dtype, ", expected ",
              listing(choices(index)), choices(index) == declaration_.dtypes[index].choices ? "" : " on this backend");
  dtypes_.data()[index] = {dtype, source};
}

OPMUX_DETAIL_INLINE DTypeSet Match::choices(size_t index) const {
  return index < kernel_.size() ? kernel_[index].declared : declaration_.dtypes[index].choices;
}

OPMUX_DETAIL_INLINE void Match::choose_dtypes() {
  const Binding<DType>* bound = dtypes_.data();
  for (const auto [declared, built] : kernel_) {
    // Nothing binds the dtype of an absent tensor, and so any instance will do.
    const DType dtype = bound->is_bound() ? bound->value : first_of(built != 0 ? built : declared);
    ++bound;
    if (OPMUX_DETAIL_UNLIKELY(!contains(built, dtype))) {
      fail<NotImplementedError>("the kernel for ", dtype, " is not in this build: the selection in ",
                                declaration_.selection, " leaves it out");
    }
    if (OPMUX_DETAIL_UNLIKELY(OperatorAccess::is_observed(op_))) note_dtype(op_, dtype);
    instance_ = instance_ * size_of(built) + position_in(built, dtype);
  }
}

OPMUX_DETAIL_INLINE DType Match::dtype_of(const DeclaredTensor& declared) const {
  if (OPMUX_DETAIL_UNLIKELY(declared.like.dtype)) return tensor_in(arguments_, declared.like.argument).dtype();
  if (declared.dtype_name < 0) return first_of(declared.dtypes);
  const Binding<DType>& bound = dtypes_[declared.dtype_name];
  if (!bound.is_bound()) fail_undetermined(declaration_.dtypes[declared.dtype_name].name);
  return bound.value;
}

void Match::set_outputs(OutputBinder& outputs) { set_outputs(outputs, &outputs); }

void Match::set_outputs(Meta& meta, const OutputBinder* outputs) {
  for (const DeclaredTensor& result : declaration_.results) {
    if (!result.is_determined) continue;
    const DimVector sizes = sizes_of(result);
    if (result.contiguous) {
      meta.set_output_contiguous(result.index, sizes, dtype_of(result));
    } else if (accepts_strides(result, outputs != nullptr ? outputs->given(result.index) : nullptr)) {
      meta.set_output_raw_strided(result.index, sizes, strides_of(result, sizes), dtype_of(result));
    } else {
      meta.set_output_strided(result.index, sizes, strides_of(result, sizes), dtype_of(result));
    }
  }
}

// Data-dependent sizes

std::optional<Dim> Match::bound_of(const DataDependentSize& size) const {
  return size.bound != nullptr ? std::optional(value_of(*size.bound)) : std::nullopt;
}

void Match::decide(Span<const Dim> sizes) {
  for (size_t i = 0; i < sizes.size(); ++i) {
    const uint32_t dimension = declaration_.data_dependent[i].dimension;
    dimensions_[dimension] = {sizes[i], {declaration_.dimensions[dimension].name}};
  }
  check_bounds();
}

void Match::decide_greatest() {
  DimVector sizes;
  for (const DataDependentSize& size : declaration_.data_dependent) sizes.push_back(value_of(*size.bound));
  decide(sizes);
}

void Match::check_bounds() const {
  for (const DataDependentSize& size : declaration_.data_dependent) {
    const Binding<Dim>& decided = dimensions_[size.dimension];
    if (!decided.is_bound()) continue;
    const char* name = declaration_.dimensions[size.dimension].name;
    const std::optional<Dim> bound = bound_of(size);
    OPMUX_CHECK(expect(decided.value >= 0), "the size ", name, " is ", decided.value, ", which is negative");
    OPMUX_CHECK(!bound || expect(decided.value <= *bound), "the size ", name, " is ", decided.value,
                ", but is declared to be at most ", *bound);
  }
}

}  // namespace opmux::detail
