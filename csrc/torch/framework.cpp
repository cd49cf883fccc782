#include "framework.h"

#include "ivalue.h"

namespace opmux::torch {
namespace {

class TorchFramework final : public detail::Framework {
 public:
  int thread_count() const override {
    uint32_t count = 1;
    shim().check(shim().thread_count(&count), "count its threads");
    return static_cast<int>(count);
  }

  void run_on_threads(int count, void (*work)(void*) noexcept, void* context) const override {
    auto bound = [=] { work(context); };
    const auto run = [](int64_t /*begin*/, int64_t /*end*/, void* erased) {
      (*static_cast<decltype(bound)*>(erased))();
    };
    shim().check(shim().parallel_for(0, count, 1, run, &bound), "run a loop on its threads");
  }

  /// From the CPU's generator for any device, since drawing on a GPU would wait for its stream.
  uint64_t draw_seed() const override { return aten::draw_integer(nullptr); }
};

}  // namespace

const detail::Framework& as_framework() {
  static constexpr TorchFramework kFramework;
  return kFramework;
}

RandomState TorchGenerator::reserve(uint64_t /*count*/) { return {aten::draw_integer(generator_), 0}; }

}  // namespace opmux::torch
