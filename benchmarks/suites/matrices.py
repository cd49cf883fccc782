"""opmux.stdops.mm beside np.matmul, on the number of threads that run.py sets for both."""

from __future__ import annotations

import os

import numpy as np
from operands import Case
from settings import start_part
from tables import Row, table
from threadpoolctl import threadpool_info  # type: ignore[import, unused-ignore]
from timing import time_statements

import opmux.stdops as stdops

COLUMNS = ("M x N x K", "opmux, us", "np.matmul, us", "opmux, GFLOP/s", "opmux's speed")

# Only larger products are timed on several threads too.
FEWEST_THREADED_OPERATIONS = 10**8

CASES = [
    *(Case(size, size, size) for size in (8, 32, 64, 128, 256, 512, 1024)),
    Case(512, 512, 512, dtype="float64"),
    Case(512, 512, 512, b_is_transposed=True),
    *(Case(rows, 2048, 2048, transposed) for rows in (1, 4, 16) for transposed in (False, True)),
    Case(2048, 1, 2048),
    Case(2048, 8, 2048),
]


def row(case: Case, rounds: int) -> Row:
    a, b, out = case.operands()
    if not np.allclose(stdops.mm(a, b, out=out), a @ b, rtol=1e-4):
        raise SystemExit(f"opmux and np.matmul disagree at {case}")
    scope = {"ours": stdops.mm, "theirs": np.matmul, "a": a, "b": b}
    statements = {"opmux": "ours(a, b)", "np.matmul": "theirs(a, b)"}
    ours, theirs = time_statements(statements, scope, rounds, case.calls_per_round).values()
    speeds = [f"{case.operations / ours / 1e9:.1f}", f"{theirs / ours:.0%}"]
    return [str(case), f"{ours * 1e6:,.2f}", f"{theirs * 1e6:,.2f}", *speeds]


def report(rounds: int, threads: int) -> str:
    cases = [case for case in CASES if threads == 1 or case.operations >= FEWEST_THREADED_OPERATIONS]
    (blas,) = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    where = "one thread" if threads == 1 else f"{threads} threads"
    heading = f"On {where}, with the {blas.get('architecture', 'default')} kernel of NumPy's {blas['internal_api']}:"
    return f"{heading}\n\n{table(COLUMNS, [row(case, rounds) for case in cases])}"


if __name__ == "__main__":
    print(report(start_part().rounds, int(os.environ["OMP_NUM_THREADS"])))
