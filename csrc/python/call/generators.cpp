#include "generators.h"

#include "../support/gil.h"

namespace opmux::python {
namespace {

Ref call_with_keywords(const Ref& function, const Ref& arguments, const Ref& keywords) {
  return Ref::steal(PyObject_Call(function.get(), arguments.get(), keywords.get()));
}

Ref draw_from_torch(const Ref& generator) {
  const Ref torch = Ref::loaded_module("torch");
  const Ref options = Ref::steal(Py_BuildValue("{s:O,s:O}", "dtype", torch.attribute("int64").get(), "device",
                                               generator.attribute("device").get()));
  const Ref seed = call_with_keywords(torch.attribute("empty"), Ref::steal(Py_BuildValue("(())")), options);
  return call_with_keywords(seed.attribute("random_"), Ref::steal(PyTuple_New(0)),
                            Ref::steal(Py_BuildValue("{s:O}", "generator", generator.get())));
}

}  // namespace

PythonGenerator::PythonGenerator(PyObject* object, bool is_torch)
    : object_(share_callback(Ref::borrow(object))), is_torch_(is_torch) {}

std::unique_ptr<PythonGenerator> PythonGenerator::wrap(PyObject* object) {
  if (PyLong_Check(object)) return nullptr;
  const bool is_torch = is_instance(object, Ref::loaded_module("torch"), "Generator");
  if (!is_torch && !is_instance(object, Ref::loaded_module("numpy.random"), "Generator")) return nullptr;
  return std::unique_ptr<PythonGenerator>(new PythonGenerator(object, is_torch));
}

const PythonGenerator* PythonGenerator::find(Generator generator) {
  return dynamic_cast<const PythonGenerator*>(RandomSource::find(generator));
}

RandomState PythonGenerator::reserve(uint64_t /*count*/) {
  const GilAcquire locked;
  const Ref drawn = is_torch_ ? draw_from_torch(object()) : object().attribute("integers")(make_int(INT64_MAX));
  const int64_t seed = PyLong_AsLongLong(drawn.get());
  if (PyErr_Occurred() != nullptr) throw_python_error();
  return {static_cast<uint64_t>(seed), 0};
}

}  // namespace opmux::python
