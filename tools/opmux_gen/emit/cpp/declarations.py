"""A declaration as the constant records of <opmux/detail/declaration.h>."""

from __future__ import annotations

from ...lower.instances import dtype_set
from ...lower.literals import number_literal, string_literal
from ...model.declaration import Declaration, DeclaredTensor, Shape
from ...model.expression import Expression, solvable_names
from ...model.library import Library
from ...model.schema import Schema
from .expressions import NODE, expression_nodes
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
        choices = {parameter.name: dtype_set(parameter.choices) for parameter in declaration.parameters}
        arguments = [self._tensor(tensor, self._positions[tensor.name]) for tensor in declaration.arguments]
        results = [self._tensor(tensor, index) for index, tensor in enumerate(declaration.results) if tensor]
        fields = (
            self._array("DimensionName", [f"{{{self._name(name)}}}" for name in self._dimensions]),
            self._array("DTypeName", [f"{{{self._name(n)}, {choices.get(n, _ANY_DTYPE)}}}" for n in self._dtypes]),
            self._array("DeclaredTensor", arguments),
            self._array("DeclaredTensor", results),
            string_literal(", ".join(library.selection_files)),
        )
        return self._array("Declaration", [f"{{{', '.join(fields)}}}"])

    def _array(self, record: str, rows: list[str]) -> str:
        return self._constants.array(f"opmux::detail::{record}", f"k{record}", rows)

    def _name(self, name: str) -> str:
        return f'"{name}", {self._positions.get(name, -1)}'

    def _tensor(self, tensor: DeclaredTensor, index: int) -> str:
        if isinstance(tensor.dtype, str):
            dtype = f"{self._dtypes.index(tensor.dtype)}, 0"
        else:
            dtype = f"-1, {dtype_set(tensor.dtype) if tensor.dtype else _ANY_DTYPE}"
        shape = self._shape(tensor.shape) if tensor.shape else "nullptr"
        memory = ", ".join(map(number_literal, (tensor.alignment, tensor.contiguous, tensor.is_determined)))
        return f'{{"{tensor.name}", {index}, {dtype}, {shape}, {memory}}}'

    def _shape(self, shape: Shape) -> str:
        sizes = self._constants.array(f"const {NODE}*", "kSizes", list(map(self._size, shape.sizes)))
        ellipsis = -1 if shape.ellipsis is None else shape.ellipsis
        return self._array("DeclaredShape", [f"{{{string_literal(shape.text)}, {sizes}, {ellipsis}}}"])

    def _size(self, size: Expression) -> str:
        return self._constants.array(NODE, "kSize", expression_nodes(size, self._dimensions, solvable_names(size)))
