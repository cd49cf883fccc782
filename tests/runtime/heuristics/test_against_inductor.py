"""The same random steps on opmux's registry and on torch's own.

Two of Inductor's faults show in torch 2.13, and `Inductor` below mends exactly those. The third, an override that
stores its key in the wrong order, belongs to older releases.
"""

import logging
import random

import pytest

from opmux import heuristics
from support import inductor
from support.inductor import registry as original

TEMPLATES, DEVICES, OPS = ("mm", "conv"), ("cpu", "cuda"), ("mm", "addmm")
CLASS_COUNT = 4


class Abandoned(Exception):
    """Ends an override's block."""


class Subject(logging.Handler):
    """Tells what a registry did in terms that do not depend on which registry it is."""

    def __init__(self, registry, base, logger):
        super().__init__()
        self.registry = registry
        self.logger = logging.getLogger(logger)
        self.classes = [base, *(type(f"Class{number}", (base,), {}) for number in range(1, CLASS_COUNT))]
        self.instances = []
        self.blocks = []
        self.levels = []

    def emit(self, record):
        self.levels.append(record.levelname)

    def register(self, number, template, device, enabled, op):
        cls = self.classes[number]
        return self.registry.register_template_heuristic(template, device, register=enabled, op_name=op)(cls) is cls

    def get(self, *triple):
        """The class, and when this very instance was first seen."""
        instance = self.registry.get_template_heuristic(*triple)
        if instance not in self.instances:
            self.instances.append(instance)
        return self.classes.index(type(instance)), self.instances.index(instance)

    def get_class(self, *triple):
        cls = self.registry.get_registered_heuristic_class(*triple)
        return cls and self.classes.index(cls)

    def clear(self):
        self.registry.clear_registry()

    def enter(self, number, device, pairs):
        chosen = [self.classes[number]] if number else []
        self.blocks.append(self.registry.override_template_heuristics(device, pairs, *chosen))
        self.blocks[-1].__enter__()

    def leave(self, by_exception):
        details = (Abandoned, Abandoned(), None) if by_exception else (None, None, None)
        return bool(self.blocks) and self.blocks.pop().__exit__(*details)

    def run(self, steps):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self.logger, "handlers", [self])
            patch.setattr(self.logger, "propagate", False)
            level = self.logger.level
            self.logger.setLevel(logging.INFO)
            try:
                self.clear()
                return [(step, getattr(self, step[0])(*step[1:]), len(self.levels)) for step in steps], self.levels
            finally:
                self.logger.setLevel(level)
                while self.blocks:
                    self.leave(False)


class Inductor(Subject):
    def __init__(self, mends_cache=True, mends_pairs=True):
        super().__init__(original, inductor.TemplateConfigHeuristics, original.__name__)
        self.mends_cache, self.mends_pairs = mends_cache, mends_pairs

    def register(self, *arguments):
        result = super().register(*arguments)
        for triple, instance in list(original._HEURISTIC_CACHE.items()) if self.mends_cache else ():
            if type(instance) is not original.get_registered_heuristic_class(*triple):
                del original._HEURISTIC_CACHE[triple]
        return result

    def enter(self, number, device, pairs):
        super().enter(number, device, list(dict.fromkeys(pairs)) if self.mends_pairs else pairs)


@pytest.fixture(autouse=True)
def _own_tables_for_torch(monkeypatch):
    monkeypatch.setattr(original, inductor.STORE, {})
    monkeypatch.setattr(original, "_HEURISTIC_CACHE", {})


def random_steps(seed, count=300):
    rng = random.Random(seed)
    pick = rng.choice

    def step(kind):
        number, triple = rng.randrange(CLASS_COUNT), (pick(TEMPLATES), pick(DEVICES), pick(OPS))
        pairs = [(pick(TEMPLATES), pick(OPS)) for _ in range(rng.randrange(4))]
        key = pick(TEMPLATES), pick((*DEVICES, None)), rng.random() < 0.9, pick((*OPS, None))
        arguments = {"register": (number, *key), "enter": (number, triple[1], pairs), "leave": (rng.random() < 0.5,)}
        return (kind, *(arguments | {"get": triple, "get_class": triple, "clear": ()})[kind])

    weights = {"register": 15, "get": 50, "get_class": 10, "enter": 6, "leave": 7, "clear": 2}
    return [step(kind) for kind in rng.choices(list(weights), list(weights.values()), k=count)]


def run_on_opmux(steps):
    return Subject(heuristics, heuristics.TemplateConfigHeuristics, "opmux.heuristics").run(steps)


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_opmux_does_what_a_mended_inductor_does(first_seed):
    for seed in range(first_seed, first_seed + 50):
        steps = random_steps(seed)
        assert run_on_opmux(steps) == Inductor().run(steps), f"seed {seed}"


@pytest.mark.parametrize("fault", ["mends_cache", "mends_pairs"])
def test_the_steps_reach_each_fault(fault):
    assert any(run_on_opmux(steps) != Inductor(**{fault: False}).run(steps) for steps in map(random_steps, range(50)))
