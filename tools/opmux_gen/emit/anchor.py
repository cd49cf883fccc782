"""Anchor.cpp, which registers the library at load."""

from __future__ import annotations

from .cpp.text import namespace, source_file


def emit_anchor(name: str) -> str:
    """Includes no generated header, so that it compiles once."""
    purpose = (
        f"Registers the library {name} at load. A linker drops the static initialisers of a library that nothing\n"
        "refers to, so this object goes on the link line of each consumer."
    )
    blocks = [
        namespace(name, ["OPMUX_API void register_library();"]),
        namespace("opmux::detail", ["OPMUX_API bool register_at_load(void (*register_library)()) noexcept;"]),
        namespace(
            "",
            [f"[[maybe_unused]] const bool registered = opmux::detail::register_at_load(&{name}::register_library);"],
        ),
    ]
    return source_file(purpose, ["<opmux/config.h>"], blocks)
