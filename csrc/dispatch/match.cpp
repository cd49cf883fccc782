// Matches a call against its operator's declaration. One walk serves real tensors and traced ones with symbolic sizes.
//
// The walk visits each declared tensor in order. The first use of a dtype's or a dimension's name binds it, and each
// later use must agree. A size such as `H*D` is solved if one name in it is unknown, and else waits for another pass.
#include <opmux/detail/match.h>
#include <opmux/detail/trace.h>

#include <algorithm>

#include "../core/evaluate.h"
#include "kernel.h"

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

// A real and a traced argument are read through these.

bool is_present(const Value& value) { return !value.is_none(); }
bool is_present(const Traced& traced) { return traced.is_present; }
Dim size_in(const Value& value) { return value.to<int64_t>(); }
Dim size_in(const Traced& traced) { return traced.sizes.empty() ? size_in(traced.value) : traced.sizes.front(); }
DType dtype_in(const Value& value) { return value.to<DType>(); }
DType dtype_in(const Traced& traced) { return dtype_in(traced.value); }

template <class Visit>
OPMUX_DETAIL_INLINE void for_each_tensor(const Value& value, Visit visit) {
  if (value.is_tensor()) return visit(value.tensor(), -1);
  if (!value.is_list()) return;
  int64_t index = 0;
  for (const Value& item : value.list()) {
    if (item.is_tensor()) visit(item.tensor(), index);
    ++index;
  }
}

template <class Visit>
void for_each_tensor(const Traced& traced, Visit visit) {
  int64_t index = 0;
  for (const std::optional<TensorMeta>& item : traced.items) {
    if (item) visit(*item, traced.is_list ? index : -1);
    ++index;
  }
}

template <class Name>
OPMUX_DETAIL_INLINE void check_memory(const DeclaredTensor& declared, const Tensor& tensor, Name name) {
  OPMUX_CHECK(!declared.contiguous || tensor.is_contiguous(), name, " has shape ", tensor.sizes(), " and strides ",
              tensor.strides(), ", expected a contiguous tensor");
  const auto excess = reinterpret_cast<uintptr_t>(TensorAccess::impl(tensor).data) & (declared.alignment - 1);
  OPMUX_CHECK(excess == 0 || tensor.numel() == 0, name, " starts ", excess, " bytes past a multiple of ",
              declared.alignment, ", expected an aligned tensor");
}

/// A name has no value if it stands only in an empty list, or in a product with zero.
[[noreturn]] OPMUX_DETAIL_COLD void fail_undetermined(const char* name) {
  fail("these arguments do not determine ", name);
}

bool mentions(const Expression& size, int64_t dimension) {
  return std::any_of(size.begin(), size.end(),
                     [&](const Expression& node) { return node.is_name() && node.integer == dimension; });
}

}  // namespace

// Shapes

template <class Sizes>
OPMUX_DETAIL_INLINE bool Match::match_shape(const DeclaredShape& shape, Sizes sizes, Source source) {
  const size_t named = shape.sizes.size();
  if (shape.ellipsis < 0 ? sizes.size() != named : sizes.size() < named) return false;
  const size_t leading = sizes.size() - named;
  if (shape.ellipsis >= 0 && !match_leading(Sizes(sizes.data() + shape.ellipsis, leading), source)) return false;
  for (size_t i = 0; i < named; ++i) {
    const size_t position = static_cast<int64_t>(i) < shape.ellipsis ? i : i + leading;
    if (!match_size(*shape.sizes.data()[i], sizes.data()[position], source)) return false;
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
    if (!expect(leading_.value.data()[i] == sizes.data()[i])) return false;
  }
  return true;
}

OPMUX_DETAIL_INLINE bool Match::match_size(const Expression& size, Dim actual, Source source) {
  if (!size.is_name()) return match_arithmetic(size, actual, source);
  Binding<Dim>& dimension = dimensions_.data()[size.integer];
  if (dimension.is_bound()) return expect(dimension.value == actual);
  dimension = {actual, source};
  can_resume_ |= postponed_ != nullptr;
  return true;
}

