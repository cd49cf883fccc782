"""The operators of the module that is compiled: signatures as varied as a kernel library's, and the same every time."""

from __future__ import annotations

import random
from typing import Any, NamedTuple


class Option(NamedTuple):
    """An argument that is no tensor."""

    type: str
    name: str
    example: Any
    has_default: bool = False

    @property
    def is_sequence(self) -> bool:
        return self.type in ("int[]", "str")


OPTIONS = (
    Option("int", "axis", 1),
    Option("int", "group_size", 64),
    Option("float", "scale", 0.5),
    Option("int[]", "window", [3, 3]),
    Option("str", "mode", "exact"),
    Option("int", "splits", 2, has_default=True),
    Option("float", "epsilon", 0.25, has_default=True),
    Option("bool", "causal", True, has_default=True),
)


class Operator(NamedTuple):
    """Adds up its number, its options and its tensors, which are contiguous float32 of one shape."""

    number: int
    rank: int
    has_out: bool
    inputs: tuple[str, ...]
    optional_inputs: tuple[str, ...]
    options: tuple[Option, ...]

    @property
    def name(self) -> str:
        return f"op_{self.number}"

    @property
    def parameters(self) -> list[tuple[str, str]]:
        """The type and the name of each, as in a schema."""
        return [
            *[("Tensor(a!)", "out")] * self.has_out,
            *(("Tensor", name) for name in self.inputs),
            *(("Tensor?", name) for name in self.optional_inputs),
            *((option.type, option.name) for option in self.options),
        ]

    @property
    def defaults(self) -> dict[str, Any]:
        return {option.name: option.example for option in self.options if option.has_default}

    @property
    def schema(self) -> str:
        defaults = {name: f"={value}" for name, value in self.defaults.items()}
        parameters = ", ".join(f"{kind} {name}{defaults.get(name, '')}" for kind, name in self.parameters)
        return f"{self.name}({parameters}) -> {'()' if self.has_out else 'Tensor'}"

    @property
    def offset(self) -> float:
        """What it adds to its tensors, when it is given the options' examples."""
        return float(self.number + sum(len(o.example) if o.is_sequence else o.example for o in self.options))


def operators(count: int) -> list[Operator]:
    draw = random.Random(0)

    def operator(number: int) -> Operator:
        options = sorted(draw.sample(OPTIONS, draw.randint(0, 3)), key=OPTIONS.index)
        inputs = ("x", "y", "weight", "residual")[: draw.choice((1, 1, 2, 2, 2, 3, 3, 4))]
        optional_inputs = ("bias",) * (draw.random() < 0.25)
        return Operator(number, draw.randint(1, 3), draw.random() < 0.5, inputs, optional_inputs, tuple(options))

    return [operator(number) for number in range(count)]
