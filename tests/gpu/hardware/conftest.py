"""The array libraries, each on the GPU. A test may be skipped only for a package that is missing.

On the stand-in, our kernels run on the host, and no other GPU kernel runs. So a test that needs a library's own kernels
uses that library's CPU there, which still finds a mistake in the test.
"""

import importlib
import importlib.util

import demo  # before opmux, so that on the stand-in the GPU layer with emulated kernels is the one that registers
import pytest

from support.gpu import IS_STAND_IN, MISSING, NEEDS_DEVICE


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if demo.version.cuda or not item.get_closest_marker("cuda_only")]


def pytest_runtest_setup(item):
    if IS_STAND_IN and item.get_closest_marker("needs_device"):
        pytest.skip(NEEDS_DEVICE)


@pytest.fixture(scope="session")
def require():
    """Imports a package. One that is installed but broken is a failure."""
    return lambda name: importlib.import_module(name) if importlib.util.find_spec(name) else pytest.skip(MISSING + name)


@pytest.fixture(scope="session")
def torch(require):
    torch = require("torch")
    if not (torch.version.cuda or torch.version.hip):
        pytest.skip(MISSING + "torch, built for GPUs")
    assert torch.cuda.is_available()
    return torch


@pytest.fixture(scope="session")
def device(torch):
    """For a test that needs torch's own kernels."""
    return "cpu" if IS_STAND_IN else "cuda"


@pytest.fixture(scope="session")
def cupy(require):
    cupy = require("cupy")
    assert cupy.cuda.runtime.getDeviceCount() > 0
    return cupy


@pytest.fixture(scope="session")
def jax(require):
    jax = require("jax")
    if IS_STAND_IN:
        jax.config.update("jax_platforms", "cpu")
    elif not importlib.util.find_spec("jax_plugins"):  # where JAX itself looks
        pytest.skip(MISSING + "JAX's plugin for GPUs")
    assert jax.default_backend() == ("cpu" if IS_STAND_IN else "gpu")
    return jax