/// The bound dimensions, and perhaps a trial value for the one that is not bound.
class Match::Dimensions final : public Scope {
 public:
  explicit Dimensions(const Match& match, std::optional<int64_t> trial = std::nullopt) : match_(match), trial_(trial) {}

  Number value_of(int64_t name) const override {
    const Binding<Dim>& dimension = match_.dimensions_.data()[name];
    if (dimension.is_bound()) return {dimension.value};
    if (!trial_) fail_undetermined(match_.declaration_.dimensions[name].name);
    return {*trial_};
  }

 private:
  const Match& match_;
  std::optional<int64_t> trial_;
};

OPMUX_DETAIL_INLINE Dim Match::value_of(const Expression& size) const {
  // Most sizes are a bare name or number, which need no call of the evaluator.
  if (size.is_name()) return Dimensions(*this).value_of(size.integer).integer;
  return size.kind == Expression::Kind::Integer ? size.integer : evaluate(size, Dimensions(*this)).integer;
}

[[gnu::noinline]] bool Match::match_arithmetic(const Expression& size, Dim actual, Source source) {
  const auto is_unknown = [&](const Expression& node) {
    return node.is_name() && !dimensions_[node.integer].is_bound();
  };
  const Expression* unknown = std::find_if(size.begin(), size.end(), is_unknown);
  if (unknown == size.end()) return expect(value_of(size) == actual);
  if (unknown->kind == Expression::Kind::LinearName && std::none_of(unknown + 1, size.end(), is_unknown)) {
    return solve(size, *unknown, actual, source);
  }
  postponed_ = &size;
  return true;
}

/// The size is `slope * unknown + offset`, and its values at 0 and 1 give those two.
bool Match::solve(const Expression& size, const Expression& unknown, Dim actual, Source source) {
  const Dim offset = evaluate(size, Dimensions(*this, 0)).integer;
  const Dim slope = evaluate(size, Dimensions(*this, 1)).integer - offset;
  if (!expect(slope != 0)) return expect(actual == offset);
  if (!expect((actual - offset) % slope == 0)) return false;
  const Dim value = (actual - offset) / slope;
  return expect(value >= 0) && match_size(unknown, value, source);
}

OPMUX_DETAIL_INLINE DimVector Match::sizes_of(const DeclaredShape& shape) const {
  DimVector sizes;
  for (size_t i = 0; i <= shape.sizes.size(); ++i) {
    if (static_cast<int64_t>(i) == shape.ellipsis) {
      if (!leading_.is_bound()) fail_undetermined("...");
      for (const Dim size : leading_.value) sizes.push_back(size);
    }
    if (i < shape.sizes.size()) sizes.push_back(value_of(*shape.sizes[i]));
  }
  return sizes;
}

/// Such as "[K, N] with K = 4 (from a)": the shape, and those of its names that others than `source` have bound.
OPMUX_DETAIL_COLD std::string Match::describe(const DeclaredShape& shape, Source source) const {
  std::string values;
  const auto add = [&](const char* name, const auto& binding) {
    const Source from = binding.source;
    if (!binding.is_bound() || (from.name == source.name && from.item == source.item)) return;
    values += concat(values.empty() ? " with " : ", ", name, " = ", binding.value);
    if (from.name != name) values += concat(" (from ", from, ")");
  };
  if (shape.ellipsis >= 0) add("...", leading_);
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    bool is_used = false;
    for (const Expression* size : shape.sizes) is_used |= mentions(*size, static_cast<int64_t>(i));
    if (is_used) add(declaration_.dimensions[i].name, dimensions_[i]);
  }
  return shape.text + values;
}

// The walk over the arguments, dtypes and outputs

Match::Match(const Operator& op, Span<const Value> arguments, Span<const KernelDTypes> kernel)
    : declaration_(*op.schema().declaration), kernel_(kernel) {
  bind_arguments(arguments);
  choose_instance(op);
}

Match::Match(const Operator& op, Span<const Traced> arguments) : declaration_(*op.schema().declaration) {
  bind_arguments(arguments);
}

void Match::check_results(Span<const Value> results) { match_all(declaration_.results, results); }
void Match::check_results(Span<const Traced> results) { match_all(declaration_.results, results); }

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
}

