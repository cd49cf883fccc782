"""Reads `backward`: for some arguments, one call of an operator that gives their gradients.

A formula may call any operator of the library, so formulas are read last. A literal's spelling depends on its type, so
a call is parsed once for each overload, against that overload's schema. The first that fits is taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...model.backward import BackwardFormula, Literal, Variable
from ...model.diagnostics import Diagnostics, InputError, suggest
from ...model.operator import Operator, Reference
from ...model.schema import Argument, OperatorName, Schema
from ...model.types import TENSOR, TENSOR_LIST, BaseType, ListType, OptionalType, Type, without_optional
from ..limits import MAX_FORMULA_LENGTH, MAX_OVERLOADS_TRIED
from ..syntax.cursor import IDENTIFIER, Cursor
from ..syntax.defaults import parse_default
from ..syntax.schema import parse_name
from ..yaml.nodes import Mapping, Scalar
from .catalogue import Catalogue

_ATTRIBUTES: dict[str, Type] = {"mT": TENSOR, "shape": ListType(BaseType("SymInt"))}
# The other kinds of value that a parameter of each kind takes.
_WIDENINGS = {"Int": {"SymInt"}, "SymInt": {"Int"}, "Float": {"Int"}, "Scalar": {"Bool", "Int", "SymInt", "Float"}}


class _Value(NamedTuple):
    variable: Variable
    type: Type


def add_formulas(catalogue: Catalogue, diagnostics: Diagnostics) -> None:
    overloads: defaultdict[OperatorName, list[Schema]] = defaultdict(list)
    for op in catalogue.operators.values() if catalogue.unread_formulas else ():
        if _is_pure(op.schema):
            overloads[op.name._replace(overload="")].append(op.schema)
    for name, table in catalogue.unread_formulas.items():
        op = catalogue.operators[name]
        with diagnostics:
            formulas = _Reader(op, catalogue, overloads).read(table, diagnostics)
            catalogue.operators[name] = op._replace(backward=tuple(formulas))


def _is_pure(schema: Schema) -> bool:
    return not schema.written and not any(result.marked.alias_sets for result in schema.returns)


def _can_have_gradient(type_: Type) -> bool:
    return without_optional(type_) == TENSOR or type_ == TENSOR_LIST


def _fits(value: Type, parameter: Type) -> bool:
    if isinstance(parameter, OptionalType):
        return _fits(without_optional(value), parameter.element)
    if isinstance(parameter, ListType):
        return isinstance(value, ListType) and _fits(value.element, parameter.element)
    return isinstance(value, BaseType) and value.kind in {parameter.kind, *_WIDENINGS.get(parameter.kind, ())}


def _values_in(schema: Schema) -> Iterator[tuple[str, _Value]]:
    """All that a formula can name. A name that comes twice is ambiguous."""
    for position, argument in enumerate(schema.arguments):
        yield argument.name, _Value(Variable("argument", position), argument.type)
    is_single = len(schema.returns) == 1
    for position, result in enumerate(schema.returns):
        name = result.name or ("result" if is_single else f"result{position}")
        yield name, _Value(Variable("result", position), result.type)
        if result.type in (TENSOR, TENSOR_LIST):
            for spelling in [f"grad_{name}", *["grad"] * is_single]:
                yield spelling, _Value(Variable("gradient", position), result.type)


class _Reader:
    """Reads the formulas of one operator."""

    def __init__(self, op: Operator, catalogue: Catalogue, overloads: dict[OperatorName, list[Schema]]) -> None:
        self._schema = op.schema
        self._catalogue = catalogue
        self._overloads = overloads
        self._scope: defaultdict[str, list[_Value]] = defaultdict(list)
        for name, value in _values_in(op.schema):
            self._scope[name].append(value)
        self._gradients = [name for name, values in self._scope.items() if values[-1].variable.source == "gradient"]
        self._targets: list[int] = []
        """Those of the formula that is being read."""

    def read(self, table: Mapping, diagnostics: Diagnostics) -> list[BackwardFormula]:
        if not _is_pure(self._schema):
            message = "an operator that writes or returns a view cannot have `backward`; put it on a functional form"
            raise InputError(table.location, message)
        if late := next((a for a in self._schema.arguments if a.is_tensor and a.keyword_only), None):
            raise InputError(table.location, f"`backward` needs `{late.name}` to come before `*`, as torch does")
        formulas = []
        taken: set[int] = set()
        earlier_errors = diagnostics.error_count
        for names, text in table.pairs():
            if text.is_null and diagnostics.error_count > earlier_errors:
                continue  # YAML has cut the formula before it at a comma
            with diagnostics:
                if text.is_null:
                    raise InputError(text.location, "there is no formula; in braces, several names need quotes")
                self._targets = [self._target(name, taken) for name in names.as_words("an argument") or [names]]
                formulas.append(self._formula(text.as_scalar("a formula")))
        return list(filter(None, formulas))

    def _target(self, name: Scalar, taken: set[int]) -> int:
        names = [argument.name for argument in self._schema.arguments]
        if name.text not in names:
            raise InputError(name.location, f"there is no argument `{name.text[:60]}`{suggest(name.text, names)}")
        position = names.index(name.text)
        if not _can_have_gradient(type_ := self._schema.arguments[position].type):
            raise InputError(name.location, f"`{name.text}` is `{type_}`, which has no gradient")
        if position in taken:
            raise InputError(name.location, f"`{name.text}` has a formula already")
        taken.add(position)
        return position

    def _formula(self, text: Scalar) -> BackwardFormula | None:
        if len(text.text) > MAX_FORMULA_LENGTH:
            raise InputError(
                text.location, f"the formula is longer than the limit of {MAX_FORMULA_LENGTH:,} characters"
            )
        cursor = Cursor(text)
        formula = self._call(cursor) if "(" in text.text else self._operand_alone(cursor)
        if formula and not any(isinstance(each, Variable) and _is_gradient(each) for each in formula.operands):
            options = " or ".join(f"`{name}`" for name in self._gradients)
            message = f"the formula must use {options}" if options else "the operator has no result with a gradient"
            raise InputError(text.location, message)
        return formula

    def _operand_alone(self, cursor: Cursor) -> BackwardFormula:
        value = self._variable(cursor)
        if not cursor.at_end:
            raise cursor.error("a formula is one call of an operator, and has no arithmetic")
        self._check_results("the formula", [value.type], cursor)
        return BackwardFormula(tuple(self._targets), None, (value.variable,))

    def _call(self, cursor: Cursor) -> BackwardFormula | None:
        """None for an unknown operator, which the catalogue reports."""
        name = parse_name(cursor, self._schema.name.namespace)
        cursor.expect("(", "after the operator's name")
        start = cursor.position
        failures: list[tuple[int, InputError]] = []
        for callee in self._candidates(name, cursor):
            cursor.move_to(start)
            try:
                operands = self._operands(callee, cursor)
                self._check_results(f"`{callee.name.unqualified}`", [each.type for each in callee.returns], cursor)
                return BackwardFormula(tuple(self._targets), callee.name, operands)
            except InputError as error:
                failures.append((cursor.position, error))
        if failures:
            raise max(failures, key=lambda failure: failure[0])[1]  # that of the overload which fitted the longest
        return None

    def _candidates(self, name: OperatorName, cursor: Cursor) -> list[Schema]:
        overloads = self._overloads.get(name._replace(overload=""), [])
        if fitting := [each for each in overloads if name.overload in ("", each.name.overload)]:
            if len(fitting) > MAX_OVERLOADS_TRIED:
                raise cursor.error(f"`{name.base}` has over {MAX_OVERLOADS_TRIED} overloads, so name one", 0)
            return fitting
        if name in self._catalogue.operators:
            raise cursor.error(f"a formula cannot call `{name.unqualified}`, which writes or returns a view", 0)
        self._catalogue.report_unknown(Reference(name, cursor.scalar.locate(0)), is_error=True)
        return []

    def _operands(self, callee: Schema, cursor: Cursor) -> tuple[Variable | Literal, ...]:
        given: dict[str, Variable | Literal] = {}
        positional = [argument for argument in callee.arguments if not argument.keyword_only]
        while not cursor.accept(")"):
            if keyword := _keyword(callee, cursor, given):
                positional.clear()
            elif cursor.at_end:
                raise cursor.expected("`)` after the arguments")
            elif not positional:
                raise cursor.error(
                    f"`{callee.name.unqualified}{callee.signature}` takes no further argument by position"
                )
            parameter = keyword or positional.pop(0)
            given[parameter.name] = self._operand(parameter, cursor)
            if not cursor.sees(")"):
                cursor.expect(",", "or `)` after the argument")
        if not cursor.at_end:
            raise cursor.error("a formula is one call of an operator, and has no arithmetic")
        if missing := next((each for each in callee.arguments if each.name not in given and not each.default), None):
            raise cursor.error(f"`{callee.name.unqualified}` also needs `{missing}`", len(cursor.text.rstrip()) - 1)
        defaults = {each.name: Literal(each.default.value) for each in callee.arguments if each.default}
        return tuple((defaults | given)[each.name] for each in callee.arguments)

    def _operand(self, parameter: Argument, cursor: Cursor) -> Variable | Literal:
        start = cursor.position
        word = IDENTIFIER.match(cursor.text, start)
        if word and cursor.text[word.end() :].lstrip().startswith("("):
            raise cursor.error("a formula is one call of an operator, so an argument cannot be another call")
        if not word or word[0] not in self._scope:
            try:
                return Literal(parse_default(cursor, parameter.type, "value").value)
            except InputError:
                if not word or word[0] in ("None", "True", "False"):
                    raise
                cursor.move_to(start)
        value = self._variable(cursor)
        if not _fits(value.type, parameter.type):
            text = cursor.text[start : cursor.position].rstrip()
            raise cursor.error(f"`{text}` is `{value.type}`, but `{parameter.name}` must be `{parameter.type}`", start)
        return value.variable

    def _variable(self, cursor: Cursor) -> _Value:
        start = cursor.position
        name = cursor.identifier("a call, or `grad`")
        if name not in self._scope:
            several = name == "grad" and self._gradients
            hint = f"; write `{'` or `'.join(self._gradients)}`" if several else suggest(name, self._scope)
            raise cursor.error(f"unknown name `{name[:60]}`{hint}", start)
        (variable, type_), *others = self._scope[name]
        if others:
            first = "an argument" if variable.source == "argument" else f"a {variable.source}"
            raise cursor.error(f"`{name}` is both {first} and a {others[0].variable.source}; rename one", start)
        if variable.source == "argument" and self._targets == [variable.position]:
            type_ = without_optional(type_)  # the formula is not used if its one argument is absent
        if not cursor.accept("."):
            return _Value(variable, type_)
        attribute = cursor.identifier("`shape` or `mT`")
        if attribute not in _ATTRIBUTES or type_ != TENSOR:
            raise cursor.error(f"`{name}` has no `{attribute[:60]}`; only a `Tensor` has `shape` and `mT`", start)
        return _Value(variable._replace(attribute=attribute), _ATTRIBUTES[attribute])

    def _check_results(self, what: str, results: list[Type], cursor: Cursor) -> None:
        targets = [self._schema.arguments[position] for position in self._targets]
        if len(results) != len(targets):
            names = ", ".join(target.name for target in targets)
            count = f"{len(results)} result{'s' * (len(results) != 1)}"
            raise cursor.error(f"{what} has {count}, but must have one for each of `{names}`", 0)
        for result, target in zip(results, targets, strict=True):
            if not _fits(result, target.type):
                raise cursor.error(f"{what} gives `{result}` for `{target.name}`, which is `{target.type}`", 0)


def _is_gradient(variable: Variable) -> bool:
    return variable.source == "gradient" and variable.attribute != "shape"


def _keyword(callee: Schema, cursor: Cursor, given: dict[str, Variable | Literal]) -> Argument | None:
    """Reads `name=`, if that comes next."""
    start = cursor.position
    name = cursor.match(IDENTIFIER)
    if not (name and cursor.accept("=")):
        cursor.move_to(start)
        return None
    parameters = {argument.name: argument for argument in callee.arguments}
    if name not in parameters:
        raise cursor.error(
            f"`{callee.name.unqualified}` has no argument `{name[:60]}`{suggest(name, parameters)}", start
        )
    if name in given:
        raise cursor.error(f"`{name}` is given twice", start)
    return parameters[name]
