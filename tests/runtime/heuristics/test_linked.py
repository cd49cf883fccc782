"""The programs of linking/, which have no Python in them."""

import pytest

from support.building import run


@pytest.mark.parametrize("kind", ["STATIC", "SHARED"])
def test_rows_and_classes_survive_linking(built, kind):
    program = built / "bin" / f"heuristics_linked_{kind}"
    done = run(program)
    assert (done.stdout, done.stderr) == ("rows 64\nclass 8\n", "")
    assert "libpython" not in run("ldd", program).stdout
