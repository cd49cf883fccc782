"""One small file for each mistake. A `|` marks where the caret must point."""

import pytest

from support.building import write_files
from support.generator import assert_one_error, generator, write_marked

F = "- func: f(Tensor x) -> Tensor\n"
OUT = "- func: f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)\n  structured: True\n"
BACKEND = "backend: Sim\ncpp_namespace: sim\n"

OPERATOR_MISTAKES = [
    ("|func: f() -> ()", "an operator file must be a list, not a mapping"),
    ("- |f() -> ()", "an entry must be a mapping"),
    ("- |doc: text", "the entry has no `func`"),
    ("- func: |[f]", "`func` must be text, not a list"),
    (F + "  |dispach: {}", "unknown field `dispach`; did you mean `dispatch`?"),
    (F + "  |func: g() -> ()", "the key `func` is repeated; it first stands on line 1"),
    ("- func:|\u00a0f() -> ()\n  doc: text", "non-breaking space"),
    (F + "|\tdoc: text", "indented with a tab"),
    (F + "  structured: |maybe", "`structured` must be true or false, not `maybe`"),
    (F + "  device_check: |Nocheck", "did you mean `NoCheck`?"),
    (F + "  cpp_no_default_args: [|y]", "there is no argument `y`"),
    (F + "  dispatch: {|Cpu: k}", "unknown dispatch key `Cpu`; did you mean `CPU`?"),
    (F + "  dispatch:\n    CPU, |CDUA: k", "did you mean `CUDA`?"),
    (F + "  dispatch:\n    CPU: k\n    CUDA, |CPU: k", "the dispatch key `CPU` is given twice"),
    (F + "  dispatch: {CPU|, CUDA: k}", "several keys need quotes"),
    (F + "  dispatch: {CPU: |'k(); //'}", "a kernel's name must be an identifier"),
    (F + "  dispatch: {CPU: |'a::std::k'}", "`std` is reserved in C++"),
    (F + "  dispatch: {CPU: |'time::k'}", "`time` is reserved in C++"),
    (F + "  dispatch: {CPU: |ké}", "a kernel's name must be an identifier"),
    (F + "  dispatch: {CPU: |'a::'}", "a kernel's name must be an identifier"),
    (F + '  dispatch: {CPU: |"k\\n"}', "a kernel's name must be an identifier"),
    (F + "  dispatch: {|CPU:k}", "YAML needs a space after `:`"),
    (F + "  doc: |`x` doubled", "a value that starts with this character must be quoted"),
    (F + "  doc: |!important text", "YAML reads `!` as a tag"),
    (F + "  doc: a\n |tags: b", "check the indentation"),
    (OUT + F + "  structured_delegate: |f", "is not structured; did you mean `f.out`?"),
    ("- func: f(str s=|'a\u2019) -> ()", "a curly quote does not close it"),
    (F + "  dispatch: {CPU: |delete}", "`delete` is reserved in C++"),
    (F + "  dispatch: {CompositeExplicitAutograd: a, |CompositeImplicitAutograd: b}", "one composite key"),
    (F + "  dispatch: {CPU: k}\n  |manual_kernel_registration: True", "`dispatch` would do nothing"),
    (F + "  |precomputed: [int n]", "`precomputed` needs `structured: True`"),
    (F + "  autogen: f.out, |g", "`autogen` can derive `f.out` or `f_`, not `g`"),
    ("- func: _(Tensor! x) -> ()\n  autogen: |g", "can derive `__functional`, not `g`"),
    ("- func: _functional(Tensor x) -> Tensor\n  autogen: |g", "can derive `_functional.out` or"),
    (F + "  autogen: |f.out\n" + OUT, "`f.out` is already defined"),
    (F + "- func: |f(int n) -> int", "`f` is already defined at"),
    ("- func: |f(Tensor x) -> Tensor\n  structured: True", "belongs on an `out` form"),
    ("- func: |f.out(*, Tensor(a!)[] out) -> ()\n  structured: True", "must be a single `Tensor`"),
    ("- func: |f.out(SymInt[][] n, *, Tensor! out) -> ()\n  structured: True", "cannot take `SymInt[][] n`"),
    (OUT + "  dispatch: {|Meta: k}", "Meta kernel is its shape function"),
    (OUT + "  structured_inherits: |Base", "unknown `structured_inherits` value `Base`"),
    (OUT + "  precomputed: [|y -> int n]", "`y` is not an input that can be replaced"),
    (OUT + "  precomputed: [|Tensor t]", "`Tensor` cannot be precomputed"),
    (OUT + "  precomputed: |[int x]", "the kernel would receive `x` twice"),
    (OUT + F + "  structured_delegate: |f.uot", "there is no operator `f.uot`; did you mean `f.out`?"),
    (OUT.replace("True", "False") + F + "  structured_delegate: |f.out", "needs `structured: True`"),
    (OUT + "- func: f(Tensor y) -> Tensor\n  structured_delegate: |f.out", "without its outputs: (Tensor x)"),
    (OUT + "- func: f(Tensor x) -> int\n  structured_delegate: |f.out", "the results must be 1 of `Tensor`"),
    (OUT + "  dispatch: {CPU: k}\n" + F + "  dispatch: {CPU: j}\n  structured_delegate: |f.out", "served by the"),
    ("- func: f(int a=1, |int b) -> ()", "`b` follows an argument with a default"),
    ("- func: f(Tensor x=|None) -> Tensor", "write `Tensor?`"),
    ("- func: f(|const Tensor& x) -> Tensor", "this is C++"),
    ("- func: f.|default() -> ()", "the overload that has no name"),
    ("- func: f() -> int a|, int b", "several results go in parentheses"),
    ("- func: f(str s=|\u201ca\u201d) -> ()", "curly quote"),
    ("- func: f(str s=|'a #1') -> ()", "YAML reads ` #` as the start of a comment"),
    ("- func: f(str s='a|: b') -> ()", "a value that contains `: ` must be quoted"),
    ('- func: "f(Tensor x,\n           |itn n) -> ()"', "unknown type `itn`; did you mean `int`?"),
    ("- func: >-\n    f(Tensor x,\n      |flaot y) -> ()", "unknown type `flaot`"),
    ("- func: f.a(int n) -> ()\n- func: |f.b(SymInt n) -> ()", "would both be the C++ function `f(int64_t)`"),
    ("- func: new(int n) -> ()\n- func: |new_op() -> ()", "would both be `new_op` in Python"),
    (F + "  dispatch: {CPU: k}\n- func: g(Tensor x) -> int\n  dispatch: {CPU: |k}", "but another result"),
    ("- func: |std::f() -> ()", "`std` cannot be a C++ namespace"),
    ("- func: a::f() -> ()\n- func: |b::f() -> ()", "the kernel `f` would also serve `a::f`"),
    ("- doc: |*missing", "follows no complete anchor"),
    (F + "---\n|" + F, "a second YAML document"),
]
OTHER_MISTAKES = [
    ("--select", "- |g", "there is no operator `g`"),
    ("--select", "operators:\n  |demo::f.ot:", "did you mean `f.out`?"),
    ("--select", "|operator: {}", "did you mean `operators`?"),
    ("--select", "operators:\n  f: {|include_overloads: true}", "did you mean `include_all_overloads`?"),
    ("--backend-file", "|backend: Sim", "the backend file has no `cpp_namespace`"),
    ("--backend-file", "backend: |ROCM\ncpp_namespace: a", "use `CUDA` for both GPU vendors"),
    ("--backend-file", BACKEND + "|suported: []", "did you mean `supported`?"),
    ("--backend-file", BACKEND + "supported: [|g]", "there is no operator `g`"),
    ("--backend-file", BACKEND + "structured: [|f]", "`f` is not a structured operator"),
    ("--backend-file", BACKEND + "class_name: |a b", "`class_name` must be an identifier"),
    ("--backend-file", BACKEND + "extra_headers: |int x;", "does not name a header"),
    ("--backend-file", BACKEND + "extra_headers: [|a/..]", "does not name a header"),
    ("--backend-file", BACKEND + 'extra_headers: "<a.h>\n\n  |<b.h> int x;"', "does not name a header"),
    ("--backend-file", "backend: Sim\ncpp_namespace: |a.b", "`cpp_namespace` must be an identifier"),
    ("--backend-file", "backend: |Std\ncpp_namespace: a", "`Std` cannot be a backend"),
    ("--backend-file", "backend: |Sim\ncpp_namespace: time", "`time`, in `cpp_namespace` or `class_name`, is reserved"),
    ("--backend-file", "backend: |Sim\ncpp_namespace: a\nclass_name: opmux", "`opmux`, in `cpp_namespace` or"),
    ("--backend-file", BACKEND + "class_name: f\nsupported: [|f]", "is named like its class"),
    ("--backend-file", "backend: |My-Sim\ncpp_namespace: a", "`backend` must be an identifier"),
    ("--backend-file", "backend: CPU\ncpp_namespace: a\nsupported: [|f]", "`f` already has a kernel for `CPU`"),
]


