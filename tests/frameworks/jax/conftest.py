import jax
import pytest

import opmux.jax
from support import transforms


@pytest.fixture(scope="session")
def m(demo, llm, transformed, declared, extended, lab):
    modules = transforms.modules(demo, llm, transformed)
    vars(modules).update(declared=declared, extended=extended, lab=lab)
    for module in vars(modules).values():
        opmux.jax.register(module)
    return modules


@pytest.fixture(autouse=True)
def with_64_bits():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)
