// Defines operators in torch's dispatcher, and registers their kernels.
#pragma once

#include <memory>
#include <vector>

#include "schema.h"

namespace opmux::torch {

/// A set of registrations with torch. The destructor removes them all, unless keep() was called.
class Registrations {
 public:
  /// Defines the operator, with only types that the shim carries.
  void define(const TorchSchema& schema, Role role);
  /// Registers the kernel of an operator that was defined with only such types, here or in Python.
  void add_kernel(const TorchSchema& schema, Role role);
  /// Refuses tensors with the negative or conjugate bit, which torch's fallback mishandles if a schema has alias marks.
  void refuse_lazy_tensors(const TorchSchema& schema, Role role);
  void keep();

 private:
  struct Remove {
    void operator()(LibraryHandle library) const noexcept { shim().delete_library(library); }
  };

  void implement(const TorchSchema& schema, Role role, const char* key, bool refuses);

  std::vector<std::unique_ptr<OpaqueLibrary, Remove>> libraries_;
};

}  // namespace opmux::torch