@pytest.mark.parametrize(("text", "message"), OPERATOR_MISTAKES, ids=[m for _, m in OPERATOR_MISTAKES])
def test_mistake_in_an_operator_file(tmp_path, text, message):
    start = write_marked(tmp_path / "ops.yaml", text)
    assert_one_error(generator("check", tmp_path / "ops.yaml"), start, message)


@pytest.mark.parametrize(("flag", "text", "message"), OTHER_MISTAKES, ids=[m for *_, m in OTHER_MISTAKES])
def test_mistake_in_another_file(tmp_path, flag, text, message):
    (tmp_path / "ops.yaml").write_text(F + "  dispatch: {CPU: k}\n" + OUT)
    start = write_marked(tmp_path / "other.yaml", text)
    assert_one_error(generator("check", tmp_path / "ops.yaml", flag, tmp_path / "other.yaml"), start, message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--namespace", "random"], "`random` cannot name a library"),
        (["--namespace", "my-lib"], "`my-lib` cannot name a library"),
        (["--namespace", "demo", "--backends", "CPU,Cuda"], "unknown backend `Cuda`; did you mean `CUDA`?"),
        (["--namespace", "demo", "--backends", "ROCM"], "`CUDA` serves both GPU vendors"),
        (["--namespace", "demo", "--extends", "demo"], "needs a name of its own"),
    ],
)
def test_mistake_in_the_command(tmp_path, arguments, message):
    (tmp_path / "ops.yaml").write_text(F)
    outcome = generator("gen", tmp_path / "ops.yaml", "--out", tmp_path / "out", *arguments)
    assert_one_error(outcome, "opmux: error: ", message)
    assert not (tmp_path / "out").exists()


