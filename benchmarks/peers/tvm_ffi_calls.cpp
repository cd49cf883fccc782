#include "tvm_ffi_arrays.h"

// This needs the names above.
#include "add.h"

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, add);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_out, add_out);
