#include <mine/ops.h>
#include <opmux/pybind11.h>

OPMUX_BINDINGS(m) {
  m.def("twice_the_answer", [] { return 2 * mine::answer(); });
}
