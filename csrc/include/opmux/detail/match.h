// Matches the arguments of a call against what the operator declares, and binds the names of dtypes and dimensions.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/boxing.h>
#include <opmux/detail/declaration.h>
#include <opmux/kernel_inputs.h>
#include <opmux/meta.h>
#include <opmux/operator.h>

#include <vector>

namespace opmux::detail {

struct Traced;

/// `arguments` always has one value for each argument of the schema. Those that the declaration does not name may be
/// None.
class Match {
 public:
  /// Throws for arguments that do not fit. `kernel` has an entry for each template parameter of the kernel.
  OPMUX_API Match(const Operator& op, Span<const Value> arguments, Span<const KernelDTypes> kernel = {});
  /// Checks dtypes and shapes alone.
  Match(const Operator& op, Span<const Traced> arguments);

  /// Counts the built instances of the kernel in the order of DType, with the last parameter varying fastest.
  size_t instance() const { return instance_; }
  /// Sets each output that the arguments determine.
  OPMUX_API void set_outputs(Meta& meta) const;
  /// For results that other code made: a kernel, or a shape function.
  OPMUX_API void check_results(Span<const Value> results);
  void check_results(Span<const Traced> results);
  /// The dimensions that have a value.
  SmallVector<NamedScalar> dimensions() const;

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

  template <class Boxed>
  void bind_arguments(Span<const Boxed> arguments);
  template <class Boxed>
  void match_all(Span<const DeclaredTensor> declared, Span<const Boxed> values);
  template <class AnyTensor>
  void match(const DeclaredTensor& declared, const AnyTensor& tensor, Source source);
  void choose_instance(const Operator& op);

  void match_dtype(const DeclaredTensor& declared, DType dtype, Source source);
  void bind_dtype(size_t index, DType dtype, Source source);
  DType dtype_of(const DeclaredTensor& declared) const;
  DTypeSet choices(size_t index) const;

  template <class Sizes>
  bool match_shape(const DeclaredShape& shape, Sizes sizes, Source source);
  template <class Sizes>
  bool match_leading(Sizes sizes, Source source);
  bool match_size(const Size& size, Dim actual, Source source);
  bool postpone(const Size& size);
  bool solve(const Size& size, Dim value, Source source);
  int count_unknowns(const Size& size) const;
  Dim evaluate(const Size& size) const;
  DimVector sizes_of(const DeclaredShape& shape) const;
  std::string describe(const DeclaredShape& shape, Source source) const;

  const Declaration& declaration_;
  Span<const KernelDTypes> kernel_;
  SmallVector<Binding<DType>, 4> dtypes_;
  SmallVector<Binding<Dim>, 8> dimensions_;
  Binding<DimVector> leading_;
  size_t instance_ = 0;
  /// A size that was passed over for want of a value, and whether a value was found after that.
  const Size* postponed_ = nullptr;
  bool can_resume_ = false;
};

OPMUX_API size_t match_dtype_in_full(const Operator& op, KernelDTypes kernel, Span<const Value> tensors);

/// Match::instance(), for a declaration that says only that these tensors, in its own order, share the kernel's one
/// dtype. As with the other inline checks, all but the common case goes to the runtime.
template <class... Tensors>
OPMUX_DETAIL_INLINE size_t match_dtype(const Operator& op, KernelDTypes kernel, const Tensor& first,
                                       const Tensors&... rest) {
  const DType dtype = first.dtype();
  if (OPMUX_DETAIL_UNLIKELY(!contains(kernel.built, dtype) || ((rest.dtype() != dtype) || ...) ||
                            OperatorAccess::is_recorded(op))) {
    return match_dtype_in_full(op, kernel, {box_argument(first), box_argument(rest)...});
  }
  return position_in(kernel.built, dtype);
}

/// Behind the generated `<name>_inputs` and `<name>_results`.
OPMUX_API KernelInputs declared_inputs(const Operator& op, Span<const Value> arguments, Span<const NamedScalar> more);
OPMUX_API std::vector<Tensor> declared_results(const Operator& op, Span<const Value> arguments);

}  // namespace opmux::detail
