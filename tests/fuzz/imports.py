"""`opmux import`: each schema of valid code is imported or listed, and whatever it writes can be generated."""

import tempfile
from pathlib import Path

import yaml
from fuzz.oracles import generates, parsed, scalar
from fuzz.schemas import valid_schema

from opmux_gen.commands.import_operators import import_operators
from opmux_gen.frontend.syntax.schema import parse_schema
from opmux_gen.model.diagnostics import Diagnostics

NAMESPACES = ("demo", "TORCH_EXTENSION_NAME", "other", "std")
KEYS = ("CPU", "CUDA", "Meta", "XPU", "Autograd", "CompositeExplicitAutograd", "CatchAll", "HIP")
FUNCTIONS = ("&k", "a::k", "TORCH_FN(null)", "&k<float, 2>", '[](int) { return f("}"); }', "&assert", "&f")
NOISE = ('// m.def("no() -> ()");\n', "/* { */", "int n = 1'000 + '\"';", '\n#if 0\nm.def("no() -> ()");\n#endif\n')
PIECES = (*"(){}[]<>,;&. ", "::", "->", "/*", "*/", "//", 'R"(', ')"', "\n#if 0\n", "\n#else\n", "\n#endif\n", "\\x")
PIECES += ("\\u00e9", "\\ud800", "\\777", "\n#ifdef USE_ROCM\n", "m.def(", "m.impl(", "class_", "Library", "schema(")


def check(choices):
    """Gives whether anything was imported."""
    schemas = []
    code = "\n".join([_block(choices, schemas), *choices.several(lambda: _block(choices, schemas), 2)])
    is_valid = not choices.one_in(2)
    code = code if is_valid else choices.damage(code, PIECES)
    written, warnings = _import(code.encode(choices.pick(("utf-8", "utf-8-sig", "utf-16"))))
    entries = yaml.load(written, yaml.CSafeLoader) or []
    if is_valid:
        imported, meant = {_signature(entry["func"]) for entry in entries}, set(map(_signature, schemas))
        assert imported <= meant, code
        assert len(meant - imported) <= sum("operator is left out" in warning for warning in warnings), code
    if entries and choices.one_in(3):
        assert generates(written), code
    return bool(entries)


def _import(data):
    written, diagnostics = None, Diagnostics()
    with tempfile.TemporaryDirectory() as folder, diagnostics:
        path = Path(folder, "bindings.cpp")
        path.write_bytes(data)
        written = import_operators([str(path)], diagnostics)
    found = diagnostics.in_file_order()
    assert all(each.location or "no schema to import" in each.message for each in found)
    assert bool(written) != diagnostics.has_errors
    return written or "", list(map(str, found))


def _signature(text):
    schema = parsed(parse_schema, scalar(text), "")
    return schema.name.unqualified + schema.signature


def _block(choices, schemas):
    namespace, key = choices.pick(NAMESPACES), choices.pick(KEYS)
    heads = (
        f"TORCH_LIBRARY({namespace}, m)",
        f"TORCH_LIBRARY_IMPL({namespace}, {key}, m)",
        "void f(torch::Library& m)",
    )
    statements = [_definition(choices, schemas), *choices.several(lambda: _statement(choices, schemas), 4)]
    return f"{choices.pick(heads)} {{\n{' '.join(statements)}\n}}"


def _statement(choices, schemas):
    kind = choices.below(4)
    if kind < 2:
        return _definition(choices, schemas) if kind else choices.pick(NOISE)
    form = choices.pick(("{1}", "torch::k{0}, {1}", "torch::dispatch(c10::DispatchKey::{0}, {1})"))
    name = choices.pick(schemas).partition("(")[0]
    call = f'm.impl("{name}", {form.format(choices.pick(KEYS), choices.pick(FUNCTIONS))});'
    return f"\n#ifdef USE_ROCM\n{call}\n#endif\n" if choices.one_in(4) else call


def _definition(choices, schemas):
    schemas.append(text := valid_schema(choices)[0])
    cut = choices.below(len(text))
    literals = choices.pick((_literal(text), f"{_literal(text[:cut])}\n{_literal(text[cut:])}", f'R"x({text})x"'))
    more = choices.pick(("", ", {at::Tag::pointwise, at::Tag::null}", ", tags", f", {choices.pick(FUNCTIONS)}"))
    return f"m.def({choices.pick(('{}', 'TORCH_SELECTIVE_SCHEMA({})')).format(literals)}{more});"


def _literal(text):
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode()) + '"'
