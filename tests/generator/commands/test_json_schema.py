"""The JSON Schemas accept what the parser accepts, and refuse what it refuses, as far as a schema can know."""

import copy
import json
import re

import jsonschema
import pytest
import yaml

from opmux_gen.frontend import fields
from opmux_gen.frontend.loader import Request, load_library
from opmux_gen.model.diagnostics import Diagnostics
from support.building import ROOT
from support.generator import generator, native_functions

SHIPPED = ROOT / "tools/opmux_gen/json_schema"
REQUEST_FIELDS = {
    "operators": "operator_files",
    "heuristics": "heuristics_files",
    "backend": "backend_files",
    "selection": "selection_files",
}
OUT_FORM = "f.out(Tensor x, int dim=0, *, Tensor(a!) out) -> Tensor(a!)"
OPERATORS = [{"func": OUT_FORM, "structured": True}, {"func": "f(Tensor x, int dim=0) -> Tensor"}]
DECLARED = [
    {"func": "g(Tensor x, Tensor y) -> int", "dtypes": {"T": ["int8"]}, "tensors": {"x": {"dtype": "T"}, "y": {}}}
]
REQUIRED = [{"func": "h(int M) -> int", "require": [{"that": "M > 0"}]}]
HEURISTICS = [{"template": "t", "params": ["B"], "heuristics": [{"configs": [{"B": 1}]}]}]
SELECTION = {"operators": {"f": {}}}

# Each mapping of each format: its kind of file, a valid file, the path to the mapping, and its record.
RECORDS = {
    "entry": ("operators", OPERATORS, [0], fields.ENTRY),
    "tensor": ("operators", DECLARED, [0, "tensors", "y"], fields.TENSOR),
    "requirement": ("operators", REQUIRED, [0, "require", 0], fields.REQUIREMENT),
    "template": ("heuristics", HEURISTICS, [0], fields.TEMPLATE),
    "row": ("heuristics", HEURISTICS, [0, "heuristics", 0], fields.ROW),
    "backend": ("backend", {"backend": "Toy", "cpp_namespace": "toy"}, [], fields.BACKEND),
    "selection": ("selection", SELECTION, [], fields.SELECTION),
    "selected": ("selection", SELECTION, ["operators", "f"], fields.SELECTED),
}
# Every field gets each of these.
VALUES = yaml.safe_load("""
    [null, true, "Off", 3, 16, "16", -1, 1.5, word, two words, "a, b", "a::b", f, f.out, "f, f.out", x, B, cpu,
     CUDA, hip, HIP, NoCheck, TensorIteratorBase, float32, half, "int8, bool", M > 2, "g(int a) -> int",
     dim -> int axis, [], [word], [f], [B], [null], [[f]], [float32, int64], [float33], [sm_90],
     [..., 2*N, 3], [-1], [{B: 2}], [{B: [2]}], [{configs: [{B: 2}]}], [{}], {}, {word: word},
     {CPU: k}, {CPU: 3}, {CPU: null}, {ROCM: null}, {CUDO: k},
     {"CPU, SparseCUDA": "a::k"}, {f: null}, {f: {name: f}}, {f: 3}, {x: {shape: [N]}}, {x: 3}, {T: [float32]},
     {T: [floaty]}, {T: []}, {T: {CPU: [half]}}, {T: {CUDO: [half]}},
     copy, dim > 0, [[N], [N, 1]], [[N], 1], [[]], [_, 1], {dim: [0, other]}, {dim: []}, {dim: [[0]]}, {WIDE: dim > 2},
     {that: dim > 0, else: word}, [{that: dim > 0}], {else: word}, {CPU: {avx2: k, default: j}}, {CPU: {}},
     {CUDA: {">=sm_90": k}}, {CPU: {avx2: null}}, {CPU: {avx2: {avx2: k}}}]
""")
# What only the parser can tell: what a name refers to, the small languages inside texts, and relations between fields.
IN_AN_EXPRESSION = "unknown name|unknown attribute|a condition (cannot|must be true)|missing "
IN_AN_EXPRESSION += "|must be an integer|an expression cannot use"
IN_DATA_DEPENDENT = "no result's shape gives|the kernel decides|data-dependent sizes"
BEYOND_A_SCHEMA = {
    "entry": "there is no |an input|no argument has|that writes|derive|delegate|`out` form|unknown type|this is C"
    f"|neither an argument nor|but a constant must|{IN_AN_EXPRESSION}|{IN_DATA_DEPENDENT}",
    "tensor": f"there is no |unknown dtype|needs another argument|{IN_AN_EXPRESSION}|{IN_DATA_DEPENDENT}",
    "requirement": IN_AN_EXPRESSION,
    "template": "unknown parameter|has no `params`|a row needs|the tuned row",
    "row": "unknown parameter|a row needs|" + IN_AN_EXPRESSION,
    "backend": "there is no |is not a structured|does not name a header",
    "selection": "there is no ",
    "selected": "there is no ",
}


