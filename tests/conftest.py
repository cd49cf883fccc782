import atexit
import fcntl
import importlib
import os
import sys
import tempfile

import pytest

from support.building import ROOT, build, configure

SHARED_BUILD = ROOT / "build" / "tests"
# They start first, so that no worker is left alone with one at the end.
LONGEST_GROUPS = ("cmake", "python", "torch", "gpu", "sanitizers", "bazel", "python_versions")

# Each test's build names its own vendor, or has none.
os.environ.pop("OPMUX_GPU", None)

# No test, and no process that one starts, sees the user's tuning cache or builds.
os.environ.pop("OPMUX_TUNING", None)
_TUNING_FOLDER = tempfile.TemporaryDirectory(prefix="opmux-tuning-")
os.environ["OPMUX_TUNING_CACHE"] = os.path.join(_TUNING_FOLDER.name, "cache.txt")
os.environ["OPMUX_BUILD_CACHE"] = os.path.join(_TUNING_FOLDER.name, "builds")
atexit.register(_TUNING_FOLDER.cleanup)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the tests marked slow, with the matrix of toolchains")
    parser.addoption("--quick", action="store_true", help="leave out the tests marked slow, also under named paths")
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--update-golden", action="store_true", help="rewrite the files that tests compare with")


def _folder(item):
    return item.path.parent.name


def _share_among_workers(items):
    """A folder is one group, unless a test names another. So only one worker makes the folder's fixtures."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(_folder(item)))
    places = {group: place for place, group in enumerate(LONGEST_GROUPS)}
    items.sort(key=lambda item: places.get(item.get_closest_marker("xdist_group").args[0], len(places)))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """`python` must precede `torch`, which registers for good the modules that it expects to be unregistered."""
    if hasattr(config, "workerinput"):
        _share_among_workers(items)
    else:
        items.sort(key=lambda item: _folder(item) == "torch")
    names_paths = config.args_source is pytest.Config.ArgsSource.ARGS
    if config.getoption("--quick") or not (config.getoption("--all") or names_paths):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which --no-skips forbids: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


@pytest.fixture(scope="session")
def built():
    """The folder of the shared build, tests/CMakeLists.txt. Its Python modules can be imported."""
    SHARED_BUILD.mkdir(parents=True, exist_ok=True)
    with (SHARED_BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another worker may be building it
        configure(ROOT / "tests", SHARED_BUILD)
        build(SHARED_BUILD)
    sys.path.insert(0, str(SHARED_BUILD / "lib"))
    return SHARED_BUILD


def _module_fixture(name):
    @pytest.fixture(scope="session", name=name)
    def module(built):
        return importlib.import_module(name)

    return module


demo = _module_fixture("demo")
sim = _module_fixture("sim")
aten_subset = _module_fixture("aten_subset")
declared = _module_fixture("declared")
extended = _module_fixture("extended")
llm = _module_fixture("llm")
edges = _module_fixture("edges")
lab = _module_fixture("lab")
spellings = _module_fixture("spellings")
toolbox = _module_fixture("toolbox")
transformed = _module_fixture("transformed")
