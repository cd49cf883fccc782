"""How the functional, `out=`, in-place and mutable forms of one operator relate. The rules are torchgen's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple

from .schema import Argument, Form, MarkedType, OperatorName, Return, Schema
from .types import TENSOR, TENSOR_LIST, Type, without_optional

TENSOR_OPTIONS = {"dtype": "ScalarType", "layout": "Layout", "device": "Device", "pin_memory": "bool"}


class Computation(NamedTuple):
    """What all forms of one operator have in common."""

    inputs: tuple[tuple[str, Type, bool], ...]
    outputs: tuple[Type, ...]


def computation(schema: Schema) -> Computation:
    inputs = tuple([(a.name, a.marked.type, a.keyword_only) for a in _without_tensor_options(schema.inputs)])
    unreturned = unreturned_writes(schema) if schema.written else ()
    return Computation(inputs, tuple([item.marked.type for item in (*schema.returns, *unreturned)]))


def unreturned_writes(schema: Schema) -> list[Argument]:
    """The mutable arguments that the functional form returns after the schema's own results."""
    unreturned = [argument for argument in schema.written if argument not in schema.returned]
    return sorted(unreturned, key=lambda argument: (argument.name != "self", argument not in schema.outs))


def derivable_forms(schema: Schema) -> Iterator[Schema]:
    """The forms that `autogen` can name."""
    form = schema.form
    if form in (Form.IN_PLACE, Form.MUTABLE):
        yield _functional_form(schema)
    if form is not Form.OUT and (out := _out_form(schema)):
        yield out
    if form is Form.FUNCTIONAL and (in_place := _in_place_form(schema)):
        yield in_place


def destinations(schema: Schema) -> tuple[Argument, ...]:
    """The arguments of an `out=` or in-place form that take the place of results."""
    return schema.outs or schema.arguments[:1]


def can_copy_from(target: Schema, functional: Schema) -> bool:
    """Whether the `out=` or in-place `target` is the functional form followed by a copy."""
    if any(result.marked.alias_sets for result in functional.returns):
        return False  # the in-place form of a view changes the shape, not the elements
    written = destinations(target)
    same_types = [a.type for a in written] == [result.type for result in functional.returns]
    return same_types and target.returns_only_arguments and len(target.written) == len(written)


def _without_tensor_options(arguments: Sequence[Argument]) -> Sequence[Argument]:
    """A factory's `out=` form leaves these four out, since `out` says the same."""
    for start, argument in enumerate(arguments):
        options = arguments[start : start + 4] if argument.name == "dtype" and argument.keyword_only else ()
        if options and [(o.name, str(without_optional(o.type))) for o in options] == list(TENSOR_OPTIONS.items()):
            return (*arguments[:start], *arguments[start + 4 :])
    return arguments


def _unmarked(argument: Argument) -> Argument:
    return argument._replace(marked=MarkedType.plain(argument.type))


def _functional_form(schema: Schema) -> Schema:
    suffix = "_functional" if schema.form is Form.MUTABLE else ""
    returns = [Return(MarkedType.plain(result.type), result.name) for result in schema.returns]
    returns += [Return(MarkedType.plain(a.type), f"{a.name}_out") for a in unreturned_writes(schema)]
    name = schema.name._replace(base=schema.name.root + suffix)
    return Schema.of(name, [_unmarked(argument) for argument in schema.arguments], returns)


def _out_form(schema: Schema) -> Schema | None:
    overload = schema.name.overload
    name = OperatorName(schema.name.namespace, schema.name.root, f"{overload}_out" if overload else "out")
    if schema.form is Form.IN_PLACE:
        first, *rest = schema.arguments
        inputs = [_unmarked(first), *rest]
        outs = [Argument("out", first.marked, keyword_only=True)]
        returns = list(schema.returns)
    else:
        inputs = list(_without_tensor_options(schema.arguments))
        outs = list(_outs_for_results(schema))
        all_tensors = all(result.type == TENSOR for result in schema.returns)
        others = [result for result in schema.returns if not result.marked.is_tensor]
        returns = [Return(out.marked) for out in outs] if all_tensors else others
    derived = Schema.of(name, [*inputs, *outs], returns)
    is_view = schema.form is not Form.IN_PLACE and any(result.marked.alias_sets for result in schema.returns)
    name_taken = {out.name for out in outs} & {argument.name for argument in inputs}
    return derived if outs and derived.outs == tuple(outs) and not is_view and not name_taken else None


def _outs_for_results(schema: Schema) -> Iterator[Argument]:
    for index, (result, alias_set) in enumerate(zip(schema.returns, _free_alias_sets(schema), strict=False)):
        if result.marked.is_tensor:
            name = "out" if len(schema.returns) == 1 else f"out{index}"
            yield Argument(name, MarkedType.written(result.type, alias_set), keyword_only=True)


def _free_alias_sets(schema: Schema) -> Iterator[str]:
    used = {name for argument in schema.arguments for name in argument.marked.alias_sets}
    return (name for lap in count() for letter in ascii_lowercase if (name := f"{letter}{lap or ''}") not in used)


def _in_place_form(schema: Schema) -> Schema | None:
    if not schema.arguments or schema.arguments[0].type not in (TENSOR, TENSOR_LIST):
        return None
    first, *rest = schema.arguments
    marked = MarkedType.written(first.type, next(_free_alias_sets(schema)))
    returns = [Return(marked)] if first.type == TENSOR else []
    derived = Schema.of(
        schema.name._replace(base=f"{schema.name.base}_"), [first._replace(marked=marked), *rest], returns
    )
    return derived if derived.form is Form.IN_PLACE and can_copy_from(derived, schema) else None
