"""Writes what is derived from the generator's tables: the JSON Schemas, and the marked lists in the runtime's headers.

The results are committed, so that the headers need no build step. A test fails if they are out of date.
"""

from __future__ import annotations

import re
from pathlib import Path

from opmux_gen.json_schema import FILE_KINDS
from opmux_gen.json_schema.documents import json_schema
from opmux_gen.model.dtypes import DTYPES, DType
from opmux_gen.model.types import KINDS, Kind

ROOT = Path(__file__).resolve().parent.parent
_HEADERS = ("dtype.h", "floats.h", "schema.h", "schema_types.h", "detail/signature.h")
_LIST = re.compile(
    r"^( *)(// clang-format off: `dev\.py derive` writes the (.+)\n)[\s\S]*?^(?= *// clang-format on$)", re.MULTILINE
)


def derived_files() -> dict[Path, str]:
    files = {ROOT / f"tools/opmux_gen/json_schema/{kind}.json": json_schema(kind) for kind in FILE_KINDS}
    lists = _lists()

    def fill(marked: re.Match[str]) -> str:
        indent, heading, name = marked.groups()
        return indent + heading + "".join(f"{indent}{line}\n" for line in lists[name])

    headers = (ROOT / "csrc/include/opmux" / name for name in _HEADERS)
    return files | {path: _LIST.sub(fill, path.read_text(encoding="utf-8")) for path in headers}


def _lists() -> dict[str, list[str]]:
    # DType is left out: dtype.h defines it, and a Value holds it as a kind of its own.
    enumerations = [kind for kind in KINDS.values() if kind.values and kind.name != "DType"]
    cpp_types = dict.fromkeys(map(_unqualified, KINDS.values()))
    return {
        "dtypes": [f"{dtype.enumerator}," for dtype in DTYPES.values()],
        "dtype count": [f"inline constexpr int kDTypeCount = {len(DTYPES)};"],
        "dtype facts": [f"case DType::{dtype.enumerator}: return {{{_facts(dtype)}}};" for dtype in DTYPES.values()],
        "real types": [f"case DType::{d.enumerator}: return visit({_real_type(d)}());" for d in DTYPES.values()],
        "kinds": [f"{name}," for name in KINDS],
        "enumerations": [line for kind in enumerations for line in _enumeration(kind)],
        "enumerator names": [line for kind in enumerations for line in _enumerator_names(kind)],
        "kind facts": [
            f'case Kind::{kind.name}: return {{"{kind.spellings[0]}", "{_unqualified(kind)}", '
            + (f"k{kind.name}Names}};" if kind in enumerations else "{}};")
            for kind in KINDS.values()
        ],
        "type names": [f"OPMUX_DETAIL_TYPE_NAME({name});" for name in cpp_types],
    }


def _facts(d: DType) -> str:
    return f'"{d.name}", {d.category}, {d.size}, {d.dlpack_code}, {d.lanes}, "{d.scalar_type}", {d.tolerance}'


def _real_type(dtype: DType) -> str:
    real = DTYPES[f"float{dtype.size * 4}"] if dtype.category == "Complex" else dtype
    return real.cpp_type.removeprefix("opmux::")


def _unqualified(kind: Kind) -> str:
    return kind.cpp_type.removeprefix("opmux::")


def _enumeration(kind: Kind) -> list[str]:
    return [f"enum class {kind.name} : uint8_t {{", *(f"  {value}," for value in kind.values.values()), "};"]


def _enumerator_names(kind: Kind) -> list[str]:
    return [
        f"inline constexpr std::string_view k{kind.name}Names[] = {{",
        *(f'    "{name}",' for name in kind.values),
        "};",
    ]


if __name__ == "__main__":
    for path, text in derived_files().items():
        if path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
            print(f"wrote {path.relative_to(ROOT)}")
