"""time_many_operators.py LIB ROUNDS FEW MANY: what native/time_many_operators.cpp does, from Python."""

from __future__ import annotations

import ctypes
import sys
import time

import numpy as np
from timing import time_statements

import opmux


def load_and_call(folder: str, library: str, count: int, rounds: int) -> None:
    ctypes.CDLL(f"{folder}/libmany_operators.so").register_operators(library.encode(), count)
    start = time.process_time_ns()
    namespace = getattr(opmux.ops, library)
    functions = [getattr(namespace, f"op_{index}") for index in range(count)]
    print("A Python function for each", library, time.process_time_ns() - start, sep="\t")

    scope = {name: np.ones(4, np.float32) for name in "abc"} | {"last": functions[-1]}
    seconds = time_statements({library: "last(a, b, c)"}, scope, rounds)[library]
    print("Python call", library, seconds * 1e9, sep="\t")


if __name__ == "__main__":
    rounds, few, many = map(int, sys.argv[2:])
    load_and_call(sys.argv[1], "few", few, rounds)
    load_and_call(sys.argv[1], "many", many, rounds)
