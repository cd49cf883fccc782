#include "mismatch.h"

#include <opmux/detail/library.h>

namespace opmux::python {

using opmux::detail::concat;

void fail_to_match(const std::string& name, const Overloads& overloads, const CallArguments& arguments) {
  const bool is_alone = overloads.size() == 1;
  std::string message = is_alone ? concat(overloads[0].op().name(), ": ", overloads[0].why_not(arguments))
                                 : concat(name, ": the arguments fit no overload");
  for (const Overload& overload : overloads) {
    message += concat("\n  ", overload.op().name(), overload.op().schema().signature);
    if (!is_alone) message += concat("\n    ", overload.why_not(arguments));
  }
  for (const std::string& note : opmux::detail::explain_unselected(name)) message += concat("\n  ", note);
  throw TypeError(message);
}

}  // namespace opmux::python
