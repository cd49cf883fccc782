"""Compiling one module of 100 operators in each framework.

The operators are drawn at random, with a fixed seed, and written out as source for each framework. The cost is the CPU
time of the commands that the framework's CMake build runs. Each module is then loaded, to check that it does the work.
"""

from __future__ import annotations

import importlib
import json
import random
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from report.results import Result
from suites.harness import BENCHMARKS, Settings, cost_of, output_of

# The operators, whose signatures are as varied as a kernel library's


class Option(NamedTuple):
    """An argument that is not a tensor."""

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
    """An operator that adds up its number, its options and its tensors, which are contiguous float32 of one shape."""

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
        """The type and the name of each parameter, as in a schema."""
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
        """The number that the kernel adds to its tensors when each option has its example value."""
        return float(self.number + sum(len(o.example) if o.is_sequence else o.example for o in self.options))


def operators(count: int) -> list[Operator]:
    draw = random.Random(0)

    def operator(number: int) -> Operator:
        options = sorted(draw.sample(OPTIONS, draw.randint(0, 3)), key=OPTIONS.index)
        inputs = ("x", "y", "weight", "residual")[: draw.choice((1, 1, 2, 2, 2, 3, 3, 4))]
        optional_inputs = ("bias",) * (draw.random() < 0.25)
        return Operator(number, draw.randint(1, 3), draw.random() < 0.5, inputs, optional_inputs, tuple(options))

    return [operator(number) for number in range(count)]


# Their source in each framework. The peers' checks and types are in peers/*_arrays.h.

_NUMBERS = {"int": "int64_t", "float": "double", "bool": "bool"}
_PEER_TYPES = _NUMBERS | {
    "Tensor": "Input",
    "Tensor?": "OptionalInput",
    "Tensor(a!)": "Output",
    "int[]": "Integers",
    "str": "Text",
}
_OPMUX_TYPES = _NUMBERS | {
    "Tensor": "const opmux::Tensor&",
    "Tensor?": "const std::optional<opmux::Tensor>&",
    "Tensor(a!)": "const opmux::Tensor&",
    "int[]": "opmux::Span<const int64_t>",
    "str": "std::string_view",
}


def sources(operators: Sequence[Operator]) -> dict[str, str]:
    """The text of each file, by the name that peers/module/CMakeLists.txt expects."""
    definitions = (f'library.def("{op.schema}");' for op in operators)
    kernels = (f'library.impl("{op.name}", {op.name});' for op in operators)
    bindings = {
        "nanobind": _block("NB_MODULE(nanobind_module, module)", (_def(op, "nb") for op in operators)),
        "pybind11": _block("PYBIND11_MODULE(pybind11_module, module)", (_def(op, "py") for op in operators)),
        "tvm_ffi": "".join(f"TVM_FFI_DLL_EXPORT_TYPED_FUNC({op.name}, {op.name});\n" for op in operators),
        "torch": _block("TORCH_LIBRARY(torch_module, library)", definitions)
        + _block("TORCH_LIBRARY_IMPL(torch_module, CPU, library)", kernels),
    }
    peer_kernels = _namespace("", map(_peer_kernel, operators))
    return {
        "ops.yaml": "".join(map(_entry, operators)),
        "opmux.cpp": _includes("ops/kernels.h") + _namespace("ops::kernels", map(_opmux_kernel, operators)),
        **{f"{peer}.cpp": _includes(f"{peer}_arrays.h") + peer_kernels + text for peer, text in bindings.items()},
    }


def _includes(header: str) -> str:
    return f'#include "{header}"\n#include "arithmetic.h"\n\n'


def _namespace(name: str, functions: Iterable[str]) -> str:
    return f"namespace {name} {{\n\n{''.join(functions)}}}\n\n"


def _block(head: str, statements: Iterable[str]) -> str:
    return head + " {\n" + "".join(f"  {statement}\n" for statement in statements) + "}\n\n"


def _parameters(op: Operator, types: Mapping[str, str]) -> str:
    return ", ".join(f"{types[kind]} {name}" for kind, name in op.parameters)


def _sum(op: Operator, out: str, count: str, inputs: Iterable[str]) -> str:
    terms = (f"{option.name}.size()" if option.is_sequence else option.name for option in op.options)
    return f"sum_floats({out}, {count}, {{{', '.join(inputs)}}}, {' + '.join([f'{op.number}.0', *terms])});"


def _entry(op: Operator) -> str:
    fields = f"{{dtype: float32, shape: [{', '.join('MNK'[: op.rank])}], contiguous: true}}"
    tensors = (*op.inputs, *op.optional_inputs, "out" if op.has_out else "return")
    declared = "".join(f"    {name}: {fields}\n" for name in tensors)
    return f"- func: {op.schema}\n  tensors:\n{declared}  dispatch: {{CPU: {op.name}_cpu}}\n"


def _opmux_kernel(op: Operator) -> str:
    inputs = [f"{name}.data<float>()" for name in op.inputs]
    inputs += [f"{name} ? {name}->data<float>() : nullptr" for name in op.optional_inputs]
    body = [_sum(op, "out.mutable_data<float>()", "x.numel()", inputs)]
    if not op.has_out:
        arguments = ", ".join(name for _, name in op.parameters)
        body = [f"opmux::Tensor out = {op.name}_results({arguments});", *body, "return out;"]
    return _block(f"{'void' if op.has_out else 'opmux::Tensor'} {op.name}_cpu({_parameters(op, _OPMUX_TYPES)})", body)


