#include "words.h"

#include <opmux/dlpack.h>
#include <opmux/torch.h>

#include <algorithm>

namespace opmux::torch {
namespace {

using Kind = Type::Kind;

constexpr Type kInteger = {Kind::Int, 0, nullptr};
constexpr Type kPackedScalar = {Kind::List, 0, &kInteger};
constexpr unsigned kHalf = 32;

template <class Visit>
void for_each_item(Word list, Visit visit) {
  size_t size = 0;
  shim().list_size(from_word<ListHandle>(list), &size);
  for (size_t i = 0; i < size; ++i) {
    Word item = 0;
    shim().list_item(from_word<ListHandle>(list), i, &item);
    visit(item);
  }
}

template <class Items, class Encode>
Word make_list(Items items, const Type& type, Encode encode) {
  ListHandle list = nullptr;
  shim().check(shim().new_list(items.size(), &list), "make a list");
  try {
    for (auto& item : items) shim().list_append(list, encode(item));
  } catch (...) {
    free_word(to_word(list), type);
    throw;
  }
  return to_word(list);
}

template <class Enum, size_t Count>
Enum enumerator_from_torch(const std::array<int32_t, Count>& codes, Word word, const char* what) {
  const auto found = std::find(codes.begin(), codes.end(), from_word<int32_t>(word));
  OPMUX_CHECK(found != codes.end(), "opmux has no ", what, " for torch's number ", from_word<int32_t>(word));
  return static_cast<Enum>(found - codes.begin());
}

std::string_view text_in(Word word) {
  const char* data = nullptr;
  size_t size = 0;
  shim().string_data(from_word<StringHandle>(word), &data);
  shim().string_size(from_word<StringHandle>(word), &size);
  return {data, size};
}

}  // namespace

// A packed Scalar is its kind, and then the integer, or the bits of the real and imaginary parts. Those come in halves,
// since Inductor cannot write every 64-bit number as C++. Compiled packages hold this format, so it cannot change.
std::vector<int64_t> pack_scalar(const Scalar& scalar) {
  std::vector<int64_t> packed = {static_cast<int64_t>(scalar.kind())};
  if (scalar.is_integral()) return {packed[0], scalar.to<int64_t>()};
  for (const Word bits : {to_word(scalar.real()), to_word(scalar.imag())})
    packed.insert(packed.end(), {static_cast<uint32_t>(bits >> kHalf), static_cast<uint32_t>(bits)});
  return packed;
}

Scalar unpack_scalar(const std::vector<int64_t>& packed) {
  const auto is = [&](Scalar::Kind kind, size_t size) {
    return packed.size() == size && packed[0] == static_cast<int64_t>(kind);
  };
  const auto part = [&](size_t at) {
    return from_word<double>(to_word(packed[at]) << kHalf | to_word(packed[at + 1]));
  };
  if (is(Scalar::Kind::Bool, 2)) return packed[1] != 0;
  if (is(Scalar::Kind::Int, 2)) return packed[1];
  if (is(Scalar::Kind::Float, 5)) return part(1);
  OPMUX_CHECK(is(Scalar::Kind::Complex, 5), packed, " is no Scalar; make one with opmux::torch::pack_scalar()");
  return Scalar(part(1), part(3));
}

Value read_word(Word word, const Type& type, const std::function<Value(Handle)>& read_tensor) {
  switch (type.kind) {
    case Kind::Tensor: return read_tensor(from_word<Handle>(word));
    case Kind::Optional: return word == 0 ? Value() : read_word(*from_word<Word*>(word), *type.element, read_tensor);
    case Kind::List: {
      size_t size = 0;
      shim().list_size(from_word<ListHandle>(word), &size);
      Value list = Value::list_of_size(size);
      Value* next = list.mutable_list().data();
      for_each_item(word, [&](Word item) { *next++ = read_word(item, *type.element, read_tensor); });
      return list;
    }
    case Kind::Int:
    case Kind::SymInt:
    case Kind::QScheme: return from_word<int64_t>(word);
    case Kind::Float: return from_word<double>(word);
    case Kind::Bool: return from_word<bool>(word);
    case Kind::String: return text_in(word);
    case Kind::Scalar: return unpack_scalar(read_word(word, kPackedScalar, read_tensor).to<std::vector<int64_t>>());
    case Kind::DType: return dtype_from_torch(from_word<int32_t>(word));
    case Kind::Device: return device_from_torch({static_cast<int32_t>(word >> kHalf), static_cast<int32_t>(word)});
    case Kind::Layout: return enumerator_from_torch<Layout>(shim().layouts, word, "layout");
    case Kind::MemoryFormat: return enumerator_from_torch<MemoryFormat>(shim().memory_formats, word, "memory format");
    default: detail::fail("a ", type, " from torch can only be None");
  }
}

Word make_word(Value& value, const Type& type, const std::function<OwnedHandle(Tensor)>& make_tensor) {
  switch (type.kind) {
    case Kind::Tensor: return to_word(make_tensor(std::move(value).take_tensor()).release());
    case Kind::Optional: return value.is_none() ? 0 : optional_word(make_word(value, *type.element, make_tensor));
    case Kind::List:
      return make_list(value.mutable_list(), type,
                       [&](Value& item) { return make_word(item, *type.element, make_tensor); });
    case Kind::Int:
    case Kind::SymInt:
    case Kind::QScheme: return to_word(value.to<int64_t>());
    case Kind::Float: return to_word(value.to<double>());
    case Kind::Bool: return to_word(value.to<bool>());
    case Kind::String: {
      StringHandle string = nullptr;
      const auto text = value.to<std::string_view>();
      shim().check(shim().new_string(text.data(), text.size(), &string), "make a string");
      return to_word(string);
    }
    case Kind::Scalar: return list_word(pack_scalar(value.to<Scalar>()));
    case Kind::DType: return to_word(shim().dtypes.at(static_cast<size_t>(value.to<DType>())));
    case Kind::Device: {
      const TorchDevice device = device_to_torch(value.to<Device>());
      return to_word(device.type) << kHalf | to_word(device.index);
    }
    case Kind::Layout: return to_word(shim().layouts.at(value.to<int64_t>()));
    case Kind::MemoryFormat: return to_word(shim().memory_formats.at(value.to<int64_t>()));
    default: detail::fail("a ", type, " for torch can only be None");
  }
}

void free_word(Word word, const Type& type) noexcept {
  if (word == 0) return;
  const Shim& api = shim();
  switch (type.kind) {
    case Kind::Tensor: api.delete_handle(from_word<Handle>(word)); break;
    case Kind::String: api.delete_string(from_word<StringHandle>(word)); break;
    case Kind::Scalar: api.delete_list(from_word<ListHandle>(word)); break;
    case Kind::List:
      for_each_item(word, [&](Word item) { free_word(item, *type.element); });
      api.delete_list(from_word<ListHandle>(word));
      break;
    case Kind::Optional: {
      auto* present = from_word<Word*>(word);
      free_word(*present, *type.element);
      api.delete_word != nullptr ? static_cast<void>(api.delete_word(present)) : delete present;
      break;
    }
    case Kind::Generator:
      if (api.delete_generator != nullptr) api.delete_generator(from_word<void*>(word));
      break;
    default: break;
  }
}

Word list_word(Span<const int64_t> integers) { return make_list(integers, kPackedScalar, to_word<int64_t>); }

Word optional_word(Word present) {
  Word* word = nullptr;
  if (shim().new_word == nullptr) return to_word(new Word(present));
  shim().check(shim().new_word(&word), "make an optional");
  *word = present;
  return to_word(word);
}

DType dtype_from_torch(int32_t code) {
  const auto& by_code = shim().dtypes_by_code;
  const std::optional<DType> dtype = static_cast<size_t>(code) < by_code.size() ? by_code[code] : std::nullopt;
  OPMUX_CHECK(dtype, "opmux has no dtype for torch's number ", code);
  return *dtype;
}

Device device_from_torch(TorchDevice device) {
  const Shim& api = shim();
  if (device.type == api.cpu) return DeviceType::CPU;
  if (device.type == api.meta) return DeviceType::Meta;
  for (const Shim::DeviceKind kind : api.device_kinds) {
    if (kind.in_torch == device.type) return {detail::import_device({kind.in_dlpack, 0}).type, device.index};
  }
  detail::fail("no loaded backend serves torch's device type ", device.type);
}

TorchDevice device_to_torch(Device device) {
  const Shim& api = shim();
  if (device.type <= DeviceType::Meta) return {device.is_cpu() ? api.cpu : api.meta, -1};
  if (device.type == DeviceType::CUDA) return {api.device_kinds[0].in_torch, device.index};
  for (const Shim::DeviceKind kind : api.device_kinds) {
    if (kind.in_dlpack == detail::export_device(device).device_type) return {kind.in_torch, device.index};
  }
  detail::fail("torch has no device for ", device);
}

}  // namespace opmux::torch
