"""A C++-only consumer, with spaces in every path, is edited and rebuilt by each route and with each generator."""

import re
import time

import pytest

from support import faults
from support.building import UNOPTIMISED, build, configure, run, steps
from support.consumer import APP, FIND_PACKAGE, write_consumer
from support.tools import clang, oldest_cmake

pytestmark = pytest.mark.slow


class Project:
    def __init__(self, folder, opmux):
        self.source = folder / "my project"
        self.folder = folder / "my build"
        self.opmux = opmux
        self.generated = self.folder / "mine_generated"
        self.first_on_path = folder / "decoy"
        # The `python` that comes first on PATH fails.
        self.first_on_path.mkdir()
        for name in ("python", "python3"):
            (self.first_on_path / name).write_text("#!/bin/sh\nexit 1\n")
            (self.first_on_path / name).chmod(0o755)

    def start(self, route, *definitions, **options):
        write_consumer(self.source, route, APP + "set_property(TARGET app PROPERTY RUNTIME_OUTPUT_DIRECTORY $<1:.>)")
        definitions += ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",)
        configure(self.source, self.folder, *definitions, first=self.first_on_path, **options)
        self.first_build = self.build().stdout
        return self

    def build(self, **options):
        return build(self.folder, first=self.first_on_path, **options)

    def rebuild(self):
        """The kinds of step that ran."""
        done = self.build()
        self.printed = done.stdout
        return steps(done)

    def call(self, name, status=0):
        return run(self.folder / "app", f"mine::{name}", status=status).stdout

    def replace(self, path, old, new):
        time.sleep(0.02)  # file times move in steps
        text = (self.source / path).read_text()
        assert old in text
        (self.source / path).write_text(text.replace(old, new, 1))


@pytest.fixture(scope="module", params=["subproject, Ninja", "subproject, Make", "prefix, Make", "wheel, Multi-Config"])
def project(request, tmp_path_factory, python_with):
    """No interpreter here has pybind11."""
    folder, given = tmp_path_factory.mktemp("consumer"), request.getfixturevalue
    route, generator = request.param.split(", ")
    generator = {"Make": "Unix Makefiles", "Multi-Config": "Ninja Multi-Config"}.get(generator, generator)
    if route == "subproject":
        project = Project(folder, given("checkout"))
        return project.start(given("checkout"), UNOPTIMISED, generator=generator, python=python_with("yaml"))
    if route == "prefix":
        project = Project(folder, given("prefix") / "share/opmux")
        definitions = (f"-DCMAKE_PREFIX_PATH={given('prefix')}", UNOPTIMISED)
        return project.start(FIND_PACKAGE, *definitions, generator=generator, python=python_with("yaml"))
    # Also with the oldest CMake, with clang, and with no interpreter named: the wheel's own serves.
    project = Project(folder, given("wheel_cmake_dir").with_name("share"))
    (project.first_on_path / "cmake").symlink_to(f"{oldest_cmake()}/cmake")
    definitions = (f"-Dopmux_DIR={given('wheel_cmake_dir')}", f"-DCMAKE_CXX_COMPILER={clang()}")
    return project.start(FIND_PACKAGE, *definitions, generator=generator, python=None)


def test_it_runs_and_needs_nothing_of_python_but_the_generator(project):
    assert project.call("answer") == "42"
    commands = (project.folder / "compile_commands.json").read_text()
    assert not re.search(r"pybind11|include/python|csrc/python|stdops|examples|tests/|benchmarks", commands)
    assert "warning:" not in project.first_build


def test_a_second_build_runs_nothing(project):
    assert project.rebuild() == set()


def test_a_comment_compiles_nothing(project):
    project.replace("ops.yaml", "- func", "# A comment, which moves every line.\n- func")
    assert project.rebuild() == {"Generating"}
    assert project.rebuild() == set()


def test_an_edit_to_the_generator_regenerates(project):
    text = project.opmux / "tools/opmux_gen/emit/cpp/text.py"
    project.replace(text, "Do not edit.", "Do not edit it.")
    project.rebuild()
    assert "Do not edit it." in (project.generated / "mine/ops.h").read_text()
    project.replace(text, "Do not edit it.", "Do not edit.")
    assert "Generating" in project.rebuild()


def test_an_operator_is_added_and_removed(project):
    entry = "- func: again() -> int\n  dispatch: {CPU: answer_cpu}\n"
    project.replace("ops.yaml", "- func", f"{entry}- func")
    project.replace("select.yaml", "[", "[again, ")
    project.rebuild()
    assert project.call("again") == "42"
    assert "csrc/" not in project.printed
    project.replace("ops.yaml", entry, "")
    project.replace("select.yaml", "again, ", "")
    project.rebuild()
    assert project.call("again", status=1) == "there is no operator mine::again"


def test_a_changed_header_rebuilds_only_its_users_and_in_the_same_run(project):
    project.replace("by_name.cpp", "#include", "#include <mine/cpu_ops.h>\n#include")
    project.rebuild()
    project.replace("ops.yaml", "-> int\n", "-> int\n  doc: Only callers' headers have this.\n")
    project.rebuild()
    assert ("by_name.cpp" in project.printed, "kernels.cpp" in project.printed) == (True, False)
    assert project.rebuild() == set()


def test_an_edit_to_the_selection_regenerates(project):
    project.replace("select.yaml", "answer, ", "")
    project.rebuild()
    assert "the selection in select.yaml leaves it out" in project.call("answer", status=1)
    project.replace("select.yaml", "[", "[answer, ")
    project.rebuild()
    assert project.call("answer") == "42"


@pytest.mark.parametrize("name", ["RegisterCPU.cpp", "mine/cpu_ops.h", "translation-units/0.cpp", "Anchor.cpp"])
def test_a_deleted_file_comes_back(project, name):
    (project.generated / name).unlink()
    assert "Generating" in project.rebuild()
    assert (project.generated / name).exists()
    assert project.rebuild() == set()


def test_a_mistake_stops_the_build_until_it_is_mended(project):
    project.replace("ops.yaml", "-> int", "-> Int")
    for _ in range(2):
        failed = project.build(status=None)
        assert failed.returncode != 0
        assert re.search(r"ops\.yaml:\d+:\d+: error: unknown type `Int`", failed.stdout + failed.stderr)
    project.replace("ops.yaml", "-> Int", "-> int")
    assert project.rebuild() == {"Generating"}


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_the_build_after_a_fault_mends_itself(project, tmp_path, fault):
    names = set(project.generated.rglob("*"))
    project.replace("ops.yaml", "answer_cpu", "spare_number")
    variables = faults.killed_before(tmp_path, "os.rename", 2) if fault == "kill" else faults.full_disk(tmp_path, 300)
    failed = project.build(status=None, **variables)
    assert failed.returncode != 0
    assert ("spare_number" in (project.generated / "mine/kernels.h").read_text()) == (fault == "kill")
    assert ("opmux: error: cannot write" in failed.stdout + failed.stderr) == (fault == "full disk")
    project.replace("ops.yaml", "spare_number", "answer_cpu")
    project.rebuild()
    assert project.call("answer") == "42"
    assert set(project.generated.rglob("*")) == names
    assert project.rebuild() == set()
