"""Resolves the names in a declaration's expressions, checks their types, and notes where each name is used."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from ...model.declaration import Formula
from ...model.diagnostics import InputError, Location, suggest
from ...model.dtypes import SPELLINGS
from ...model.expression import Expression, Literal, Name, Operation, Read
from ...model.operator import Operator
from ...model.schema import Argument
from ...model.types import TENSOR, ListType, without_optional
from ..syntax.expression import parse_condition, parse_size
from ..yaml.nodes import Scalar

ELLIPSIS = "..."

# The types of expressions, as messages name them.
INTEGER, REAL, TRUTH, TEXT, DTYPE = "an integer", "a fraction", "true or false", "text", "a dtype"
_TYPES_BY_KIND = {"Int": INTEGER, "SymInt": INTEGER, "Float": REAL, "Bool": TRUTH, "String": TEXT, "DType": DTYPE}
_TYPES_BY_CLASS = {int: INTEGER, float: REAL, bool: TRUTH, str: TEXT}
_NUMBERS = (INTEGER, REAL)


class Place(Enum):
    """Where an expression stands, which decides what must be known before it is evaluated."""

    SHAPE = "an argument's shape"
    STRIDES = "an argument's strides"
    RESULT = "a result's description"
    BOUND = "the bound of a data-dependent size"
    CONDITION = "a condition"


class Use(NamedTuple):
    """A dimension's or a dtype's name, or `...`, where the declaration has it."""

    name: str
    location: Location
    place: Place
    is_dtype: bool = False
    is_conditional: bool = False
    """Whether it stands in a branch of an `if`, which a call may not take."""


class Names:
    """The names of one declaration."""

    def __init__(self, op: Operator, parameters: Collection[str]) -> None:
        self.arguments = {argument.name: argument for argument in op.schema.arguments}
        self.outputs = op.schema.outs if op.structured else ()
        self.parameters = parameters
        self.dtypes = [*parameters, *(name for name, each in self.arguments.items() if type_of(each) == DTYPE)]
        self.conditions: list[str] = []
        """The constants that a condition defines."""
        self.uses: list[Use] = []
        self.compared_texts: list[tuple[str, str, Location]] = []
        """An argument's name, and a text that an expression compares it with."""

    @property
    def dimensions(self) -> set[str]:
        """The names in the shapes and strides that have been read so far."""
        return {use.name for use in self.uses if not use.is_dtype and use.place is not Place.CONDITION}

    def size(self, scalar: Scalar, place: Place) -> Formula:
        return _Resolver(self, scalar, place).formula(parse_size(scalar), INTEGER)

    def condition(self, scalar: Scalar) -> Formula:
        return _Resolver(self, scalar, Place.CONDITION).formula(parse_condition(scalar), TRUTH)


def type_of(argument: Argument) -> str | None:
    """None if an expression cannot use the argument's value."""
    present = without_optional(argument.type)
    return None if isinstance(present, ListType) else _TYPES_BY_KIND.get(present.leaf.kind)


