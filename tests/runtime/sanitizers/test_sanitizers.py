"""The C++ tests again under each sanitizer, and the Python tests of `_core` and its adapters under ASan with UBSan.

Each sanitizer has a build of tests/CMakeLists.txt, in which the runtime and the test libraries are instrumented.
"""

import functools
import re
import shutil
import sys
from pathlib import Path

import pytest

import opmux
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
PYTHON_TESTS = (
    *("tests/python", "tests/runtime/heuristics", "tests/runtime/tuning"),
    *("tests/frameworks/jax/test_custom_calls.py", "tests/frameworks/jax/test_eager_results.py"),
    "tests/frameworks/torch/test_native.py",
    "tests/frameworks/torch/test_tools.py::test_seeds_follow_an_explicit_generator",
    "tests/frameworks/torch/test_tools.py::test_an_exception_comes_back_from_torchs_threads[torch.ops]",
    "--deselect=tests/frameworks/jax/test_custom_calls.py::test_nothing_is_imported",  # it only starts another JAX
    "--ignore=tests/python/test_fork.py",  # as for fork_test
    "--ignore=tests/python/test_stubs.py",  # it runs mypy, and no code of opmux
    "--ignore-glob=*/test_leaks*",  # they read the counters of glibc's allocator, which ASan replaces
)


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


@pytest.fixture(scope="module")
def sanitized_python(address, tmp_path_factory):
    """Runs Python with the address build's `opmux` package and modules in the place of the ordinary ones."""
    build(address)
    # A subproject stages only a part of the package, so its binaries go into a copy of the installed one.
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(Path(opmux.__file__).parent, site / "opmux")
    (staged,) = address.glob("**/stage/*/opmux")
    for binary in staged.rglob("*.so"):
        shutil.copy(binary, site / "opmux" / binary.relative_to(staged))
    # Python is not linked with either library. ASan must be loaded first, and it needs libstdc++ to intercept throws.
    preload = [run("c++", f"-print-file-name={name}").stdout.strip() for name in ("libasan.so", "libstdc++.so")]
    variables = OPTIONS | {
        # Python frees little at exit. It also allocates so often that recording deep stacks would be slow.
        "ASAN_OPTIONS": "detect_leaks=0 malloc_context_size=4 allocator_may_return_null=1",
        "PYTHONMALLOC": "malloc",  # so that ASan sees each Python object
        "PYTHONPATH": f"{site}:{address / 'lib'}:{Path(__file__).parent}",
        "OPMUX_TEST_BUILD": address,
    }
    command = (*launcher(), "env", f"LD_PRELOAD={' '.join(preload)}", sys.executable)
    return functools.partial(run, *command, cwd=ROOT, **variables)


def test_the_python_tests(sanitized_python):
    # A sanitizer's report would be lost with the process if pytest captured the file descriptors.
    options = ("-q", "--quick", "--tb=short", "--capture=sys", "-p", "other_build", "-p", "no:cacheprovider")
    report = sanitized_python("-m", "pytest", *options, *PYTHON_TESTS).stdout
    assert int(re.search(r"(\d+) passed", report)[1]) > 500


def test_the_core_that_python_loads_is_instrumented(sanitized_python):
    core = sanitized_python("-c", "import demo, opmux._core; print(opmux._core.__file__, end='')").stdout
    hooks = run("nm", "--dynamic", "--undefined-only", core).stdout
    assert "__asan_report_load" in hooks
    assert re.search(r"__ubsan_handle_\w+_abort", hooks)


def test_a_fault_in_the_core_is_fatal(sanitized_python):
    code = """if True:
        import ctypes, numpy, opmux.heuristics
        dangling = [numpy.ones(1)]
        ctypes.pythonapi.Py_DecRef(ctypes.c_void_p(id(dangling[0])))
        opmux.heuristics.KernelInputs(dangling)
    """
    done = sanitized_python("-c", code, status=1)
    assert re.search(r"AddressSanitizer: heap-use-after-free.*\n.*\n(?: +#.*\n)*? +#.*csrc/python/", done.stderr)
