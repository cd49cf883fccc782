"""What an entry declares of its calls: `dtypes`, `constants`, `tensors`, `require` and `data_dependent`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from .dtypes import DTYPES, in_runtime_order
from .expression import Expression, Read, Value, fold, names_in, nodes_in

ALL_BACKENDS = ""


class Formula(NamedTuple):
    """An expression whose names are resolved, and its text for messages."""

    expression: Expression
    text: str


class Shape(NamedTuple):
    """A list of sizes, or of strides."""

    sizes: tuple[Expression | None, ...]
    """None stands for any stride."""
    ellipsis: int | None
    """How many of the sizes come before `...`."""
    text: str

    @property
    def expressions(self) -> list[Expression]:
        return [size for size in self.sizes if size]


class DTypeParameter(NamedTuple):
    """A name in `dtypes`, on which the kernels are templates."""

    name: str
    by_key: Mapping[str, tuple[str, ...]]
    """The dtypes for each dispatch key, or for ALL_BACKENDS."""

    @property
    def choices(self) -> tuple[str, ...]:
        """The dtypes that at least one backend takes."""
        return in_runtime_order(dtype for dtypes in self.by_key.values() for dtype in dtypes)

    def __str__(self) -> str:
        lists = (f"{_either(dtypes)} on {key}" if key else _either(dtypes) for key, dtypes in self.by_key.items())
        return f"{self.name} is {'; '.join(lists)}"


class Constant(NamedTuple):
    """A name in `constants`. The kernels are templates on these too."""

    name: str
    type: str
    """`int`, `bool` or `str`."""
    source: Formula
    """The argument or the dimension of that name, or a condition."""
    choices: tuple[Value | None, ...]
    """None stands for `other`, and comes last."""

    @property
    def is_condition(self) -> bool:
        return self.source.text != self.name

    def __str__(self) -> str:
        if self.is_condition:
            return f"{self.name} is whether {self.source.text}"
        return f"{self.name} is {_either(tuple(map(spell_choice, self.choices)))}"


def spell_choice(choice: Value | None) -> str:
    """As YAML has it, in `constants` and in a selection."""
    return "other" if choice is None else str(choice).lower() if isinstance(choice, bool) else str(choice)


class Requirement(NamedTuple):
    condition: Formula
    message: str = ""

    def __str__(self) -> str:
        return f"requires {self.condition.text}"


class DataDependentSize(NamedTuple):
    name: str
    bound: Formula | None

    def __str__(self) -> str:
        return f"{self.name} depends on the data{f', and is at most {self.bound.text}' if self.bound else ''}"


class Like(NamedTuple):
    """The argument that a tensor resembles, and the respects that the tensor's own fields leave to it."""

    name: str
    dtype: bool
    shape: bool
    order: bool
    """Whether a new tensor gets the argument's order of strides."""
    requires_order: bool


class DeclaredTensor(NamedTuple):
    name: str
    dtype: str | tuple[str, ...] = ()
    """A name in `dtypes`, a `ScalarType` argument, or the choices. No choices allow any dtype."""
    shapes: tuple[Shape, ...] = ()
    strides: tuple[Shape, ...] = ()
    """Both are alternatives, of which the first that fits counts."""
    contiguous: bool = False
    is_copied: bool = False
    """Whether the kernel gets a copy, if the argument is not contiguous and aligned."""
    alignment: int = 1
    is_host: bool = False
    like: Like | None = None
    is_determined: bool = False
    """For a result: whether the arguments, and any data-dependent sizes, settle its dtype, shape and strides."""

    @property
    def is_extended(self) -> bool:
        return bool(len(self.shapes) > 1 or self.strides or self.is_copied or self.like)

    def __str__(self) -> str:
        parts = (
            f"like {self.like.name}" if self.like else "",
            self.dtype if isinstance(self.dtype, str) else _either(self.dtype),
            " or ".join(shape.text for shape in self.shapes),
            f"strides {' or '.join(each.text for each in self.strides)}" if self.strides else "",
            "contiguous" if self.contiguous else "copied unless contiguous" if self.is_copied else "",
            f"aligned to {self.alignment} bytes" if self.alignment > 1 else "",
            "on the CPU" if self.is_host else "",
        )
        return f"{self.name}: {', '.join(filter(None, parts)) or 'any tensor'}"


