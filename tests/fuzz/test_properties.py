"""The fuzzers' oracles, on a few hundred seeded inputs. run.py tries many more."""

import random

import pytest
from fuzz import conditions, formulas, imports, schemas, shapes, tables
from fuzz.choices import Choices


@pytest.mark.parametrize(
    ("target", "count"),
    [(schemas, 600), (shapes, 500), (conditions, 500), (formulas, 200), (imports, 150), (tables, 150)],
)
def test_the_oracles_hold(target, count):
    accepted = sum(target.check(Choices(random.Random(seed).randbytes(512))) for seed in range(count))
    assert 0.3 * count < accepted < count
