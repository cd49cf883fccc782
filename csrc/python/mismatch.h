// The error for a call that fits no overload.
#pragma once

#include <string>

#include "overload.h"

namespace opmux::python {

/// Throws, and says for each overload why it does not fit.
[[noreturn]] void fail_to_match(const std::string& name, const Overloads& overloads, const CallArguments& arguments);

}  // namespace opmux::python
