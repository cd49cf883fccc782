// The other half of <opmux/pybind11.h>: it gives an author's bound function what an operator's call gets.
//
// An operator's arguments are all known before its call begins. pybind11 converts a bound function's one by one, so
// the scopes for torch and for GPUs are entered as the arrays arrive.
#include <opmux/detail/caster_api.h>

#include <deque>

#include "arrays/gpu.h"
#include "bindings.h"
#include "support/names.h"
#include "torch/calls.h"
#include "torch/state.h"

class opmux::detail::BoundCall {
 public:
  BoundCall() = default;
  BoundCall(const BoundCall&) = delete;
  BoundCall& operator=(const BoundCall&) = delete;
  /// Which arrays are written is known only once pybind11 has passed them on, possibly without the GIL.
  ~BoundCall() {
    const pybind11::error_scope pending;
    for (const Array& array : arrays_) {
      try {
        if (array.is_written && array.source != nullptr) array.source->kind->note_write(*array.source);
      } catch (const python::PythonError& error) {
        error.restore();
        PyErr_WriteUnraisable(array.source->array);
      }
    }
  }

  bool read(PyObject* object, Tensor& tensor, bool*& is_written) {
    const bool had_torch_tensor = reader_.has_torch_tensor();
    const size_t borrowed = reader_.arrays().size();
    Value value;
    try {
      if (reader_.read(object, python::kTensor, false, value) == python::Fit::None) return false;
    } catch (const python::PythonError& error) {
      if (!error.matches(PyExc_Exception)) throw;
      fail("an array cannot be used: ", python::without_backtrace(error.what()));
    } catch (const Error& error) {
      fail("an array cannot be used: ", error.what());
    }
    const python::BorrowedTensor* source = reader_.arrays().size() > borrowed ? reader_.arrays()[borrowed] : nullptr;
    tensor = value.tensor();
    if (reader_.has_torch_tensor() && !had_torch_tensor) enter_torch();
    if (tensor.device().type == DeviceType::CUDA) enter_gpu(tensor, source != nullptr ? source->kind : nullptr);
    is_written = &arrays_.emplace_back(Array{source, false}).is_written;
    return true;
  }

  python::Ref make(Tensor tensor) const {
    if (!tensor.defined() || reader_.has_tensor()) return python::result_to_python(std::move(tensor), reader_);
    // With no array to go by, a tensor that was kept from an earlier call goes back as the kind that it came as.
    const TensorImpl& impl = TensorAccess::impl(tensor);
    const auto* kept = dynamic_cast<const python::BorrowedTensor*>(impl.base != nullptr ? impl.base : &impl);
    if (kept == nullptr) return python::make_tensor_object(std::move(tensor));
    return python::find_array_kind(kept->array)->wrap(std::move(tensor));
  }

 private:
  struct Array {
    /// Null for an opmux.Tensor.
    const python::BorrowedTensor* source;
    bool is_written;
  };

  void enter_torch() {
    const python::TorchState* state = python::TorchState::find();
    if (state == nullptr) return;
    OPMUX_CHECK(!state->is_tracing(), "torch is tracing, and would not see this call; make the function an operator");
    if (reader_.gives_torch_tensors() && state->has_shim()) torch_.emplace();
  }

  /// Begins the GpuCall again with one more array, unless that array's stream is known to it already.
  void enter_gpu(const Tensor& tensor, const python::ArrayKind* kind) {
    const bool has_stream = kind != nullptr && kind->gpu_library() != nullptr;
    if (has_stream && kind == last_gpu_kind_ && tensor.device() == on_gpus_.back().tensor().device()) return;
    gpu_.reset();
    on_gpus_.emplace_back(tensor);
    last_gpu_kind_ = kind;
    gpu_.emplace(Span<const Value>(on_gpus_));
  }

  python::ArgumentReader reader_;
  std::deque<Array> arrays_;
  std::vector<Value> on_gpus_;
  const python::ArrayKind* last_gpu_kind_ = nullptr;
  std::optional<torch::TorchCaller> torch_;
  std::optional<python::GpuCall> gpu_;
};

namespace opmux::python {
namespace {

using detail::BoundCall;

template <class T>
bool store(const std::optional<T>& found, T& place) {
  if (found) place = *found;
  return found.has_value();
}

void translate_exception(std::exception_ptr exception) {
  try {
    std::rethrow_exception(std::move(exception));
  } catch (const Error&) {
    set_python_error();
  } catch (const PythonError&) {
    set_python_error();
  }
}

constexpr detail::CasterApi kCasterApi = {
    OPMUX_ABI,
    [] { return new BoundCall; },
    [](BoundCall* call) noexcept {
      delete call;
      run_queued_tasks();
    },
    [](BoundCall& call, PyObject* object, Tensor& tensor, bool*& is_written) {
      return call.read(object, tensor, is_written);
    },
    [](BoundCall& call, Tensor tensor) { return call.make(std::move(tensor)).release(); },
    [](PyObject* object, DType& dtype) { return store(read_dtype(object), dtype); },
    [](PyObject* object, Device& device) { return store(read_device(object), device); },
    translate_exception,
};

}  // namespace

void bind_casters(py::module_& core) {
  py::register_local_exception_translator(translate_exception);
  core.attr("caster_api") = py::capsule(&kCasterApi, detail::kCasterApiName);
}

}  // namespace opmux::python
