#include "ivalue.h"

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
void for_each_item(StableIValue list, Visit visit) {
  size_t size = 0;
  shim().list_size(from_ivalue<ListHandle>(list), &size);
  for (size_t i = 0; i < size; ++i) {
    StableIValue item = 0;
    shim().list_item(from_ivalue<ListHandle>(list), i, &item);
    visit(item);
  }
}

template <class Items, class Encode>
StableIValue make_list(Items items, const Type& type, Encode encode) {
  ListHandle list = nullptr;
  shim().check(shim().new_list(items.size(), &list), "make a list");
  try {
    for (auto& item : items) shim().list_append(list, encode(item));
  } catch (...) {
    free_ivalue(to_ivalue(list), type);
    throw;
  }
  return to_ivalue(list);
}

template <class Enum, size_t Count>
Enum enumerator_from_torch(const std::array<int32_t, Count>& codes, StableIValue ivalue, const char* what) {
  const auto found = std::find(codes.begin(), codes.end(), from_ivalue<int32_t>(ivalue));
  OPMUX_CHECK(found != codes.end(), "opmux has no ", what, " for torch's number ", from_ivalue<int32_t>(ivalue));
  return static_cast<Enum>(found - codes.begin());
}

std::string_view text_in(StableIValue ivalue) {
  const char* data = nullptr;
  size_t size = 0;
  shim().string_data(from_ivalue<StringHandle>(ivalue), &data);
  shim().string_size(from_ivalue<StringHandle>(ivalue), &size);
  return {data, size};
}

}  // namespace

// A packed Scalar is its kind, followed by the integer or by the bits of the real and imaginary parts. The bits come in
// 32-bit halves, since Inductor cannot print every 64-bit number as C++. Compiled packages store this format, so it
// must not change.
std::vector<int64_t> pack_scalar(const Scalar& scalar) {
  std::vector<int64_t> packed = {static_cast<int64_t>(scalar.kind())};
  if (scalar.is_integral()) return {packed[0], scalar.to<int64_t>()};
  for (const StableIValue bits : {to_ivalue(scalar.real()), to_ivalue(scalar.imag())})
    packed.insert(packed.end(), {static_cast<uint32_t>(bits >> kHalf), static_cast<uint32_t>(bits)});
  return packed;
}

Scalar unpack_scalar(const std::vector<int64_t>& packed) {
  const auto is = [&](Scalar::Kind kind, size_t size) {
    return packed.size() == size && packed[0] == static_cast<int64_t>(kind);
  };
  const auto part = [&](size_t at) {
    return from_ivalue<double>(to_ivalue(packed[at]) << kHalf | to_ivalue(packed[at + 1]));
  };
  if (is(Scalar::Kind::Bool, 2)) return packed[1] != 0;
  if (is(Scalar::Kind::Int, 2)) return packed[1];
  if (is(Scalar::Kind::Float, 5)) return part(1);
  OPMUX_CHECK(is(Scalar::Kind::Complex, 5), packed, " is no Scalar; make one with opmux::torch::pack_scalar()");
  return Scalar(part(1), part(3));
}

Value read_ivalue(StableIValue ivalue, const Type& type, const HandleReader& handles) {
  switch (type.kind) {
    case Kind::Tensor: return handles.read(from_ivalue<Handle>(ivalue));
    case Kind::Generator: return handles.read(from_ivalue<GeneratorHandle>(ivalue));
    case Kind::Optional:
      return ivalue == 0 ? Value() : read_ivalue(*from_ivalue<StableIValue*>(ivalue), *type.element, handles);
    case Kind::List: {
      size_t size = 0;
      shim().list_size(from_ivalue<ListHandle>(ivalue), &size);
      Value list = Value::list_of_size(size);
      Value* next = list.mutable_list().data();
      for_each_item(ivalue, [&](StableIValue item) { *next++ = read_ivalue(item, *type.element, handles); });
      return list;
    }
    case Kind::Int:
    case Kind::SymInt:
    case Kind::QScheme: return from_ivalue<int64_t>(ivalue);
    case Kind::Float: return from_ivalue<double>(ivalue);
    case Kind::Bool: return from_ivalue<bool>(ivalue);
    case Kind::String: return text_in(ivalue);
    case Kind::Scalar: return unpack_scalar(read_ivalue(ivalue, kPackedScalar, handles).to<std::vector<int64_t>>());
    case Kind::DType: return dtype_from_torch(from_ivalue<int32_t>(ivalue));
    case Kind::Device: return device_from_torch({static_cast<int32_t>(ivalue >> kHalf), static_cast<int32_t>(ivalue)});
    case Kind::Layout: return enumerator_from_torch<Layout>(shim().layouts, ivalue, "layout");
    case Kind::MemoryFormat: return enumerator_from_torch<MemoryFormat>(shim().memory_formats, ivalue, "memory format");
    default: detail::fail("a ", type, " from torch can only be None");
  }
}

