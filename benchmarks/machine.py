"""The hardware and the versions that figures are measured with."""

from __future__ import annotations

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from tables import table

PACKAGES = ("numpy", "torch", "apache-tvm-ffi", "nanobind", "pybind11")
VECTOR_EXTENSIONS = {"avx512f": "AVX-512", "avx2": "AVX2", "sve": "SVE", "asimd": "NEON"}


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def processor(cpuinfo: str) -> str:
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    words = set(cpuinfo.split())
    widest = [name for flag, name in VECTOR_EXTENSIONS.items() if flag in words][:1]
    return ", ".join(
        [model[1] if model else platform.machine(), *widest, *["virtual machine"] * ("hypervisor" in words)]
    )


def describe_machine(build: Path) -> str:
    hardware = f"{core_count()} cores of {processor(Path('/proc/cpuinfo').read_text())}"
    python = f"{platform.python_implementation()} {platform.python_version()}"
    tools = f"{platform.system()}, {(build / 'compiler.txt').read_text()}, {python}"
    peers = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    return table(("Hardware", "Tools", "Peers"), [(hardware, tools, peers)])
