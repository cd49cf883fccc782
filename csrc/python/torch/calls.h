// Calls with torch's tensors. This folder is the Python side of the adapter in csrc/torch.
//
// A direct call of a registered operator, `demo.add(...)`, runs the kernel itself if its tensors and its thread are
// "plain": no gradient, mode, tracer or transform is involved (state.h). It then reads the tensors like any other
// arrays (tensors.cpp). Otherwise its arguments are converted, and it calls torch.ops. In the other direction,
// kernels.cpp has the kernels that torch's dispatcher calls with Python objects, for the cases that torch's C shim
// cannot handle.
#pragma once

#include <opmux/operator.h>

#include <atomic>
#include <optional>
#include <vector>

#include "../../torch/schema.h"
#include "../../torch/tensors.h"
#include "../call/convert.h"

namespace opmux::python {

/// Looks up the torch types that the functions below need. Call it before registering any operator.
void prepare_for_torch_operators();

/// An operator's registration with torch. There is one for each operator, and it is never freed.
class TorchOperator {
 public:
  static TorchOperator& of(const Operator& op);

  /// `call(is_only_overload, arguments)` calls torch.ops. `kernels` is the set in which torch records the kernels that
  /// Python registers, and `keys` are the entries that would mean that one has replaced ours.
  void set_registered(Ref call, Ref kernels, std::vector<Ref> keys);
  bool is_registered() const { return is_registered_.load(std::memory_order_acquire); }
  bool is_overridden() const;
  Ref call(bool is_only_overload, const Ref& arguments) const { return call_(make_bool(is_only_overload), arguments); }

 private:
  std::atomic<bool> is_registered_{false};
  Ref call_;
  Ref kernels_;
  std::vector<Ref> keys_;
};

/// Whether a direct call with these arguments could behave differently from one through torch's dispatcher. It is false
/// only if the tensors and the thread's state are known to be plain.
bool needs_dispatcher(Span<PyObject* const> arguments);
/// The same test, for a call that has already reached the dispatcher's autograd keys.
bool needs_rest_of_dispatcher(Span<PyObject* const> arguments);

/// The scope of a direct call that has torch tensors.
class TorchCall {
 public:
  /// Throws UnusableArgument if the call must go through torch's dispatcher.
  TorchCall(const Operator& op, const TorchOperator& in_torch, const ArgumentReader& arguments);

 private:
  std::optional<torch::TorchCaller> caller_;
};

/// Makes a torch view if `tensor` lies in the memory of a torch tensor among `arguments`. Else returns an empty Ref.
Ref find_torch_view(const Tensor& tensor, Span<BorrowedTensor* const> arguments);
/// Returns the torch tensor if `tensor` is an argument that torch's dispatcher passed, and else an empty Ref.
Ref find_torch_argument(const Tensor& tensor);

/// The objects that are passed to torch.ops unconverted, since reading their values would disturb a trace. An FX Proxy
/// may stand for any type.
enum class TorchSymbol : uint8_t { None, Tensor, Int, Float, Bool, Proxy };
TorchSymbol torch_symbol(PyObject* object);

/// Converts `value` for torch.ops, keeping any symbols in the `object` that it was read from (null for a default).
Ref argument_for_torch(PyObject* object, const Value& value, const Type& type);
/// Converts a value other than a tensor or a list. Dtypes, devices and the like become torch's objects.
Ref to_torch_object(const Value& value, const Type& type);

/// Makes a kernel that torch calls with Python objects, and that runs no Python frame for a plain call.
///
/// Without `fallback` it is a backend kernel, for meta tensors and for operators with a type that the shim cannot
/// carry. With one it serves the autograd keys, where the shim would specialise symbolic sizes. It then runs a plain
/// call itself, and passes any other to `fallback`.
Ref make_object_kernel(const torch::TorchSchema& schema, torch::Role role, Ref fallback = {});

}  // namespace opmux::python
