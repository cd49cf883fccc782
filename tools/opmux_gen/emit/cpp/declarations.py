"""A declaration as the constant records of <opmux/detail/declaration.h>."""

from __future__ import annotations

from ...lower.expressions import NODE, expression_nodes
from ...lower.instances import dtype_set
from ...lower.literals import number_literal, string_literal
from ...model.declaration import Constant, DataDependentSize, Declaration, DeclaredTensor, Like, Requirement, Shape
from ...model.expression import Expression, Literal, Name, Read, solvable_names
from ...model.library import Library
from ...model.schema import Schema
from .text import Constants

_ANY_DTYPE = "opmux::detail::kAnyDType"


class DeclarationTables:
    def __init__(self, declaration: Declaration, schema: Schema, constants: Constants) -> None:
        self._declaration = declaration
        self._constants = constants
        self._positions = {argument.name: position for position, argument in enumerate(schema.arguments)}
        self._dimensions = declaration.dimension_names
        self._dtypes = declaration.dtype_names

    def pointer(self, library: Library) -> str:
        declaration = self._declaration
        arguments = [self._tensor(tensor, self._positions[tensor.name]) for tensor in declaration.arguments]
        results = [self._tensor(tensor, index) for index, tensor in enumerate(declaration.results) if tensor]
        fields = [
            self._array("DimensionName", [f"{{{self._name(name)}}}" for name in self._dimensions]),
            self._array("DTypeName", list(map(self._dtype_name, self._dtypes))),
            self._array("DeclaredTensor", arguments),
            self._array("DeclaredTensor", results),
            string_literal(", ".join(library.selection_files)),
            f"\n     {string_literal(str(declaration))}",
        ]
        if declaration.is_extended:
            fields += [
                "\n     true",
                self._array("DeclaredConstant", list(map(self._constant, declaration.constants))),
                self._array("Requirement", list(map(self._requirement, declaration.requirements))),
                self._array("DataDependentSize", list(map(self._data_dependent, declaration.data_dependent))),
            ]
        return self._array("Declaration", [_record(*fields).replace(" \n", "\n")])

    def _array(self, record: str, rows: list[str]) -> str:
        return self._constants.array(f"opmux::detail::{record}", f"k{record}", rows)

    def _name(self, name: str) -> str:
        return f'"{name}", {self._positions.get(name, -1)}'

    def _dtype_name(self, name: str) -> str:
        choices = next((dtype_set(each.choices) for each in self._declaration.parameters if each.name == name), None)
        fields = [self._name(name), choices or _ANY_DTYPE]
        if fallback := dict(self._declaration.fallbacks).get(name):
            fields.append(self._dtype(fallback if fallback in self._dtypes else (fallback,)))
        return _record(*fields)

    def _dtype(self, dtype: str | tuple[str, ...]) -> str:
        if isinstance(dtype, str):
            return f"{self._dtypes.index(dtype)}, 0"
        return f"-1, {dtype_set(dtype) if dtype else _ANY_DTYPE}"

    def _tensor(self, tensor: DeclaredTensor, index: int) -> str:
        has_one_shape = len(tensor.shapes) == 1
        fields = [f'"{tensor.name}", {index}', self._dtype(tensor.dtype)]
        fields.append(self._shapes(tensor.shapes) if has_one_shape else "nullptr")
        fields += map(number_literal, (tensor.alignment, tensor.contiguous, tensor.is_determined))
        if tensor.is_extended:
            fields += number_literal(tensor.is_copied), self._shapes(() if has_one_shape else tensor.shapes)
            fields += self._shapes(tensor.strides), self._like(tensor.like) if tensor.like else "{}"
        return _record(*fields)

    def _like(self, like: Like) -> str:
        respects = map(number_literal, (like.dtype, like.shape, like.order, like.requires_order))
        return _record(str(self._positions[like.name]), f'"{like.name}"', *respects)

    def _shapes(self, shapes: tuple[Shape, ...]) -> str:
        return self._array("DeclaredShape", list(map(self._shape, shapes)))

    def _shape(self, shape: Shape) -> str:
        rows = [self._expression(size, "kSize") if size else "nullptr" for size in shape.sizes]
        sizes = self._constants.array(f"const {NODE}*", "kSizes", rows)
        return _record(string_literal(shape.text), sizes, str(-1 if shape.ellipsis is None else shape.ellipsis))

    def _constant(self, constant: Constant) -> str:
        listed = [Literal(choice) for choice in constant.choices if choice is not None]
        nodes = [node.initialiser for literal in listed for node in expression_nodes(literal, self._index_of)]
        value, choices = (
            self._expression(constant.source.expression, "kValue"),
            self._constants.array(NODE, "kListed", nodes),
        )
        return _record(f'"{constant.name}"', value, choices, number_literal(None in constant.choices))

    def _requirement(self, requirement: Requirement) -> str:
        expression, text = requirement.condition
        return _record(
            string_literal(text), self._expression(expression, "kCondition"), string_literal(requirement.message)
        )

    def _data_dependent(self, size: DataDependentSize) -> str:
        bound = self._expression(size.bound.expression, "kSize") if size.bound else "nullptr"
        return _record(str(self._dimensions.index(size.name)), bound)

    def _expression(self, expression: Expression, prefix: str) -> str:
        nodes = expression_nodes(expression, self._index_of, solvable_names(expression))
        return self._constants.array(NODE, prefix, [node.initialiser for node in nodes])

    def _index_of(self, node: Name | Read) -> int:
        if isinstance(node, Name):
            return self._dimensions.index(node.name)
        if node.what == "constant":
            return [constant.name for constant in self._declaration.constants].index(node.name)
        return self._dtypes.index(node.name) if node.what == "dtype name" else self._positions[node.name]


def _record(*fields: str) -> str:
    return f"{{{', '.join(fields)}}}"