class _Resolver:
    def __init__(self, names: Names, scalar: Scalar, place: Place) -> None:
        self._names = names
        self._scalar = scalar
        self._place = place
        self._branches = 0

    def formula(self, parsed: Expression, wanted: str) -> Formula:
        return Formula(self._expect(parsed, wanted), " ".join(self._scalar.text.split()))

    def _expect(self, parsed: Expression, wanted: str) -> Expression:
        expression, type_ = self._resolve(parsed, wanted)
        if type_ != wanted:
            hint = "; compare it with something" if wanted == TRUTH else ""
            raise self._error(parsed, f"{'a condition' if hint else 'this'} must be {wanted}, not {type_}{hint}")
        return expression

    def _resolve(self, parsed: Expression, wanted: str | None) -> tuple[Expression, str]:
        """`wanted` is a hint: where a number must stand, a word such as `half` names a dimension and not a dtype."""
        if isinstance(parsed, Literal):
            return parsed, _TYPES_BY_CLASS[type(parsed.value)]
        if isinstance(parsed, Name):
            return self._name(parsed, wanted)
        return self._read(parsed) if isinstance(parsed, Read) else self._operation(parsed, wanted)

    def _name(self, parsed: Name, wanted: str | None) -> tuple[Expression, str]:
        names, name = self._names, parsed.name
        if wanted == INTEGER and name in names.parameters:
            raise self._error(parsed, f"`{name}` is a dtype, not a size")
        if name in names.parameters:
            return self._dtype_name(parsed)
        if name in names.arguments:
            return self._argument(parsed, names.arguments[name], wanted)
        if name in names.conditions:
            return Read("constant", name, None, parsed.position, name), TRUTH
        if name == "None" and name not in names.dimensions and self._place is Place.CONDITION:
            raise self._error(parsed, "`None` is not a value here; write `x is None` or `x is not None`")
        if wanted not in _NUMBERS and name not in names.dimensions:
            if name in SPELLINGS:
                return Literal(SPELLINGS[name], parsed.position), DTYPE
            if wanted:
                known = (*names.arguments, *names.parameters, *names.conditions, *SPELLINGS)
                hint = "; text needs quotes" if wanted == TEXT else suggest(name, known)
                raise self._error(parsed, f"unknown name `{name}`{hint}")
            if self._place is Place.CONDITION:
                raise self._error(
                    parsed, f"unknown name `{name}`{suggest(name, (*names.arguments, *names.dimensions))}"
                )
        return self._dimension(parsed)

    def _argument(self, parsed: Name, argument: Argument, wanted: str | None) -> tuple[Expression, str]:
        name, type_ = parsed.name, type_of(argument)
        if type_ == INTEGER:
            return self._dimension(parsed)
        if wanted == INTEGER:
            raise self._error(
                parsed, f"`{name}` is `{argument.type}`; only an `int` or `SymInt` argument can be a size"
            )
        if not type_:
            hint = f"; use `{name}.ndim`, `{name} is None` or the like" if argument.is_tensor else ""
            raise self._error(parsed, f"`{name}` is `{argument.type}`, which an expression cannot use{hint}")
        return (
            self._dtype_name(parsed) if type_ == DTYPE else (Read("argument", name, None, parsed.position, name), type_)
        )

    def _dimension(self, parsed: Name) -> tuple[Expression, str]:
        self._note(parsed, is_dtype=False)
        return parsed, INTEGER

    def _dtype_name(self, parsed: Name) -> tuple[Expression, str]:
        self._note(parsed, is_dtype=True)
        return Read("dtype name", parsed.name, None, parsed.position, parsed.name), DTYPE

    def _note(self, parsed: Name, is_dtype: bool) -> None:
        location = self._scalar.locate(parsed.position)
        self._names.uses.append(Use(parsed.name, location, self._place, is_dtype, self._branches > 0))

    def _read(self, parsed: Read) -> tuple[Expression, str]:
        name, what = parsed.name, parsed.what
        argument = self._names.arguments.get(name)
        if not argument:
            raise self._error(parsed, f"there is no argument `{name}`{suggest(name, self._names.arguments)}")
        if argument in self._names.outputs:
            raise self._error(parsed, f"`{name}` is an output, which the functional form does not have")
        if what == "stride" and self._place not in (Place.STRIDES, Place.CONDITION):
            raise self._error(parsed, "a size cannot depend on a stride, which means nothing where a size is 0 or 1")
        present = without_optional(argument.type)
        items = str(present.element) if isinstance(present, ListType) else None
        needed, fits = {
            "is None": ("optional", present != argument.type),
            "len": ("a list", items is not None and "[" not in items and items != "SymInt?"),
            "item": ("a list of integers", items in ("int", "SymInt")),
        }.get(what, ("a tensor", present == TENSOR))
        if not fits:
            raise self._error(parsed, f"`{parsed.text}` needs `{name}` to be {needed}, but it is `{argument.type}`")
        resolved = replace(parsed, index=parsed.index and self._expect(parsed.index, INTEGER))
        return resolved, {"is None": TRUTH, "dtype": DTYPE}.get(what, INTEGER)

    def _operation(self, parsed: Operation, wanted: str | None) -> tuple[Expression, str]:
        operator, operands = parsed.operator, parsed.operands
        if operator in ("not", "and", "or"):
            resolved, type_ = [self._expect(operand, TRUTH) for operand in operands], TRUTH
        elif operator == "if":
            condition = self._expect(operands[0], TRUTH)
            self._branches += 1
            branches, type_ = self._alike(parsed, operands[1:], wanted)
            self._branches -= 1
            resolved = [condition, *branches]
        elif operator in ("==", "!=", "in"):
            resolved, type_ = self._alike(parsed, operands, None)[0], TRUTH
            self._names.compared_texts += [
                (name.name, text.value, self._scalar.locate(text.position))
                for name in operands
                for text in operands
                if isinstance(name, Name) and isinstance(text, Literal) and isinstance(text.value, str)
            ]
        else:
            resolved, type_ = self._alike(parsed, operands, INTEGER if wanted == INTEGER else REAL)
            if type_ not in _NUMBERS:
                raise self._error(parsed, f"`{operator}` needs numbers, not {type_}")
            if type_ == REAL and operator in ("//", "%", "cdiv"):
                raise self._error(parsed, "division rounds down here, and so needs integers")
            type_ = TRUTH if operator in ("<", "<=", ">", ">=") else type_
        return replace(parsed, operands=tuple(resolved)), type_

    def _alike(
        self, parsed: Operation, operands: tuple[Expression, ...], wanted: str | None
    ) -> tuple[list[Expression], str]:
        """Operands of one type, in which integers and fractions may mix."""
        first, type_ = self._resolve(operands[0], wanted)
        resolved = [first]
        for operand in operands[1:]:
            other, other_type = self._resolve(operand, wanted or (REAL if type_ in _NUMBERS else type_))
            if other_type != type_ and not (type_ in _NUMBERS and other_type in _NUMBERS):
                raise self._error(parsed, f"`{parsed.operator}` has {type_} on one side, and {other_type} on the other")
            type_ = REAL if other_type == REAL else type_
            resolved.append(other)
        return resolved, type_

    def _error(self, at: Expression, message: str) -> InputError:
        return InputError(self._scalar.locate(at.position), message)
