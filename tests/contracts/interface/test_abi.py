"""What a compiled library relies on in the runtime: its symbols, and the layouts of the types in its headers.

A line that changes or goes needs a new OPMUX_ABI; a new line does not. Either way, accept it with --update-golden.
"""

import re
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import opmux
from support.building import ROOT, run

HERE = Path(__file__).parent
INCLUDE = ROOT / "csrc" / "include"
(RUNTIME,) = (Path(opmux.__file__).parent / "lib").iterdir()
ABBREVIATIONS = {
    "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >": "std::string",
    "std::basic_string_view<char, std::char_traits<char> >": "std::string_view",
    "[abi:cxx11]": "",
    " >": ">",
}
# These need a GPU toolkit or pybind11, and hold only what each library carries for itself.
LEFT_OUT = {"gpu/runtime.h", "gpu/strided.h", "pybind11.h"}
# Each as C++ spells it, and as its name starts in the debug information.
TEMPLATES = {
    "Span<const int64_t>": "Span<long",
    "detail::SmallVector<opmux::Dim>": "SmallVector<opmux::Dim",
    "TypedOperator<void()>": "TypedOperator",
}
TYPES = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type", "DW_TAG_enumeration_type")


@pytest.fixture
def pinned(request):
    def compare(name, lines):
        path, lines = HERE / name, [f"# {RUNTIME.name}", *lines]
        if request.config.getoption("--update-golden"):
            path.write_text("".join(f"{line}\n" for line in lines))
        assert lines == path.read_text().splitlines()

    return compare


def abbreviated(symbol):
    for long, short in ABBREVIATIONS.items():
        symbol = symbol.replace(long, short)
    return symbol


def test_the_exported_symbols(pinned):
    rows = [line.split(maxsplit=2)[1:] for line in run("nm", "-DC", "--defined-only", RUNTIME).stdout.splitlines()]
    assert not [
        name for _, name in rows if not re.match(r"(\S+ )?opmux::|[a-z ]+ for opmux::|\S+ const> opmux::", name)
    ]
    # Whether an inline function or constant is emitted is up to the optimiser, and its users have their own copies.
    pinned("symbols.txt", sorted({abbreviated(name) for kind, name in rows if kind not in "Wu"}))


def attribute(entry, name, default=None):
    found = entry.attributes.get(f"DW_AT_{name}")
    value = default if found is None else found.value
    return value.decode() if isinstance(value, bytes) else value


def type_name(entry):
    """Of what `entry` declares. Qualifiers are left out, and typedefs are kept."""
    if "DW_AT_type" not in entry.attributes:
        return "void"
    target = entry.get_DIE_from_attribute("DW_AT_type")
    suffix = {"pointer": "*", "reference": "&", "array": "[]", "subroutine": "()"}.get(target.tag[7:-5], "")
    return (attribute(target, "name") or type_name(target)).partition("<")[0] + suffix


def parts(entry):
    for child in entry.iter_children():
        name, offset = attribute(child, "name", "(union)"), attribute(child, "data_member_location")
        if child.tag == "DW_TAG_enumerator":
            yield f"{name} = {attribute(child, 'const_value')}"
        elif offset is not None:
            yield f"at {offset}: {'base' if child.tag == 'DW_TAG_inheritance' else name} {type_name(child)}"
        elif attribute(child, "virtuality"):
            yield f"virtual {name}"


def is_pinned(entry, name):
    """Which templates other than ours the headers happen to instantiate does not matter."""
    is_complete = entry.tag in TYPES and name and attribute(entry, "byte_size")
    return is_complete and ("<" not in name or name.startswith(tuple(TEMPLATES.values())))


def layouts(scope, prefix):
    for entry in scope.iter_children():
        name = attribute(entry, "name")
        if entry.tag == "DW_TAG_namespace":
            yield from layouts(entry, f"{prefix}{name}::")
        elif is_pinned(entry, name):
            yield [f"{prefix}{name}: {attribute(entry, 'byte_size')} bytes", *(f"  {part}" for part in parts(entry))]
            yield from layouts(entry, f"{prefix}{name}::")


def test_the_layouts(pinned, tmp_path):
    headers = {str(path.relative_to(INCLUDE / "opmux")) for path in INCLUDE.rglob("*.h")} - LEFT_OUT
    source = [f"#include <opmux/{header}>" for header in sorted(headers)]
    source += [f"static_assert(sizeof(opmux::{template}) != 0);" for template in TEMPLATES]
    (tmp_path / "all.cpp").write_text("\n".join(source))
    every_type = ("-g", "-fno-eliminate-unused-debug-types", "-femit-class-debug-always")
    run("g++", "-std=c++17", "-shared", *every_type, "-I", INCLUDE, "all.cpp", "-o", "all.so", cwd=tmp_path)
    with (tmp_path / "all.so").open("rb") as binary:
        (unit,) = ELFFile(binary).get_dwarf_info().iter_CUs()
        (ours,) = (entry for entry in unit.get_top_DIE().iter_children() if attribute(entry, "name") == "opmux")
        pinned("layouts.txt", [line for layout in sorted(layouts(ours, "")) for line in layout])
