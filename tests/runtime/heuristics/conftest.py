import importlib

import pytest

from opmux import heuristics


@pytest.fixture(scope="session")
def tiles(built):
    return importlib.import_module("tiles")


@pytest.fixture(autouse=True)
def _restored_registry():
    with heuristics.snapshot_registry():
        yield


@pytest.fixture
def proposing():
    """Makes a heuristic class that yields these configs."""

    def make(*configs, name="Proposing", bases=(heuristics.TemplateConfigHeuristics,)):
        return type(name, bases, {"_get_template_configs_impl": lambda self, inputs, op_name: iter(configs)})

    return make


@pytest.fixture
def configs_for():
    """What a lookup and a call give, as dicts."""

    def ask(template, device, op, inputs):
        found = heuristics.get_template_heuristic(template, device, op)
        return [config.to_kwargs() for config in found.get_template_configs(inputs, op)]

    return ask
