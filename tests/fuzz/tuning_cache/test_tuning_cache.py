"""A short, seeded run of the fuzzer."""

import re
from pathlib import Path

import pytest

from support.building import run

LACKS_A_TOOL = 77
MEMORY_LIMIT_MB = 1024


@pytest.mark.slow
def test_the_properties_hold(tmp_path):
    # Grow this process past the limit, to check that the fuzzer does not inherit its peak RSS.
    _ballast = b"x" * (MEMORY_LIMIT_MB << 20)
    options = ["-seed=1", "-runs=20000", f"-rss_limit_mb={MEMORY_LIMIT_MB}"]
    done = run(Path(__file__).with_name("run"), tmp_path, *options, status=None)
    if done.returncode == LACKS_A_TOOL:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr[-5000:]
    # Each of these inputs reached code that no earlier one had.
    assert int(re.search(r"new_units_added: +(\d+)", done.stderr)[1]) > 100
