// The encoding of values on a kernel's stack.
#pragma once

#include <opmux/schema.h>
#include <opmux/value.h>

#include <cstring>
#include <functional>

#include "shim.h"

namespace opmux::torch {

template <class T>
Word to_word(T value) {
  Word word = 0;
  std::memcpy(&word, static_cast<const void*>(&value), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return word;
}

template <class T>
T from_word(Word word) {
  T value{};
  std::memcpy(static_cast<void*>(&value), &word, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return value;
}

/// Reads the word and leaves it whole. `read_tensor` does the same for each tensor in it.
Value read_word(Word word, const Type& type, const std::function<Value(Handle)>& read_tensor);
/// The caller owns the word.
Word make_word(Value& value, const Type& type, const std::function<OwnedHandle(Tensor)>& make_tensor);
void free_word(Word word, const Type& type) noexcept;

Word list_word(Span<const int64_t> integers);
Word optional_word(Word present);

struct TorchDevice {
  int32_t type;
  int32_t index;
};

/// Each throws for what the other side lacks.
DType dtype_from_torch(int32_t code);
Device device_from_torch(TorchDevice device);
TorchDevice device_to_torch(Device device);

}  // namespace opmux::torch