def _peer_kernel(op: Operator) -> str:
    inputs = (f'to_read({name}, "{name}", x)' for name in (*op.inputs, *op.optional_inputs))
    body = [_sum(op, 'to_write(out, "out", x)' if op.has_out else "data_of(out)", "count_of(x)", inputs)]
    if not op.has_out:
        body = ["Result out = result_like(x);", *body, "return out;"]
    head = f"{'void' if op.has_out else 'Result'} {op.name}({_parameters(op, _PEER_TYPES)})"
    return _block(head, [f'require_rank(x, "x", {op.rank});', *body])


def _def(op: Operator, namespace: str) -> str:
    """A nanobind or pybind11 binding, with keywords and defaults. Neither may copy a tensor."""
    endings = {name: f" = {json.dumps(value)}" for name, value in op.defaults.items()}
    endings |= {name: ".noconvert()" for kind, name in op.parameters if kind.startswith("Tensor")}
    endings |= dict.fromkeys(op.optional_inputs, ".noconvert().none()")
    keywords = (f'{namespace}::arg("{name}"){endings.get(name, "")}' for _, name in op.parameters)
    return f'module.def("{op.name}", {op.name}, {", ".join(keywords)});'


# Checking a compiled module


def check_module(framework: str, file: Path, operators: Sequence[Operator]) -> None:
    """The module must give the right sums, and refuse the tensors that opmux refuses."""
    module, convert = _load(framework, file)
    for op in operators:
        function = getattr(module, op.name)
        x = np.ones((4,) * op.rank, np.float32)
        expected = x * (len(op.inputs) + len(op.optional_inputs)) + op.offset
        if not np.array_equal(_call(op, function, convert, x, x), expected):
            raise SystemExit(f"{framework} gives a wrong result for {op.schema}")
        invalid = {"dtype": x.astype(np.float64), "rank": x[None], "strides": np.repeat(x, 2, axis=-1)[..., ::2]}
        if op.has_out or len(op.inputs) > 1:
            invalid["shape"] = x[1:]
        for fault, tensor in invalid.items():
            try:
                _call(op, function, convert, tensor, x)
            except (RuntimeError, TypeError, ValueError):
                continue
            raise SystemExit(f"{framework} accepts the wrong {fault} for {op.schema}")


def _load(framework: str, file: Path) -> tuple[Any, Any]:
    """The module, and the function that makes its tensors from arrays."""
    if framework == "torch":
        import torch

        torch.ops.load_library(file)
        return torch.ops.torch_module, torch.from_numpy
    if framework == "tvm-ffi":
        import tvm_ffi

        return tvm_ffi.load_module(file), np.asarray
    sys.path.insert(0, str(file.parent))
    return importlib.import_module(f"{framework}_module"), np.asarray


def _call(op: Operator, function: Any, convert: Any, first: Any, other: Any) -> Any:
    out = np.zeros_like(other)
    tensors = [out] * op.has_out + [first] + [other] * (len(op.inputs) + len(op.optional_inputs) - 1)
    result = function(*map(convert, tensors), *(option.example for option in op.options))
    return out if op.has_out else np.from_dlpack(result)


# Timing the build

OPERATORS = operators(100)

# A change to the operators does not rebuild opmux's module entry file or nanobind's library, so they are not timed.
BUILT_ONCE = re.compile(r"/module_entry\.cpp$|/nanobind-static\.dir/")

# A longer build is timed once, since a round takes so long and noise matters less.
MOST_SECONDS_TO_REPEAT = 8


def configure(folder: Path) -> None:
    (folder / "sources").mkdir()
    for name, text in sources(OPERATORS).items():
        (folder / "sources" / name).write_text(text)
    options = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG", "-DCMAKE_CXX_COMPILER_LAUNCHER=")
    output_of(
        "cmake",
        "-S",
        BENCHMARKS / "peers/module",
        "-B",
        folder,
        "-GNinja",
        f"-DPython_EXECUTABLE={sys.executable}",
        *options,
    )


def build_seconds(target: str, folder: Path, rounds: int) -> float:
    commands = output_of("ninja", "-C", folder, "-t", "commands", target).splitlines()
    for command in filter(BUILT_ONCE.search, commands):
        cost_of("sh", "-c", command, folder=folder)
    best = {command: float("inf") for command in commands if not BUILT_ONCE.search(command)}
    kept = set(folder.rglob("*"))
    for _ in range(rounds):
        for path in set(folder.rglob("*")) - kept:
            if path.is_file():
                path.unlink()
        for command, seconds in best.items():
            best[command] = min(seconds, cost_of("sh", "-c", command, folder=folder).cpu_seconds)
        if sum(best.values()) > MOST_SECONDS_TO_REPEAT:
            break
    steps = (f"{step_name(command)} {seconds:.2f} s" for command, seconds in best.items())
    print(f"{target}: {', '.join(steps)}", file=sys.stderr)
    return sum(best.values())


def step_name(command: str) -> str:
    if compiled := re.search(r" -c \S*?([^/ ]+)$", command):
        return compiled[1]
    return "generator" if " gen " in command else "link"


def measure(settings: Settings) -> Result:
    seconds: dict[str, float] = {}
    sizes: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        configure(folder)
        for framework in ("opmux", "tvm-ffi", "nanobind", "pybind11", "torch"):
            if framework in ("opmux", *settings.peers):
                target = f"{framework.replace('-', '_')}_module"
                seconds[framework] = build_seconds(target, folder, settings.slow_rounds)
                (file,) = folder.glob(f"lib/*{target}*.so")
                output_of("strip", file)
                sizes[framework] = file.stat().st_size
                check_module(framework, file, OPERATORS)
    return Result({f"Compile a {len(OPERATORS)}-op module": seconds, "Its size, stripped": sizes})
