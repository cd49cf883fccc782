// torch's stable C interface (its "shim"), looked up in the libtorch that the process has loaded.
#pragma once

#include <opmux/config.h>
#include <opmux/dtype.h>
#include <opmux/span.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

namespace opmux::torch {

inline constexpr uint64_t kOldestMajor = 2;
inline constexpr uint64_t kOldestMinor = 11;
/// In the shim's format. It also tells torch which encoding of values opmux uses.
inline constexpr uint64_t kOldestVersion = kOldestMajor << 56U | kOldestMinor << 48U;

/// An argument or a result on a kernel's stack.
using StableIValue = uint64_t;
using StackKernel = void (*)(StableIValue* stack, uint64_t argument_count, uint64_t result_count);

using Handle = struct OpaqueTensor*;
using ListHandle = struct OpaqueList*;
using StringHandle = struct OpaqueString*;
using GeneratorHandle = struct OpaqueGenerator*;
using LibraryHandle = struct OpaqueLibrary*;

/// A function's address, which converts to any function pointer type.
struct Address {
  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address);
  }

  void* address;
};

class Shim {
  /// Throws unless a recent enough libtorch is loaded. It is the first member, so it runs before any lookup below.
  struct VersionCheck {
    VersionCheck();
  };
  VersionCheck version_check_;
  bool is_rocm_;

  /// Throws if torch lacks the function.
  Address require(const char* name) const;
  /// Null if torch lacks the function.
  Address find(const char* name) const;
  /// Empty if torch lacks the constant.
  std::optional<int32_t> find_constant(std::string_view family, std::string_view name) const;
  int32_t constant(std::string_view family, std::string_view name) const;

 public:
  /// Zero for success.
  using Status = int32_t;

  Shim();

  /// Throws for a failure, with torch's reason where it gives one. `action` follows "torch could not".
  void check(Status status, const char* action) const {
    if (OPMUX_DETAIL_UNLIKELY(status != 0)) fail(action);
  }
  [[noreturn]] void fail(std::string_view action) const;
  std::string describe_failure(std::string_view action) const;

  bool has_gpus() const { return get_current_stream != nullptr; }
  bool is_rocm() const { return is_rocm_; }

  Status (*is_defined)(Handle, bool*) = require("aoti_torch_is_defined");
  Status (*get_layout)(Handle, int32_t*) = require("aoti_torch_get_layout");
  Status (*get_dim)(Handle, int64_t*) = require("aoti_torch_get_dim");
  Status (*get_sizes)(Handle, int64_t**) = require("aoti_torch_get_sizes");
  Status (*get_strides)(Handle, int64_t**) = require("aoti_torch_get_strides");
  Status (*get_dtype)(Handle, int32_t*) = require("aoti_torch_get_dtype");
  Status (*get_device_type)(Handle, int32_t*) = require("aoti_torch_get_device_type");
  Status (*get_device_index)(Handle, int32_t*) = require("aoti_torch_get_device_index");
  Status (*get_storage_offset)(Handle, int64_t*) = require("aoti_torch_get_storage_offset");
  Status (*get_storage_size)(Handle, int64_t*) = require("aoti_torch_get_storage_size");
  Status (*get_const_data)(Handle, const void**) = require("torch_get_const_data_ptr");
  /// Gives a copy-on-write tensor memory of its own.
  Status (*get_mutable_data)(Handle, void**) = require("torch_get_mutable_data_ptr");

  Status (*copy_handle)(Handle, Handle*) = require("aoti_torch_new_tensor_handle");
  Status (*new_undefined)(Handle*) = require("aoti_torch_new_uninitialized_tensor");
  Status (*delete_handle)(Handle) = require("aoti_torch_delete_tensor_object");
  Status (*empty_strided)(int64_t ndim, const int64_t* sizes, const int64_t* strides, int32_t dtype,
                          int32_t device_type, int32_t device_index, Handle*) = require("aoti_torch_empty_strided");
  Status (*from_blob)(void* data, int64_t ndim, const int64_t* sizes, const int64_t* strides, int64_t offset,
                      int32_t dtype, int32_t device_type, int32_t device_index, Handle*, int32_t layout,
                      const uint8_t* metadata, int64_t metadata_size, void (*deleter)(void* data, void* context),
                      void* context) = require("torch_from_blob");
  /// Makes another tensor on the same storage, unknown to autograd. `offset` counts from the first element.
  Status (*reinterpret)(Handle, int64_t ndim, const int64_t* sizes, const int64_t* strides, int64_t offset,
                        Handle*) = require("aoti_torch__reinterpret_tensor");
  Status (*clone_with_strides)(Handle, Handle*) = require("aoti_torch_clone_preserve_strides");
  Status (*copy)(Handle to, Handle from, int32_t non_blocking) = require("aoti_torch_copy_");
  Status (*zero)(Handle) = require("aoti_torch_zero_");
  Status (*get_int64)(Handle, int64_t*) = require("aoti_torch_item_int64");

