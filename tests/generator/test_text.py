"""Text from YAML stays text: it is generated in the C locale, compiled, imported and compared."""

import ast
import json
import os
import sysconfig
from pathlib import Path

import pytest

import opmux
from support.building import ROOT, run, run_python
from support.generator import COMMAND

TEXTS = [
    "Zoë 日本語 🙂 \u202e \u2028 \ufeff end",
    "\"double\" 'single' \"\"\"triple\"\"\" '''too'''",
    'a\\b\\\\c \\n \\u0041 \\N{x} %s {0} */ /* // R"(raw)" @FINGERPRINT@',
    "ends in a backslash\\",
    "lines\\\nthat would join\\ \n#error spliced??/\nend\r\n\ttabbed",
    "trigraphs ??= ??/ ??' ???! ends in ??/",
    "NUL \x00 123 and \x017 \x1b \x7f \x85 \x0c",
]
IN_A_CONDITION = 'é " */ ??/ %s {0} @X@ ??='  # such a text can have no backslash
CONSTANTS = ["a.b", "c+d", "-1", "class"]  # no other character is allowed
OPS_FILE = 'o"p\\s é*??=.yaml'
C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
OBSERVE = """
    import json, opmux, opmux.heuristics as h, text
    given = json.load(open("given.json"))
    functions = [getattr(text, f"echo{i}") for i in range(len(text.from_cpp()))]
    configs = h.get_template_heuristic("texts", "cpu", "op").get_template_configs(h.KernelInputs([]), "op")
    points = h.get_template_heuristic("points", "cpu", "op")
    def refusal(*arguments):
        try:
            text.refuse(*arguments)
        except opmux.Error as error:
            return str(error)
    print(json.dumps({
        "refusals": [refusal(index) for index in range(len(functions))],
        "condition": refusal(-1, given["condition"]),
        "constants": [text.choose(each) for each in given["constants"]],
        "formula": json.loads(opmux._core.describe("text::derive")["transforms"])["backward"][0][2][1][0],
        "points": [
            config.to_kwargs()["value"]
            for each in given["texts"]
            for config in points.get_template_configs(h.KernelInputs([], {"key": each}, model=given["condition"]), "op")
        ],
        "docstrings": [function.__doc__ for function in functions],
        "defaults": [function() for function in functions],
        "defaults in C++": text.from_cpp(),
        "configs": [config.to_kwargs()["value"] for config in configs],
        "table": repr(opmux.dispatch_table("text::echo0")),
    }))
"""


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def schema(index):
    return f"echo{index}(str value={quoted(TEXTS[index])}) -> str"


DECLARED = [
    {
        "func": "refuse(int index, str word='') -> ()",
        "require": [
            *({"that": f"index != {index}", "else": text} for index, text in enumerate(TEXTS)),
            f"word != '{IN_A_CONDITION}'",
        ],
    },
    {
        "func": "choose(str value) -> int",
        "constants": {"value": CONSTANTS},
        "dispatch": {"CPU": "position"},
    },
    {
        "func": "derive(Tensor x, str[] texts) -> Tensor",
        "backward": {"x": f"derive(grad, [{', '.join(map(quoted, TEXTS))}])"},
        "manual_kernel_registration": True,
    },
]


def write_yaml(path, data):
    """As JSON, with the escapes that YAML reads: it has no surrogate pairs."""
    text = json.dumps(data, ensure_ascii=False)
    path.write_text("".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text), encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    ops = [{"func": schema(i), "doc": text, "dispatch": {"CPU": "echo"}} for i, text in enumerate(TEXTS)]
    write_yaml(folder / OPS_FILE, [*ops, {"func": "from_cpp() -> str[]"}, *DECLARED])
    rows = [{"configs": [{"value": text} for text in TEXTS]}]
    points = [{"model": IN_A_CONDITION, "at": {"key": text}, "configs": [{"value": i}]} for i, text in enumerate(TEXTS)]
    templates = {"texts": rows, "points": points}
    entries = [{"template": name, "params": ["value"], "heuristics": own} for name, own in templates.items()]
    write_yaml(folder / "héuristics.yaml", entries)
    options = ("--heuristics=héuristics.yaml", "--namespace=text", "--out=.")
    run(*COMMAND, "gen", OPS_FILE, *options, cwd=folder, **C_LOCALE)
    return folder


