"""Each kind of file, as people save it, means what a clean one does."""

import re
import sys

import pytest
import yaml

from opmux_gen.frontend.yaml import reader
from support.building import ROOT, run
from support.generator import assert_one_error, generator, write_marked

FLAGS = {"rows.yaml": "--heuristics", "toy.yaml": "--backend-file", "select.yaml": "--select"}
CLEAN = {
    "ops.yaml": """\
- func: f(Tensor x, int[2] step=[1, 2], str s="é") -> Tensor
  doc: “Quoted” prose
  device_guard: False
  dispatch: {CPU: k}
- func: no(Tensor x) -> Tensor
  device_guard: False
  dispatch: {CPU: on}
- func: unselected(Tensor x) -> Tensor
""",
    "rows.yaml": """\
- template: té
  tuned: False
  params: [BM, fast]
  heuristics:
  - device: cpu
    when: M > 1 and N > 2
    configs: [{BM: 1, fast: True}]
  - device: cpu
    when: True
    configs: [{BM: 1, fast: False}]
""",
    "toy.yaml": """\
backend: Toy
cpp_namespace: toy
device_guard: True
supported:
- f
- no
symint: [f, no]
""",
    "select.yaml": """\
include_all_operators: False
operators:
  f: {include_all_overloads: True}
  no: {include_all_overloads: True}
""",
}


def booleans(true, false):
    return lambda text: text.replace("True", true).replace("False", false).encode()


def dumped(**style):
    return lambda text: yaml.safe_dump(yaml.safe_load(re.sub(r"\b(no|on)\b(?!\()", r'"\1"', text)), **style).encode()


SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "document markers": lambda text: f"%YAML 1.1\n---\n{text}...\n".encode(),
    "a marker at each end": lambda text: f"---\n{text}---\n".encode(),
    "comments": lambda text: ("# “header”\n" + text.replace("\n", "  # why\n\n")).encode(),
    "true": booleans("true", "false"),
    "yes": booleans("yes", "no"),
    "ON": booleans("ON", "OFF"),
    "dumped narrow": dumped(width=20, sort_keys=False),
    "dumped with tags": dumped(canonical=True, sort_keys=False),
}
SCHEMA = 'f(Tensor x, int[2] step=[1, 2], str s="é") -> Tensor'
BROKEN_SCHEMA = SCHEMA.replace(" ", "\n      ")
# For each: the file, and pairs of a text and its replacement.
REWRITTEN = {
    "multi-line schema": ("ops.yaml", SCHEMA, BROKEN_SCHEMA),
    "quoted schema": ("ops.yaml", SCHEMA, f"'{BROKEN_SCHEMA}'"),
    "folded schema": ("ops.yaml", SCHEMA, f">\n    {BROKEN_SCHEMA}"),
    "literal schema": ("ops.yaml", SCHEMA, f"|\n    {BROKEN_SCHEMA}"),
    "folded kernel": ("ops.yaml", " {CPU: k}", "\n    CPU: >\n      k"),
    "merged entry": (
        "ops.yaml",
        "- func: f",
        "- &f\n  func: f",
        "Tensor\n  device_guard: False",
        "Tensor\n  <<: *f\n  doc:",
    ),
    "folded condition": ("rows.yaml", "M > 1 and", "|\n      M > 1\n      and"),
    "merged config": ("rows.yaml", "{BM: 1, fast: T", "&a {BM: 1, fast: T", "{BM: 1, fast: F", "{<<: *a, fast: F"),
    "aliased list": ("toy.yaml", "supported:", "supported: &all", "[f, no]", "*all"),
    "several merges": ("toy.yaml", "backend: Toy", "<<: [{backend: Toy}, {backend: Other, cpp_namespace: other}]"),
    "merged settings": ("select.yaml", "f: {", "f: &all {", "no: {include_all_overloads: True}", "no: {<<: *all}"),
}


def arguments(folder, changed):
    """Writes the files. Those in `changed` are given as bytes."""
    folder.mkdir(exist_ok=True)
    for name, text in CLEAN.items():
        (folder / name).write_bytes(changed.get(name, text.encode()))
    flags = [f"{flag}={folder / name}" for name, flag in FLAGS.items()]
    return ["gen", folder / "ops.yaml", *flags, "--namespace=demo", f"--out={folder / 'out'}"]


def output(folder):
    return {path.name: path.read_bytes() for path in folder.glob("out/**/*") if path.suffix in (".h", ".cpp", ".pyi")}


def generate(folder, changed):
    assert generator(*arguments(folder, changed)) == (0, "", "")
    return output(folder)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("clean"), {})


@pytest.fixture(params=["libyaml", "pure Python"])
def _each_parser(request, monkeypatch):
    """PyYAML has no libyaml where it was built from source without it."""
    if request.param == "pure Python":
        monkeypatch.setattr(reader, "_Loader", yaml.SafeLoader)