class Declaration(NamedTuple):
    parameters: tuple[DTypeParameter, ...]
    arguments: tuple[DeclaredTensor, ...]
    """The tensors that are only read come first."""
    results: tuple[DeclaredTensor | None, ...]
    """One for each result of the schema, or for each output of a structured operator."""
    aliases: tuple[tuple[str, str], ...]
    """The pairs of arguments that may overlap."""
    constants: tuple[Constant, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    data_dependent: tuple[DataDependentSize, ...] = ()
    fallbacks: tuple[tuple[str, str], ...] = ()
    """An optional `ScalarType` argument, and the dtype, or the name of one, that replaces None."""

    @property
    def tensors(self) -> list[DeclaredTensor]:
        return [*self.arguments, *filter(None, self.results)]

    @property
    def is_template(self) -> bool:
        return bool(self.parameters or self.constants)

    @property
    def is_extended(self) -> bool:
        """Whether it says more than a dtype, one shape, contiguity and alignment for each tensor."""
        own = self.constants or self.requirements or self.data_dependent or self.fallbacks
        return bool(own) or any(tensor.is_extended for tensor in self.tensors)

    @property
    def expressions(self) -> list[Expression]:
        return [
            *(size for tensor in self.tensors for shape in tensor.shapes for size in shape.expressions),
            *(stride for tensor in self.tensors for strides in tensor.strides for stride in strides.expressions),
            *(constant.source.expression for constant in self.constants),
            *(requirement.condition.expression for requirement in self.requirements),
            *(size.bound.expression for size in self.data_dependent if size.bound),
        ]

    @property
    def dimension_names(self) -> list[str]:
        """The names of integers: dimensions, strides and `int` arguments."""
        return list(dict.fromkeys(each.name for expression in self.expressions for each in names_in(expression)))

    @property
    def dtype_names(self) -> list[str]:
        """The parameters, and then the other `ScalarType` arguments that the declaration refers to."""
        named = [parameter.name for parameter in self.parameters]
        named += (tensor.dtype for tensor in self.tensors if isinstance(tensor.dtype, str))
        named += (fallback for _, fallback in self.fallbacks if fallback not in DTYPES)
        named += (read.name for read in self.reads if read.what == "dtype name")
        return list(dict.fromkeys(named))

    @property
    def mentioned(self) -> set[str]:
        """Every name that it uses, and so every argument that the runtime must be given."""
        tensors = (name for tensor in self.tensors for name in (tensor.name, tensor.like and tensor.like.name) if name)
        return {*tensors, *self.dimension_names, *self.dtype_names, *(read.name for read in self.reads)}

    @property
    def reads(self) -> list[Read]:
        return [node for expression in self.expressions for node in nodes_in(expression) if isinstance(node, Read)]

    @property
    def determines_all_results(self) -> bool:
        return all(result and result.is_determined for result in self.results)

    def instances(self, dtypes: Sequence[Sequence[str]]) -> Iterator[tuple[int, tuple[Value | None, ...]]]:
        """The combinations of these dtypes and the constants that no requirement rules out, each with its number.

        The last parameter varies fastest, and the runtime numbers a call's combination in the same way.
        """
        names = [each.name for each in self.parameters] + [each.name for each in self.constants]
        for number, values in enumerate(product(*dtypes, *(constant.choices for constant in self.constants))):
            known = dict(zip(names, values, strict=True))
            if all(fold(each.condition.expression, known) is not False for each in self.requirements):
                yield number, values

    def with_outputs_named(self, names: Iterable[str]) -> Declaration:
        """The declaration of a structured operator as another of its forms sees it."""
        results = list(zip(self.results, names, strict=True))
        renamed = {result.name: name for result, name in results if result}
        return self._replace(
            results=tuple(result._replace(name=name) if result else None for result, name in results),
            aliases=tuple((renamed.get(a, a), renamed.get(b, b)) for a, b in self.aliases),
        )

    def __str__(self) -> str:
        fallbacks = (f"{name} defaults to {fallback}" for name, fallback in self.fallbacks)
        parts = (*self.tensors, *self.parameters, *fallbacks, *self.constants, *self.data_dependent, *self.requirements)
        return "\n".join(map(str, parts))


def _either(choices: tuple[str, ...]) -> str:
    return " or ".join(filter(None, (", ".join(choices[:-1]), *choices[-1:])))
