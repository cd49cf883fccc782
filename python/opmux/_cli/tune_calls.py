"""Parses the calls of `opmux tune`: Python syntax, with `float32[M, K]` for a tensor. Nothing is evaluated."""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from opmux_gen.importers.spreadsheet import read_sheet
from opmux_gen.model.diagnostics import InputError

from .. import _core

Shape = dict[str, Any]
"""Values for the names in a call."""


class _Sample(NamedTuple):
    """Describes a tensor of random numbers, which is allocated only when its call runs."""

    dtype: str
    sizes: list[int]
    transposed: bool = False

    def __repr__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.sizes)) or '()'}]{'.T' if self.transposed else ''}"


class Call(NamedTuple):
    name: str
    function: Callable[..., object]
    arguments: list[Any]
    keywords: dict[str, Any]

    @property
    def text(self) -> str:
        parts = [*map(repr, self.arguments), *(f"{name}={value!r}" for name, value in self.keywords.items())]
        return f"{self.name}({', '.join(parts)})"

    def run(self, device: str) -> None:
        seeds = itertools.count()

        def make(value: object) -> object:
            if isinstance(value, _Sample):
                return _core.tuning.sample(value.sizes, value.dtype, device, value.transposed, next(seeds))
            return list(map(make, value)) if isinstance(value, list) else value

        self.function(*map(make, self.arguments), **{name: make(value) for name, value in self.keywords.items()})


def read_shapes(texts: Sequence[str], paths: Sequence[str], calls: Sequence[str]) -> list[Shape]:
    """`calls` tell which names a file is likely to have."""
    shapes = []
    for text in texts:
        names, _, values = zip(*(pair.partition("=") for pair in text.split(",")), strict=True)
        shapes.append(_shape(names, [_typed(value.strip()) for value in values], f"--shape {text}"))
    words = set(re.findall(r"\w+", " ".join(call.partition("(")[2] for call in calls)))
    return shapes + [shape for path in paths for shape in _read_csv(path, words)]


def _read_csv(path: str, expected_names: set[str]) -> Iterator[Shape]:
    try:
        sheet = read_sheet(path, expected_names)
        for row in sheet.rows:
            place = f"{path}:{row[0].location.line + 1}"
            yield _shape([name.text for name in sheet.names], [cell.value() for cell in row], place)
    except InputError as error:
        raise ValueError(f"{path}:{error.location.line + 1 if error.location else 1}: {error}") from None


def _shape(names: Sequence[str], values: Sequence[object], place: str) -> Shape:
    shape: Shape = {}
    for name, value in zip(map(str.strip, names), values, strict=True):
        if not name.isidentifier() or value == "":
            raise ValueError(f"{place}: `{name}={value}` is not a name and a value, such as M=16")
        if name in shape:
            raise ValueError(f"{place}: `{name}` is repeated")
        shape[name] = value
    return shape


def _typed(text: str) -> object:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def expand(module: ModuleType, texts: Sequence[str], shapes: Sequence[Shape]) -> list[Call]:
    """Combines each call with each shape, and drops duplicates."""
    calls = (_read_call(module, text, shape) for text in texts for shape in shapes or [{}])
    return list({call.text: call for call in calls}.values())


def _read_call(module: ModuleType, text: str, shape: Shape) -> Call:
    try:
        node = ast.parse(text.strip(), mode="eval").body
        if not isinstance(node, ast.Call) or not all(keyword.arg for keyword in node.keywords):
            raise ValueError("it is not a call, such as mm(float32[M,K], float32[K,N])")
        name = ast.unparse(node.func)
        keywords = {str(keyword.arg): _value(keyword.value, shape) for keyword in node.keywords}
        return Call(name, _function(module, name), [_value(argument, shape) for argument in node.args], keywords)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise ValueError(f"cannot read `{text}`: {getattr(error, 'msg', error)}") from None


def _function(module: ModuleType, name: str) -> Callable[..., object]:
    with contextlib.suppress(AttributeError):
        found: object = functools.reduce(getattr, name.split("."), module)
        if callable(found):
            return found
    raise ValueError(f"{module.__name__} has no function `{name}`")


def _value(node: ast.expr, shape: Shape) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -number
        case ast.Name(name) if name in shape or _core.heuristics.dtype_name(name):
            return shape.get(name, name)
        case ast.Name(name):
            raise ValueError(f"`{name}` is no dtype, and no --shape or --shapes gives it a value")
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, shape) for item in items]
        case ast.Subscript(dtype, sizes):
            return _sample(_value(dtype, shape), _value(sizes, shape))
        case ast.Attribute(ast.Subscript() as tensor, "T"):
            return _value(tensor, shape)._replace(transposed=True)
    raise ValueError(f"`{ast.unparse(node)}` is not a tensor, a name, a constant or a list")


def _sample(dtype: object, sizes: object) -> _Sample:
    if not isinstance(dtype, str) or not _core.heuristics.dtype_name(dtype):
        raise ValueError(f"`{dtype}` is not a dtype")
    listed: list[Any] = sizes if isinstance(sizes, list) else [sizes]
    for size in listed:
        if type(size) is not int or not 0 <= size < 1 << 63:
            raise ValueError(f"`{size}` is not a size")
    return _Sample(dtype, listed)
