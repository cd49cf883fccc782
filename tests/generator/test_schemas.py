import json

import pytest
import yaml

from support.building import ROOT
from support.generator import generator

CASES = ROOT / "tests/fixtures/schemas"
VALID = [json.loads(line) for line in (CASES / "schemas-valid.jsonl").read_text().splitlines()]
INVALID = [line.split("\t")[0] for line in (CASES / "schemas-invalid.tsv").read_text().splitlines()[1:]]

# For each invalid spelling, in order: the text that the caret points at, and the message.
REFUSALS = [
    ("tensor x", "unknown type `tensor`; did you mean `Tensor`?"),
    ("int64_t", "`int64_t` is a C++ type; in a schema, write `int`"),
    ("double", "`double` is a C++ type; in a schema, write `float`"),
    ("Tensor x)", "the argument `x` is given twice"),
    ("", "missing `->` and the results (write `-> ()` for none)"),
    ("-> Tensor", "missing `)` or `,` before `-`"),
    (") ->", "missing argument name after `Tensor` before `)`"),
    ("maybe", "the default `maybe` does not fit `bool`"),
    ("9999", "`99999999999999999999` is outside 64 bits"),
    ("[1, 2, 3]", "the default has 3 values for `int[2]`"),
    ("*, int", "a second `*`; the first already makes the rest keyword-only"),
    ("Tensor(a!)", "the alias `a` belongs to no argument"),
    ('"open', "unterminated string"),
    ("__torch__", "custom classes are not supported"),
]


def check(tmp_path, *schemas):
    path = tmp_path / "ops.yaml"
    path.write_text("".join(f"- func: {json.dumps(schema)}\n" for schema in schemas))
    return generator("check", path, "--json")


@pytest.mark.parametrize("case", VALID, ids=lambda case: case["func"].partition("(")[0])
def test_valid_spelling_means_what_it_should(tmp_path, case):
    [entry] = json.loads(check(tmp_path, case["func"]).out)
    arguments = entry["arguments"]
    assert entry["name"] == case["func"].partition("(")[0]
    assert [a["name"] for a in arguments] == case["arguments"]
    assert [a["name"] for a in arguments if a["mutable"]] == case["mutable"]
    assert [a["name"] for a in arguments if a["keyword_only"]] == case["keyword_only"]
    assert json.dumps({a["name"]: a["default"] for a in arguments if "default" in a}) == json.dumps(case["defaults"])
    assert len(entry["returns"]) == case["returns"]
    assert json.loads(check(tmp_path, entry["schema"]).out) == [entry]


def test_the_compiled_library_has_every_valid_spelling():
    entries = yaml.safe_load((ROOT / "tests/fixtures/spellings/ops.yaml").read_text())
    assert [entry["func"] for entry in entries] == [case["func"] for case in VALID]


@pytest.mark.parametrize(("schema", "refusal"), list(zip(INVALID, REFUSALS, strict=True)))
def test_invalid_spelling_is_refused_at_its_place(tmp_path, schema, refusal):
    path = tmp_path / "ops.yaml"
    line = f"- func: {schema}"
    path.write_text(line + "\n")
    outcome = generator("check", path)
    heading, shown, caret = outcome.err.splitlines()
    column = caret.index("^") - 2
    pointed_at, message = refusal
    assert outcome.status == 1
    assert heading == f"{path}:1:{column + 1}: error: {message}"
    assert shown == f"  {line}"
    assert line[column:].startswith(pointed_at) if pointed_at else column == len(line)


def test_types_of_older_releases_are_accepted(tmp_path):
    outcome = check(tmp_path, "f(Tensor x, Dimname d, Dimname[1] ds, Dimname[]? names, ConstQuantizerPtr q) -> Tensor")
    assert [a["type"] for a in json.loads(outcome.out)[0]["arguments"]][1:4] == ["Dimname", "Dimname[1]", "Dimname[]?"]


def test_an_infinite_default_is_valid_json(tmp_path):
    outcome = check(tmp_path, "f(float low=-inf, float[] all=[inf, inf], str text='Infinity') -> ()")
    [entry] = json.loads(outcome.out, parse_constant=pytest.fail)
    assert [a["default"] for a in entry["arguments"]] == [float("-inf"), [float("inf")] * 2, "Infinity"]


def test_a_nul_in_a_default_is_spelt_out_in_the_schema(tmp_path):
    [entry] = json.loads(check(tmp_path, "f(str s='a\0\\\\\0') -> ()").out)
    assert (entry["schema"], entry["arguments"][0]["default"]) == (r"f(str s='a\000\\\000') -> ()", "a\0\\\0")


@pytest.mark.parametrize("schema", ["take(int handle) -> Tensor[](a)", "take(Tensor(a) x) -> (Tensor(a), Tensor(b))"])
def test_a_result_may_be_a_view_of_no_argument(tmp_path, schema):
    [entry] = json.loads(check(tmp_path, schema).out)
    assert entry["schema"] == schema
