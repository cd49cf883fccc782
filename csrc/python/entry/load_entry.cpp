// The entry point of a library that opmux.load builds. It is no Python module, and so needs none of Python's headers.
#include "entry.h"

extern "C" OPMUX_API const opmux::detail::LibraryEntry opmux_entry = kEntry;
