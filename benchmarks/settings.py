"""What run.py hands to each part. A part is a script that prints Markdown, and can be started by itself."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

SLOW_PEERS = ("torchgen", "nanobind", "pybind11", "tvm-ffi", "torch")


class Settings(NamedTuple):
    build: Path
    rounds: int
    peers: tuple[str, ...]

    @property
    def slow_rounds(self) -> int:
        """For work that takes seconds."""
        return max(1, self.rounds // 100)

    def as_arguments(self) -> list[str]:
        return [str(self.build), f"--rounds={self.rounds}", "--peers", *self.peers]


def add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("build", type=Path, help="the build folder of benchmarks/CMakeLists.txt")
    add("--rounds", type=_positive, default=300, help="of the shortest work; longer work gets fewer")
    add("--peers", nargs="*", choices=SLOW_PEERS, default=SLOW_PEERS, help="generate and compile beside these alone")


def settings_from(options: argparse.Namespace) -> Settings:
    return Settings(options.build.resolve(), options.rounds, tuple(options.peers))


def start_part() -> Settings:
    """Reads a part's command line, and lets it import the modules that were built."""
    parser = argparse.ArgumentParser()
    add_settings(parser)
    settings = settings_from(parser.parse_args())
    sys.path.insert(0, str(settings.build / "lib"))
    return settings


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive number")
    return int(text)