def validator(kind):
    return jsonschema.Draft7Validator(json.loads(generator("schema", kind).out))


def mistakes(kind, document, folder):
    (folder / "file.yaml").write_text(json.dumps(document))
    files = {"operator_files": [f"{folder}/ops.yaml"], REQUEST_FIELDS[kind]: [f"{folder}/file.yaml"]}
    diagnostics = Diagnostics()
    load_library(Request(**files), diagnostics)
    return [found.message for found in diagnostics.in_file_order() if found.severity == "error"]


def variants(document, path, record):
    """The document with each field set to each value or left out, and then each value as the whole file."""
    for field in (*record.fields, "misspelt"):
        for value in (*VALUES, ...):
            mapping = variant = copy.deepcopy(document)
            for step in path:
                mapping = mapping[step]
            mapping[field] = value
            if value is ...:
                del mapping[field]
            yield f"{field}: {value}", variant
    yield from ((f"the file: {value}", value) for value in VALUES)


@pytest.mark.parametrize("kind", REQUEST_FIELDS)
def test_the_shipped_file_is_what_the_command_prints(kind):
    printed = generator("schema", kind).out
    assert (SHIPPED / f"{kind}.json").read_text() == printed, "run `python3 dev.py derive`"
    jsonschema.Draft7Validator.check_schema(json.loads(printed))


@pytest.mark.parametrize("name", RECORDS)
def test_the_schema_and_the_parser_agree(name, tmp_path):
    kind, document, path, record = RECORDS[name]
    schema = validator(kind)
    (tmp_path / "ops.yaml").write_text(json.dumps(OPERATORS))
    assert not mistakes(kind, document, tmp_path)
    disagreements = []
    for change, variant in variants(document, path, record):
        found, is_valid = mistakes(kind, variant, tmp_path), schema.is_valid(variant)
        if not found and not is_valid:
            disagreements.append(f"only the schema refuses {change}")
        elif is_valid and not all(re.search(BEYOND_A_SCHEMA[name], message) for message in found):
            disagreements.append(f"only the parser refuses {change}: {found}")
    assert not disagreements, "\n".join(disagreements)


def test_real_files_are_valid():
    ours = [path for folder in ("benchmarks", "csrc", "examples", "tests") for path in (ROOT / folder).rglob("*.yaml")]
    validators = [validator(kind) for kind in REQUEST_FIELDS]
    assert len(ours) > 20
    for path in (native_functions(), *ours):
        document = yaml.load(path.read_text(), yaml.CSafeLoader)
        assert any(each.is_valid(document) for each in validators), path


def test_a_backend_file_adds_its_key(tmp_path):
    document = [{"func": "f() -> int", "dispatch": {"Sim": "f_sim"}}]
    printed = generator("schema", "operators", "--backend-file", ROOT / "examples/custom_backend/sim.yaml").out
    assert jsonschema.Draft7Validator(json.loads(printed)).is_valid(document)
    assert not validator("operators").is_valid(document)
    assert "cannot read the file" in generator("schema", "operators", "--backend-file", tmp_path / "absent.yaml").err
