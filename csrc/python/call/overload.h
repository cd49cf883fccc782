// Overload resolution and the call itself: binding arguments to parameters, dispatching, and converting the results.
#pragma once

#include <opmux/operator.h>

#include <string>
#include <vector>

#include "../support/gil.h"
#include "../torch/calls.h"
#include "convert.h"

namespace opmux::python {

/// The arguments of a call, as vectorcall passes them.
struct CallArguments {
  CallArguments(PyObject* const* all, size_t count, PyObject* names)
      : objects(all),
        positional_count(PyVectorcall_NARGS(count)),
        keyword_count(names != nullptr ? PyTuple_GET_SIZE(names) : 0),
        keywords(names),
        gives_out(keyword_count == 1 && PyTuple_GET_ITEM(names, 0) == out_keyword && all[positional_count] != Py_None) {
  }

  Span<PyObject* const> all() const { return {objects, positional_count + keyword_count}; }

  /// The interned string "out", which is set when _core is imported.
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
  /// Chooses in the same way, but calls nothing. Returns the overload, or null if none fits, and a tuple of the
  /// arguments for torch.ops. That Ref is empty if torch cannot take them, such as another library's arrays.
  static std::pair<const Overload*, Ref> resolve_for_torch(const Overloads& overloads, const CallArguments& call);
  /// See resolve_without_arrays() in function.h. Empty if none fits.
  static Ref resolve_without_arrays(const Overloads& overloads, const CallArguments& call);
  /// Says why the arguments do not fit this overload.
  std::string why_not(const CallArguments& call, Reading reading) const;

 private:
  struct Frame;

  /// What a call needs of an Argument, copied so that it is contiguous in memory.
  struct Parameter {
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
  /// Returns `finish(overload, frame)` for the best overload, or an empty Ref if none fits.
  template <Reading kReading, class Finish>
  static Ref choose(const Overloads& overloads, const CallArguments& call, Finish finish);
  template <Reading kReading, class Finish>
  Ref read_again(const CallArguments& call, Finish finish) const;
  /// Calls this overload with arguments that have been read.
  Ref finish(Frame& frame) const;
  Ref arguments_for_torch(Frame& frame) const;

  // Each of these stores the reason for a failure in `why`, unless that is null.
  bool bind(const CallArguments& call, Frame& frame, std::string* why) const;
  bool bind_by_name(const CallArguments& call, Frame& frame, std::string* why) const;
  bool bind_keyword(PyObject* keyword, PyObject* object, Frame& frame, std::string* why) const;
  bool bind_outs(PyObject* object, Frame& frame, std::string* why) const;
  Fit read(Frame& frame, std::string* why) const;

  Py_ssize_t find_parameter(PyObject* keyword) const;
  Ref call_for_one_result(Frame& frame) const;
  Ref call_with_torch_tensors(Frame& frame) const;
  Ref call_with_devices(Frame& frame) const;
  Ref call_for_any_results(Frame& frame) const;
  void dispatch(const Frame& frame, Value* results) const;
  Ref result(size_t index, Value& value, const Frame& frame) const;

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
  /// A named tuple type if there are several results and all have names. Else empty.
  Ref result_type_;
};

}  // namespace opmux::python