@pytest.mark.usefixtures("_each_parser")
@pytest.mark.parametrize("how", SAVED)
def test_every_file_saved_another_way(tmp_path, clean, how):
    assert generate(tmp_path, {name: SAVED[how](text) for name, text in CLEAN.items()}) == clean


@pytest.mark.parametrize("how", REWRITTEN)
def test_a_file_written_another_way(tmp_path, clean, how):
    name, *edits = REWRITTEN[how]
    text = CLEAN[name]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    assert generate(tmp_path, {name: text.encode()}) == clean


def test_merged_keys_stand_first(tmp_path):
    entry = "- func: g(ScalarType A, ScalarType B) -> ()\n  dtypes: {B: [int8], <<: {A: [bool]}}"
    files = generate(tmp_path, {"ops.yaml": (CLEAN["ops.yaml"] + entry).encode(), "select.yaml": b"[g]"})
    assert b"g<bool, int8_t>" in files["kernels.h"]


def test_the_locale_changes_nothing(tmp_path):
    (tmp_path / "é.yaml").write_text("- func: g() -> int")
    command, *rest = arguments(tmp_path, {})
    assert generator(command, tmp_path / "é.yaml", *rest, f"--out={tmp_path / 'utf8/out'}").status == 0
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    run(sys.executable, ROOT / "tools/run_generator.py", command, tmp_path / "é.yaml", *rest, **ascii_locale)
    assert output(tmp_path) == output(tmp_path / "utf8")


@pytest.mark.parametrize("data", [b"", b"# nothing yet\n", b"---\n", "\r\n".encode("utf-16")], ids=repr)
def test_an_empty_file_is_an_empty_list(tmp_path, data):
    def files(empty):
        return dict.fromkeys(CLEAN, empty) | {"toy.yaml": b"backend: Toy\ncpp_namespace: toy"}

    assert generate(tmp_path / "empty", files(data)) == generate(tmp_path / "list", files(b"[]"))
    [message] = generator(*arguments(tmp_path, {"toy.yaml": data})).messages
    assert message.endswith("the backend file has no `backend`")


TAB, REPEATED, CURLY = "indented with a tab", "is repeated; it first stands on line", "this is a curly quote"
# A `|` marks where the caret must point.
MISTAKES = [
    ("ops.yaml", "  doc:", "|\tdoc:", TAB),
    ("rows.yaml", "    when: M", "|\twhen: M", TAB),
    ("toy.yaml", "- no", "|\t- no", TAB),
    ("select.yaml", "  f:", "|\tf:", TAB),
    ("ops.yaml", "{CPU: k}", "{CPU: k, |CPU: j}", REPEATED),
    ("rows.yaml", "fast: True", "fast: True, |BM: 2", REPEATED),
    ("toy.yaml", "symint", "|supported", REPEATED),
    ("select.yaml", "  no:", "  |f:", REPEATED),
    ("ops.yaml", SCHEMA, f"|“{SCHEMA}”", CURLY),
    ("ops.yaml", '"é"', "|“é”", CURLY),
    ("ops.yaml", "CPU: k", "CPU: |\u2018k\u2019", CURLY),
    ("ops.yaml", "  doc:", "  tags: [|“pointwise”]\n  doc:", CURLY),
    ("ops.yaml", "“Quoted” prose", "|“Note: prose”", CURLY),
    ("rows.yaml", "té", "|„té“", CURLY),
    ("toy.yaml", "backend:", "|“backend”:", CURLY),
    ("toy.yaml", "toy", '"toy|”', CURLY),
    ("select.yaml", "  f:", "  |“f”:", CURLY),
    ("toy.yaml", "toy", "to|\0y", "the control character U+0000"),
]


@pytest.mark.usefixtures("_each_parser")
@pytest.mark.parametrize(("name", "old", "new", "message"), MISTAKES)
def test_the_cause_is_named(tmp_path, name, old, new, message):
    command = arguments(tmp_path, {})
    start = write_marked(tmp_path / name, CLEAN[name].replace(old, new))
    assert_one_error(generator(*command), start, message)


def test_another_encoding_is_refused_at_its_first_character(tmp_path):
    outcome = generator(*arguments(tmp_path, {"rows.yaml": CLEAN["rows.yaml"].encode("latin-1")}))
    assert_one_error(outcome, f"{tmp_path / 'rows.yaml'}:1:14: error: ", "not valid UTF-8; save it as UTF-8")


@pytest.mark.usefixtures("_each_parser")
@pytest.mark.parametrize("escape", [r"\ud800", r"\U00110000", r"\UFFFFFFFF"])
def test_an_escape_that_is_no_character_is_refused(tmp_path, escape):
    outcome = generator(*arguments(tmp_path, {"rows.yaml": f'- template: "{escape}"'.encode()}))
    assert_one_error(outcome, f"{tmp_path / 'rows.yaml'}:1:", "escape")
