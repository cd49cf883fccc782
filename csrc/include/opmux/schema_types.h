// The schema types that opmux passes from caller to kernel without looking inside.
#pragma once

#include <cstdint>

namespace opmux {

// The enumerators have PyTorch's values.
// clang-format off: `dev.py derive` writes the enumerations
enum class Layout : uint8_t {
  Strided,
  SparseCoo,
  SparseCsr,
  Mkldnn,
  SparseCsc,
  SparseBsr,
  SparseBsc,
  Jagged,
};
enum class MemoryFormat : uint8_t {
  Contiguous,
  Preserve,
  ChannelsLast,
  ChannelsLast3d,
};
enum class QScheme : uint8_t {
  PerTensorAffine,
  PerChannelAffine,
  PerTensorSymmetric,
  PerChannelSymmetric,
  PerChannelAffineFloatQParams,
};
// clang-format on

// Addresses whose meaning is agreed between the caller and the kernel. random.h gives some Generators one.
enum class Generator : uintptr_t {};
enum class Storage : uintptr_t {};
enum class Stream : uintptr_t {};

}  // namespace opmux
