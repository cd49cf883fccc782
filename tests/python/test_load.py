"""opmux.load and opmux.load_inline. Tests that use one name share its build folder, and so compile little."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opmux
from opmux import heuristics
from support import gpu
from support.building import ROOT, run, run_python, write_files

pytestmark = pytest.mark.slow
ANSWER = "- func: answer() -> int\n"


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPMUX_BUILD_CACHE", str(folder := tmp_path_factory.mktemp("a cache")))
        yield folder


def source(value, name="inline_ops"):
    return f"int64_t {name}::kernels::answer() {{ return {value}; }}\n"


def answering(value):
    return opmux.load_inline("inline_ops", ANSWER, source(value))


@pytest.fixture
def no_programs(monkeypatch):
    """Call it to make starting any program fail."""
    return lambda: monkeypatch.setattr(subprocess, "Popen", None)


def test_the_readmes_first_example():
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert len(code.splitlines()) <= 16
    assert run_python(code).stdout == code.rpartition("# ")[2] == "[2. 4. 6.]\n"


def test_a_build_shows_its_progress_and_a_cached_one_starts_nothing(capfd, cache, no_programs):
    module = answering(1)
    assert (module.answer(), module.__all__, module.version.cuda) == (1, ["answer"], None)
    printed = capfd.readouterr()
    assert printed.out == ""
    assert printed.err.startswith(f"opmux: building inline_ops in {cache}")
    assert "] Compiling sources.cpp\n" in printed.err
    no_programs()
    assert answering(1) is module
    assert capfd.readouterr() == ("", "")


def test_every_way_to_the_operator_follows_an_edit_and_its_undoing(no_programs):
    module = answering(1)
    ways = [module.answer, module.answer.default, opmux.ops.inline_ops.answer]
    assert [way() for way in ways] == [1, 1, 1]
    assert answering(2) is module
    assert [way() for way in ways] == [2, 2, 2]
    no_programs()
    for value in (1, 2, 1):
        answering(value)
        assert [way() for way in ways] == [value] * 3
    assert opmux.list_operators("inline_ops") == ["inline_ops::answer"]


def test_an_edit_compiles_only_what_it_affects(capfd):
    answering(3)
    capfd.readouterr()
    answering(4)
    assert capfd.readouterr().err.count("Compiling") == 1


def test_operators_come_change_and_go():
    ops = "- func: answer.twice(int x) -> int\n  dispatch: {CPU: doubled}\n- func: more() -> str\n"
    kernels = """
        int64_t inline_ops::kernels::doubled(int64_t x) { return 2 * x; }
        std::string inline_ops::kernels::more() { return "!"; }
    """
    answer = answering(1).answer
    module = opmux.load_inline("inline_ops", ops, kernels)
    more = opmux.ops.inline_ops.more
    assert (answer(4), module.more(), more()) == (8, "!", "!")
    with pytest.raises(TypeError, match="missing argument x"):
        answer()
    answering(1)
    assert answer() == 1
    assert not hasattr(module, "more")
    assert not hasattr(opmux.ops.inline_ops, "more")
    with pytest.raises(opmux.Error, match="there is no operator inline_ops::more"):
        more()


def test_kernels_by_hand_end_with_their_build():
    ops = "- func: answer() -> int\n  manual_kernel_registration: True\n"
    by_hand = """
        #include <opmux/registration.h>
        static auto kept = opmux::register_kernel("inline_ops::answer", "CPU", [] { return int64_t{%d}; });
    """
    module = opmux.load_inline("inline_ops", ops, by_hand % 5)
    with opmux.override_kernel(module.answer, "CPU", lambda: -1):
        assert module.answer() == -1
        assert opmux.load_inline("inline_ops", ops, by_hand % 6).answer() == 6
    assert opmux.load_inline("inline_ops", ops, by_hand % 5).answer() == 5


def test_the_static_variables_of_two_builds_stay_apart():
    text = "inline int64_t& cell() { static int64_t value = %d; return value; }\n" + source("cell()")
    assert [opmux.load_inline("inline_ops", ANSWER, text % value).answer() for value in (7, 8)] == [7, 8]


def test_calls_on_other_threads_survive_reloads():
    answering(2)
    answer, is_done = answering(1).answer, threading.Event()

    def call():
        seen = set()
        while not is_done.is_set():
            seen.add(answer())
        return seen

    answer()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(call)
        try:
            assert [answering(value).answer() for value in (2, 1) * 10] == [2, 1] * 10
        finally:
            is_done.set()
            sys.setswitchinterval(interval)
    assert seen.result() <= {1, 2}


@pytest.mark.parametrize(
    ("ops", "kernels", "message"),
    [
        (ANSWER.replace("int", "Int"), source(1), r"ops\.yaml:1:21: error: unknown type `Int`"),
        (ANSWER, "\n" + source("absent"), r"/sources\.cpp:2:\d+: error: .*absent"),
        (ANSWER, "", r"inline_ops::kernels::answer\(\)"),
        (ANSWER, "int64_t elsewhere();" + source("elsewhere()"), "cannot be loaded: .*elsewhere"),
        ("- func: demo::scale() -> int\n  dispatch: {CPU: answer}", source(1), "library demo defined it as"),
    ],
    ids=["generator", "compiler", "linker", "loader", "registry"],
)
def test_a_mistake_has_the_tools_message_and_changes_nothing(demo, ops, kernels, message):
    module = answering(1)
    with pytest.raises(opmux.Error, match=message) as raised:
        opmux.load_inline("inline_ops", ops, kernels)
    assert "FAILED" not in str(raised.value)
    assert module.answer() == 1


def test_the_cache_is_usable_after_mistakes_and_damage(cache):
    with pytest.raises(opmux.Error):
        answering("absent")
    binary = answering(9).__file__
    answering(1)
    for damaged in (binary, *(path for path in cache.glob("*/results/*/*.json") if str(path.parent) in binary)):
        os.remove(damaged)  # the binary is mapped, and so must not be overwritten
        write_files("/", {damaged: "[damaged"})
        assert answering(9).answer() == 9
        answering(1)


def test_a_warning_is_shown_and_verbose_shows_the_commands(capfd):
    opmux.load_inline("inline_ops", ANSWER, "#warning mind this\n" + source(1))
    quiet = capfd.readouterr().err
    opmux.load_inline("inline_ops", ANSWER, source(10), verbose=True)
    assert ("mind this" in quiet, "-O3" in quiet, "-O3" in capfd.readouterr().err) == (True, False, True)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"name": "my-ops"}, opmux.Error, "`my-ops` cannot name a library"),
        ({"name": "class"}, opmux.Error, "`class` cannot name a library"),
        ({"name": "demo"}, opmux.Error, r"a library demo that load\(\) did not build"),
        ({"name": None}, TypeError, "name must be str"),
        ({"ops": []}, opmux.Error, "at least one operator file"),
        ({"ops": ANSWER}, opmux.Error, r"load_inline\(\) takes text"),
        ({"sources": ["absent.cpp"]}, opmux.Error, "sources: there is no file /.*absent.cpp"),
        ({"sources": [3]}, TypeError, "sources must be paths, not int"),
        ({"sources": "kernels.cu"}, opmux.Error, r"kernels.cu is not C\+\+; give it in gpu_sources"),
        ({"sources": "a;b.cpp"}, opmux.Error, "a path with a semicolon"),
        ({"flags": "'"}, opmux.Error, "flags cannot be split"),
        ({"gpu": "nvidia"}, opmux.Error, 'gpu must be "cuda", "rocm", "none" or None'),
    ],
)
def test_wrong_arguments(demo, tmp_path, monkeypatch, arguments, error, message):
    write_files(tmp_path, {"ops.yaml": ANSWER, "a;b.cpp": "", "kernels.cu": ""})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        opmux.load(**{"name": "wrong", "ops": "ops.yaml", "sources": [], **arguments})


def test_a_missing_tool_is_named(tmp_path, monkeypatch):
    (tmp_path / "cmake").symlink_to(shutil.which("cmake", path=sysconfig.get_path("scripts")))
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(opmux.Error, match=r"needs ninja, which the extra opmux\[load\] brings; run: .* install ninja$"):
        answering(11)


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.delenv("OPMUX_BUILD_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(opmux.Error, match=f"cannot build inline_ops in {tmp_path}/file/opmux/builds/.*Not a directory"):
        answering(1)


def test_several_processes_share_one_build():
    def load(value):
        code = f"import opmux; print(opmux.load_inline('shared', {ANSWER!r}, {source(value, 'shared')!r}).answer())"
        return run_python(code)

    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(load, [1, 1, 2, 1]))
    assert [each.stdout for each in done] == ["1\n", "1\n", "2\n", "1\n"]
    assert sum("opmux: building" in each.stderr for each in done) == 2


def test_a_killed_build_leaves_the_cache_usable():
    code = f"import opmux; opmux.load_inline('inline_ops', {ANSWER!r}, {source(12)!r})"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as process:
        assert any("Generating" in line for line in process.stderr)
        process.kill()
    assert [answering(value).answer() for value in (13, 12)] == [13, 12]


# Files

ROWS = "- template: files::tile\n  params: [TILE]\n  kernel: {CPU: tile}\n  heuristics:\n"
FILES = {
    "ops.yaml": "- func: answer(Tensor x) -> int",
    "heuristics.yaml": ROWS + "    - {device: cpu, op: answer, configs: [{TILE: 10}]}\n    - {configs: [{TILE: 20}]}",
    "my include/value.h": "#define VALUE 1",
    "kernels.cpp": """
        #include <files/kernels.h>
        #include <value.h>
        extern "C" int linked(), archived(), object();
        namespace files::kernels {
        template <int TILE>
        int64_t tile() { return TILE; }
        OPMUX_INSTANTIATE(tile);
        int64_t answer(const opmux::Tensor& x) {
          const int outside = linked() + archived() + object();
          return outside + sizeof(TEXT) * HUNDRED + run_tile(opmux::KernelInputs({x}), "answer") + VALUE;
        }
        }
    """,
    "forced.h": "#define HUNDRED 100",
    "linked.c": "int linked(void) { return 1000; }",
}


def compile_outside(folder, archived=0, object=0):
    for name, value in {"archived": archived, "object": object}.items():
        write_files(folder, {f"{name}.c": f"int {name}(void) {{ return {value}; }}"})
        run("cc", "-c", "-fPIC", f"{name}.c", cwd=folder)
    run("ar", "rc", "libarchived.a", "archived.o", cwd=folder)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my project")
    write_files(folder, FILES)
    run("cc", "-shared", "-fPIC", "linked.c", "-o", "liblinked.so", cwd=folder)
    compile_outside(folder)
    return folder


@pytest.fixture
def answer(project, monkeypatch):
    """Loads the project as it is now, and calls it."""
    monkeypatch.chdir(project)
    write_files(project, FILES)
    flags = ["-I", "my include", '-DTEXT="a $b"', "-include", "forced.h", "-Ofast", "-ffast-math"]
    flags += ["-L.", "-llinked", "-larchived", "object.o"]
    options = {"heuristics": project / "heuristics.yaml", "flags": flags}
    return lambda: opmux.load("files", "ops.yaml", ["kernels.cpp"], **options).answer(np.ones(1))


def test_a_header_counts_by_its_contents_and_not_by_its_time(project, answer, no_programs):
    assert answer() == 1511
    header = project / "my include/value.h"
    header.write_text("#define VALUE 2")
    os.utime(header, (0, 0))
    assert answer() == 1512
    no_programs()
    header.write_text("#define VALUE 1")
    assert answer() == 1511


def test_an_archive_and_an_object_count_by_their_contents(project, answer):
    for archived, in_object in ((20000, 0), (20000, 300000), (0, 0)):
        compile_outside(project, archived, in_object)
        assert answer() == 1511 + archived + in_object


def test_fast_math_leaves_the_rest_of_the_process_alone(answer):
    answer()
    assert (np.uint32([1]).view(np.float32) * 2).view(np.uint32) == 2


def test_a_header_that_is_edited_during_a_build_is_compiled_again(project, answer, monkeypatch):
    header = project / "my include/value.h"
    header.write_text("#define VALUE 3")

    class EditingAtTheLink:
        def write(self, text):
            if "Linking" in text:
                header.write_text("#define VALUE 4")

        def flush(self):
            pass

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", EditingAtTheLink())
        assert answer() == 1513
    assert answer() == 1514


def test_a_row_that_is_removed_no_longer_wins(project, answer):
    assert answer() == 1511
    with heuristics.snapshot_registry():
        (project / "heuristics.yaml").write_text(ROWS + "    - {configs: [{TILE: 30}]}")
        assert answer() == 1531
    assert answer() == 1531
    assert [each.key for each in heuristics.list_template_heuristics() if each.key[0] == "files::tile"] == [
        ("files::tile", None, None)
    ]


def test_gpu_sources_are_compiled_for_the_toolkit_that_is_there():
    """Nothing runs on a GPU."""
    if not gpu.CUDA.compiler():
        pytest.skip("nvcc is not installed")
    ops = "- func: poke(Tensor! x) -> ()\n  dispatch: {CUDA: poke}"
    kernel = textwrap.dedent("""
        __global__ void set(float* x) { *x = VALUE; }
        void on_gpu::kernels::poke(const opmux::Tensor& x) { set<<<1, 1>>>(x.mutable_data<float>()); }
    """)
    code = f"""
        import opmux
        module = opmux.load_inline("on_gpu", {ops!r}, [], {kernel!r}, flags=["-DVALUE=1", "-fno-math-errno"])
        backends = [row["backend"] for row in opmux.dispatch_table(module.poke) if row["kernel"] == "poke"]
        print(bool(module.version.cuda), backends)
    """
    assert run_python(code, CUDAARCHS="80").stdout == "True ['CUDA']\n"
