"""The promise of docs/interface.md: what was written against the release still works, unchanged.

The release's tests, examples and manual are taken from git's history into build/released, and links there lead to the
current source. The release's own pytest suite then builds and runs them. left_out.txt names the tests that do not
run, and plugin.py applies it. To repeat one failure after a run, call pytest on it in build/released.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.building import ROOT, run, write_files
from support.surface import field_names

HERE = Path(__file__).parent
RELEASE = "bd79ec8"
LEFT_OUT = re.findall(r"^ +(.+)", (HERE / "left_out.txt").read_text(), re.MULTILINE)
FROM_THE_RELEASE = ("tests", "examples", "docs", "README.md", "CONTRIBUTING.md", "pyproject.toml")
FROM_THIS_TREE = (
    *("cmake", "csrc", "python", "tools", "BUILD.bazel", "MODULE.bazel", ".bazelignore"),
    *("build/tools", "build/bazel-cache"),
)
# opmux keeps the paths and flags of the shared build, so that ccache has it already. All else is not optimised.
TOP_CMAKE_FILE = f"""
    add_subdirectory("{ROOT}" current)
    set_property(DIRECTORY "${{CMAKE_SOURCE_DIR}}" APPEND PROPERTY COMPILE_OPTIONS -O0)
    function(optimise_core)
      if(TARGET opmux_core)
        get_target_property(options opmux_core COMPILE_OPTIONS)
        list(REMOVE_ITEM options -O0)
        set_target_properties(opmux_core PROPERTIES COMPILE_OPTIONS "${{options}}")
      endif()
    endfunction()
    cmake_language(DEFER DIRECTORY "${{CMAKE_SOURCE_DIR}}" CALL optimise_core)
"""


@pytest.fixture(autouse=True)
def history():
    if not shutil.which("git") or run("git", "cat-file", "-e", RELEASE, cwd=ROOT, status=None).returncode:
        pytest.skip(f"the released commit {RELEASE} is not in git's history here; run `git fetch --unshallow`")


def released(path):
    return run("git", "show", f"{RELEASE}:{path}", cwd=ROOT).stdout


def cut_out_cpp_tests(tree, names):
    """C++ tests are left out before the build, since one that uses a private name may no longer compile."""
    for name in names:
        file, _, case = name.partition("::")
        path = tree / "tests" / file
        if case:
            text, count = re.subn(rf"^TEST\({case}\) {{\n.*?^}}\n", "", path.read_text(), flags=re.M | re.S)
            assert count == 1, f"left_out.txt: {name} names no test"
            path.write_text(text)
        else:
            assert path.exists(), f"left_out.txt: {name} names no test"
            path.unlink()


def lay_out(tree, left_out):
    """Keeps the tree's build folder, so that a second run compiles only what changed."""
    (tree / "build").mkdir(parents=True, exist_ok=True)
    for folder in ("tests", "examples", "docs"):
        shutil.rmtree(tree / folder, ignore_errors=True)
    run("git", "archive", "--output", tree / "release.tar", RELEASE, *FROM_THE_RELEASE, cwd=ROOT)
    run("tar", "--extract", "--file", "release.tar", cwd=tree)
    (ROOT / "build/bazel-cache").mkdir(exist_ok=True)
    for name in FROM_THIS_TREE:
        (tree / name).unlink(missing_ok=True)
        (tree / name).symlink_to(ROOT / name)
    in_cpp = [name for name in left_out if ".cpp" in name]
    cut_out_cpp_tests(tree, in_cpp)
    in_python = "\n".join(name for name in left_out if name not in in_cpp)
    write_files(tree, {"CMakeLists.txt": TOP_CMAKE_FILE, "left_out.txt": in_python})
    shutil.copy(HERE / "plugin.py", tree / "conftest.py")


def run_pytest(tree, *arguments, **options):
    return run(sys.executable, "-m", "pytest", "-q", "--tb=short", *arguments, cwd=tree, **options)


@pytest.mark.slow
def test_the_releases_examples_and_tests_pass(request):
    tree = ROOT / "build" / "released"
    lay_out(tree, LEFT_OUT)
    strictness = ["--no-skips"] if request.config.getoption("--no-skips") else []
    report = run_pytest(tree, *strictness, timeout=2400).stdout
    assert int(re.search(r"(\d+) passed", report)[1]) > 1000


@pytest.mark.parametrize("kind", ["operators", "heuristics", "backend", "selection"])
def test_each_released_field_is_still_there(kind):
    path = f"tools/opmux_gen/json_schema/{kind}.json"
    before, now = (field_names(json.loads(text)) for text in (released(path), (ROOT / path).read_text()))
    assert len(before) > 5
    assert before <= now


def test_a_test_that_is_too_slow_to_run_twice_has_a_current_namesake():
    slow = re.findall(r"^ +(\S+\.py)(?:::(\w+))?", (HERE / "left_out.txt").read_text().partition("# Too slow")[2], re.M)
    tests = r"^def (test_\w+)"
    wanted = {
        name for file, test in slow for name in ([test] if test else re.findall(tests, released(f"tests/{file}"), re.M))
    }
    current = {name for path in (ROOT / "tests").rglob("*.py") for name in re.findall(tests, path.read_text(), re.M)}
    assert len(wanted) > 50
    assert wanted <= current


@pytest.mark.parametrize("name", ["generator/test_absent.py", "generator/test_schemas.py::test_absent"])
def test_leaving_out_a_python_test_that_does_not_exist_fails(tmp_path, name):
    lay_out(tmp_path, [name])
    done = run_pytest(tmp_path, "--collect-only", "tests/generator/test_schemas.py", status=pytest.ExitCode.USAGE_ERROR)
    assert f"left_out.txt: {name} names no test" in done.stderr


@pytest.mark.parametrize("name", ["cpp/absent_test.cpp", "cpp/tensor_test.cpp::absent"])
def test_leaving_out_a_cpp_test_that_does_not_exist_fails(tmp_path, name):
    with pytest.raises(AssertionError, match="names no test"):
        lay_out(tmp_path, [name])


def test_every_released_python_name_keeps_its_parameters():
    """A function may gain parameters after them. The current listing is itself checked against the package."""

    def entries(listing):
        owner = ""
        for line in listing.splitlines():
            owner = owner if line.startswith(" ") else line.partition("(")[0]
            yield f"{owner} {line.removesuffix(')')},"

    current = list(entries((HERE.parent / "interface/python_names.txt").read_text()))
    old = entries(released("tests/interface/python_names.txt"))
    assert [entry for entry in old if not any(each.startswith(entry) for each in current)] == []
