"""What a run measured, its JSON file, and the targets that it is held to."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

RESULTS_FILE = Path(__file__).resolve().parents[1] / "results.json"

Figures = dict[str, dict[str, float]]
"""For each piece of work, named numbers: mostly the seconds that opmux and each peer took."""


class Result(NamedTuple):
    figures: Figures
    note: str = ""
    """A sentence about the run, which is printed above its table."""


class Results(NamedTuple):
    machine: dict[str, str]
    suites: dict[str, Result]

    @classmethod
    def load(cls, path: Path) -> Results:
        saved = json.loads(path.read_text(encoding="utf-8"))
        return cls(saved["machine"], {name: Result(**result) for name, result in saved["suites"].items()})

    def save(self, path: Path) -> None:
        """Keeps six digits of each number."""
        suites = {name: result._asdict() for name, result in self.suites.items()}
        rounded = json.loads(json.dumps(suites), parse_float=lambda text: float(f"{float(text):.6g}"))
        path.write_text(json.dumps({"machine": self.machine, "suites": rounded}, indent=1) + "\n", encoding="utf-8")


class Goal(NamedTuple):
    """Bounds on a ratio. opmux must reach the target, and is tuned toward the aim."""

    target: float | None = None
    aim: float | None = None
    is_upper_bound: bool = False

    def reaches(self, ratio: float, bound: float) -> bool:
        return ratio <= bound if self.is_upper_bound else ratio >= bound

    def is_missed(self, ratio: float) -> bool:
        return self.target is not None and not self.reaches(ratio, self.target)

    def verdict(self, ratio: float) -> str:
        if self.is_missed(ratio):
            return "**missed**"
        if self.aim is not None and self.reaches(ratio, self.aim):
            return "aim met"
        if self.target is not None:
            return "met"
        return "" if self.aim is None else "aim missed"


def at_least(target: float | None, aim: float | None = None) -> Goal:
    return Goal(target, aim)


def at_most(target: float, aim: float | None = None) -> Goal:
    return Goal(target, aim, is_upper_bound=True)


# Every goal: by suite, by work, and by what the work is compared with. `at_least` bounds opmux's speed over that, and
# `at_most` its cost.
_SAME_COST = at_most(1.1)  # but for noise
_LINEAR = at_most(12)  # for ten times the operators
_OPENBLAS = {"np.matmul": at_least(0.9, 1)}
GOALS: dict[str, dict[str, dict[str, Goal]]] = {
    "calls": {
        "`stdops.add(a, b, out=c)`, NumPy": {"`np.add`": at_least(3, 5)},
        "`stdops.add(a, b)`, NumPy": {"`np.add`": at_least(2, 3)},
        "`stdops.add(a, b, out=c)`, torch": {"`torch.add`": at_least(1.8, 2.5)},
        "`stdops.add(a, b)`, torch": {"`torch.add`": at_least(1.1, 1.7)},
        "`add(a, b, out=c)`, one kernel, NumPy": {"pybind11": at_least(0.75, 1)},
        "`get_template_heuristic`, hit": {"Inductor": at_least(4, 6)},
        "C++ typed call, empty kernel": {"c10": at_least(3, 4)},
        "C++ boxed call, empty kernel": {"c10": at_least(3), "tvm-ffi": at_least(None, aim=1)},
        "C++ kernel template call, cached choice": {"a typed call": at_most(15, 8)},
    },
    "torch": {
        "`add(a, b)`, inference mode": {"`TORCH_LIBRARY`": at_most(1.3, 1)},
        "`add(a, b, out=c)`, inference mode": {"`TORCH_LIBRARY`": at_most(1.3, 1)},
        "`add(a, b)`, gradients on": {"`TORCH_LIBRARY`": at_most(2.5, 1.5)},
        "`add(a, b, out=c)`, gradients on": {"`TORCH_LIBRARY`": at_most(2.5, 1.5)},
        "`add(a, b)`, each of a compiled graph": {"`TORCH_LIBRARY`": at_most(1.3, 1)},
    },
    "jax": {"`add(a, b)`, each of a jitted program": {"an FFI handler": at_most(2, 1.3)}},
    "generation": {"Generate for PyTorch's operator file": {"torchgen": at_least(3.5, 5)}},
    "compilation": {"Compile a 100-op module": {"tvm-ffi": at_least(3), "nanobind": at_least(1, 1.5)}},
    "loading": {"A first `load_inline`": {"tvm-ffi": at_least(1), "torch": at_least(2)}},
    "imports": {"`import opmux`": {"tvm-ffi": at_least(6, 12)}},
    "scaling": {
        "Generation, time": {"few": _LINEAR},
        "Generation, peak memory": {"few": _LINEAR, "1 GB": at_most(1)},
        "Registration at load": {"few": _LINEAR},
        "A Python function for each": {"few": _LINEAR},
        "C++ typed call": {"few": _SAME_COST},
        "C++ boxed call": {"few": _SAME_COST},
        "Python call": {"few": _SAME_COST},
    },
    "threads": {
        work: {"one": at_least(1.8)}
        for work in (
            "C++ typed call, empty kernel",
            "C++ boxed call, empty kernel",
            "C++ `get_template_heuristic`, hit",
            "C++ kernel template call, cached choice",
            "Python `stdops.mm`, 256 x 256 x 256",
            "Python `stdops.mm`, 128 x 128 x 128",
        )
    },
    "matrices": {f"{size} x {size} x {size}": _OPENBLAS for size in (256, 512, 1024)},
    "parallel_matrices": {f"{size} x {size} x {size}": _OPENBLAS for size in (512, 1024)},
    "tuning": {},
    "unseen_shapes": {"`stdops.mm` on shapes that were not tuned": {"the best config": at_most(1.05, 1.02)}},
    "tables": {
        "Generate and compile 6,630 rows": {"one row": at_most(3, 1.5)},
        "Find a new shape among 6,630 rows, from C++": {"a dict and `min`": at_least(2, 5)},
        "Tune 1,600 shapes": {"160 shapes": at_most(12, 10)},
    },
}
