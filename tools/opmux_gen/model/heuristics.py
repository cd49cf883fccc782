"""Kernel templates, and the rows that propose configs for them."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from .diagnostics import Location
from .expression import Expression

ParamValue: TypeAlias = bool | int | float | str
Config: TypeAlias = tuple[ParamValue | None, ...]
"""The values, in the order of the template's `params`. None stands for one that is left out."""

METRICS = ("ratio", "difference", "up")
"""How `nearest` measures a distance, in the order of the runtime's `Metric`."""


def kind_of(value: ParamValue) -> str:
    """As messages name it. All values of one parameter must be of one kind."""
    return "true or false" if isinstance(value, bool) else "text" if isinstance(value, str) else "a number"


class CppName(NamedTuple):
    name: str
    location: Location


class Condition(NamedTuple):
    text: str
    expression: Expression


class Row(NamedTuple):
    """Empty text and empty lists stand for any."""

    location: Location
    place: str
    """Names the row at run time. It has no line number, so that a new comment recompiles nothing."""
    device: str
    op: str
    gpu: str
    archs: tuple[str, ...]
    dtypes: tuple[str, ...]
    when: Condition | None
    configs: tuple[Config, ...]
    cpp_class: CppName | None
    is_tuned: bool = False
    """It records a measurement, and comes before the author's own rows."""
    models: tuple[str, ...] = ()
    at: tuple[tuple[str, ParamValue], ...] = ()


class TemplateKernel(NamedTuple):
    function: CppName
    device: str
    is_built: bool
    """False for a kernel of the other GPU vendor."""


class Template(NamedTuple):
    name: str
    params: tuple[str, ...]
    kernels: tuple[TemplateKernel, ...]
    rows: tuple[Row, ...]
    nearest: Mapping[str, str] = MappingProxyType({})
    """The metric of each name."""

    def instances(self, kernel: TemplateKernel) -> list[Config]:
        """Each config that a row can propose on the kernel's device, once."""
        rows = [row for row in self.rows if kernel.is_built and row.device in ("", kernel.device)]
        return list(dict.fromkeys(config for row in rows for config in row.configs))


class Heuristics(NamedTuple):
    """What a library's heuristics files hold for this build: nothing of the other GPU vendor's."""

    files: tuple[str, ...]
    templates: tuple[Template, ...]

    @property
    def cpp_classes(self) -> list[CppName]:
        """Each class once, though it may serve several keys."""
        named = [row.cpp_class for template in self.templates for row in template.rows if row.cpp_class]
        return list({cpp_class.name: cpp_class for cpp_class in named}.values())
