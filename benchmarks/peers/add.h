// bench::add, for whichever peer's *_arrays.h was included before this.
#pragma once

#include "arithmetic.h"

inline void add_out(Input a, Input b, Output out) {
  require_rank(a, "a", 1);
  add_floats(to_write(out, "out", a), to_read(a, "a", a), to_read(b, "b", a), count_of(a));
}

inline Result add(Input a, Input b) {
  require_rank(a, "a", 1);
  Result sum = result_like(a);
  add_floats(data_of(sum), to_read(a, "a", a), to_read(b, "b", a), count_of(a));
  return sum;
}
