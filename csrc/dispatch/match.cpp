// The walk over a call's tensors, and the rules for dtypes and memory. Shapes are in match_shapes.h.
#include <opmux/detail/match.h>
#include <opmux/detail/trace.h>

#include "kernel.h"
#include "match_shapes.h"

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

}  // namespace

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
  if (OPMUX_DETAIL_UNLIKELY(postponed_ != nullptr)) evaluate(*postponed_);  // which throws, and names what it lacks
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
    if (OPMUX_DETAIL_UNLIKELY(OperatorAccess::is_recorded(op))) note_dtype(op, dtype);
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
