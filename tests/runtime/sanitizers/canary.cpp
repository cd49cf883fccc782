// One fault for each sanitizer. A build in which such a case passes would hide real faults too.
#include <limits>
#include <thread>

#include "harness.h"

namespace {

// Volatile, so that the compiler neither sees the faults nor removes them.
int* volatile pointer = nullptr;
volatile int number = std::numeric_limits<int>::max();

}  // namespace

TEST(use_after_free) {
  pointer = new int(1);
  delete pointer;
  number = *pointer;
}

TEST(leak) {
  // Many, since a register may still point to the last.
  for (int i = 0; i < 100; ++i) pointer = new int(i);
}

TEST(overflow) { number = number + 1; }

TEST(race) {
  std::thread other([] { number = 1; });
  number = 2;
  other.join();
}
