"""Run by test_python_versions.py in each Python: first plain calls, then threads on all the state that opmux shares."""

import os
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import mine
import numpy as np

import opmux
from opmux import heuristics, stdops

THREADS = 6
ROUNDS = 400
COMPILED_KEY = ("mine::mm", "cpu", "mm")


def in_threads(*tasks):
    """Each task gets its thread's number. All start at once."""
    start = threading.Barrier(len(tasks))

    def run(number):
        start.wait()
        return tasks[number](number)

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, range(len(tasks))))


def call_operators(number):
    """The first calls also race to learn the array types and to prepare the overloads."""
    a, out = np.full(5, float(number)), np.empty(5)
    subclass = type("Subclass", (np.ndarray,), {})
    for step in range(ROUNDS):
        b = np.full(5, float(step))
        assert stdops.add(a, b, out=out) is out
        assert (out == number + step).all()
        assert (stdops.add(a.view(subclass), b[::-1]) == out).all()
        assert (np.from_dlpack(stdops.add(opmux.from_dlpack(a), b)) == out).all()
        assert stdops.mm(a[None], b[:, None]).item() == 5 * number * step
        assert mine.answer() in (42, 43)


def override_kernels(number):
    for _ in range(ROUNDS):
        with opmux.override_kernel("mine::answer", "CPU", lambda: 43):
            assert mine.answer() == 43


def look_up_heuristics(number):
    inputs = heuristics.KernelInputs([np.ones(1)])
    for _ in range(ROUNDS * 20):
        assert heuristics.get_template_heuristic("smoke", "cpu", "op").state == ["alive"]
        assert heuristics.get_template_heuristic(*COMPILED_KEY).should_run(inputs)


def replace_heuristic(number=0):
    class Replacement(heuristics.TemplateConfigHeuristics):
        def __init__(self):
            self.state = ["alive"]

    for _ in range(ROUNDS * 5):
        heuristics.register_template_heuristic("smoke", "cpu")(Replacement)


def end_shared_scopes():
    """Several threads end one registration and one recording. Each must end exactly once."""
    for _ in range(ROUNDS // 4):
        registration, recording = opmux.override_kernel("mine::answer", "CPU", lambda: 43), opmux.record()
        mine.spare()

        def end(number, registration=registration, recording=recording):
            registration.remove()
            recording.__exit__(None, None, None)
            return recording.operators()

        assert in_threads(*[end] * THREADS) == [["mine::spare"]] * THREADS
        assert mine.answer() == 42


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def short_lived_threads():
    """What a thread keeps for its calls must go when it ends."""
    arrays = [np.ones(1)] * 64

    def run_threads():
        for _ in range(1000):
            thread = threading.Thread(target=heuristics.KernelInputs, args=(arrays,))
            thread.start()
            thread.join()
        return resident_bytes()

    before = run_threads()
    assert run_threads() - before < 4 << 20


sys.setswitchinterval(1e-5)
replace_heuristic()
in_threads(*[call_operators] * THREADS, override_kernels, override_kernels)
in_threads(*[look_up_heuristics] * THREADS, replace_heuristic, replace_heuristic)
end_shared_scopes()
short_lived_threads()
assert heuristics.get_template_heuristic(*COMPILED_KEY) is heuristics.get_template_heuristic(*COMPILED_KEY)

has_gil = sys._is_gil_enabled() if sysconfig.get_config_var("Py_GIL_DISABLED") else True
print("{}.{}".format(*sys.version_info), "with the GIL" if has_gil else "without the GIL")
