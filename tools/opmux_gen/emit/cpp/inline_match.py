"""A declaration as a C++ condition, which recognises the common, valid call in a few comparisons.

The condition may be false for a valid call, but is never true for an invalid one. When it is false, the wrapper asks
the runtime's Match, which has the full rules and the messages. A declaration that says more than can be written here,
as with `require`, alternatives or lists, always goes to the runtime.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...lower.instances import dtype_set
from ...lower.literals import enumerator
from ...lower.signatures import dispatcher_signature
from ...model.declaration import DeclaredTensor, Shape
from ...model.expression import Expression, Literal, Name, Operation
from ...model.operator import Operator
from ...model.types import TENSOR

_LEADING = "..."
Conditions = list[list[str]]
"""All must hold. Each inner list is about one thing, and starts a line."""


class NeedsRuntimeError(Exception):
    """The declaration has something that no inline condition covers."""


class InlineMatch:
    """`choices` has the C++ set of dtypes that the kernel takes for each name in `dtypes`."""

    def __init__(self, op: Operator, choices: Mapping[str, str]) -> None:
        declaration = op.declaration
        assert declaration
        _need(not (declaration.constants or declaration.requirements or declaration.data_dependent))
        self._choices = choices
        self._variables = {name: each.text for name, each in dispatcher_signature(op.schema).scope.items()}
        self._values: dict[str, str] = {}
        """The C++ expression for each name that has a value in every call."""
        self._taken: set[str] = set()
        """The names that are bound only by a result or an optional tensor. Other tensors cannot use them."""
        self.conditions: Conditions = []

        types = {argument.name: argument.type for argument in op.schema.arguments}
        for name in (*declaration.dimension_names, *declaration.dtype_names):
            if name in types:
                _need(not str(types[name]).endswith("?"))
                self.conditions.append(self._bind(name, self._variables[name], self._values))
        for tensor in (each for each in declaration.arguments if types[each.name] == TENSOR):
            self.conditions.append(self._fits(tensor, self._variables[tensor.name], self._values))
        for tensor in (each for each in declaration.arguments if types[each.name] != TENSOR):
            _need(str(types[tensor.name]) == "Tensor?")
            variable = self._variables[tensor.name]
            own = self._fits_alone(tensor, f"(*{variable})")
            self.conditions.append([f"(!{variable} || ({own[0]}", *own[1:]])
            self.conditions[-1][-1] += "))"
        _need(all(name in self._values for name in choices))

    def value_of(self, name: str) -> str:
        """Valid after any successful match, inline or not."""
        _need(name in self._values)
        return self._values[name]

    def result_fits(self, result: DeclaredTensor, variable: str) -> list[str]:
        """For a result that the kernel made, or an output that the caller gave."""
        layout = self._is_row_major(result) if result.is_determined else []
        contiguous = result.contiguous or result.is_determined
        return list(dict.fromkeys([*self._fits_alone(result._replace(contiguous=contiguous), variable), *layout]))

    def new_result(self, result: DeclaredTensor) -> tuple[list[str], str, str]:
        """The further conditions for a determined result to be a plain contiguous tensor, its sizes and its dtype."""
        conditions, like = self._is_row_major(result), result.like
        if like and like.dtype:
            dtype = f"{self._variables[like.name]}.dtype()"
        else:
            dtype = (
                self.value_of(result.dtype) if isinstance(result.dtype, str) else enumerator("DType", result.dtype[0])
            )
        if like and like.shape:
            return conditions, f"{self._variables[like.name]}.sizes()", dtype
        (shape,) = result.shapes
        sizes = [self.value_of(size.name) if isinstance(size, Name) else str(_count(size)) for size in shape.sizes]
        # Only a size that comes from an `int` argument can be negative.
        conditions += (f"{size} >= 0" for size in sizes if size in self._variables.values())
        if shape.ellipsis is None:
            return conditions, _braced(sizes), dtype
        parts = _braced(sizes[: shape.ellipsis]), self.value_of(_LEADING), _braced(sizes[shape.ellipsis :])
        return conditions, f"opmux::detail::join_sizes({', '.join(parts)})", dtype

    def _is_row_major(self, result: DeclaredTensor) -> list[str]:
        """The conditions under which the strides that the declaration gives to a result are contiguous ones."""
        if result.strides:
            has_rows = bool(result.shapes and result.shapes[0].sizes)
            _need(has_rows and [each[:2] for each in result.strides] == [((Literal(1),), 0)])
        return [f"{self._variables[result.like.name]}.is_contiguous()"] if result.like and result.like.order else []

    def _fits_alone(self, tensor: DeclaredTensor, variable: str) -> list[str]:
        values = self._values.copy()
        conditions = self._fits(tensor, variable, values)
        self._taken |= values.keys() - self._values.keys()
        return conditions

    def _fits(self, tensor: DeclaredTensor, variable: str, values: dict[str, str]) -> list[str]:
        _need(len(tensor.shapes) <= 1 and len(tensor.strides) <= 1)
        like, dtype = tensor.like, f"{variable}.dtype()"
        # An undefined tensor has rank 0 and is not contiguous.
        is_defined = tensor.contiguous or any(shape.sizes for shape in tensor.shapes)
        conditions = [] if is_defined else [f"{variable}.defined()"]
        if isinstance(tensor.dtype, str):
            conditions += self._bind(tensor.dtype, dtype, values)
        elif len(tensor.dtype) == 1:
            conditions.append(f"{dtype} == {enumerator('DType', tensor.dtype[0])}")
        elif tensor.dtype:
            conditions.append(f"opmux::detail::contains({dtype_set(tensor.dtype)}, {dtype})")
        for shape in tensor.shapes:
            conditions += self._has_shape(shape, variable, values)
        for strides in tensor.strides:
            conditions += _has_rank(strides, variable)
            known = ((dim, stride) for dim, stride in _dimensions(strides) if stride)
            conditions += (f"opmux::detail::stride_at({variable}, {dim}) == {_count(stride)}" for dim, stride in known)
        if like:
            model = self._variables[like.name]
            conditions += [f"{dtype} == {model}.dtype()"] if like.dtype else []
            conditions += [f"{variable}.sizes() == {model}.sizes()"] if like.shape else []
            conditions += [f"{model}.is_contiguous()"] if like.requires_order else []
        if tensor.contiguous or (like and like.requires_order):
            conditions.append(f"{variable}.is_contiguous()")
        if tensor.alignment > 1 and not tensor.is_copied:
            conditions.append(f"opmux::detail::is_aligned({variable}, {tensor.alignment})")
        return list(dict.fromkeys(conditions))

    def _has_shape(self, shape: Shape, variable: str, values: dict[str, str]) -> list[str]:
        conditions = _has_rank(shape, variable)
        if shape.ellipsis is not None:
            others = f"{shape.ellipsis}, {len(shape.sizes) - shape.ellipsis}"
            conditions += self._bind(_LEADING, f"opmux::detail::sizes_between({variable}, {others})", values)
        for dim, size in _dimensions(shape):
            actual = f"opmux::detail::size_at({variable}, {dim})"
            match size:
                case Name(name):
                    conditions += self._bind(name, actual, values)
                case Operation("*", (Literal() as factor, Name(name)) | (Name(name), Literal() as factor)):
                    _need(_count(factor) > 0)  # dividing cannot overflow, as multiplying could
                    conditions.append(f"{actual} % {factor.value} == 0")
                    conditions += self._bind(name, f"{actual} / {factor.value}", values)
                case _:
                    conditions.append(f"{actual} == {_count(size)}")
        return conditions

    def _bind(self, name: str, actual: str, values: dict[str, str]) -> list[str]:
        """The first use of a name gives its value, and each later use must agree."""
        _need(name not in self._taken)
        if name in values:
            return [f"{actual} == {values[name]}"]
        values[name] = actual
        return [f"opmux::detail::contains({self._choices[name]}, {actual})"] if name in self._choices else []


def _need(is_covered: bool) -> None:
    if not is_covered:
        raise NeedsRuntimeError


def _count(size: Expression | None) -> int:
    if isinstance(size, Literal) and isinstance(size.value, int) and size.value >= 0:
        return size.value
    raise NeedsRuntimeError


def _has_rank(shape: Shape, variable: str) -> list[str]:
    if shape.ellipsis is None:
        return [f"{variable}.ndim() == {len(shape.sizes)}"]
    return [f"{variable}.ndim() >= {len(shape.sizes)}"] if shape.sizes else []


def _dimensions(shape: Shape) -> list[tuple[int, Expression | None]]:
    """Each entry with its dimension, which counts from the end after `...`."""
    first = len(shape.sizes) if shape.ellipsis is None else shape.ellipsis
    return [(index if index < first else index - len(shape.sizes), size) for index, size in enumerate(shape.sizes)]


def _braced(sizes: Sequence[str]) -> str:
    return f"{{{', '.join(sizes)}}}"
