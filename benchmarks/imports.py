"""What an import adds to the start of a fresh Python."""

from __future__ import annotations

import sys
from functools import partial

from processes import output_of
from settings import Settings, start_part
from tables import PEER_COLUMNS, Goal, Row, peer_rows, table
from timing import fastest

# tvm-ffi imports these if they are installed, and needs none of them.
OPTIONAL_PACKAGES = ("torch", "numpy", "ml_dtypes")

PROGRAM = """
import sys, time
sys.modules.update(dict.fromkeys({hidden}))
start = time.process_time()
import {module}
print(time.process_time() - start)
"""


def import_seconds(module: str) -> float:
    hidden = () if module == "torch" else OPTIONAL_PACKAGES
    return float(output_of(sys.executable, "-I", "-c", PROGRAM.format(module=module, hidden=hidden)))


def measure(settings: Settings) -> list[Row]:
    modules = {"opmux": "opmux", "stdops": "opmux.stdops", "tvm-ffi": "tvm_ffi"}
    seconds = fastest(
        {name: partial(import_seconds, each) for name, each in modules.items()}, settings.slow_rounds * 10
    )
    seconds |= fastest({"torch": partial(import_seconds, "torch")}, settings.slow_rounds)
    with_library = {"opmux": seconds.pop("stdops"), "tvm-ffi": seconds["tvm-ffi"]}
    return [
        *peer_rows("`import opmux`", seconds, {"tvm-ffi": Goal(6, 12)}),
        *peer_rows("`import opmux.stdops`", with_library),
    ]


if __name__ == "__main__":
    print(table(PEER_COLUMNS, measure(start_part())))