@pytest.fixture(scope="module")
def observed(folder):
    parts = ["text/ops.h", *sorted(path.name for path in folder.glob("Register*.cpp")), "module_entry.cpp"]
    calls = ", ".join(f"echo{index}()" for index in range(len(TEXTS)))
    (folder / "unit.cpp").write_text(
        "".join(f"#include <{part}>\n" for part in parts)
        + "std::string text::kernels::echo(std::string_view value) { return std::string(value); }\n"
        + f"std::vector<std::string> text::kernels::from_cpp() {{ return {{{calls}}}; }}\n"
        + "namespace text::kernels {\nvoid refuse(int64_t, std::string_view) {}\n"
        + "template <Value kValue> int64_t position(std::string_view) { return static_cast<int64_t>(kValue); }\n"
        + "OPMUX_INSTANTIATE(position);\n}\n"
    )
    (folder / "given.json").write_text(
        json.dumps({"texts": TEXTS, "constants": CONSTANTS, "condition": IN_A_CONDITION})
    )
    [runtime] = (Path(opmux.__file__).parent / "lib").glob("libopmux_*.so")
    includes = (".", ROOT / "csrc/include", ROOT / "csrc/python/entry", sysconfig.get_path("include"))
    flags = ("-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", *(f"-I{each}" for each in includes))
    module = ("-DOPMUX_LIBRARY=text", "-DOPMUX_MODULE=text", "-shared", "-fPIC", "-o", "text.so")
    link = (runtime, f"-Wl,-rpath,{runtime.parent}")
    run(os.environ.get("CXX", "c++"), *flags, *module, "unit.cpp", *link, cwd=folder, **C_LOCALE)
    return json.loads(run_python(OBSERVE, cwd=folder, **C_LOCALE).stdout)


@pytest.mark.parametrize("where", ["defaults", "defaults in C++", "configs", "formula"])
def test_values_are_unchanged(observed, where):
    assert observed[where] == TEXTS


def test_a_call_matches_the_text_of_a_constant_and_of_a_row(observed):
    assert observed["constants"] == list(range(len(CONSTANTS)))
    assert observed["points"] == list(range(len(TEXTS)))


def test_a_requirement_keeps_its_text(observed):
    assert f"word != '{IN_A_CONDITION}'" in observed["condition"]
    for refusal, text in zip(observed["refusals"], TEXTS, strict=True):
        assert " ".join(text.partition("\0")[0].split()) in refusal


def test_docstrings_are_unchanged(observed):
    for index, (docstring, text) in enumerate(zip(observed["docstrings"], TEXTS, strict=True)):
        assert docstring == f"text::{schema(index)}\n\n".replace("\0", "\\000") + f"{text}\n"


def test_the_name_of_the_file_is_unchanged(observed):
    assert repr(f"library text ({OPS_FILE})") in observed["table"]


def test_the_stub_has_the_same_text(folder, observed):
    stub = ast.parse((folder / "text.pyi").read_bytes())
    functions = [node for node in stub.body if isinstance(node, ast.FunctionDef) and node.name.startswith("echo")]
    assert [ast.literal_eval(function.args.defaults[0]) for function in functions] == TEXTS
    assert [f"{ast.get_docstring(function, clean=False)}\n" for function in functions] == observed["docstrings"]


def test_printed_text_is_utf8(folder):
    printed = run(*COMMAND, "skeleton", OPS_FILE, "--namespace=text", cwd=folder, **C_LOCALE).stdout
    assert "Zoë 日本語 🙂" in printed
