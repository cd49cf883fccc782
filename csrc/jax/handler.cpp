#include "handler.h"

#include <opmux/detail/overlap.h>

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "memory.h"

namespace opmux::jax {
namespace {

using detail::SmallVector;
using detail::TensorAccess;
using detail::TensorImpl;

template <class Visit>
void for_each_tensor(Span<Value> values, const Visit& visit) {
  for (Value& value : values) {
    if (value.is_tensor()) visit(value);
    if (value.is_list()) for_each_tensor(value.mutable_list(), visit);
  }
}

std::atomic<unsigned> reload_count{0};

/// What a thread keeps from one call to the next.
class ThreadState {
 public:
  /// find_operator() takes a lock, which would cost as much as the rest of a call.
  const Operator& find(std::string_view name) {
    if (const unsigned count = reload_count.load(std::memory_order_acquire); count != reloads_seen_) {
      operators_.clear();
      reloads_seen_ = count;
    }
    if (const auto found = operators_.find(name); found != operators_.end()) return *found->second;
    const Operator& op = find_operator(name);
    return *(operators_[op.name()] = &op);
  }

  BufferPool buffers;

 private:
  unsigned reloads_seen_ = 0;
  std::unordered_map<std::string_view, const Operator*> operators_;
};

/// Not inlined, since the compiler would then look the variable up again for each use.
[[gnu::noinline]] ThreadState& thread_state() {
  thread_local ThreadState state;
  return state;
}

class CustomCall final : ArgumentReader::Operands {
 public:
  CustomCall(const ffi::CallFrame& frame, const Operator& op, Span<const int64_t> arguments, bool is_on_gpu,
             BufferPool& pool)
      : frame_(frame),
        op_(op),
        reader_(arguments, static_cast<size_t>(frame.operands.count + frame.results.count)),
        caller_(frame, is_on_gpu, pool) {}

  void run() {
    call();
    OPMUX_CHECK(!caller_.is_any_buffer_kept(), op_.name(),
                ": the kernel kept an argument, or a tensor with the shape of a result, whose memory XLA takes back");
  }

 private:
  void call() {
    const Schema& schema = op_.schema();
    SmallVector<Value, 12> arguments;
    while (!reader_.at_end()) {
      OPMUX_CHECK(arguments.size() < schema.arguments.size(), op_.name(),
                  ": the program gives it more arguments than it takes");
      argument_ = &schema.arguments[arguments.size()];
      arguments.emplace_made([&] { return reader_.read(*this); });
    }
    if (!written_.empty()) separate_inputs(arguments);

    SmallVector<TensorImpl*, 4> buffers;
    for (int64_t i = 0; i < frame_.results.count - static_cast<int64_t>(written_.size()); ++i) {
      buffers.push_back(&caller_.wrap(*frame_.results.items[i], reader_.layouts()[frame_.operands.count + i], true));
      caller_.offer(*buffers.back());
    }
    SmallVector<Value, 2> results(schema.results.size());
    schema.has(detail::Trait::NeverReleaseGil) ? call_with_gil(op_, arguments, results) : op_.call(arguments, results);
    caller_.withdraw_offers();
    store(results, buffers);
    for (const auto& [buffer, tensor] : written_) {
      if (&TensorAccess::impl(tensor) != buffer) copy(detail::value_of(*buffer).tensor(), tensor);
    }
    written_.clear();
  }

  const ffi::Buffer& next_operand() {
    OPMUX_CHECK(operands_read_ < frame_.operands.count, "the custom call has too few operands");
    return *frame_.operands.items[operands_read_++];
  }

  Value next_tensor() override {
    const ffi::Buffer& operand = next_operand();
    TensorImpl& buffer = caller_.wrap(operand, reader_.layouts()[operands_read_ - 1], argument_->is_mutable);
    Value value = detail::value_of(buffer);
    if (argument_->is_host) value = value.tensor().to(Device());
    if (argument_->is_mutable) written_.push_back({&buffer, value.tensor()});
    return value;
  }

  int64_t next_size() override {
    const ffi::Buffer& operand = next_operand();
    return Span<const int64_t>(operand.sizes, static_cast<size_t>(operand.rank)).back();
  }

  /// An array that is both read and written may come as one buffer, but the reader must see its old value.
  void separate_inputs(Span<Value> arguments) const {
    for_each_tensor(arguments, [&](Value& value) {
      const TensorImpl& input = TensorAccess::impl(value.tensor());
      const auto meets = [&](const Written& each) { return each.buffer->extent.meets(input.extent); };
      if (input.writable || std::none_of(written_.begin(), written_.end(), meets)) return;
      const Tensor copied = empty_strided(value.tensor().sizes(), value.tensor().strides(), input.dtype, input.device);
      copy(copied, value.tensor());
      value = copied;
    });
  }

