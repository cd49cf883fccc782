"""<library>.pyi: the types and docstrings of the library's Python module."""

from __future__ import annotations

import keyword
import math
from functools import cache

from ..lower import names
from ..lower.signatures import per_signature
from ..model.operator import Operator
from ..model.schema import Argument, Constant, Schema
from ..model.types import KINDS, BaseType, ListType, OptionalType, Type
from .cpp.context import Context
from .cpp.text import NOTICE

# Underscores keep these names apart from the operators'.
_PREAMBLE = """\
# mypy: disable-error-code="assignment, overload-overlap, overload-cannot-match"
import builtins as _b
import collections.abc as _abc
import typing as _t

import opmux as _opmux

class _SupportsDLPack(_t.Protocol):
    def __dlpack__(self) -> _b.object: ...

_Array = _t.TypeVar("_Array", bound=_SupportsDLPack)

class _Version(_t.Protocol):
    cuda: _b.str | None
    hip: _b.str | None

version: _Version
"""


def emit_python_stub(context: Context) -> str:
    blocks = [f"# {NOTICE}\n{_PREAMBLE}"]
    for name, ops in context.module.items():
        attribute, *aliases = names.python_attributes(name)
        has_out = any(op.schema.outs for op in ops)
        blocks += [_result_class(op, context) for op in ops if _has_named_results(op.schema)]
        definitions = [text for op in ops for text in _definitions(attribute, op, has_out, context)]
        blocks += [f"@_t.overload\n{text}" for text in definitions] if len(definitions) > 1 else definitions
        blocks += [f"{alias} = {attribute}\n" for alias in aliases if not keyword.iskeyword(alias)]
    return "\n".join(blocks)


def _definitions(attribute: str, op: Operator, has_out: bool, context: Context) -> list[str]:
    """`has_out` says whether any overload of the name takes `out=`."""
    schema = op.schema
    doc = f"{schema}\n\n{op.docstring}" if op.docstring else str(schema)
    result = _result(op, context)
    lists = _parameter_lists_beside_out(schema) if has_out and not schema.outs else _parameter_lists(schema)
    return [f"def {attribute}({parameters}) -> {result}:\n    {doc!r}\n" for parameters in lists]


@per_signature
def _parameter_lists(schema: Schema) -> list[str]:
    """One list in which the outputs have their own names and, if that differs, one in which they are `out=`."""
    taken = [argument.name for argument in schema.arguments]
    alternatives = [[_parameter(argument, taken) for argument in schema.outs]]
    if "out" not in taken and schema.outs:
        alternatives.append([f"out: {_tuple([_annotation(a.type, '_Array', is_result=False) for a in schema.outs])}"])
    return [_parameter_list(schema, outs) for outs in alternatives]


@per_signature
def _parameter_lists_beside_out(schema: Schema) -> list[str]:
    """The list of a form with no outputs, which accepts `out=None` since another form of the name takes `out=`."""
    has_own = any(argument.name == "out" for argument in schema.arguments)
    return [_parameter_list(schema, [] if has_own else ["out: None = None"])]


def _parameter_list(schema: Schema, outs: list[str]) -> str:
    taken = [argument.name for argument in schema.arguments]
    positional: list[str] = []
    by_keyword: list[str] = []
    for argument in schema.inputs:
        (by_keyword if argument.keyword_only else positional).append(_parameter(argument, taken))
    return ", ".join([*positional, "*", *by_keyword, *outs] if by_keyword or outs else positional)


def _parameter(argument: Argument, taken: list[str]) -> str:
    name = names.variable_name(argument.name, taken) if keyword.iskeyword(argument.name) else argument.name
    annotated = f"{name}: {_annotation(argument.type, '_Array', False)}"
    return f"{annotated} = {_constant(argument.default.value)}" if argument.default else annotated


def _constant(value: Constant) -> str:
    is_literal = not isinstance(value, tuple) and not (isinstance(value, float) and math.isinf(value))
    return repr(value) if is_literal else "..."


def _result(op: Operator, context: Context) -> str:
    results = _results(op.schema)
    return f"_Results_{context.snippets[op.name].identifier}[{results}]" if _has_named_results(op.schema) else results


@per_signature
def _results(schema: Schema) -> str:
    """The return annotation or, if the results are a named tuple, that tuple's type argument."""
    array = "_Array" if any(argument.is_tensor for argument in schema.arguments) else "_opmux.Tensor"
    return array if _has_named_results(schema) else _tuple([_annotation(r.type, array, True) for r in schema.returns])


def _has_named_results(schema: Schema) -> bool:
    """Whether the results are a named tuple. Its fields cannot be keywords, or start with an underscore."""
    results = schema.returns
    return len(results) > 1 and all(each.name[:1].isalpha() and not keyword.iskeyword(each.name) for each in results)


def _result_class(op: Operator, context: Context) -> str:
    fields = "".join(f"    {r.name}: {_annotation(r.type, '_Array', is_result=True)}\n" for r in op.schema.returns)
    return f"class _Results_{context.snippets[op.name].identifier}(_t.NamedTuple, _t.Generic[_Array]):\n{fields}"


def _tuple(types: list[str]) -> str:
    if len(types) > 1:
        return f"_b.tuple[{', '.join(types)}]"
    return types[0] if types else "None"


@cache
def _annotation(type_: Type, array: str, is_result: bool) -> str:
    if isinstance(type_, OptionalType):
        return f"{_annotation(type_.element, array, is_result)} | None"
    if isinstance(type_, ListType):
        element = _annotation(type_.element, array, is_result)
        if is_result:
            return f"_b.list[{element}]"
        repeats = type_.size and isinstance(type_.element, BaseType) and type_.leaf.kind != "Tensor"
        return f"_abc.Sequence[{element}]" + (f" | {element}" if repeats else "")
    if type_.kind == "Tensor":
        return array
    # Dtypes, devices and layouts come back as names, and may also be given as a framework's objects.
    name = KINDS[type_.kind].python_type
    return "_b.object" if name == "str" and type_.kind != "String" and not is_result else f"_b.{name}"
