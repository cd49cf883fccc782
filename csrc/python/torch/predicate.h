// Reads a library's property without Python's generic machinery, which costs as much as the property does.
#pragma once

#include "../object.h"

namespace opmux::python {

/// A boolean property of the objects of one type.
class Predicate {
 public:
  Predicate(const Ref& type, const char* name) : name_(interned(name)) {
    const Ref member = type.attribute(name);
    // The definitions are constants of the library, and so outlive `member`.
    if (Py_IS_TYPE(member.get(), &PyGetSetDescr_Type)) {
      property_ = reinterpret_cast<PyGetSetDescrObject*>(member.get())->d_getset;
    }
  }

  bool operator()(PyObject* object) const { return Ref::steal(evaluate(object)).get() == Py_True; }

 private:
  PyObject* evaluate(PyObject* object) const {
    return property_ != nullptr ? property_->get(object, property_->closure) : PyObject_GetAttr(object, name_);
  }

  PyObject* name_;
  const PyGetSetDef* property_ = nullptr;
};

}  // namespace opmux::python
