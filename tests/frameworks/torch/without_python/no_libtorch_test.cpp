#include <opmux/error.h>
#include <opmux/torch.h>

#include "harness.h"

TEST(a_missing_libtorch_is_named) {
  CHECK_THROWS(opmux::Error, "libtorch_cpu.so is not loaded", opmux::torch::register_library("edges"));
}
