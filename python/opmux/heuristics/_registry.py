"""Registering, finding, overriding and listing heuristics. The registry itself is in libopmux."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from .. import _core
from .._dispatcher import callers_line
from ._classes import TemplateConfigHeuristics, unwrap_class, wrap_class, wrap_instance
from ._inputs import KernelInputs, unwrap_inputs

_Key = tuple[str, str | None, str | None]
_Class = TypeVar("_Class", bound=type)
if TYPE_CHECKING:
    _Scope = contextlib._GeneratorContextManager[None]  # also a decorator


def register_template_heuristic(
    template_name: str, device_type: str | None, register: bool = True, op_name: str | None = None
) -> Callable[[_Class], _Class]:
    """A class decorator, which replaces any class under the same key. None stands for any device type, or any op."""
    _check_key(template_name, device_type, op_name)

    def decorate(cls: _Class) -> _Class:
        _check_class(cls)
        if register:
            _core.heuristics.register(unwrap_class(cls), template_name, device_type, op_name, callers_line())
        return cls

    return decorate


def _uncached_lookup(template_name: str, device_type: str, op_name: str) -> tuple[object, bool]:
    """What get_template_heuristic() calls when its own cache misses. It caches the instance if the flag is true."""
    _check_key(template_name, device_type, op_name)
    found = _core.heuristics.find(template_name, device_type, op_name)
    return (wrap_instance(found), True) if found else (TemplateConfigHeuristics(), False)


if TYPE_CHECKING:

    def get_template_heuristic(template_name: str, device_type: str, op_name: str) -> TemplateConfigHeuristics: ...

else:
    get_template_heuristic = _core.heuristics.make_cached_lookup(_uncached_lookup)


def get_registered_heuristic_class(
    template_name: str, device_type: str, op_name: str
) -> type[TemplateConfigHeuristics] | None:
    """Tries (template, device, op), (template, None, op), (template, device, None) and (template, None, None).

    A C++ class comes as a Python class, which can be instantiated, subclassed and registered.
    """
    _check_key(template_name, device_type, op_name)
    found = _core.heuristics.find_class(template_name, device_type, op_name)
    return wrap_class(found) if found else None


def clear_registry() -> None:
    """Removes the compiled-in heuristics too. Only `snapshot_registry()` brings them back."""
    _core.heuristics.clear()


def override_template_heuristics(
    device_type: str,
    template_op_pairs: Iterable[tuple[str, str]],
    override_heuristic_class: type = TemplateConfigHeuristics,
) -> _Scope:
    """For a `with` block, puts a class under (template, device_type, op), for all threads and both languages."""
    _check_name(device_type, "device_type", may_be_none=True)
    _check_class(override_heuristic_class)
    pairs = [_checked_pair(pair) for pair in template_op_pairs]
    origin = callers_line()
    return _scope(lambda: _core.heuristics.override(unwrap_class(override_heuristic_class), device_type, pairs, origin))


def snapshot_registry() -> _Scope:
    """After the `with` block the registry holds what it did before, and the heuristics of libraries loaded since."""
    return _scope(_core.heuristics.snapshot)


@contextlib.contextmanager
def _scope(begin: Callable[[], Any]) -> Iterator[None]:
    scope = begin()
    try:
        yield
    finally:
        scope.end()


def _check_name(name: object, parameter: str, may_be_none: bool = False) -> None:
    if not (isinstance(name, str) or (may_be_none and name is None)):
        raise TypeError(f"{parameter} must be str{' or None' if may_be_none else ''}, not {type(name).__name__}")


def _check_key(template_name: object, device_type: object, op_name: object) -> None:
    _check_name(template_name, "template_name")
    _check_name(device_type, "device_type", may_be_none=True)
    _check_name(op_name, "op_name", may_be_none=True)


def _check_class(cls: object) -> None:
    if not isinstance(cls, type):
        raise TypeError(f"a heuristic must be a class, not {cls!r}")


def _checked_pair(pair: object) -> tuple[str, str]:
    if not (isinstance(pair, (tuple, list)) and len(pair) == 2 and all(isinstance(name, str) for name in pair)):
        raise TypeError(f"template_op_pairs must hold pairs of a template's name and an op's, not {pair!r}")
    return pair[0], pair[1]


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
    """How a lookup goes. `print()` shows all of it as text."""

    keys_tried: list[_Key]
    winner: RegisteredHeuristic | None
    rows: list[RowVerdict]
    configs: list[dict[str, Any]]
    problem: str
    """Why there are no configs, if the heuristic declined to run or a row could not be calculated."""
    text: str

    def __str__(self) -> str:
        return self.text


def _record(native: _core.heuristics.RegisteredHeuristic) -> RegisteredHeuristic:
    return RegisteredHeuristic(native.key, wrap_class(native.heuristic), native.origin, native.is_override)


def list_template_heuristics() -> list[RegisteredHeuristic]:
    """The current registrations, sorted by key."""
    return list(map(_record, _core.heuristics.listing()))


def explain(template_name: str, device_type: str, op_name: str, inputs: KernelInputs | None = None) -> Explanation:
    """The keys that a lookup tries, the winner, why each of its rows does or does not match, and its configs."""
    _check_key(template_name, device_type, op_name)
    inputs = KernelInputs([]) if inputs is None else inputs
    fields = _core.heuristics.explain(template_name, device_type, op_name, unwrap_inputs(inputs))
    fields["winner"] = fields["winner"] and _record(fields["winner"])
    fields["rows"] = [RowVerdict(*row) for row in fields["rows"]]
    return Explanation(**fields)
