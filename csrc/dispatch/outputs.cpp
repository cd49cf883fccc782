// Gives a structured kernel its outputs, and stores a derived form's results in the caller's tensors.
#include <opmux/detail/outputs.h>
#include <opmux/detail/overlap.h>

#include "../core/tensor_internal.h"
#include "match_internal.h"

namespace opmux::detail {
namespace {

bool has_shape(const Tensor& tensor, Span<const Dim> sizes) {
  if (tensor.sizes().size() != sizes.size()) return false;
  const int64_t* own = tensor.sizes().data();
  for (const Dim size : sizes) {
    if (size.is_symbolic() || size.value() != *own++) return false;
  }
  return true;
}

OPMUX_DETAIL_INLINE void check_kind(const Tensor& out, DType dtype, Device device) {
  const void* subject = &TensorAccess::impl(out);
  if (out.device() != device) fail_about(subject, "is on ", out.device(), ", expected ", device);
  if (out.dtype() != dtype) fail_about(subject, "has dtype ", out.dtype(), ", expected ", dtype);
}

/// For an `out` of the wrong shape. The overlap check ignores empty tensors, so this catches one passed twice.
void check_resizable(Form form, const Tensor& out, Span<const int64_t> sizes, Span<const Output> outputs) {
  if (form != Form::Out || !is_resizable(out)) fail_output_shape(out, sizes);
  int uses = 0;
  for (const Output& output : outputs) uses += &TensorAccess::impl(*output.given) == &TensorAccess::impl(out) ? 1 : 0;
  if (uses > 1) fail_about(&TensorAccess::impl(out), "is given for more than one output");
}

[[gnu::noinline]] void allocate(Output& output, Span<const Dim> sizes, DType dtype, Device device) {
  output.fresh = empty(to_integers(sizes), dtype, device);
  output.target = &output.fresh;
}

using OutputList = SmallVector<Output>;

void pair_up(const Argument& argument, const Value& out, const Value& result, OutputList& outputs) {
  if (out.is_tensor()) outputs.push_back({&out.tensor(), &result.tensor(), {}});
  if (!out.is_list()) return;
  OPMUX_CHECK(out.list().size() == result.list().size(), argument.name, " has ", out.list().size(),
              " tensors, expected ", result.list().size());
  for (size_t i = 0; i < out.list().size(); ++i) pair_up(argument, out.list()[i], result.list()[i], outputs);
}

}  // namespace

void OutputBinder::set_output(int64_t index, Span<const Dim> sizes, Span<const Dim> strides, DType dtype,
                              Strides rule) {
  // The common cases: a new output, or an `out` that already fits.
  if (static_cast<size_t>(index) < outputs_.size() && strides.empty()) {
    Output& output = outputs_.data()[index];
    const Tensor* out = output.given;
    if (out == nullptr) return allocate(output, sizes, dtype, device_);
    if (out->is_contiguous() && out->dtype() == dtype && out->device() == device_ && has_shape(*out, sizes)) {
      output.target = out;
      return;
    }
  }
  bind_output(index, sizes, strides, dtype, rule);
}

[[gnu::noinline]] void OutputBinder::bind_output(int64_t index, Span<const Dim> size_dims, Span<const Dim> stride_dims,
                                                 DType dtype, Strides rule) {
  const SmallVector<int64_t> sizes = to_integers(size_dims);
  const SmallVector<int64_t> strides = to_integers(stride_dims);
  check_output(index, outputs_.size(), size_dims, stride_dims);
  Output& output = outputs_.data()[index];
  if (output.given != nullptr) {
    check_kind(*output.given, dtype, device_);
    if (output.given->sizes() != sizes) {
      check_resizable(form_, *output.given, sizes, outputs_);
    } else if (rule == Strides::Advised || has_strides(*output.given, strides)) {
      output.target = output.given;
      return;
    }
  }
  output.fresh = empty_strided(sizes, strides, dtype, device_);
  output.target = &output.fresh;
}

void OutputBinder::write_back(const Output& output) {
  output.given->sizes() == output.fresh.sizes() ? copy(*output.given, output.fresh)
                                                : take_over(*output.given, output.fresh);
}

void check_output(int64_t index, size_t count, Span<const Dim> sizes, Span<const Dim> strides) {
  OPMUX_CHECK(static_cast<size_t>(index) < count, "the shape function sets output ", index, ", but the operator has ",
              count);
  OPMUX_CHECK(strides.empty() || strides.size() == sizes.size(), "the shape function gives output ", index,
              " the shape ", sizes, " but the strides ", strides);
}

void fail_unset_output(size_t index) { fail("the shape function did not set output ", index); }

void store_results(const Operator& op, Form form, Span<const Value> outs, Span<const Value> results) {
  OutputList outputs;
  size_t next = 0;
  for (const Argument& argument : op.schema().arguments) {
    if (next == outs.size() || (form == Form::Out && !argument.is_out)) continue;
    pair_up(argument, outs[next], results[next], outputs);
    ++next;
  }
  for (Output& output : outputs) {
    const Tensor& result = *output.target;
    OPMUX_CHECK(result.defined(), "the kernel returned an undefined tensor");
    check_kind(*output.given, result.dtype(), result.device());
    // A result may be an input, or a view of one, so a resized output gets a copy.
    if (output.given->sizes() != result.sizes()) {
      check_resizable(form, *output.given, result.sizes(), outputs);
      output.fresh = result.clone();
    }
    // With several outputs, writing one could change a later result.
    for (const Output* earlier = outputs.begin(); earlier != &output && !output.fresh.defined(); ++earlier) {
      if (may_overlap(*earlier->given, result)) output.fresh = result.clone();
    }
  }
  for (const Output& output : outputs) {
    const Tensor& result = output.fresh.defined() ? output.fresh : *output.target;
    output.given->sizes() == result.sizes() ? copy(*output.given, result) : take_over(*output.given, result);
  }
}

}  // namespace opmux::detail
