"""What `opmux check` can print: the parsed entries as JSON, and the number of instances that each kernel has."""

from __future__ import annotations

import json
import re
from typing import Any

from ..lower.instances import kernel_declarations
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


def _count_instances(library: Library) -> list[dict[str, Any]]:
    """A row for each kernel template in the build, with the most instances first."""
    built: dict[tuple[str, str], set[object]] = {}
    for backend in library.backends:
        for kernel in kernel_declarations(library, backend):
            if kernel.template_parameters:
                own = {(kernel.identity, instance.arguments) for instance in kernel.instances}
                built.setdefault((kernel.name, backend.key), set()).update(own)
    rows = [_row(name, key, len(instances), "dtypes and constants") for (name, key), instances in built.items()]
    keys = {backend.key.lower(): backend.key for backend in library.backends}
    for template in library.heuristics.templates if library.heuristics else ():
        for each in (each for each in template.kernels if each.is_built and each.device in keys):
            count = len(template.instances(each))
            rows.append(_row(each.function.name, keys[each.device], count, "configs, for each instance that runs it"))
    return sorted(rows, key=lambda row: -row["instances"])


def _row(kernel: str, backend: str, instances: int, of: str) -> dict[str, Any]:
    return {"kernel": kernel, "backend": backend, "instances": instances, "of": of}


def emit_instance_counts(library: Library, as_json: bool) -> str:
    rows = _count_instances(library)
    if as_json:
        return json.dumps(rows, indent=2)
    width = max((len(row["kernel"]) for row in rows), default=0)
    lines = [f"{row['instances']:>5}  {row['kernel']:<{width}}  {row['backend']:<4}  {row['of']}" for row in rows]
    return "\n".join(lines) or "no kernel is a template"
