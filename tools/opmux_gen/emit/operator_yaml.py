"""The operator file that `opmux import` writes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import yaml

from ..model.diagnostics import Diagnostic
from ..model.operator import Operator
from ..model.schema import OperatorName

_NEEDS_QUOTES = re.compile(r": | #|[^ -~]|^(?:null|Null|NULL)$")


def emit_operator_yaml(
    operators: Sequence[Operator], own: str, guesses: Mapping[OperatorName, str], left_out: Sequence[Diagnostic]
) -> str:
    """`own` is the library's namespace, or empty if that is not known. Other namespaces are written out."""
    blocks = [f"# The operators of the library {own}."] if own else []
    blocks += [_entry(op, own, guesses.get(op.name)) for op in operators]
    if left_out:
        lines = (f"#   {_printable(f'{each.location}: {each.message}')}" for each in left_out)
        blocks.append("\n".join(["# Not imported:", *lines]))
    return "\n\n".join(blocks) + "\n"


def _entry(op: Operator, own_namespace: str, guess: str | None) -> str:
    name = op.name.unqualified if op.name.namespace == own_namespace else str(op.name)
    lines = [f"# Guess: {guess}."] if guess else []
    lines.append(f"- func: {_scalar(name + op.schema.signature)}")
    if op.doc:
        lines.append(f"  doc: {_quoted(op.doc)}")
    if op.release_gil:
        lines.append("  release_gil: true")
    if op.tags:
        lines.append(f"  tags: [{', '.join(map(_scalar, sorted(op.tags)))}]")
    if kernels := [f"{key}: {_scalar(kernel.name)}" for key, kernel in op.dispatch.items() if kernel]:
        lines.append(f"  dispatch: {{{', '.join(kernels)}}}")
    return "\n".join(lines)


def _scalar(text: str) -> str:
    return _quoted(text) if _NEEDS_QUOTES.search(text) else text


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30).rstrip("\n")


def _printable(text: str) -> str:
    """Blanks control characters: YAML refuses most of them even in a comment, and the others end the comment."""
    return "".join(character if character.isprintable() else " " for character in text)
