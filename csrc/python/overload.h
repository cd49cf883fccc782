// One overload as Python calls it: binding of arguments to parameters, the call, and the results.
#pragma once

#include <opmux/operator.h>

#include <string>
#include <vector>

#include "gil.h"
#include "object.h"
#include "reader.h"
#include "torch/calls.h"

namespace opmux::python {

/// As vectorcall passes them.
struct CallArguments {
  CallArguments(PyObject* const* all, size_t count, PyObject* names)
      : objects(all),
        positional_count(PyVectorcall_NARGS(count)),
        keyword_count(names != nullptr ? PyTuple_GET_SIZE(names) : 0),
        keywords(names),
        gives_out(keyword_count == 1 && PyTuple_GET_ITEM(names, 0) == out_keyword && all[positional_count] != Py_None) {
  }

  Span<PyObject* const> all() const { return {objects, positional_count + keyword_count}; }

  /// Set when _core is imported.
  static inline PyObject* out_keyword = nullptr;

  PyObject* const* objects;
  size_t positional_count;
  size_t keyword_count;
  /// A tuple that names the objects after the positional ones, or null.
  PyObject* keywords;
  /// Whether the one keyword is `out`, and is not None.
  bool gives_out;
};

class Overload;
using Overloads = std::vector<Overload>;

class Overload {
 public:
  explicit Overload(const Operator& op);

  const Operator& op() const { return *op_; }
  const TorchOperator& in_torch() const { return *in_torch_; }

  /// Calls the first overload that fits exactly, else the first that fits after conversions. Empty if none fits.
  static Ref call_best(const Overloads& overloads, const CallArguments& call);
  /// Chooses in the same way, but for torch.ops. Gives the overload, which is null if none fits, and a tuple with
  /// torch's spelling of each argument. The tuple is empty if torch cannot take them, as it cannot another library's
  /// arrays.
  static std::pair<const Overload*, Ref> resolve_for_torch(const Overloads& overloads, const CallArguments& call);
  /// For arguments that do not fit.
  std::string why_not(const CallArguments& call) const;

 private:
  struct Attempt;

  struct Parameter {
    // Copies of what a call needs of the Argument, so that it finds all in one place.
    Type type;
    /// Whether it is `Tensor` or `Tensor?`, whose values own nothing.
    bool takes_tensor;
    bool is_mutable;
    bool is_required;
    PyObject* keyword;
    Value default_value;
  };

  /// A quick test that rules most wrong overloads out, such as the functional form of a call with `out=`.
  bool may_bind(const CallArguments& call) const {
    return call.positional_count <= positional_count_ &&
           call.positional_count + call.keyword_count >= required_count_ && (takes_out_ || !call.gives_out);
  }
  /// Gives what `finish` makes of the best overload and its arguments, or an empty Ref.
  template <bool kForTorch, class Finish>
  static Ref choose(const Overloads& overloads, const CallArguments& call, Finish finish);
  template <bool kForTorch, class Finish>
  Ref read_again(const CallArguments& call, Finish finish) const;
  /// Calls this overload with arguments that have been read.
  Ref finish(Attempt& attempt) const;
  Ref arguments_for_torch(Attempt& attempt) const;

  // Each of these gives the reason for a failure in `why`, unless that is null.
  bool bind(const CallArguments& call, Attempt& attempt, std::string* why) const;
  bool bind_by_name(const CallArguments& call, Attempt& attempt, std::string* why) const;
  bool bind_keyword(PyObject* keyword, PyObject* object, Attempt& attempt, std::string* why) const;
  bool bind_outs(PyObject* object, Attempt& attempt, std::string* why) const;
  Fit read(Attempt& attempt, std::string* why) const;

  Py_ssize_t find_parameter(PyObject* keyword) const;
  Ref call_for_one_result(Attempt& attempt) const;
  Ref call_with_torch_tensors(Attempt& attempt) const;
  Ref call_with_devices(Attempt& attempt) const;
  Ref call_for_any_results(Attempt& attempt) const;
  void dispatch(const Attempt& attempt, Value* results) const;
  Ref result(size_t index, Value& value, const Attempt& attempt) const;

  const Operator* op_;
  const TorchOperator* in_torch_;
  std::vector<Parameter> parameters_;
  std::vector<size_t> outs_;
  size_t positional_count_ = 0;
  /// `out=` counts once, whatever the number of outputs.
  size_t required_count_ = 0;
  Span<const Result> results_;
  GilPolicy gil_policy_;
  bool takes_out_ = false;
  /// A named tuple, where there are several results and all have names.
  Ref result_type_;
};

}  // namespace opmux::python
