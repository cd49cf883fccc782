"""Checks that a call gives a value to each name that a declaration uses, by the time that the value is needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...model.declaration import Declaration, DeclaredTensor, Shape
from ...model.diagnostics import Diagnostics, suggest
from ...model.expression import Name, names_in, solvable_names
from ...model.schema import Argument
from ..yaml.nodes import Scalar
from .names import DTYPE, ELLIPSIS, INTEGER, Names, Place, Use, type_of


class Bindings:
    def __init__(self, declaration: Declaration, names: Names) -> None:
        self._declaration = declaration
        self._uses = names.uses
        arguments = names.arguments.values()
        required = [argument for argument in arguments if "?" not in str(argument.type)]
        given = [tensor for tensor in declaration.arguments if names.arguments[tensor.name] in required]
        self._sometimes = self._bound(declaration.arguments, arguments, by_every_alternative=False)
        self.always = self._bound(given, required, by_every_alternative=True)
        """The names that have a value in every call."""
        strides = [each._replace(ellipsis=None) for tensor in declaration.arguments for each in tensor.strides]
        self._with_strides = _solved(self._sometimes, strides)
        self._decided = {size.name for size in declaration.data_dependent}
        self._needed = {name for tensor in given if len(tensor.shapes) == 1 for name in _names_of(tensor.shapes[0])}

    def check(self, parameters: Iterable[Scalar], decided: Iterable[Scalar], diagnostics: Diagnostics) -> None:
        """Takes the keys of `dtypes` and of `data_dependent`."""
        for key in parameters:
            if key.text not in self._sometimes:
                diagnostics.error(
                    key.location, f"no argument has the dtype `{key.text}`; say which does under `tensors`"
                )
        results = [shape for result in self._declaration.results if result for shape in result.shapes]
        for key in decided:
            if key.text in self._with_strides:
                diagnostics.error(key.location, f"the arguments give `{key.text}`, so the kernel cannot decide it")
            elif key.text not in _solved(self._sometimes, results):
                diagnostics.error(key.location, f"no result's shape gives `{key.text}`")
        for use in self._uses:
            if problem := self._problem(use):
                diagnostics.error(use.location, problem)

    def _problem(self, use: Use) -> str | None:
        name, place = use.name, use.place
        if name in self._decided and name not in self._with_strides:
            return None if place is Place.RESULT else f"the kernel decides `{name}`, so {place.value} cannot use it"
        if name not in self._sometimes:
            is_stride = name in self._with_strides and place in (Place.STRIDES, Place.CONDITION)
            return None if use.is_dtype or is_stride else self._why_unbound(use)
        is_for_result = place in (Place.RESULT, Place.BOUND)
        is_needed = is_for_result or (place is Place.SHAPE and name in self._needed)
        if is_needed and not use.is_conditional and name not in self.always:
            consequence = "no result can depend on it" if is_for_result else "a call without it could not be checked"
            return f"`{name}` has a value only if {self._when_bound(name)}, so {consequence}"
        return None

    def _when_bound(self, name: str) -> str:
        alternatives = (shape for t in self._declaration.arguments if len(t.shapes) > 1 for shape in t.shapes)
        is_alternative = any(name in _names_of(shape) for shape in alternatives)
        return "a certain one of the shapes fits" if is_alternative else "an optional argument is given"

    def _why_unbound(self, use: Use) -> str:
        name = use.name
        if name in self._with_strides:
            return (
                f"`{name}` is a stride, which means nothing where a size is 0 or 1, so {use.place.value} cannot use it"
            )
        if any(other.name == name and other.place in (Place.SHAPE, Place.STRIDES) for other in self._uses):
            return f"the dimension `{name}` is unbound: it must be the one unknown, under `+ - *` alone, in some size"
        if use.place is not Place.RESULT:
            return f"unknown name `{name}`{suggest(name, self._with_strides)}"
        what, hint = "`...`" if name == ELLIPSIS else f"the dimension `{name}`", suggest(name, self._sometimes)
        return f"{what} is unbound: no argument's shape has it, so this result is not determined{hint}"

    def _bound(
        self, tensors: Sequence[DeclaredTensor], arguments: Iterable[Argument], by_every_alternative: bool
    ) -> set[str]:
        """The names that have a value in a call that gives these tensors and arguments."""
        bound = {argument.name for argument in arguments if type_of(argument) in (INTEGER, DTYPE)}
        bound |= {tensor.dtype for tensor in tensors if isinstance(tensor.dtype, str)}
        for name, fallback in self._declaration.fallbacks:
            bound |= {name} if fallback in bound or fallback not in self._declaration.dtype_names else set()
        single = [tensor.shapes[0] for tensor in tensors if len(tensor.shapes) == 1]
        bound = _solved(bound, single)
        for tensor in (tensor for tensor in tensors if len(tensor.shapes) > 1):
            first, *others = (_solved(bound, [shape]) for shape in tensor.shapes)
            bound = first.intersection(*others) if by_every_alternative else first.union(*others)
        return _solved(bound, single)


def _names_of(shape: Shape) -> list[str]:
    return [each.name for size in shape.expressions for each in names_in(size)]


def _solved(bound: set[str], shapes: Iterable[Shape]) -> set[str]:
    """`bound`, and the names that these shapes then give."""
    sizes = [size for s in shapes for size in (*s.expressions, *(() if s.ellipsis is None else [Name(ELLIPSIS)]))]
    equations = [({each.name for each in names_in(size)}, solvable_names(size)) for size in sizes]
    while found := {name for names, solvable in equations for name in solvable if names - bound == {name}}:
        bound = bound | found
    return bound