  Status (*new_list)(size_t capacity, ListHandle*) = require("torch_new_list_reserve_size");
  Status (*list_size)(ListHandle, size_t*) = require("torch_list_size");
  Status (*list_item)(ListHandle, size_t, StableIValue*) = require("torch_list_get_item");
  Status (*list_append)(ListHandle, StableIValue) = require("torch_list_push_back");
  Status (*delete_list)(ListHandle) = require("torch_delete_list");
  Status (*new_string)(const char*, size_t, StringHandle*) = require("torch_new_string_handle");
  Status (*string_size)(StringHandle, size_t*) = require("torch_string_length");
  Status (*string_data)(StringHandle, const char**) = require("torch_string_c_str");
  Status (*delete_string)(StringHandle) = require("torch_delete_string");

  Status (*open_fragment)(const char* name_space, const char* file, uint32_t line,
                          LibraryHandle*) = require("aoti_torch_library_init_fragment");
  Status (*open_kernels)(const char* name_space, const char* key, const char* file, uint32_t line,
                         LibraryHandle*) = require("aoti_torch_library_init_impl");
  Status (*define)(LibraryHandle, const char* schema) = require("aoti_torch_library_def");
  Status (*implement)(LibraryHandle, const char* name, StackKernel, uint64_t version) = require("torch_library_impl");
  /// Removes everything that was registered through the handle.
  Status (*delete_library)(LibraryHandle) = require("aoti_torch_delete_library_object");
  Status (*call)(const char* name, const char* overload, StableIValue* stack,
                 uint64_t version) = require("torch_call_dispatcher");
  bool (*is_grad_enabled)() = require("aoti_torch_grad_mode_is_enabled");

  Status (*thread_count)(uint32_t*) = require("torch_get_num_threads");
  Status (*parallel_for)(int64_t begin, int64_t end, int64_t grain, void (*function)(int64_t, int64_t, void* context),
                         void* context) = require("torch_parallel_for");

  // These are null before torch 2.13.
  Status (*new_ivalue)(StableIValue**) = find("torch_new_stable_ivalue");
  Status (*delete_ivalue)(StableIValue*) = find("torch_delete_stable_ivalue");
  Status (*copy_generator)(GeneratorHandle, GeneratorHandle*) = find("torch_new_generator_handle");
  Status (*get_generator_device)(GeneratorHandle, int32_t* type, int32_t* index) = find("torch_generator_get_device");
  Status (*delete_generator)(GeneratorHandle) = find("torch_delete_generator");
  const char* (*last_error)() = find("torch_exception_get_what_without_backtrace");

  /// Null in a build of torch for the CPU.
  Status (*get_current_stream)(int32_t device_index, void**) = find("aoti_torch_get_current_cuda_stream");

  // torch's numbers for opmux's enumerators, in their order. A dtype that is newer than this torch has -1.
  std::array<int32_t, detail::kDTypeCount> dtypes{};
  std::array<int32_t, 8> layouts{};
  std::array<int32_t, 4> memory_formats{};
  /// torch numbers its dtypes with one byte.
  std::array<std::optional<DType>, 128> dtypes_by_code{};

  int32_t cpu = constant("device_type", "cpu");
  int32_t meta = constant("device_type", "meta");
  /// Other kinds of device, which opmux's backends know by DLPack's numbers.
  struct DeviceKind {
    int32_t in_torch;
    int32_t in_dlpack;
  };
  std::array<DeviceKind, 4> device_kinds{};
};

/// Throws, with the cause, if the process has loaded no libtorch, or one that is too old.
inline const Shim& shim() {
  static const Shim& loaded = *new Shim;  // never destroyed, since tensors may be freed at exit
  return loaded;
}

struct DeleteHandle {
  // NOLINTNEXTLINE(bugprone-exception-escape): if a handle exists, the shim has already loaded
  void operator()(Handle handle) const noexcept { shim().delete_handle(handle); }
};
using OwnedHandle = std::unique_ptr<OpaqueTensor, DeleteHandle>;

}  // namespace opmux::torch
