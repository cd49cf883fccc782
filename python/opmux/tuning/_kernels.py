"""Kernels that are written in Python, or launched from it as Triton's are."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any, TypeVar

from .. import _core
from ..heuristics._inputs import KernelInputs, unwrap_inputs

_Result = TypeVar("_Result")

_versions: weakref.WeakKeyDictionary[FunctionType, str] = weakref.WeakKeyDictionary()


def run_template(
    template_name: str,
    op_name: str,
    inputs: KernelInputs,
    kernel: Callable[..., _Result],
    *args: Any,
    mutates: Sequence[Any] = (),
) -> _Result:
    """Returns `kernel(*args, **config)`, with the tuned config or else the first that the heuristic proposes.

    The tuner runs the kernel many times. `mutates` must list every array that it writes to: those are restored between
    the runs, and compared between the configs, as are the arrays and numbers that it returns.
    """
    if not callable(kernel):
        raise TypeError(f"kernel must be callable, not {type(kernel).__name__}")
    if not isinstance(mutates, (list, tuple)):
        raise TypeError(f"mutates must be a list or a tuple of arrays, not {type(mutates).__name__}")
    last: list[_Result] = []

    def run(config: dict[str, Any]) -> None:
        last[:] = [kernel(*args, **config)]

    def mutated() -> list[Any]:
        return list(_leaves(mutates))

    def results() -> list[Any]:
        return list(_leaves(last))

    native = unwrap_inputs(inputs)
    _core.tuning.run_template(template_name, op_name, native, *_identify(kernel), run, mutated, results)
    return last[0]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value.detach() if getattr(value, "requires_grad", False) else value


# A stored result must not outlive an edit to the kernel, so a kernel's version is a hash of its code.


def _identify(kernel: object) -> tuple[str, str]:
    """A name and a version. A lambda is new for each launch, so only what it calls is worth remembering."""
    function = _function_in(kernel) or _function_in(type(kernel).__call__)
    if function is None:
        return getattr(kernel, "__qualname__", type(kernel).__qualname__), "native"
    return function.__qualname__, _digest(_code_digest(function.__code__), *map(_version, _callees(function)))


def _function_in(value: object) -> FunctionType | None:
    while isinstance(value, (functools.partial, MethodType)):
        value = value.func if isinstance(value, functools.partial) else value.__func__
    # Triton's kernels keep their function as `fn`.
    if type(value).__module__.startswith("triton."):
        return _function_in(getattr(value, "fn", None))
    return value if isinstance(value, FunctionType) else None


def _callees(function: FunctionType) -> Iterator[FunctionType]:
    """The functions in its closure, the Triton kernels that it names, and the other functions of its own module."""
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the variable has no value yet
            yield from filter(None, [_function_in(cell.cell_contents)])
    for name in _global_names(function.__code__):
        value = function.__globals__.get(name)
        is_foreign = isinstance(value, FunctionType) and value.__globals__ is not function.__globals__
        if not is_foreign and (callee := _function_in(value)):
            yield callee


def _version(function: FunctionType) -> str:
    """Covers all that the function calls, directly or not."""
    if function not in _versions:
        reached = [function]
        for each in reached:
            reached.extend(callee for callee in _callees(each) if callee not in reached)
        _versions[function] = _digest(*(_code_digest(each.__code__) for each in reached))
    return _versions[function]


@functools.lru_cache(maxsize=1024)
def _global_names(code: CodeType) -> tuple[str, ...]:
    nested = (name for each in code.co_consts if isinstance(each, CodeType) for name in _global_names(each))
    return (*code.co_names, *nested)


@functools.lru_cache(maxsize=1024)
def _code_digest(code: CodeType) -> str:
    """Leaves out file names and line numbers. A set's order differs from process to process."""

    def spell(constant: object) -> str:
        if isinstance(constant, CodeType):
            return _code_digest(constant)
        return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)

    return _digest(code.co_code.hex(), *code.co_names, *map(spell, code.co_consts))


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
