"""Input at a limit is read. Past it, it is refused in a process that has 1 GB of address space."""

import json
import re
import resource
import subprocess
import sys

import pytest

from opmux_gen.frontend import limits
from support.building import ROOT
from support.generator import generator

F = "- func: f(Tensor x) -> Tensor\n"
DEFINITION = 'm.def("f() -> int");'


def names(pattern, count):
    return ", ".join(pattern.format(index) for index in range(count))


def shape(sizes):
    return f"{F}  tensors: {{x: {{shape: [{sizes}]}}}}"


def when(condition):
    return f"- {{template: t, params: A, heuristics: [{{configs: [{{A: 1}}], when: '{condition}'}}]}}"


def bound(declarations, count=1):
    return declarations + "PYBIND11_MODULE(demo, m) {" + 'm.def("g", g);' * count + "}"


def doubling(first, next_, levels):
    steps = (f"  - &a{level + 1} {next_.replace('*', f'*a{level}')}\n" for level in range(levels))
    return f"{F}  variants:\n  - &a0 {first}\n{''.join(steps)}"


# For each limit: the kind of file, its text for a count, the last count that passes, and one far past it.
LIMITS = {
    "nesting": ("ops", lambda n: f"{F}  variants: {'[' * (n - 2)}{']' * (n - 2)}", 32, 5_000_000),
    "text": ("ops", lambda n: f"{F}  doc: {'a' * n}", 1 << 20, 16_000_000),
    "lines": ("ops", lambda n: "\n" * n, 1_000_000, 16_000_000),
    "commas": ("ops", lambda n: f"[] # {'a,' * n}", 1_000_000, 8_000_000),
    "colons": ("ops", lambda n: f"[] # {'a:' * n}", 1_000_000, 8_000_000),
    "arguments": ("ops", lambda n: f"- func: f({names('int a{}', n)}) -> ()", 128, 50_000),
    "results": ("ops", lambda n: f"- func: f() -> ({names('int', n)})", 128, 100_000),
    "type": ("ops", lambda n: f"- func: f(int{'[]' * n} a) -> ()", 7, 400_000),
    "list size": ("ops", lambda n: f"- func: f(int[{n}] a=1) -> ()", 1024, 999_999_999),
    "listed default": ("ops", lambda n: f"- func: f(int[] a=[{names('1', n)}]) -> ()", 4096, 300_000),
    "repeated default": ("ops", lambda n: f"- func: f(int{'[8]' * n} a=1) -> ()", 4, 7),
    "rank": ("ops", lambda n: shape(names("1", n)), 64, 100_000),
    "brackets of a size": ("ops", lambda n: shape(f"{'(' * n}N{')' * n}"), 32, 400_000),
    "operators of a size": ("ops", lambda n: shape("N" + "+1" * n), 200, 400_000),
    "brackets of a condition": ("rows", lambda n: when(f"{'(' * n}N{')' * n}"), 32, 400_000),
    "signs of a condition": ("rows", lambda n: when("-" * n + "N"), 200, 900_000),
    "operators of a condition": ("rows", lambda n: when("N" + " or N" * n), 200, 200_000),
    "parameters": ("rows", lambda n: f"- {{template: t, params: [{names('A{}', n)}], heuristics: []}}", 128, 100_000),
    "names in nearest": (
        "rows",
        lambda n: f"- {{template: t, nearest: [{names('A{}', n)}], heuristics: []}}",
        128,
        50_000,
    ),
    "names in at": ("rows", lambda n: when("N").replace("when:", f"at: {{{names('A{}: 1', n)}}}, when:"), 128, 30_000),
    "operators of a requirement": ("ops", lambda n: f"{shape('N')}\n  require: N > 0{' + 1' * (n - 1)}", 200, 200_000),
    "calls in a size": ("ops", lambda n: shape(f"N, '{'max(1,' * n}N{')' * n}'"), 32, 100_000),
    "requirements": ("ops", lambda n: f"{shape('N')}\n  require: [{names('N != {}', n)}]", 128, 30_000),
    "alternatives": ("ops", lambda n: shape(names("[{}]", n)), 128, 30_000),
    "formula": ("ops", lambda n: f"{F}  backward: {{x: 'f({' ' * (n - 7)}grad)'}}", 4096, 1_000_000),
    "lines of a table": ("csv", lambda n: "M,A\n1,1" + "\n" * (n - 1), 100_000, 999_000),
    "cells of a table": ("csv", lambda n: "M,A\n1,1\n#" + ";" * (n - 4), 1_000_000, 16_000_000),
    "cells of a line": ("csv", lambda n: "M,A\n1,1" + "," * (n - 2), 1024, 999_000),
    "value of a table": ("csv", lambda n: f"M,A\n1,{'1' * (n - 1)}x", 4096, 131_000),
    "value in JSON": ("json", lambda n: f'{{"1": {{"A": "{"0" * (n - 1)}1"}}}}', 4096, 1_000_000),
    "name in JSON": ("json", lambda n: json.dumps({1: {"A" * n: 1}}), 1000, 16_000_000),
    "parameters in JSON": ("json", lambda n: json.dumps({1: {f"A{i}": 1 for i in range(n)}}), 128, 30_000),
    "conditionals": ("cpp", lambda n: "#if A\n" * n + DEFINITION, 32, 600_000),
    "brackets of C++": ("cpp", lambda n: DEFINITION + "{" * n, 256, 4_000_000),
    "namespaces": ("cpp", lambda n: DEFINITION + f"namespace {'a::' * (n - 1)}a {{}}", 32, 50_000),
    "used namespaces": ("cpp", lambda n: DEFINITION + names("using namespace a{};", n).replace(",", ""), 64, 30_000),
    "inferred schemas": ("cpp", lambda n: bound("int g();", n), 4096, 15_000),
}
# Past one of these, `opmux import` leaves one operator out.
DECLARATION_LIMITS = {
    "parameters": (lambda n: f"int g({names('int a{}', n)});", 128, 40_000),
    "characters": (lambda n: f"int g(int {'a' * (n - 6)});", 16_384, 4_000_000),
    "declarations": (lambda n: "int g();" * n, 64, 20_000),
    "aliases": (
        lambda n: "".join(f"using T{i + 1} = T{i};" for i in range(n)).replace("T0", "int") + f"T{n} g();",
        32,
        20_000,
    ),
}
EXPANSIONS = {
    "aliases": doubling("[x, x]", "[*, *, *, *]", 40),
    "merges": doubling("{x: 1}", "{<<: [*, *, *, *]}", 40),
    "an aliased text": doubling("a" * 1_000_000, "[*, *]", 10),
}


