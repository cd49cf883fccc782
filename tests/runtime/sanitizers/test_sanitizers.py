"""The C++ tests again, with the runtime, the libraries and the programs all built for a sanitizer."""

import functools

import pytest

from support.building import ROOT, UNOPTIMISED, build, configure, run
from support.cpp import CASES, check_case

pytestmark = pytest.mark.slow
FLAGS = {
    "address": "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS",
    "thread": "-fsanitize=thread",
}
OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=1 detect_stack_use_after_return=1 check_initialization_order=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1 die_after_fork=0",  # a forked child may start threads
}
# These fork beside a busy thread. The child may then find the allocator of gcc 12's ASan locked for good.
NOT_UNDER = {("address", "fork_test")}


@functools.cache
def launcher():
    """Older sanitizers cannot cope with the address randomisation of newer kernels."""
    return ["setarch", "-R"] if run("setarch", "-R", "true", status=None).returncode == 0 else []


def built_for(sanitizer):
    folder = ROOT / "build" / "sanitizers" / sanitizer
    configure(ROOT / "tests", folder, f"-DCMAKE_CXX_FLAGS={FLAGS[sanitizer]} -g1 -DSANITIZED", UNOPTIMISED)
    build(folder, "test_programs", "canary")
    return folder


@pytest.fixture(scope="module")
def address():
    return built_for("address")


@pytest.fixture(scope="module")
def thread():
    return built_for("thread")


@pytest.mark.parametrize(
    ("sanitizer", "program", "case"),
    [
        (sanitizer, program, case)
        for sanitizer in FLAGS
        for program, case in CASES
        if (sanitizer, program) not in NOT_UNDER
    ],
)
def test_case(request, tmp_path, sanitizer, program, case):
    check_case(*launcher(), request.getfixturevalue(sanitizer) / "bin" / program, case, folder=tmp_path, **OPTIONS)


@pytest.mark.parametrize(
    ("sanitizer", "fault", "report"),
    [
        ("address", "use_after_free", "AddressSanitizer: heap-use-after-free"),
        ("address", "leak", "LeakSanitizer: detected memory leaks"),
        ("address", "overflow", "runtime error: signed integer overflow"),
        ("thread", "race", "ThreadSanitizer: data race"),
    ],
)
def test_a_fault_is_fatal(request, sanitizer, fault, report):
    done = run(*launcher(), request.getfixturevalue(sanitizer) / "bin/canary", fault, status=None, **OPTIONS)
    assert done.returncode != 0
    assert report in done.stderr


@pytest.mark.parametrize(
    ("sanitizer", "hook"), [("address", "__asan_report_load"), ("address", "__ubsan_handle"), ("thread", "__tsan_read")]
)
def test_the_runtime_is_instrumented_too(request, sanitizer, hook):
    (runtime,) = request.getfixturevalue(sanitizer).rglob("libopmux_*.so")
    assert hook in run("nm", "--dynamic", "--undefined-only", runtime).stdout
