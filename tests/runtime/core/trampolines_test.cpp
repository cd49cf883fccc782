#include "../../../csrc/torch/trampolines.cpp"  // NOLINT(bugprone-suspicious-include)

#include <vector>

#include "harness.h"

using namespace opmux::torch;

TEST(each_trampoline_has_its_own_context) {
  std::vector<StableIValue> numbers(5000);  // more than a page holds, of any size
  std::vector<StackKernel> kernels;
  for (StableIValue& number : numbers) {
    number = kernels.size();
    kernels.push_back(make_trampoline(
        [](StableIValue* stack, const void* own) { *stack = *static_cast<const StableIValue*>(own); }, &number));
  }
  for (const StableIValue number : numbers) {
    StableIValue stack = 0;
    kernels[number](&stack, 0, 0);
    CHECK(stack == number);
  }
}

TEST(an_exception_passes_through) {
  const StackKernel kernel = make_trampoline([](StableIValue*, const void*) { throw opmux::Error("thrown"); }, nullptr);
  CHECK_THROWS(opmux::Error, "thrown", kernel(nullptr, 0, 0));
}