StableIValue make_ivalue(Value& value, const Type& type, const std::function<OwnedHandle(Tensor)>& make_tensor) {
  switch (type.kind) {
    case Kind::Tensor: return to_ivalue(make_tensor(std::move(value).take_tensor()).release());
    case Kind::Optional: return value.is_none() ? 0 : optional_ivalue(make_ivalue(value, *type.element, make_tensor));
    case Kind::List:
      return make_list(value.mutable_list(), type,
                       [&](Value& item) { return make_ivalue(item, *type.element, make_tensor); });
    case Kind::Int:
    case Kind::SymInt:
    case Kind::QScheme: return to_ivalue(value.to<int64_t>());
    case Kind::Float: return to_ivalue(value.to<double>());
    case Kind::Bool: return to_ivalue(value.to<bool>());
    case Kind::String: {
      StringHandle string = nullptr;
      const auto text = value.to<std::string_view>();
      shim().check(shim().new_string(text.data(), text.size(), &string), "make a string");
      return to_ivalue(string);
    }
    case Kind::Scalar: return list_ivalue(pack_scalar(value.to<Scalar>()));
    case Kind::DType: return to_ivalue(dtype_to_torch(value.to<DType>()));
    case Kind::Device: {
      const TorchDevice device = device_to_torch(value.to<Device>());
      return to_ivalue(device.type) << kHalf | to_ivalue(device.index);
    }
    case Kind::Layout: return to_ivalue(shim().layouts.at(value.to<int64_t>()));
    case Kind::MemoryFormat: return to_ivalue(shim().memory_formats.at(value.to<int64_t>()));
    default: detail::fail("a ", type, " for torch can only be None");
  }
}

void free_ivalue(StableIValue ivalue, const Type& type) noexcept {
  if (ivalue == 0) return;
  const Shim& api = shim();
  switch (type.kind) {
    case Kind::Tensor: api.delete_handle(from_ivalue<Handle>(ivalue)); break;
    case Kind::String: api.delete_string(from_ivalue<StringHandle>(ivalue)); break;
    case Kind::Scalar: api.delete_list(from_ivalue<ListHandle>(ivalue)); break;
    case Kind::List:
      for_each_item(ivalue, [&](StableIValue item) { free_ivalue(item, *type.element); });
      api.delete_list(from_ivalue<ListHandle>(ivalue));
      break;
    case Kind::Optional: {
      auto* present = from_ivalue<StableIValue*>(ivalue);
      free_ivalue(*present, *type.element);
      api.delete_ivalue != nullptr ? static_cast<void>(api.delete_ivalue(present)) : delete present;
      break;
    }
    case Kind::Generator:
      if (api.delete_generator != nullptr) api.delete_generator(from_ivalue<GeneratorHandle>(ivalue));
      break;
    default: break;
  }
}

StableIValue list_ivalue(Span<const int64_t> integers) {
  return make_list(integers, kPackedScalar, to_ivalue<int64_t>);
}

StableIValue optional_ivalue(StableIValue present) {
  StableIValue* ivalue = nullptr;
  if (shim().new_ivalue == nullptr) return to_ivalue(new StableIValue(present));
  shim().check(shim().new_ivalue(&ivalue), "make an optional");
  *ivalue = present;
  return to_ivalue(ivalue);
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

namespace aten {
namespace {

/// Returns the stack, which then starts with the results. torch takes ownership of the arguments.
template <class... Others>
std::array<StableIValue, 1 + sizeof...(Others)> call(const char* name, const char* overload, Handle tensor,
                                                     Others... others) {
  Handle own = nullptr;
  shim().copy_handle(tensor, &own);
  std::array<StableIValue, 1 + sizeof...(Others)> stack = {to_ivalue(own), others...};
  if (shim().call(name, overload, stack.data(), kOldestVersion) != 0) shim().fail(std::string("call ") + name);
  return stack;
}

OwnedHandle own(StableIValue tensor) { return OwnedHandle(from_ivalue<Handle>(tensor)); }

bool ask(const char* predicate, Handle tensor) { return from_ivalue<bool>(call(predicate, "", tensor)[0]); }

}  // namespace

OwnedHandle as_strided(Handle tensor, Span<const int64_t> sizes, Span<const int64_t> strides, int64_t offset) {
  return own(
      call("aten::as_strided", "", tensor, list_ivalue(sizes), list_ivalue(strides), optional_ivalue(offset))[0]);
}

OwnedHandle empty_view(Handle tensor) { return as_strided(tensor, {int64_t{0}}, {int64_t{1}}, 0); }

OwnedHandle view(Handle tensor, DType dtype) {
  return own(call("aten::view", "dtype", tensor, to_ivalue(dtype_to_torch(dtype)))[0]);
}

// Zeroing an empty view changes no data, but bumps the version that it shares with its base. Inference tensors
// have no version.
void bump_version(Handle tensor) {
  if (!ask("aten::is_inference", tensor)) shim().check(shim().zero(empty_view(tensor).get()), "note a write");
}

// The primal is a view, which is a leaf unless the tensor requires grad.
bool has_derivative(Handle tensor) {
  if (ask("aten::is_inference", tensor)) return false;
  const auto results = call("aten::_unpack_dual", "", tensor, StableIValue{0});
  const OwnedHandle primal = own(results[0]);
  const OwnedHandle tangent = own(results[1]);
  bool has_tangent = false;
  shim().is_defined(tangent.get(), &has_tangent);
  return has_tangent || !ask("aten::is_leaf", primal.get());
}

uint64_t draw_integer(GeneratorHandle generator) {
  const Shim& api = shim();
  TorchDevice device = {api.cpu, -1};
  if (generator != nullptr)
    api.check(api.get_generator_device(generator, &device.type, &device.index), "show a generator");
  Handle made = nullptr;
  api.check(api.empty_strided(0, nullptr, nullptr, dtype_to_torch(DType::Int64), device.type, device.index, &made),
            "make a seed");
  const OwnedHandle tensor(made);
  GeneratorHandle shared = nullptr;
  if (generator != nullptr) api.check(api.copy_generator(generator, &shared), "share a generator");
  const OwnedHandle drawn =
      own(call("aten::random_", "", made, shared != nullptr ? optional_ivalue(to_ivalue(shared)) : 0)[0]);
  int64_t integer = 0;
  api.check(api.get_int64(drawn.get(), &integer), "show a seed");
  return static_cast<uint64_t>(integer);
}

}  // namespace aten
}  // namespace opmux::torch
