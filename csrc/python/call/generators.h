// torch's and NumPy's random generators, as Generator arguments.
#pragma once

#include <opmux/random.h>

#include "../support/object.h"

namespace opmux::python {

class PythonGenerator final : public detail::RandomSource {
 public:
  /// Null unless `object` is a torch.Generator or a numpy.random.Generator.
  static std::unique_ptr<PythonGenerator> wrap(PyObject* object);
  /// Null unless `generator` is the handle of a live one.
  static const PythonGenerator* find(Generator generator);

  Ref object() const { return Ref::borrow(object_.get()); }
  bool is_torch() const { return is_torch_; }

  /// Draws a new seed. For torch, it is the one that the adapter would draw through the shim.
  RandomState reserve(uint64_t count) override;

 private:
  PythonGenerator(PyObject* object, bool is_torch);

  SharedObject object_;
  bool is_torch_;
};

}  // namespace opmux::python
