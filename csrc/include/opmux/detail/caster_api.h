// The functions through which the casters of an author's own bindings reach opmux._core, which alone knows how to read
// and make arrays. They are handed over in a capsule, since one extension module cannot link to another.
#pragma once

#include <opmux/tensor.h>

#include <exception>

struct _object;  // NOLINT(bugprone-reserved-identifier): this is PyObject

namespace opmux::detail {

/// What one call of a bound function holds: its arrays, and their library's stream and allocator.
class BoundCall;

/// All need the GIL. A `read` returns false for an object of another type, and throws for one that cannot be used. A
/// `make` returns a new reference.
struct CasterApi {
  /// First in every ABI.
  int abi;

  /// Calls must end in the reverse order of their beginnings, on their own thread.
  BoundCall* (*begin_call)();
  void (*end_call)(BoundCall* call) noexcept;

  /// `is_written` is set to a flag that lives as long as the call. The caster may set it without the GIL.
  bool (*read_tensor)(BoundCall& call, _object* object, Tensor& tensor, bool*& is_written);
  _object* (*make_tensor)(BoundCall& call, Tensor tensor);
  bool (*read_dtype)(_object* object, DType& dtype);
  bool (*read_device)(_object* object, Device& device);

  /// Raises one of opmux's exceptions in Python, and rethrows any other.
  void (*translate)(std::exception_ptr exception);
};

inline constexpr const char* kCasterApiName = "opmux._core.caster_api";

}  // namespace opmux::detail
