"""What users write in YAML, CMake, Bazel and the shell is a promise too. build_names.txt lists it."""

import ast
import json
import re
from pathlib import Path

from opmux_gen.json_schema import FILE_KINDS
from support.building import ROOT
from support.generator import generator
from support.surface import field_names, flags_by_command

LISTING = Path(__file__).with_name("build_names.txt")


def text_of(*patterns):
    return "\n".join(path.read_text(encoding="utf-8") for pattern in patterns for path in sorted(ROOT.glob(pattern)))


def cmake_functions():
    for name, body in re.findall(r"^function\((opmux\w+)(.*?)^endfunction", text_of("cmake/*.cmake"), re.M | re.S):
        keywords = re.search(r"cmake_parse_arguments\(PARSE_ARGV \d+ arg (.*?)\)", body, re.S)[1]
        for variable in re.findall(r"\$\{(\w+)\}", keywords):
            keywords += " " + re.search(rf"set\({variable} (.*?)\)", body)[1]
        yield f"CMake {name}", re.findall(r"\b[A-Z][A-Z_]+\b", keywords)


def bazel_rules():
    """Starlark has Python's syntax."""
    for node in ast.parse(text_of("tools/bazel/*.bzl")).body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("opmux_"):
            yield f"Bazel {node.name}", [each.arg for each in (*node.args.args, *node.args.kwonlyargs)]
        elif isinstance(node, ast.Assign) and (rule := re.match(r"(opmux_\w+) = rule\(", ast.unparse(node))):
            [attributes] = (each.value for each in node.value.keywords if each.arg == "attrs")
            yield f"Bazel {rule[1]}", [key.value for key in attributes.keys if not key.value.startswith("_")]


def groups():
    for kind in FILE_KINDS:
        yield f"YAML {kind}", field_names(json.loads(generator("schema", kind).out))
    for command, flags in flags_by_command().items():
        yield f"opmux {command}".strip(), flags
    yield from cmake_functions()
    cmake = text_of("CMakeLists.txt", "cmake/*.cmake")
    yield "CMake variables", re.findall(r"(?:option\(|set\((?=\w+ \S+ CACHE [^I]))(OPMUX_\w+)", cmake)
    yield from bazel_rules()
    sources = text_of("csrc/**/*.cpp", "python/**/*.py", "cmake/*.cmake", "tools/bazel/*.bzl")
    yield "environment", re.findall(r'(?:(?:getenv|environment_variable|environ\.get)\("|ENV\{)(OPMUX_\w+)', sources)


def test_the_names_are_those_of_the_listing(request):
    found = "".join(f"{title}\n" + "".join(f"  {name}\n" for name in sorted(set(names))) for title, names in groups())
    if request.config.getoption("--update-golden"):
        LISTING.write_text(found)
    assert found == LISTING.read_text()
