// The handler for XLA, called as XLA's GPU runtime would call it. It runs on the stand-in.
#include <demo/ops.h>
#include <llm/ops.h>

#include <algorithm>
#include <memory>

#include "../../../csrc/jax/arguments.h"
#include "../../../csrc/jax/handler.h"
#include "stand_in/controls.h"

namespace {

using namespace stand_in::controls;
using namespace opmux::jax;
using opmux::Tensor;

constexpr int kFloat32 = 11;

/// An imitation of XLA that runs on the second GPU, whose streams the stand-in numbers from 100.
struct Xla {
  Xla() {
    api.get_device = [](ffi::GetDevice* request) -> ffi::Error* { return request->ordinal = 1, nullptr; };
    api.get_stream = [](ffi::GetStream* request) -> ffi::Error* { return request->stream = stream(107), nullptr; };
    api.allocate = [](ffi::Allocate* request) -> ffi::Error* {
      if (request->alignment > 16) return reinterpret_cast<ffi::Error*>(new std::string("XLA refuses this alignment"));
      of(request->context).events.push_back("allocate " + std::to_string(request->bytes));
      return request->data = of(request->context).scratch.mutable_raw_data(), nullptr;
    };
    api.free = [](ffi::Free* request) -> ffi::Error* {
      of(request->context).events.push_back("free " + std::to_string(request->bytes));
      return nullptr;
    };
    api.destroy_error = [](ffi::DestroyError* request) { delete reinterpret_cast<std::string*>(request->error); };
    api.create_error = [](ffi::CreateError* request) {
      return reinterpret_cast<ffi::Error*>(new std::string(request->message));
    };
  }

  static Xla& of(ffi::Context* context) { return *reinterpret_cast<Xla*>(context); }

  /// Returns the error's text. The numbers follow the tensors among the operator's arguments.
  std::string call(std::string_view op, const std::vector<Tensor>& operands, const std::vector<opmux::Value>& numbers,
                   const std::vector<Tensor>& results) {
    std::vector<ffi::Buffer> buffers;
    for (const auto* tensors : {&operands, &results}) {
      for (const Tensor& each : *tensors)
        buffers.push_back({{}, kFloat32, each.mutable_raw_data(), each.ndim(), each.sizes().data()});
    }
    std::vector<const ffi::Buffer*> pointers;
    for (const ffi::Buffer& buffer : buffers) pointers.push_back(&buffer);
    ArgumentWriter writer(std::vector<ReversedDimensions>(buffers.size(), 0));
    for (size_t i = 0; i < operands.size(); ++i) writer.add_operand();
    for (const opmux::Value& number : numbers) writer.add(number);

    const ffi::Array words{ffi::Array::kInt64, writer.words().size(), writer.words().data()};
    const ffi::Text name{op.data(), op.size()};
    const int kinds[] = {ffi::Attributes::kArray, ffi::Attributes::kText};
    const void* const attributes[] = {&words, &name};
    ffi::CallFrame frame{{},
                         &api,
                         reinterpret_cast<ffi::Context*>(this),
                         0,
                         {{}, static_cast<int64_t>(operands.size()), nullptr, pointers.data()},
                         {{}, static_cast<int64_t>(results.size()), nullptr, pointers.data() + operands.size()},
                         {{}, 2, kinds, nullptr, attributes}};
    take_log();
    const std::unique_ptr<std::string> error(reinterpret_cast<std::string*>(handle_on_gpu(&frame)));
    log = take_log();
    return error ? *error : "";
  }

  ffi::Api api{};
  Tensor scratch = opmux::empty({64}, opmux::DType::Float32, kSecond);
  Lines events;
  /// What the vendor's runtime was asked during the last call.
  Lines log;
};

Tensor floats(opmux::Span<const int64_t> sizes) { return opmux::empty(sizes, opmux::DType::Float32, kSecond); }

/// Whether the vendor's runtime was asked for just so many launches on XLA's stream, and so for no memory and no copy.
bool only_launched(const Lines& log, size_t count) {
  const auto is_launch = [](const std::string& line) { return line.rfind("launch 1 107 ", 0) == 0; };
  return log.size() == count && std::all_of(log.begin(), log.end(), is_launch);
}

}  // namespace

TEST(a_kernel_is_launched_on_xlas_stream_and_writes_into_its_result) {
  Xla xla;
  CHECK(xla.call("demo::add", {floats({4}), floats({4})}, {}, {floats({4})}).empty());
  CHECK(only_launched(xla.log, 1) && xla.events.empty() && current_device() == 0);
}

TEST(a_temporary_comes_from_xla_and_goes_back) {
  Xla xla;
  CHECK(xla.call("llm::rms_norm_backward", {floats({3, 8}), floats({3, 8}), floats({8})}, {0.1},
                 {floats({3, 8}), floats({8})})
            .empty());
  CHECK(only_launched(xla.log, 2) && xla.events == (Lines{"allocate 12", "free 12"}));
}

TEST(an_error_is_given_to_xla) {
  Xla xla;
  CHECK(xla.call("demo::add", {floats({4}), floats({5})}, {}, {floats({4})}) ==
        "demo::add: self has 4 elements, but other has 5");
}
