// What torch lends to the kernels that it calls: its threads and its generators.
#pragma once

#include <opmux/device_interface.h>
#include <opmux/random.h>

#include "shim.h"

namespace opmux::torch {

const detail::Framework& as_framework();

/// A generator that torch has passed as an argument. The handle must outlive this object.
class TorchGenerator final : public detail::RandomSource {
 public:
  explicit TorchGenerator(GeneratorHandle generator) : generator_(generator) {}

  /// The stable interface shows no generator's state, so each call draws a seed of its own.
  RandomState reserve(uint64_t count) override;

 private:
  GeneratorHandle generator_;
};

}  // namespace opmux::torch
