"""Kernels that are written in Python, or launched from it as Triton's are."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType, FunctionType, MethodType, ModuleType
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


# A stored result should not outlive an edit to the kernel, so a kernel's version is a hash of its code.


def _identify(kernel: object) -> tuple[str, str]:
    """A name and a version. A launcher is often new for each call, so only its callees have cached versions."""
    function = _function_in(kernel) or _function_in(type(kernel).__call__)
    if function is None:
        return getattr(kernel, "__qualname__", type(kernel).__qualname__), "native"
    bound = (*kernel.args, *kernel.keywords.values()) if isinstance(kernel, functools.partial) else ()
    owner = type(getattr(kernel, "__self__", kernel))
    methods = (getattr(owner, name, None) for name in _global_names(function.__code__))
    callees = filter(None, map(_function_in, (*bound, *methods, *_referents(function))))
    return function.__qualname__, _digest(_own_digest(function), *map(_version, callees))


def _function_in(value: object) -> FunctionType | None:
    while isinstance(value, (functools.partial, MethodType)):
        value = value.func if isinstance(value, functools.partial) else value.__func__
    if _is_triton_object(value):  # its kernels keep their function as `fn`
        return _function_in(getattr(value, "fn", None))
    return value if isinstance(value, FunctionType) else None


def _is_triton_object(value: object) -> bool:
    return type(value).__module__.startswith("triton.")


def _referents(function: FunctionType) -> Iterator[object]:
    """The values in its closure, the globals that it names, and what it may name in the modules among those."""
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the variable has no value yet
            yield cell.cell_contents
    names = _global_names(function.__code__)
    for value in map(function.__globals__.get, names):
        yield from map(vars(value).get, names) if isinstance(value, ModuleType) else [value]


def _version(function: FunctionType) -> str:
    """Covers the Triton kernels and the functions of the same module that it calls, directly or not."""
    if function not in _versions:
        reached = [function]
        for each in reached:
            for value in _referents(each):
                callee = _function_in(value)
                if (
                    callee
                    and callee not in reached
                    and (_is_triton_object(value) or callee.__globals__ is each.__globals__)
                ):
                    reached.append(callee)
        _versions[function] = _digest(*map(_own_digest, reached))
    return _versions[function]


def _own_digest(function: FunctionType) -> str:
    """Hashes the code, the defaults and the upper-case globals. Other globals may change from call to call."""
    constants = (function.__globals__.get(name) for name in _global_names(function.__code__) if name.isupper())
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    values = (getattr(each, "value", None) if _is_triton_object(each) else each for each in (*constants, *defaults))
    return _code_digest(function.__code__) + repr([each for each in values if isinstance(each, (int, float, str))])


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
