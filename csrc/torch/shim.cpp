#include "shim.h"

#include <opmux/schema.h>

#include <opmux/detail/platform.h>
#include <opmux/dlpack.h>
#include <opmux/error.h>

#include <algorithm>

namespace opmux::torch {
namespace {

constexpr int32_t kDLPackMetal = 8;
constexpr int32_t kDLPackOneApi = 14;

namespace platform = detail::platform;

constexpr const char* kCpuLibrary = "libtorch_cpu.so";
constexpr const char* kCudaLibrary = "libtorch_cuda.so";
constexpr const char* kRocmLibrary = "libtorch_hip.so";

}  // namespace

Shim::VersionCheck::VersionCheck() {
  OPMUX_CHECK(platform::is_loaded(kCpuLibrary),
              "libtorch_cpu.so is not loaded; link the program with libtorch, or load it first");
  uint64_t (*const version)() = Address{platform::find_symbol(kCpuLibrary, "aoti_torch_abi_version")};
  OPMUX_CHECK(version != nullptr && version() >= kOldestVersion, "opmux needs torch ", kOldestMajor, ".", kOldestMinor,
              " or later, and the loaded libtorch is older");
}

Shim::Shim() : is_rocm_(platform::is_loaded(kRocmLibrary)) {
  for (size_t i = 0; i < dtypes.size(); ++i) {
    dtypes[i] = find_constant("dtype", to_string(static_cast<DType>(i))).value_or(-1);
    if (dtypes[i] >= 0) dtypes_by_code.at(dtypes[i]) = static_cast<DType>(i);
  }
  const auto fill = [&](auto& codes, const char* family, Span<const std::string_view> names) {
    std::transform(names.begin(), names.end(), codes.begin(), [&](auto name) { return constant(family, name); });
  };
  fill(layouts, "layout", detail::kLayoutNames);
  fill(memory_formats, "memory_format", detail::kMemoryFormatNames);
  device_kinds = {{{constant("device_type", "cuda"), is_rocm() ? dlpack::kRocm : dlpack::kCuda},
                   {constant("device_type", "xpu"), kDLPackOneApi},
                   {constant("device_type", "mps"), kDLPackMetal},
                   {constant("device_type", "privateuse1"), dlpack::kExtension}}};
}

Address Shim::find(const char* name) const {
  // Python loads torch's libraries locally, so each must be asked by name.
  for (const char* library : {kCpuLibrary, kCudaLibrary, kRocmLibrary}) {
    if (void* address = platform::find_symbol(library, name)) return {address};
  }
  return {nullptr};
}

Address Shim::require(const char* name) const {
  const Address found = find(name);
  OPMUX_CHECK(found.address != nullptr, "the loaded libtorch has no function ", name);
  return found;
}

std::optional<int32_t> Shim::find_constant(std::string_view family, std::string_view name) const {
  // Newer constants have only the shorter prefix.
  const std::string function = detail::concat("torch_", family, "_", name);
  int32_t (*get)() = find(function.c_str());
  if (get == nullptr) get = find(("aoti_" + function).c_str());
  return get != nullptr ? std::optional(get()) : std::nullopt;
}

int32_t Shim::constant(std::string_view family, std::string_view name) const {
  const std::optional<int32_t> found = find_constant(family, name);
  OPMUX_CHECK(found, "the loaded libtorch has no function aoti_torch_", family, "_", name);
  return *found;
}

void Shim::fail(std::string_view action) const { detail::fail(describe_failure(action)); }

std::string Shim::describe_failure(std::string_view action) const {
  return detail::concat("torch could not ", action, ": ",
                        last_error != nullptr ? last_error() : "it has logged the reason");
}

}  // namespace opmux::torch
