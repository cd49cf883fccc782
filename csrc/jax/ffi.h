// The part of XLA's foreign function interface that the handler uses. It is version 0.1, which later ones extend only
// at the ends of these structs. Declaring it here lets opmux build without jaxlib, and a test compares the layouts.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opmux::jax::ffi {

struct Context;
struct Error;

struct Extension {
  static constexpr int kMetadata = 1;

  size_t size;
  int type;
  Extension* next;
};

/// Most structs start with their own size, by which XLA tells what members they have.
template <class Struct>
struct Header {
  size_t size = sizeof(Struct);
  Extension* extension = nullptr;
};

struct Version {
  Header<Version> header;
  int major_version;
  int minor_version;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct Buffer {
  Header<Buffer> header;
  int dtype;
  void* data;
  int64_t rank;
  const int64_t* sizes;
};

struct Buffers {
  Header<Buffers> header;
  int64_t count;
  const int* kinds;
  const Buffer* const* items;
};

struct Text {
  const char* data;
  size_t size;
};

struct Array {
  static constexpr int kInt64 = 5;

  int dtype;
  size_t size;
  const void* data;
};

/// Sorted by name.
struct Attributes {
  static constexpr int kArray = 1;
  static constexpr int kText = 4;

  Header<Attributes> header;
  int64_t count;
  const int* kinds;
  const Text* const* names;
  const void* const* items;
};

struct CreateError {
  static constexpr int kUnknown = 2;
  static constexpr int kInvalidArgument = 3;
  static constexpr int kResourceExhausted = 8;
  static constexpr int kUnimplemented = 12;

  Header<CreateError> header;
  const char* message;
  int code;
};

struct DestroyError {
  Header<DestroyError> header;
  Error* error;
};

struct GetStream {
  Header<GetStream> header;
  Context* context;
  void* stream;
};

struct GetDevice {
  Header<GetDevice> header;
  Context* context;
  int32_t ordinal;
};

struct Allocate {
  Header<Allocate> header;
  Context* context;
  size_t bytes;
  size_t alignment;
  void* data;
};

struct Free {
  Header<Free> header;
  Context* context;
  size_t bytes;
  void* data;
};

struct Api {
  using Unused = const void*;

  Header<Api> header;
  Version version;
  Unused internal;
  Error* (*create_error)(CreateError*);
  Unused get_message;
  void (*destroy_error)(DestroyError*);
  Unused register_handler;
  Error* (*get_stream)(GetStream*);
  Unused types_and_state[4];
  Error* (*allocate)(Allocate*);
  Error* (*free)(Free*);
  Unused threads_and_futures[6];
  Error* (*get_device)(GetDevice*);
};

struct CallFrame {
  Header<CallFrame> header;
  const Api* api;
  Context* context;
  int stage;
  Buffers operands;
  Buffers results;
  Attributes attributes;
};

}  // namespace opmux::jax::ffi
