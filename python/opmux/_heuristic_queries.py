"""What the registry of heuristics holds, and why a lookup goes as it does."""

from __future__ import annotations

from typing import Any, NamedTuple

from ._core import heuristics as _cpp
from ._heuristic_classes import TemplateConfigHeuristics
from ._heuristic_registry import check_key
from ._kernel_inputs import KernelInputs, cpp_half

_Key = tuple[str, str | None, str | None]


class RegisteredHeuristic(NamedTuple):
    key: _Key
    """The template, the device type and the op. None stands for any."""
    heuristic: type[TemplateConfigHeuristics]
    origin: str
    is_override: bool


class RowVerdict(NamedTuple):
    row: str
    matches: bool
    reason: str


class Explanation(NamedTuple):
    """`print()` shows all of it."""

    keys_tried: list[_Key]
    winner: RegisteredHeuristic | None
    rows: list[RowVerdict]
    configs: list[dict[str, Any]]
    problem: str
    """Why there are no configs, if the heuristic declined to run or a row could not be calculated."""
    text: str

    def __str__(self) -> str:
        return self.text


def list_template_heuristics() -> list[RegisteredHeuristic]:
    """Sorted by key."""
    return [RegisteredHeuristic(*fields) for fields in _cpp.listing()]


def explain(template_name: str, device_type: str, op_name: str, inputs: KernelInputs | None = None) -> Explanation:
    """The keys that a lookup tries, the winner, why each of its rows does or does not match, and its configs."""
    check_key(template_name, device_type, op_name)
    inputs = KernelInputs([]) if inputs is None else inputs
    fields = _cpp.explain(template_name, device_type, op_name, cpp_half(inputs))
    fields["winner"] = fields["winner"] and RegisteredHeuristic(*fields["winner"])
    fields["rows"] = [RowVerdict(*row) for row in fields["rows"]]
    return Explanation(**fields)
