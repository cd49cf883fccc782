"""<library>/detail.h: what the generated files need of each other. The sources include it in place of ops.h."""

from __future__ import annotations

from ..lower.signatures import dispatcher_signature
from .context import Context
from .cpp.text import namespace, source_file

_REGISTER_LIBRARY = """\
/// Registers the library's operators and kernels. A program that is linked through opmux's build rules need not call
/// it. Calling it again does nothing; if registration failed, it throws the reason.
OPMUX_API void register_library();"""


def emit_detail_header(context: Context, of_backends: list[str]) -> str:
    library = context.library
    detail = f"{library.name}::detail"
    defined = [(context.spellings[op.name].identifier, op) for op in context.defined]
    types = [f"using {name} = {dispatcher_signature(op.schema).function_type};" for name, op in defined]
    handles = [f"OPMUX_API extern opmux::detail::OperatorHandle {name};" for name, _ in defined]
    blocks = [
        namespace(library.name, [_REGISTER_LIBRARY]),
        namespace(f"{detail}::types", ["\n".join(types)]),
        namespace(f"{detail}::ops", ["\n".join(handles)]),
        # Two backend files may share a key, and so a helper.
        namespace(detail, ["OPMUX_API const opmux::detail::Library& library();", *dict.fromkeys(of_backends)]),
    ]
    includes = [f"<{library.extends}/detail.h>"] if library.extends else []
    purpose = f"The inner parts of the library {library.name}. Include ops.h, not this."
    return source_file(purpose, [*includes, "<opmux/detail/library.h>", "<tuple>"], blocks, is_header=True)
