// Gives torch's dispatcher the kernels of operators.
#pragma once

#include <memory>
#include <vector>

#include "schema.h"

namespace opmux::torch {

/// Registrations with torch. They are all removed again when this goes, unless keep() was called.
class Registrations {
 public:
  /// Defines the operator, with only types that the shim carries.
  void define(const TorchSchema& schema, Role role);
  /// For an operator that is defined with only such types, here or in Python.
  void add_kernel(const TorchSchema& schema, Role role);
  /// Refuses tensors with the negative or conjugate bit, which torch's fallback mishandles where a schema has marks.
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
