"""Builds with the real toolkits. They stay in build/gpu, so that a second run compiles nothing."""

import pytest

from support.gpu import VENDORS, Build, Wheel

collect_ignore = ["hardware"]  # `dev.py gpu` runs those


@pytest.fixture(scope="session", params=VENDORS, ids=str)
def vendor(request):
    if not request.param.compiler():
        pytest.skip(f"no compiler for {request.param}")
    return request.param


@pytest.fixture(scope="session")
def project(vendor):
    """tests/gpu/project, which has opmux as a subdirectory."""
    return Build.of(vendor)


@pytest.fixture(scope="session")
def wheel(vendor):
    return Wheel.of(vendor)
