// bench::add as a hand-written handler for XLA.
#include <xla/ffi/api/ffi.h>

#include "arithmetic.h"

namespace ffi = xla::ffi;
using Vector = ffi::BufferR1<ffi::F32>;

static ffi::Error add(Vector a, Vector b, ffi::Result<Vector> sum) {
  if (b.element_count() != a.element_count() || sum->element_count() != a.element_count())
    return ffi::Error::InvalidArgument("the sizes differ");
  add_floats(sum->typed_data(), a.typed_data(), b.typed_data(), static_cast<int64_t>(a.element_count()));
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(xla_add, add, ffi::Ffi::Bind().Arg<Vector>().Arg<Vector>().Ret<Vector>());
