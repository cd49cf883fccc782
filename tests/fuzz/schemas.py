"""Schemas: a valid one is read as it was meant, and any that is accepted prints back and survives the emitters."""

import math

from fuzz.oracles import generates, parsed, scalar

from opmux_gen.frontend.syntax import schema as schema_parser
from opmux_gen.model.forms import derivable_forms
from opmux_gen.model.types import SPELLINGS

NAMES = ("x", "self", "out", "dtype", "layout", "device", "pin_memory", "from", "from_", "class", "meta", "None", "_")
OPERATORS = ("f", "f_", "f.out", "f_.a", "other::f", "__iand__", "new", "version", "lambda", "f_functional", "Tensor")
NUMBERS = {"0": 0, "-1": -1, "0x1F": 31, "9223372036854775807": 2**63 - 1, "-9223372036854775808": -(2**63)}
REALS = {"1.": 1.0, "-.5e+3": -500.0, "1e-05": 1e-5, "-inf": -math.inf}
STRINGS = {'""': "", "'a,  b)'": "a,  b)", r'"\"\\\n"': '"\\\n', r"'\000é*/'": "\0é*/", '\'"""\'': '"""'}
DEFAULTS = {
    "Int": NUMBERS | {"Mean": 1},
    "SymInt": NUMBERS,
    "Float": REALS | {"2": 2.0},
    "Scalar": NUMBERS | REALS | {"True": True},
    "Bool": {"False": False, "true": True, "0": False},
    "String": STRINGS,
    "DType": {"long": "int64", "bfloat16": "bfloat16"},
    "Device": {"'cuda:1'": "cuda:1"},
    "Layout": {"_mkldnn": "_mkldnn"},
    "MemoryFormat": {"channels_last": "channels_last"},
}
PIECES = (*"()[]!?*,=|. ", "->", "::", "Tensor", "int", "None", "(a!)", "[1024]", "0x", "1e", "999", "=1", "...")


def check(choices):
    """Gives whether the parser accepted the text."""
    text, defaults = valid_schema(choices)
    is_valid = not choices.one_in(2)
    text = text if is_valid else choices.damage(text, PIECES)
    schema = _parse(text)
    assert schema == _parse(text, forget=choices.one_in(16)), text
    if is_valid:
        assert schema, text
        assert "".join(str(schema).split()).endswith("".join(text.split())), text
        assert repr({a.name: a.default.value for a in schema.arguments if a.default}) == repr(defaults), text
    if schema:
        for form in (schema, *derivable_forms(schema)):
            assert _parse(str(form)) == form, (text, str(form))
        if choices.one_in(6):
            generates([_entry(choices, text, schema)])
    return bool(schema)


def _parse(text, forget=False):
    for known in (schema_parser._known_signatures, schema_parser._known_arguments, schema_parser._known_returns):
        if forget:
            known.clear()
    return parsed(schema_parser.parse_schema, scalar(text), "library")


def _entry(choices, text, schema):
    derived = [str(form.name) for form in derivable_forms(schema)]
    kernels = {"CPU": "k", "CUDA": "k"}
    return {"func": text} | choices.pick(({}, {"autogen": derived}, {"structured": True, "dispatch": kernels}))


def valid_schema(choices):
    """With the values of its defaults, by name."""
    items, defaults, marked = [], {}, []
    for name in dict.fromkeys(choices.several(lambda: choices.pick(NAMES), 6)):
        base, suffixes, text = _type(choices, choices.pick(("", "", "!", "(a!)", "(b)", "(a|b -> *)", "(c!)")))
        default = _default(choices, SPELLINGS[base], suffixes) if choices.one_in(3) else None
        if "*" not in items and (choices.one_in(4) or (defaults and not default)):
            items.append("*")
        items.append(f"{text} {choices.space()}{name}" + (f"={choices.space()}{default[0]}" if default else ""))
        defaults |= {name: default[1]} if default else {}
        marked.append(text)
    results = choices.several(lambda: choices.pick((_type(choices, "")[2], *marked)), 3)
    results = [f"{text} r{index}" if choices.one_in(3) else text for index, text in enumerate(results)]
    returns = results[0] if len(results) == 1 else f"({', '.join(results)})"
    return f"{choices.pick(OPERATORS)}({f',{choices.space()}'.join(items)}){choices.space()}-> {returns}", defaults


def _type(choices, mark):
    base = choices.pick(list(SPELLINGS)) if choices.one_in(2) else "Tensor"
    suffixes = choices.pick(((), (), (), ("?",), ("[]",), ("[2]",), ("?", "[]"), ("[2]", "?"), ("[]", "[2]", "?")))
    return base, suffixes, base + (mark if base == "Tensor" or choices.one_in(8) else "") + "".join(suffixes)


def _default(choices, kind, suffixes):
    """Its text and its value, or None if the type has no literal."""
    if not suffixes:
        return choices.pick(list(DEFAULTS[kind].items())) if kind in DEFAULTS else None
    item = _default(choices, kind, suffixes[:-1])
    if suffixes[-1] == "?":
        return item if item and choices.one_in(2) else ("None", None)
    if not item:
        return "[]", ()
    may_repeat = suffixes[-1] == "[2]" and not item[0].startswith(("[", "None"))
    return item[0] if may_repeat and choices.one_in(2) else f"[{item[0]},{choices.space()}{item[0]}]", (item[1],) * 2
