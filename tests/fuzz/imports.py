"""`opmux import`: each schema of valid code, written or inferred, is imported or listed, and the output generates."""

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
PIECES += (
    "namespace ",
    "using ",
    "typedef ",
    "template",
    "struct ",
    "static ",
    "const",
    "auto",
    "return ",
    "=",
    ":",
    "*",
)
PIECES += (
    "py::module",
    "py::arg",
    "overload_cast",
    "static_cast",
    "_a",
    "[[",
    "noexcept",
    "std::tuple<",
    "-",
    "08",
    "+",
)

# A C++ type, the schema's, and defaults in both languages.
TYPES = (
    ("const at::Tensor&", "Tensor", ()),
    ("torch::Tensor const &", "Tensor", ()),
    ("::at::Tensor&", "Tensor!", ()),
    ("std::optional<Array> &", "Tensor!?", (("py::none()", "None"), ("c10::nullopt", "None"))),
    ("const std::vector<std::optional<at::Tensor>>&", "Tensor?[]", ()),
    ("unsigned long long", "int", (("0x10ULL", "16"), ("1'000", "1000"), ("010", "8"))),
    ("Handle", "int", (("-1", "-1"), ("int64_t(3)", "3"))),
    ("const double", "float", (("1e-5f", "1e-5"), ("-std::numeric_limits<float>::infinity()", "-inf"))),
    ("bool", "bool", (("true", "True"),)),
    ("const char*", "str", (('"a\\"" "b"', '"a\\"b"'),)),
    ("std::array<int, 2>", "int[2]", (("std::array<int, 2>{1, 2}", "[1, 2]"),)),
    ("c10::optional<at::ScalarType>", "ScalarType?", (("torch::kBFloat16", "bfloat16"),)),
)
RESULTS = (("at::Tensor", "Tensor"), ("Handle", "int"), ("std::tuple<Array, std::vector<int>>", "(Tensor, int[])"))
ALIASES = "using Array = at::Tensor; typedef long long Wide; namespace { using Handle = Wide; }"
HEADS = ("{0} {1}({2})", "static inline {0}\n{1}({2}) noexcept", "auto {1}({2}) -> {0}", "PUSH(a) API {0} {1}({2})")
HEADS += ('[[nodiscard]] __attribute__((visibility("default"))) {0} {1}({2})', "template <int N = 1> {0} {1}({2})")
BODIES = (";", "{ return g<1, 2>({}, '}'); }", "{\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n} }")
# Where a function is declared, and how the binding names it.
PLACES = (
    ("{}", "{}"),
    ("namespace n::o {{ {} }}", "n::o::{}"),
    ("namespace {{ {} }}", "::{}"),
    ("namespace u {{ {} }} using namespace u;", "{}"),
    ("namespace v {{ inline namespace v1 {{ {} }} }} namespace w = v;", "w::{}"),
    ('extern "C++" {{ {} }}', "{}"),
)


def check(choices):
    """Gives whether anything was imported."""
    schemas, inferred = [], []
    modules = choices.several(lambda: _inferred(choices, inferred), 2)
    code = "\n".join([ALIASES, *modules, *choices.several(lambda: _block(choices, schemas), 3)])
    is_valid = not choices.one_in(2)
    code = code if is_valid else choices.damage(code, PIECES)
    written, warnings = _import(code.encode(choices.pick(("utf-8", "utf-8-sig", "utf-16"))))
    entries = yaml.load(written, yaml.CSafeLoader) or []
    if is_valid:
        imported, meant = {_signature(entry["func"]) for entry in entries}, set(map(_signature, schemas + inferred))
        assert set(map(_signature, inferred)) <= imported <= meant, code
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


def _inferred(choices, schemas):
    """A function, a decoy of the same name, and a `def` whose schema follows from the first."""
    name = f"inferred{len(schemas)}"
    types = choices.several(lambda: choices.pick(TYPES), 4)
    result, schema_result = choices.pick(RESULTS)
    parameters = ", ".join(
        f"{each[0]} p{index}{choices.pick(('', ' = {}', ' = 1 << 2'))}" for index, each in enumerate(types)
    )
    place, reference = choices.pick(PLACES)
    declaration = place.format(choices.pick(HEADS).format(result, name, parameters) + choices.pick(BODIES))
    cast = f"py::overload_cast<{', '.join(each[0] for each in types)}>(&{{}})"
    function = choices.pick(("&{}", "{}", "TORCH_FN({})", cast)).format(reference.format(name))
    function = f"[]({parameters}) -> {result} {{ return 0; }}" if choices.one_in(6) else function
    macro = choices.pick(("PYBIND11_MODULE", "TORCH_LIBRARY_FRAGMENT"))
    arguments = [f"{each[1]} p{index}" for index, each in enumerate(types)]
    extras = ""
    if macro == "PYBIND11_MODULE" and choices.one_in(2):
        arguments = ["*"] if types else []
        extras = f", {_literal(choices.damage('Text', PIECES))}, py::kw_only()"
        for index, (_, schema_type, defaults) in enumerate(types):
            value, schema_value = choices.pick((("", ""), *defaults))
            extras += choices.pick((', py::arg("k{}")', ', "k{}"_a')).format(index) + (value and f" = {value}")
            arguments.append(f"{schema_type} k{index}{schema_value and f'={schema_value}'}")
    schemas.append(f"{name}({', '.join(arguments)}) -> {schema_result}")
    decoy = f"namespace decoy {{ void {name}(int); }} struct S {{ void {name}(); }};"
    return f'{decoy} {declaration} {macro}(demo, m) {{ m.def("{name}", {function}{extras}); }}'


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