def command(folder, kind, text):
    path = folder / {"cpp": "input.cpp", "csv": "input.csv", "json": "device_name=input.json"}.get(kind, "input.yaml")
    path.write_text(text)
    (folder / "empty.yaml").touch()
    generate = ["gen", "--namespace=demo", f"--out={folder / 'out'}"]
    if kind == "cpp":
        return ["import", path, f"--out={folder / 'out'}"]
    if kind in ("csv", "json"):
        columns = ["--at=M", "--params=A"] if kind == "csv" else []
        return ["import-table", path, "--template=t", *columns, f"--out={folder / 'out'}"]
    return [*generate, path] if kind == "ops" else [*generate, folder / "empty.yaml", f"--heuristics={path}"]


def capped(arguments):
    """The limit on CPU time only ends a run that would not."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    program = [sys.executable, ROOT / "tools/run_generator.py", *arguments]
    return subprocess.run(program, preexec_fn=cap, capture_output=True, text=True, check=False)


def refusal(folder, arguments):
    """The one message."""
    done = capped(arguments)
    assert (done.returncode, (folder / "out").exists()) == (1, False)
    heading, *shown = done.stderr.splitlines()
    assert re.match(r".*input\.\w+:\d+:\d+: error: ", heading)
    assert len(shown) <= 2
    assert len(done.stderr) < 1000
    return heading


@pytest.mark.parametrize("name", LIMITS)
def test_the_limit_is_exact(tmp_path, name):
    kind, text, last, _ = LIMITS[name]
    [message] = generator(*command(tmp_path, kind, text(last + 1))).messages
    assert "the limit of" in message
    outcome = generator(*command(tmp_path, kind, text(last)))
    assert (outcome.status, outcome.err) == (0, "")


@pytest.mark.parametrize("name", LIMITS)
def test_far_past_the_limit(tmp_path, name):
    kind, text, _, far = LIMITS[name]
    assert "the limit of" in refusal(tmp_path, command(tmp_path, kind, text(far)))


@pytest.mark.parametrize("name", DECLARATION_LIMITS)
def test_a_limit_on_one_declaration(tmp_path, name):
    text, last, far = DECLARATION_LIMITS[name]
    assert generator(*command(tmp_path, "cpp", bound(text(last)))[:2]).err == ""
    for count in (last + 1, far):
        done = capped(command(tmp_path, "cpp", DEFINITION + bound(text(count)))[:2])
        assert done.returncode == 0
        assert re.match(r".*: warning: the operator is left out: .* the limit of", done.stderr)


@pytest.mark.parametrize("name", EXPANSIONS)
def test_aliases_that_expand_without_end(tmp_path, name):
    assert "with aliases expanded" in refusal(tmp_path, command(tmp_path, "ops", EXPANSIONS[name]))


@pytest.mark.parametrize(
    ("kind", "limit"), [*((kind, "16 MiB") for kind in ("ops", "rows", "csv", "json")), ("cpp", "4 MiB")]
)
def test_a_file_that_is_larger_than_memory(tmp_path, kind, limit):
    arguments = command(tmp_path, kind, "")
    with next(tmp_path.glob("*input.*")).open("wb") as file:
        file.truncate(4 << 30)  # sparse
    assert refusal(tmp_path, arguments).endswith(f"larger than the limit of {limit}")


def test_a_number_of_a_million_digits(tmp_path):
    text = f"- func: f(int a={'9' * 1_000_000}) -> ()"
    assert refusal(tmp_path, command(tmp_path, "ops", text)).endswith("is outside 64 bits")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (f"constants: {{{names('C{0}: a > {0}', 20_000)}}}", "more constants than the limit of 128"),
        (
            f"constants: {{a: [{names('{}', 256)}], b: [{names('{}', 256)}]}}, require: [{names('a + b > {}', 13)}]",
            "65,536 combinations times 65 terms in `require` exceed the limit of 4,000,000",
        ),
    ],
    ids=["constants", "terms"],
)
def test_a_declaration_whose_instances_would_take_too_long_to_list(tmp_path, fields, message):
    text = f"- {{func: 'f(int a, int b) -> int', dispatch: {{CPU: k}}, {fields}}}"
    assert refusal(tmp_path, command(tmp_path, "ops", text)).endswith(message)


MISTAKES = {
    "ops": lambda n: "".join(f"- func: f{index}(Tensro x) -> ()\n" for index in range(n)),
    "rows": lambda n: "- {template: t, params: A, heuristics: [" + "{configs: [{B: 1}]}," * n + "]}",
    "csv": lambda n: "M,A\n" + "1,#N/A\n" * n,
}


@pytest.mark.parametrize("kind", MISTAKES)
def test_a_run_stops_after_a_hundred_errors(tmp_path, kind):
    hundred = generator(*command(tmp_path, kind, MISTAKES[kind](100))).messages
    assert [": error: " in message for message in hundred] == [True] * 100
    outcome = generator(*command(tmp_path, kind, MISTAKES[kind](101)))
    assert outcome.messages == [*hundred, "opmux: note: there are more errors; a run stops at the limit of 100"]
    assert (outcome.status, (tmp_path / "out").exists()) == (1, False)


def test_a_hundred_warnings_are_printed(tmp_path):
    text = "".join(f"- func: f{index}(Tensor x) -> ()\n" for index in range(105))
    outcome = generator(*command(tmp_path, "ops", text))
    assert (outcome.status, outcome.messages[100:]) == (0, ["opmux: note: 5 more warnings are not shown"])


def test_no_table_is_written_that_could_not_be_read(tmp_path):
    text = "M,A\n" + "".join(f"{size},{chr(0x80) * 4000}\n" for size in range(800))
    outcome = generator(*command(tmp_path, "csv", text))
    assert outcome.messages == [
        "opmux: error: 800 rows exceed the limits of one YAML file; import them in several parts"
    ]


def test_the_manual_states_each_limit():
    table = (ROOT / "docs/files.md").read_text().partition("## Limits")[2]
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f"| {value >> 20} MiB |" if name.endswith("BYTES") else f"| {value:,} |") in table, name
