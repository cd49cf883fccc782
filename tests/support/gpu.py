"""The GPU toolkits of this machine, and the builds that are made with them."""

import functools
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from .building import ROOT, build, configure, run
from .cpp import cases_in

PROJECT = ROOT / "tests" / "gpu" / "project"
BUILDS = ROOT / "build" / "gpu"

DEBIAN_CLANG = Path("/usr/lib/llvm-15/bin/clang++")
DEBIAN_HIP = {
    "CMAKE_HIP_COMPILER": DEBIAN_CLANG,
    "CMAKE_HIP_FLAGS": "--rocm-path=/usr --rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode",
    "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
}


class Vendor(NamedTuple):
    name: str
    language: str
    runtime_library: str
    architectures: tuple[str, ...]

    def __str__(self):
        return self.name

    def compiler(self):
        if self is CUDA:
            return shutil.which("nvcc")
        rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "llvm/bin/clang++")
        if rocm.exists():
            return rocm
        return DEBIAN_CLANG if DEBIAN_CLANG.exists() and Path("/usr/include/hip").exists() else None

    def toolkit_settings(self):
        return dict(DEBIAN_HIP) if self.compiler() == DEBIAN_CLANG else {}

    def settings(self):
        names = ";".join(name.removeprefix("sm_") for name in self.architectures)
        return self.toolkit_settings() | {f"CMAKE_{self.language}_ARCHITECTURES": names}

    def definitions(self):
        return [f"-D{name}={value}" for name, value in {"OPMUX_GPU": self.name.upper(), **self.settings()}.items()]


CUDA = Vendor("cuda", "CUDA", "libcudart", ("sm_90",))
ROCM = Vendor("rocm", "HIP", "libamdhip64", ("gfx90a",))
VENDORS = (CUDA, ROCM)


def other(vendor):
    return ROCM if vendor is CUDA else CUDA


def cases_of(*sources):
    """The names of the cases in some of the project's C++ files."""
    return [case for source in sources for case in cases_in(PROJECT / source)]


DEVICE_CASES = cases_of("on_device_test.cpp", "llm_test.cpp")
# Kernels that are compiled for the host convert narrow floats with the host's code.
NOT_EMULATED = ("narrow_floats",)

# For tests/gpu/hardware: whether it is only rehearsed, and the two reasons for a skip that its run.py accepts.
IS_STAND_IN = "OPMUX_TEST_STAND_IN" in os.environ
MISSING = "missing: "
NEEDS_DEVICE = "the stand-in cannot run it"


class Build(NamedTuple):
    """tests/gpu/project, built for one vendor."""

    folder: Path

    @classmethod
    @functools.cache
    def of(cls, vendor, *targets):
        configure(PROJECT, BUILDS / vendor.name, *vendor.definitions())
        build(BUILDS / vendor.name, *targets)
        return cls(BUILDS / vendor.name)

    @property
    def modules(self):
        return self.folder / "lib"

    @property
    def stand_in(self):
        return self.modules / "libstand_in.so"


class Wheel(NamedTuple):
    """opmux as pip installs it, in a folder for PYTHONPATH."""

    site: Path

    @classmethod
    @functools.cache
    def of(cls, vendor):
        """One vendor is chosen in the environment and the other with a setting, so that both ways are used."""
        site = BUILDS / f"{vendor}-site"
        shutil.rmtree(site, ignore_errors=True)
        chosen = vendor.settings() | ({"OPMUX_GPU": "ROCM"} if vendor is ROCM else {})
        settings = [f"build-dir={BUILDS / f'{vendor}-wheel'}"]
        settings += [f"cmake.define.{name}={value}" for name, value in chosen.items()]
        run(
            *(sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-deps", "--target", site, ROOT),
            *(f"--config-settings={setting}" for setting in settings),
            **({"OPMUX_GPU": "CUDA"} if vendor is CUDA else {}),
        )
        return cls(site)
