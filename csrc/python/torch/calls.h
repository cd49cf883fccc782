// What a direct call does for torch: choosing between the kernel and torch.ops, and what each way needs.
#pragma once

#include <opmux/operator.h>

#include <atomic>
#include <optional>
#include <vector>

#include "../../torch/tensors.h"
#include "../arrays.h"
#include "../object.h"
#include "../reader.h"

namespace opmux::python {

/// Looks up what the rest of this file needs for registered operators.
void prepare_for_torch_operators();

/// An operator's registration with torch. There is one for each operator, and it lives for good.
class TorchOperator {
 public:
  static TorchOperator& of(const Operator& op);

  /// `call` takes whether the overload is certain and a tuple with each argument, and calls torch.ops. `kernels` is the
  /// set in which torch notes each kernel that Python registers, and `keys` would be there if one took the place of
  /// ours.
  void set_registered(Ref call, Ref kernels, std::vector<Ref> keys);
  bool is_registered() const { return is_registered_.load(std::memory_order_acquire); }
  bool is_overridden() const;
  Ref call(bool is_certain, const Ref& arguments) const {
    return call_(Ref::borrow(is_certain ? Py_True : Py_False), arguments);
  }

 private:
  std::atomic<bool> is_registered_{false};
  Ref call_;
  Ref kernels_;
  std::vector<Ref> keys_;
};

/// Whether anyone could tell a direct call with these arguments from one through torch's dispatcher. It is false only
/// for tensors, and a state of the thread, that are known to be plain.
bool needs_dispatcher(Span<PyObject* const> arguments);
/// The same for a call that the dispatcher has brought as far as autograd.
bool needs_rest_of_dispatcher(Span<PyObject* const> arguments);

/// The scope of a direct call that has torch tensors.
class TorchCall {
 public:
  /// Throws UnusableArgument if the call must go through torch's dispatcher.
  TorchCall(const Operator& op, const TorchOperator& in_torch, const Reader& arguments);

 private:
  std::optional<torch::TorchCaller> caller_;
};

/// A real view, if `tensor` shows the memory of a torch tensor among `arguments`. Else empty.
Ref find_torch_view(const Tensor& tensor, Span<BorrowedTensor* const> arguments);
/// The torch tensor, for an argument that torch's dispatcher passed. Else empty.
Ref find_torch_argument(const Tensor& tensor);

/// An object that torch.ops takes as it is, and whose value a direct call must not ask for. A Proxy may be anything.
enum class TorchSymbol : uint8_t { None, Tensor, Int, Float, Bool, Proxy };
TorchSymbol torch_symbol(PyObject* object);

/// `value` as torch.ops takes it, with the symbols of the `object` that it was read from. That is null for a default.
Ref argument_for_torch(PyObject* object, const Value& value, const Type& type);
/// For a value that is no tensor or list. Dtypes, devices and the like become torch's objects.
Ref to_torch_object(const Value& value, const Type& type);

}  // namespace opmux::python
