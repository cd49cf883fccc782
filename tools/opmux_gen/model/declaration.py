"""What an entry's `dtypes` and `tensors` say of its arguments and results."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .dtypes import in_runtime_order
from .expression import Expression, names_in

ALL_BACKENDS = ""


class Shape(NamedTuple):
    sizes: tuple[Expression, ...]
    ellipsis: int | None
    """How many of the sizes come before `...`."""
    text: str

    @property
    def names(self) -> list[str]:
        return [each.name for size in self.sizes for each in names_in(size)]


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


class DeclaredTensor(NamedTuple):
    name: str
    dtype: str | tuple[str, ...] = ()
    """A name in `dtypes`, a `ScalarType` argument, or the choices. No choices allow any dtype."""
    shape: Shape | None = None
    contiguous: bool = False
    alignment: int = 1
    is_host: bool = False
    is_determined: bool = False
    """For a result: whether the arguments settle its dtype, shape and strides."""

    def __str__(self) -> str:
        parts = (
            self.dtype if isinstance(self.dtype, str) else _either(self.dtype),
            self.shape.text if self.shape else "",
            "contiguous" if self.contiguous else "",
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

    @property
    def tensors(self) -> list[DeclaredTensor]:
        return [*self.arguments, *filter(None, self.results)]

    @property
    def dimension_names(self) -> list[str]:
        return list(dict.fromkeys(name for tensor in self.tensors if tensor.shape for name in tensor.shape.names))

    @property
    def dtype_names(self) -> list[str]:
        """The parameters, and then the other `ScalarType` arguments that tensors refer to."""
        named = (tensor.dtype for tensor in self.tensors if isinstance(tensor.dtype, str))
        return list(dict.fromkeys((*(parameter.name for parameter in self.parameters), *named)))

    @property
    def determines_all_results(self) -> bool:
        return all(result and result.is_determined for result in self.results)

    def with_outputs_named(self, names: Iterable[str]) -> Declaration:
        """The declaration of a structured operator as another of its forms sees it."""
        results = list(zip(self.results, names, strict=True))
        renamed = {result.name: name for result, name in results if result}
        return self._replace(
            results=tuple(result._replace(name=name) if result else None for result, name in results),
            aliases=tuple((renamed.get(a, a), renamed.get(b, b)) for a, b in self.aliases),
        )

    def __str__(self) -> str:
        return "\n".join(map(str, (*self.tensors, *self.parameters)))


def _either(choices: tuple[str, ...]) -> str:
    return " or ".join(filter(None, (", ".join(choices[:-1]), *choices[-1:])))
