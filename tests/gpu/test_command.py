"""`dev.py gpu`, as far as it can be tested without its build."""

import sys

import pytest
from gpu.hardware import run as command

from support.building import ROOT, run, write_files
from support.gpu import CUDA


@pytest.mark.parametrize("arguments", [["gpu"], ["test", "-m", "gpu"], ["test", "-v", "-m", "gpu"]])
def test_with_no_gpu_it_fails_before_it_builds_or_installs_anything(arguments, tmp_path):
    """A copy of the script would make its own .venv."""
    (tmp_path / "dev.py").write_text((ROOT / "dev.py").read_text())
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    done = run(sys.executable, tmp_path / "dev.py", *arguments, status=1, CUDA_VISIBLE_DEVICES="", PIP_NO_INDEX=1)
    assert (done.stdout, done.stderr.partition(":")[0]) == ("", "no GPU")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dev.py", "tests"]


@pytest.fixture
def run_tests(tmp_path):
    def run_tests(text):
        write_files(tmp_path, {"test_it.py": text})
        session = command.Run(CUDA, "nothing", tmp_path, is_stand_in=False)
        session.outcomes = session.run_file(tmp_path / "test_it.py", "--noconftest")
        return session

    return run_tests


def test_a_skip_is_a_failure_unless_the_report_names_the_missing_package(run_tests):
    session = run_tests("""
        import pytest
        def test_fine(): assert True
        def test_wrong(): assert 1 + 1 == 3
        def test_skipped(): pytest.skip("no GPU support")
        def test_lacking(): pytest.skip("missing: cupy")
    """)
    assert [failure.name for failure in session.failures()] == ["test_wrong", "test_skipped"]
    for part in ("| test_it.py | 1 | 2 | 1 |", "Missing packages: cupy.", "(1 + 1) == 3", "skipped: no GPU support"):
        assert part in session.report()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import os\ndef test_crash(): os.abort()", "Aborted"),
        ("import atexit, os\ndef test_crash_at_exit(): atexit.register(os._exit, 3)", "ended with 3"),
        ("import absent", "absent"),
        ("# no test", "ended with 5"),
    ],
)
def test_a_process_that_does_not_end_well_is_a_failure(run_tests, text, cause):
    (failure,) = run_tests(text).failures()
    assert cause in failure.detail


def test_what_overruns_its_deadline_is_stopped(tmp_path):
    session = command.Run(CUDA, "nothing", tmp_path, is_stand_in=False)
    (outcome,) = session.check("group", "name", "sleep", "1000", deadline=0)
    assert outcome.status == command.FAILED
    assert "stopped at the deadline" in outcome.detail


def test_the_report_keeps_the_start_and_the_end_of_a_long_failure(tmp_path):
    session = command.Run(CUDA, "nothing", tmp_path, is_stand_in=False)
    session.outcomes = session.check("group", "name", "sh", "-c", "echo the cause; seq 1000; exit 1")
    lines = session.report().splitlines()
    assert ("the cause" in lines, "500" in lines, "1000" in lines) == (True, False, True)
