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
    device_file: str

    def __str__(self):
        return self.name

    def compiler(self):
        if self is CUDA:
            return shutil.which("nvcc")
        rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "llvm/bin/clang++")
        if rocm.exists():
            return rocm
        return DEBIAN_CLANG if DEBIAN_CLANG.exists() and Path("/usr/include/hip").exists() else None

    def has_hardware(self):
        return Path(self.device_file).exists()

    def settings(self):
        settings = dict(DEBIAN_HIP) if self.compiler() == DEBIAN_CLANG else {}
        if not self.has_hardware():
            names = (name.removeprefix("sm_") for name in self.architectures)
            settings[f"CMAKE_{self.language}_ARCHITECTURES"] = ";".join(names)
        elif self is CUDA:  # for HIP, the GPUs that are there are the default
            settings["CMAKE_CUDA_ARCHITECTURES"] = "native"
        return settings

    def definitions(self):
        return [f"-D{name}={value}" for name, value in {"OPMUX_GPU": self.name.upper(), **self.settings()}.items()]


CUDA = Vendor("cuda", "CUDA", "libcudart", ("sm_80", "sm_90"), "/dev/nvidiactl")
ROCM = Vendor("rocm", "HIP", "libamdhip64", ("gfx90a",), "/dev/kfd")
VENDORS = (CUDA, ROCM)


def other(vendor):
    return ROCM if vendor is CUDA else CUDA


def cases_of(*sources):
    """The names of the cases in some of the project's C++ files."""
    return [case for source in sources for case in cases_in(PROJECT / source)]


DEVICE_CASES = cases_of("on_device_test.cpp", "llm_test.cpp")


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