template <class Boxed>
OPMUX_DETAIL_INLINE void Match::match_all(Span<const DeclaredTensor> declared, Span<const Boxed> values) {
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
  if (OPMUX_DETAIL_UNLIKELY(postponed_ != nullptr)) value_of(*postponed_);  // throws, and names the unknown
}

template <class AnyTensor>
OPMUX_DETAIL_INLINE void Match::match(const DeclaredTensor& declared, const AnyTensor& tensor, Source source) {
  constexpr bool kIsReal = std::is_same_v<AnyTensor, Tensor>;
  if constexpr (kIsReal) OPMUX_CHECK(tensor.defined(), source, " is an undefined tensor");
  match_dtype(declared, tensor.dtype(), source);
  OPMUX_CHECK(declared.shape == nullptr || match_shape(*declared.shape, tensor.sizes(), source), source, " has shape ",
              tensor.sizes(), ", expected ", describe(*declared.shape, source));
  if constexpr (kIsReal) check_memory(declared, tensor, source);
}

OPMUX_DETAIL_INLINE void Match::match_dtype(const DeclaredTensor& declared, DType dtype, Source source) {
  if (declared.dtype_name < 0) {
    OPMUX_CHECK(contains(declared.dtypes, dtype), source, " has dtype ", dtype, ", expected ",
                listing(declared.dtypes));
    return;
  }
  const Binding<DType>& bound = dtypes_.data()[declared.dtype_name];
  if (!bound.is_bound()) return bind_dtype(declared.dtype_name, dtype, source);
  OPMUX_CHECK(dtype == bound.value, source, " has dtype ", dtype, ", expected ", bound.value, " (from ", bound.source,
              ")");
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

OPMUX_DETAIL_INLINE void Match::choose_instance(const Operator& op) {
  const Binding<DType>* bound = dtypes_.data();
  for (const auto [declared, built] : kernel_) {
    // Nothing binds the dtype of an absent tensor, and so any instance will do.
    const DType dtype = bound->is_bound() ? bound->value : first_of(built != 0 ? built : declared);
    ++bound;
    if (OPMUX_DETAIL_UNLIKELY(!contains(built, dtype))) {
      fail<NotImplementedError>("the kernel for ", dtype, " is not in this build: the selection in ",
                                declaration_.selection, " leaves it out");
    }
    if (OPMUX_DETAIL_UNLIKELY(OperatorAccess::is_observed(op))) note_dtype(op, dtype);
    instance_ = instance_ * size_of(built) + position_in(built, dtype);
  }
}

OPMUX_DETAIL_INLINE DType Match::dtype_of(const DeclaredTensor& declared) const {
  if (declared.dtype_name < 0) return first_of(declared.dtypes);
  const Binding<DType>& bound = dtypes_[declared.dtype_name];
  if (!bound.is_bound()) fail_undetermined(declaration_.dtypes[declared.dtype_name].name);
  return bound.value;
}

void Match::set_outputs(Meta& meta) const {
  for (const DeclaredTensor& result : declaration_.results) {
    if (!result.is_determined) continue;
    const DimVector sizes = sizes_of(*result.shape);
    for (const Dim size : sizes) {
      OPMUX_CHECK(expect(size >= 0), result.name, " would have shape ", sizes, ", from ", describe(*result.shape, {}));
    }
    if (result.contiguous) {
      meta.set_output_contiguous(result.index, sizes, dtype_of(result));
    } else {
      meta.set_output_raw_strided(result.index, sizes, {}, dtype_of(result));
    }
  }
}

size_t match_dtype_in_full(const Operator& op, KernelDTypes kernel, Span<const Value> tensors) {
  SmallVector<Value> arguments(op.schema().arguments.size());
  const Value* tensor = tensors.begin();
  for (const DeclaredTensor& declared : op.schema().declaration->arguments) arguments[declared.index] = *tensor++;
  return Match(op, arguments, {kernel}).instance();
}

SmallVector<NamedScalar> Match::dimensions() const {
  SmallVector<NamedScalar> scalars;
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    if (dimensions_[i].is_bound()) scalars.push_back({declaration_.dimensions[i].name, dimensions_[i].value.value()});
  }
  return scalars;
}

}  // namespace opmux::detail
