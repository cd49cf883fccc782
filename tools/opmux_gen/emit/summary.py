"""The JSON of `opmux check --json`."""

from __future__ import annotations

import json
import re

from ..model.library import Library
from ..model.operator import Operator
from ..model.schema import Argument, Return

# JSON has no infinity, but a number that is too large for a double reads back as one.
_INFINITY = re.compile(r'^( *(?:"default": )?-?)Infinity(?=,?$)', re.MULTILINE)


def emit_summary(library: Library) -> str:
    """One object for each entry of the operator files, and so none for the forms that `autogen` makes."""
    entries = [_entry(op, library) for op in library.operators.values() if not op.derived_from]
    return _INFINITY.sub(r"\g<1>1e999", json.dumps(entries, indent=2))


def _entry(op: Operator, library: Library) -> dict[str, object]:
    name = op.name.unqualified if op.name.namespace == library.owner else str(op.name)
    return {
        "name": name,
        "schema": name + op.schema.signature,
        "arguments": [_argument(argument) for argument in op.schema.arguments],
        "returns": [_return(result) for result in op.schema.returns],
    }


def _argument(argument: Argument) -> dict[str, object]:
    fields: dict[str, object] = {
        "name": argument.name,
        "type": str(argument.type),
        "mutable": argument.marked.is_write,
        "keyword_only": argument.keyword_only,
    }
    return fields | {"default": argument.default.value} if argument.default else fields


def _return(result: Return) -> dict[str, object]:
    return {"type": str(result.type), "name": result.name or None, "mutable": result.marked.is_write}
