// What the kernels of doubles.py have in the place of arithmetic.
#pragma once

#include <opmux/device_interface.h>
#include <opmux/instantiate.h>
#include <opmux/opmux.h>
#include <opmux/strided.h>

#include <cstring>
#include <utility>

namespace doubles {

using opmux::Tensor;

/// The words that kernels have said since the last call of the operator `report`.
inline std::vector<std::string> words;

inline void say(const char* word) { words.emplace_back(word); }
inline void say(bool value) { say(value ? "true" : "false"); }
inline void say(int value) { words.push_back(value == opmux::kDynamic ? "other" : std::to_string(value)); }
inline void say(opmux::DType dtype) { words.push_back(opmux::detail::concat(dtype)); }

using Visit = void (*)(const Tensor&, uintptr_t);
inline void each(Visit visit, const Tensor& tensor, uintptr_t value) { visit(tensor, value); }
inline void each(Visit visit, const std::optional<Tensor>& tensor, uintptr_t value) {
  if (tensor) visit(*tensor, value);
}
template <class Item>
void each(Visit visit, opmux::Span<const Item> tensors, uintptr_t value) {
  for (const Item& tensor : tensors) each(visit, tensor, value);
}

/// Says the bytes of a tensor that should be contiguous and aligned.
inline void spell(const Tensor& tensor, uintptr_t alignment) {
  const auto* bytes = static_cast<const unsigned char*>(tensor.raw_data());
  if (tensor.numel() == 0) return say("");
  if (!tensor.is_contiguous() || reinterpret_cast<uintptr_t>(bytes) % alignment != 0) return say("not copied");
  std::string& word = words.emplace_back();
  for (int64_t at = 0; at < tensor.numel() * opmux::element_size(tensor.dtype()); ++at)
    word += {"0123456789abcdef"[bytes[at] / 16], "0123456789abcdef"[bytes[at] % 16]};
}

inline void set_bytes(const Tensor& tensor, uintptr_t byte) {
  const int64_t size = opmux::element_size(tensor.dtype());
  auto* bytes = static_cast<char*>(tensor.mutable_raw_data());
  opmux::for_each_offset([&](int64_t at) { std::memset(bytes + at * size, static_cast<int>(byte), size); }, tensor);
}

/// GPUs in host memory, with the given architectures.
class PretendGpus final : public opmux::DeviceInterface {
 public:
  explicit PretendGpus(opmux::Span<const std::string_view> names) : names_(names.begin(), names.end()) {}

  int device_count() const override { return static_cast<int>(names_.size()); }
  int current_device() const override { return current_; }
  void set_device(int index) override { current_ = index; }
  std::string architecture(int index) const override { return names_.at(index); }
  void* allocate(int /*index*/, size_t bytes) override { return new char[bytes]; }
  void deallocate(int /*index*/, void* data) noexcept override { delete[] static_cast<char*>(data); }
  void copy_bytes(void* to, opmux::Device, const void* from, opmux::Device, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }

 private:
  std::vector<std::string> names_;
  int current_ = 0;
};

}  // namespace doubles