  /// Copies each result that the kernel did not compute in its own buffer.
  void store(Span<Value> results, Span<TensorImpl* const> buffers) const {
    SmallVector<std::pair<TensorImpl*, Tensor>, 4> misplaced;
    TensorImpl* const* next = buffers.begin();
    for (size_t i = 0; i < results.size(); ++i) {
      if (op_.schema().results[i].argument >= 0) continue;
      OPMUX_CHECK(next != buffers.end(), op_.name(), " has more results than the program expects");
      const Value buffer = detail::value_of(**next++);
      const Tensor& result = results[i].tensor();
      if (detail::is_same_view(result, buffer.tensor())) continue;
      OPMUX_CHECK(result.defined(), op_.name(), ": result ", i, " is an undefined tensor");
      OPMUX_CHECK(result.dtype() == buffer.tensor().dtype() && result.sizes() == buffer.tensor().sizes(), op_.name(),
                  ": result ", i, " is ", result.dtype(), result.sizes(), ", but was traced as ",
                  buffer.tensor().dtype(), buffer.tensor().sizes());
      // It may lie in the buffer of another result, which is about to be filled.
      const auto holds = [&](const TensorImpl* each) { return each->extent.meets(TensorAccess::impl(result).extent); };
      misplaced.push_back({next[-1], std::any_of(buffers.begin(), buffers.end(), holds) ? result.clone() : result});
    }
    OPMUX_CHECK(next == buffers.end(), op_.name(), " has fewer results than the program expects");
    for (const auto& [buffer, result] : misplaced) copy(detail::value_of(*buffer).tensor(), result);
  }

  struct Written {
    TensorImpl* buffer;
    /// The buffer itself, or its copy on the host.
    Tensor tensor;
  };

  const ffi::CallFrame& frame_;
  const Operator& op_;
  ArgumentReader reader_;
  XlaCaller caller_;
  SmallVector<Written, 4> written_;
  const Argument* argument_ = nullptr;
  int64_t operands_read_ = 0;
};

void execute(const ffi::CallFrame& frame, bool is_on_gpu) {
  const ffi::Attributes& attributes = frame.attributes;
  OPMUX_CHECK(attributes.count == 2 && attributes.kinds[0] == ffi::Attributes::kArray &&
                  attributes.kinds[1] == ffi::Attributes::kText &&
                  static_cast<const ffi::Array*>(attributes.items[0])->dtype == ffi::Array::kInt64,
              "the custom call does not have the attributes that opmux.jax gives it");
  const auto& words = *static_cast<const ffi::Array*>(attributes.items[0]);
  const auto& name = *static_cast<const ffi::Text*>(attributes.items[1]);
  ThreadState& state = thread_state();
  const Operator& op = state.find({name.data, name.size});
  try {
    CustomCall(frame, op, {static_cast<const int64_t*>(words.data), words.size}, is_on_gpu, state.buffers).run();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {  // only opmux's own errors name their operator
    throw std::runtime_error(detail::concat(op.name(), ": ", error.what()));
  }
}

ffi::Error* handle(const ffi::CallFrame& frame, bool is_on_gpu) noexcept {
  // XLA first asks for the version of its interface that the handler needs. It refuses one above its own.
  if (const ffi::Extension* extension = frame.header.extension;
      extension != nullptr && extension->type == ffi::Extension::kMetadata) {
    ffi::Metadata& metadata = *reinterpret_cast<const ffi::MetadataExtension*>(extension)->metadata;
    metadata.version = {{}, 0, 1};
    metadata.traits = 0;
    return nullptr;
  }
  const auto report = [&](int code, const char* message) {
    ffi::CreateError request{{}, message, code};
    return frame.api->create_error(&request);
  };
  try {
    execute(frame, is_on_gpu);
    return nullptr;
  } catch (const detail::OutOfMemory& error) {
    return report(ffi::CreateError::kResourceExhausted, error.what());
  } catch (const NotImplementedError& error) {
    return report(ffi::CreateError::kUnimplemented, error.what());
  } catch (const Error& error) {
    return report(ffi::CreateError::kInvalidArgument, error.what());
  } catch (const std::exception& error) {
    return report(ffi::CreateError::kUnknown, error.what());
  } catch (...) {
    return report(ffi::CreateError::kUnknown, "a kernel threw a C++ exception of unknown type");
  }
}

}  // namespace

ffi::Error* handle_on_cpu(ffi::CallFrame* frame) noexcept { return handle(*frame, false); }

ffi::Error* handle_on_gpu(ffi::CallFrame* frame) noexcept { return handle(*frame, true); }

void forget_operators() { ++reload_count; }

}  // namespace opmux::jax
