"""Each case has a process of its own, since the number of threads is read once."""

import os
import textwrap

import pytest

from support.building import run, run_python

PRELUDE = """
import os, pathlib, threading
import numpy as np
from opmux import stdops

a = np.random.default_rng(0).integers(-3, 4, (400, 400)).astype(np.float32)
expected = a @ a

def is_right():
    return bool((stdops.mm(a, a) == expected).all())

def helpers():
    return sum(path.read_text() == "opmux.stdops\\n" for path in pathlib.Path("/proc/self/task").glob("*/comm"))
"""


def run_with(threads, code):
    return run_python(PRELUDE + textwrap.dedent(code), OMP_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=1, timeout=120)


@pytest.mark.parametrize(("threads", "helpers"), [("1", 0), ("3", 2), ("4,2", 3)])
def test_only_a_large_product_starts_threads_and_as_many_as_asked(threads, helpers):
    code = "stdops.mm(a[:64, :64], a[:64, :64]); print(helpers(), is_right(), helpers())"
    assert run_with(threads, code).stdout.split() == ["0", "True", str(helpers)]


@pytest.mark.parametrize("threads", ["", "0", "many"])
def test_the_default_is_the_cores_that_the_process_may_use(threads):
    cores = sorted(os.sched_getaffinity(0))[:2]
    done = run_with(threads, f"os.sched_setaffinity(0, {cores}); print(is_right(), is_right(), helpers())")
    assert done.stdout.split() == ["True", "True", str(len(cores) - 1)]
    assert done.stderr.count(f"ignoring OMP_NUM_THREADS, since `{threads}` is not") == (threads != "")


def test_the_result_does_not_depend_on_the_number_of_threads():
    code = """
        import hashlib
        random = np.random.default_rng(1).standard_normal
        cases = [(1, 301, 533, 600), (1, 1, 1500, 1500), (1, 1500, 2, 1500), (700, 30, 30, 30), (1, 2, 2, 10**6)]
        for batch, m, n, k in cases:
            x, y = random((batch, m, k), np.float32), random((batch, k, n), np.float32)
            result = stdops.bmm(x, y)
            assert np.allclose(result, x @ y, atol=1e-4 * k**0.5, rtol=1e-4)
            print(hashlib.sha256(result).hexdigest())
    """
    assert run_with(1, code).stdout == run_with(2, code).stdout == run_with(7, code).stdout


def test_concurrent_callers():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda i: (stdops.mm(a, a * i) == expected * i).all(), range(60)))
        print(all(results), helpers())
    """
    assert run_with(3, code).stdout.split() == ["True", "2"]


def test_the_child_of_a_fork_has_threads_of_its_own_even_if_the_parents_were_busy():
    code = """
        assert is_right()
        done = threading.Event()
        def keep_busy():
            while not done.is_set():
                stdops.mm(a, a)
        threading.Thread(target=keep_busy).start()
        for _ in range(10):
            if (child := os.fork()) == 0:
                os._exit(helpers() if is_right() else 100)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        done.set()
    """
    assert run_with(3, code).stdout.split() == ["2"] * 10


def test_a_fork_may_come_while_the_table_of_float16_values_is_made():
    """Each trial has a parent of its own, which forks a little later than the one before."""
    code = """
        import signal, time
        half = a[:130, :130].astype(np.float16)

        def in_child(work, *arguments):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(work(*arguments))
            return child

        def multiply():
            return int((stdops.mm(half, half) != a[:130, :130] @ a[:130, :130]).any())

        def trial(delay):
            threading.Thread(target=multiply).start()
            time.sleep(delay)
            return os.waitpid(in_child(multiply), 0)[1] != 0

        assert is_right()
        print(any(os.waitpid(in_child(trial, step * 2e-5), 0)[1] for step in range(40)))
    """
    assert run_with(1, code).stdout == "False\n"


def test_no_openmp_runtime_is_linked():
    from opmux import stdops

    needed = [line for line in run("readelf", "--dynamic", stdops.__file__).stdout.splitlines() if "(NEEDED)" in line]
    assert needed
    assert not [line for line in needed if "omp" in line]
