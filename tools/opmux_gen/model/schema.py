"""An operator's schema. It prints back to the text that it was read from, up to spacing."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple, TypeAlias

from .types import TENSOR, TENSOR_LIST, Type

Constant: TypeAlias = "bool | int | float | str | tuple[Constant, ...] | None"

_AUGMENTED = ("add", "sub", "mul", "div", "mod", "pow", "lshift", "rshift", "and", "xor", "or")
_IN_PLACE_DUNDERS = {f"__i{name}__": f"__{name}__" for name in _AUGMENTED}


class OperatorName(NamedTuple):
    namespace: str
    base: str
    overload: str = ""

    @property
    def unqualified(self) -> str:
        return f"{self.base}.{self.overload}" if self.overload else self.base

    @property
    def looks_in_place(self) -> bool:
        has_suffix = self.base.endswith("_") and not self.base.endswith("__") and self.base != "_"
        return has_suffix or self.base in _IN_PLACE_DUNDERS

    @property
    def root(self) -> str:
        """What the forms of one operator have in common: `add` for `add_` and `add.out`."""
        if self.looks_in_place:
            return _IN_PLACE_DUNDERS.get(self.base, self.base[:-1])
        return self.base.removesuffix("_functional") or self.base

    def __str__(self) -> str:
        return f"{self.namespace}::{self.unqualified}"


class MarkedType(NamedTuple):
    """A type with its alias marks, such as `Tensor(a!)[]`."""

    type: Type
    text: str
    alias_sets: tuple[str, ...] = ()
    is_write: bool = False
    is_tensor: bool = False
    """Whether values of the type hold tensors."""

    @staticmethod
    def plain(type_: Type) -> MarkedType:
        return MarkedType(type_, str(type_), is_tensor=type_.leaf == TENSOR)

    @staticmethod
    def written(type_: Type, alias_set: str) -> MarkedType:
        return MarkedType(type_, str(type_).replace("Tensor", f"Tensor({alias_set}!)"), (alias_set,), True, True)


class Default(NamedTuple):
    """Enumerators, such as dtypes, have their canonical names as values."""

    value: Constant
    text: str


class Argument(NamedTuple):
    name: str
    marked: MarkedType
    default: Default | None = None
    keyword_only: bool = False

    @property
    def type(self) -> Type:
        return self.marked.type

    @property
    def is_tensor(self) -> bool:
        return self.marked.is_tensor

    @property
    def has_device(self) -> bool:
        """Whether it can decide the device of a call."""
        return self.type.leaf.kind in ("Tensor", "Device")

    @property
    def is_written_tensor(self) -> bool:
        return self.marked.is_write and self.marked.is_tensor

    def __str__(self) -> str:
        return f"{self.marked.text} {self.name}" + (f"={self.default.text}" if self.default else "")


class Return(NamedTuple):
    marked: MarkedType
    name: str = ""

    @property
    def type(self) -> Type:
        return self.marked.type

    def __str__(self) -> str:
        return f"{self.marked.text} {self.name}".rstrip()


class Form(Enum):
    FUNCTIONAL = "functional"
    OUT = "out"
    IN_PLACE = "in-place"
    MUTABLE = "mutable"


class Schema(NamedTuple):
    """Made by Schema.of(), which derives the fields after `returns`."""

    name: OperatorName
    arguments: tuple[Argument, ...]
    returns: tuple[Return, ...]
    returned: tuple[Argument | None, ...]
    """For each result, the mutable argument that it is."""
    outs: tuple[Argument, ...]
    written: tuple[Argument, ...]
    """The tensor arguments that it mutates."""
    signature: str
    """The text after the name."""

    @staticmethod
    def of(name: OperatorName, arguments: Sequence[Argument], returns: Sequence[Return]) -> Schema:
        written = tuple([argument for argument in arguments if argument.is_written_tensor])
        returned = tuple([_returned_argument(result, written) for result in returns])
        outs = tuple(filter(_can_be_out, written))
        if outs and any(r.marked.is_tensor and not argument for r, argument in zip(returns, returned, strict=True)):
            outs = ()
        return Schema(name, tuple(arguments), tuple(returns), returned, outs, written, _signature(arguments, returns))

    def named(self, name: OperatorName) -> Schema:
        return Schema(name, *self[1:])

    @property
    def form(self) -> Form:
        if self.outs:
            return Form.OUT
        if not self.written:
            return Form.FUNCTIONAL
        return Form.IN_PLACE if self.name.looks_in_place and self.arguments[0].is_written_tensor else Form.MUTABLE

    @property
    def function_name(self) -> str:
        """The name of the caller's function, and of a kernel that has no other."""
        return f"{self.name.base}_out" if self.outs else self.name.base

    @property
    def inputs(self) -> tuple[Argument, ...]:
        return tuple([a for a in self.arguments if a not in self.outs]) if self.outs else self.arguments

    @property
    def returns_only_arguments(self) -> bool:
        return all(self.returned)

    def __str__(self) -> str:
        return f"{self.name}{self.signature}"


def _can_be_out(argument: Argument) -> bool:
    """Whether a written tensor can be an output of an `out=` form."""
    return argument.keyword_only and not argument.default and argument.type in (TENSOR, TENSOR_LIST)


def _returned_argument(result: Return, written: Sequence[Argument]) -> Argument | None:
    marked = result.marked
    if not (marked.is_write and marked.alias_sets) or marked.text.count("[") > 1:
        return None  # a nested list is left to the kernel to return
    same = [argument for argument in written if argument.marked.alias_sets == marked.alias_sets]
    return same[0] if len(same) == 1 and same[0].type == result.type else None


def _signature(arguments: Sequence[Argument], returns: Sequence[Return]) -> str:
    parts = [str(argument) for argument in arguments]
    positional = [argument.keyword_only for argument in arguments].count(False)
    if positional < len(parts):
        parts.insert(positional, "*")
    results = ", ".join(map(str, returns))
    return f"({', '.join(parts)}) -> " + (results if len(returns) == 1 else f"({results})")
