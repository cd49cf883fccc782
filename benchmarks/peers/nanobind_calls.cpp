#include "nanobind_arrays.h"

// This needs the names above.
#include "add.h"

NB_MODULE(nanobind_calls, module) {
  module.def("add", add, nb::arg("a").noconvert(), nb::arg("b").noconvert());
  module.def("add_out", add_out, nb::arg("a").noconvert(), nb::arg("b").noconvert(), nb::arg("out").noconvert());
}
