"""Runs the code that the manual shows. There is one test here for each kind of block."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from contracts.docs.pages import WORDS, blocks, blocks_of
from contracts.docs.reader import Reader, commands

from support.building import ROOT, build, configure, run, write_files
from support.generator import generator

DEMO = Path(__file__).parent / "demo"
TYPED = ("sh", "console", "python", "pycon")
FROM_AN_EMPTY_FOLDER = ("README.md", "tutorial.md")
PROJECT = "cmake_minimum_required(VERSION 3.21)\nproject(reader CXX)"


def each(*kinds):
    return pytest.mark.parametrize("block", blocks(*kinds), ids=str)


@pytest.fixture(scope="module")
def demo_sources(tmp_path_factory):
    """The library `demo`, of which the pages speak: the quickstart, with demo/ and the pages' parts added."""
    folder = tmp_path_factory.mktemp("demo")
    for source in (ROOT / "examples/quickstart", DEMO):
        shutil.copytree(source, folder, dirs_exist_ok=True)
    for block in blocks("part"):
        with (folder / block.path).open("a", encoding="utf-8") as file:
            file.write(block.text)
    return folder


@pytest.fixture(scope="module")
def installed():
    return f"-Dopmux_DIR={run(sys.executable, '-m', 'opmux', '--cmake-dir').stdout.strip()}"


@pytest.fixture(scope="module")
def demo_build(demo_sources, installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    configure(demo_sources, folder, installed, "-DCMAKE_CXX_FLAGS_RELEASE=-O0")
    build(folder)
    return folder


def test_each_block_is_of_a_kind_that_is_tested():
    kinds = (*WORDS, *TYPED, "yaml", "cmake", "text")
    assert [str(block) for block in blocks() if block.kind not in kinds or block.words.keys() - {*WORDS, "timed"}] == []


def test_each_file_is_used_further_down():
    for block in blocks("file"):
        later = [other for other in blocks_of(block.page) if other.line > block.line and other.kind in (*TYPED, "file")]
        is_read_by_default = block.path in ("CMakeLists.txt", "pyproject.toml")
        assert any(other.kind in TYPED for other in later), block
        assert is_read_by_default or any(block.path in other.text for other in later), block


def test_each_part_is_in_the_library():
    sources = "".join(path.read_text() for path in DEMO.iterdir())
    assert [str(block) for block in blocks("part") if not re.search(rf"\b{block.path}\b", sources)] == []


@pytest.mark.slow
def test_the_cpp_parts_run(demo_build, tmp_path):
    assert run(demo_build / "statements", cwd=tmp_path, OPMUX_TUNING_CACHE=tmp_path / "cache").stderr == ""


@pytest.mark.slow
def test_the_installed_library_is_found(demo_build, installed, tmp_path):
    run("cmake", "--install", demo_build, "--prefix", tmp_path / "prefix")
    targets = "opmux_add_python_module(module LIBRARY demo::demo)"
    write_files(tmp_path, {"CMakeLists.txt": f"{PROJECT}\nfind_package(demo REQUIRED)\n{targets}"})
    configure(tmp_path, tmp_path / "build", installed, f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted({block.page for block in blocks(*TYPED)}), ids=lambda page: page.name)
def test_a_page_can_be_followed(page, request, tmp_path):
    if page.name in FROM_AN_EMPTY_FOLDER:
        Reader(tmp_path).follow(page)
    else:
        shutil.copytree(request.getfixturevalue("demo_sources"), tmp_path / "home")
        Reader(tmp_path, request.getfixturevalue("demo_build")).follow(page)


@pytest.mark.slow
@each("cmake")
def test_cmake_configures(block, demo_sources, installed, tmp_path):
    """A block may take for granted the targets `demo` and `app`, unless it adds them."""
    given = [PROJECT, "find_package(opmux CONFIG REQUIRED)"]
    given += [] if "add_library(demo" in block.text else ["opmux_add_library(demo OPS ops.yaml SOURCES kernels.cpp)"]
    given += [] if "add_executable(app" in block.text else ["add_executable(app main.cpp)"]
    shutil.copytree(demo_sources, tmp_path, dirs_exist_ok=True)
    write_files(tmp_path, {"CMakeLists.txt": "\n".join([*given, block.text])})
    assert configure(tmp_path, tmp_path / "build", installed).stderr == ""


@each("yaml")
def test_yaml_passes_the_generator(block, demo_sources, tmp_path):
    path, content = tmp_path / "block.yaml", yaml.safe_load(block.text)
    path.write_text(block.text, encoding="utf-8")
    fields = content[0] if isinstance(content, list) else content
    option = "--backend-file" if "backend" in fields else "--heuristics" if "template" in fields else "--select"
    inputs = [path] if "func" in fields else [demo_sources / "ops.yaml", demo_sources / "mm.yaml", option, path]
    assert generator("check", *inputs, "--namespace=demo") == (0, "", "")


def is_excerpt(excerpt, whole):
    """Comments and spaces do not count. A comment that is only `...` skips any text."""

    def bare(text):
        return re.sub(r"//.*|# .*|/\*.*?\*/|\s+", "", text)

    pieces = [bare(piece) for piece in re.split(r"/\* \.\.\. \*/|(?://|#) \.\.\.$", excerpt, flags=re.MULTILINE)]
    return any(pieces) and bool(re.search(".*".join(map(re.escape, pieces)), bare(whole)))


@each("from")
def test_an_excerpt_is_in_its_file(block):
    assert is_excerpt(block.text, (ROOT / block.path).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def known_words():
    """Those of the code that defines options, and of the tests that pass them."""
    folders = (".ci", "benchmarks", "cmake", "python", "tests", "tools")
    files = [*ROOT.iterdir(), *(path for folder in folders for path in (ROOT / folder).rglob("*"))]
    texts = (path.read_text(errors="ignore") for path in files if path.is_file() and path.suffix not in (".md", ".pyc"))
    return {word for text in texts for word in re.findall(r"[\w-]+", text)}


@each("like")
def test_a_command_that_runs_elsewhere_names_what_exists(block, known_words):
    assert (ROOT / block.path).exists()
    for command, _ in commands(block):
        run("bash", "-n", "-c", command)
        assert set(re.findall(r"--\w[\w-]+|OPMUX_\w+|(?<=//:)\w+", command.partition(" # ")[0])) <= known_words
        if action := re.match(r"python3 dev\.py (\w+)", command):
            run(sys.executable, ROOT / "dev.py", action[1], "--help")


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nfalse && true\ntrue\n```",
        "```console\n$ echo one\ntwo\n```",
        "```python\nassert False\n```",
        "```pycon\n>>> 1 + 1\n3\n```",
    ],
    ids=TYPED,
)
def test_a_wrong_page_fails(text, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=r"ended with 1|printed\none"):
        Reader(tmp_path).follow(tmp_path / "page.md")


def test_a_wrong_excerpt_fails():
    assert is_excerpt("f(a, /* ... */ c);  // a remark", "f(a, b, c);")
    assert not is_excerpt("f(c, /* ... */ a);", "f(a, b, c);")