def test_a_backend_file_may_not_take_another_headers_name(tmp_path):
    (tmp_path / "ops.yaml").write_text(F)
    start = write_marked(tmp_path / "cpu.yaml", "backend: |Sim\ncpp_namespace: sim")
    outcome = generator("check", tmp_path / "ops.yaml", "--backend-file", tmp_path / "cpu.yaml")
    assert_one_error(outcome, start, "two headers would be named cpu_ops.h")


def test_a_kernel_for_a_backend_that_only_a_file_adds_warns(tmp_path):
    write_files(tmp_path, {"ops.yaml": F + "  dispatch: {Sim: k}", "more.yaml": BACKEND})
    command = ("check", tmp_path / "ops.yaml", "--backend-file", tmp_path / "more.yaml")
    assert ":2:19: warning: kernels for `Sim` in `dispatch` are built only if" in generator(*command).err
    assert generator(*command, "--backends", "CPU,Sim").err == ""


def test_a_missing_file_is_named(tmp_path):
    assert_one_error(generator("check", tmp_path / "no.yaml"), f"{tmp_path / 'no.yaml'}:1:1: error: ", "cannot read")


def test_all_mistakes_come_in_one_run_and_nothing_is_written(tmp_path):
    command = ("gen", tmp_path / "ops.yaml", "--namespace", "demo", "--out", tmp_path / "out")
    (tmp_path / "ops.yaml").write_text(F)
    assert generator(*command).status == 0
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}
    mistakes = """
        - func: g.out(tensor x, double y, *, Tensor(a!) out) -> Tensor(a!)
          structured: yse
          dispatch: {CUP: a, CUDA: 1b}
        - func: g(Tensor x) -> Tensor
          structured_delegate: g.out
        - func: h(Tensor x) -> Tensor
          structured_delegate: h.out
          tag: a
    """
    write_files(tmp_path, {"ops.yaml": mistakes})
    outcome = generator(*command)
    assert outcome.status == 1
    assert [int(message.split(":")[1]) for message in outcome.messages] == [1, 1, 2, 3, 3, 7, 8]
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")} == before


def test_an_output_that_cannot_be_written_leaves_no_other(tmp_path):
    write_files(tmp_path, {"ops.yaml": F, "out/demo": "a file where the headers' folder goes"})
    outcome = generator("gen", tmp_path / "ops.yaml", "--namespace", "demo", "--out", tmp_path / "out")
    assert_one_error(outcome, "opmux: error: ", "cannot write")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["demo"]


def test_an_operator_without_effect_only_warns(tmp_path):
    (tmp_path / "ops.yaml").write_text("- func: f(Tensor out, Tensor x) -> ()\n- func: reset() -> ()\n")
    outcome = generator("check", tmp_path / "ops.yaml")
    [message] = outcome.messages
    assert outcome.status == 0
    assert ":1:9: warning: `f` takes tensors, returns nothing and mutates nothing" in message
