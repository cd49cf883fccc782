"""Reads other projects' tables of tuned configs: the JSON files of vLLM and SGLang, and CSV files such as aiter's."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..frontend.fields import read_archs, read_dtype, read_lookup_name, read_models
from ..frontend.limits import MAX_YAML_BYTES
from ..frontend.yaml import nodes
from ..frontend.yaml.reader import BAD_ESCAPE, SURROGATE, check_separators, read_source
from ..model.architecture import vendor_of
from ..model.diagnostics import Diagnostics, InputError, Location, Source, suggest
from ..model.heuristics import ParamValue
from .spreadsheet import Cell, read_sheet

ROW_FIELDS = ("arch", "model", "dtype", "op")
"""Those that a column can fill."""
JSON_NEAREST = {"M": "difference"}

_NAME_AND_VALUE = re.compile(r"([A-Za-z_]\w*)=(.*?)(?:,(?=[A-Za-z_]\w*=)|$)", re.ASCII)
_VENDORS = {"cuda": re.compile(r"nvidia|tesla|quadro|geforce", re.I), "rocm": re.compile(r"amd|radeon|instinct", re.I)}
_SECOND_PROJECTION = "_down"
_SYNTAX_ONLY = json.JSONDecoder(parse_int=len, object_pairs_hook=len)  # int() would refuse a very long number
_TOKEN_START = re.compile(r"[^\s,:]")


class Measurement(NamedTuple):
    location: Location
    at: dict[str, ParamValue]
    config: dict[str, ParamValue]
    fields: dict[str, str]
    """Some of ROW_FIELDS."""

    @property
    def gpu(self) -> str:
        """The vendor, if the arch or the model tells it."""
        by_model = (vendor for vendor, brands in _VENDORS.items() if brands.search(self.fields.get("model", "")))
        return vendor_of(self.fields.get("arch", "")) or next(by_model, "")


# JSON. The file's name is such as `E=8,N=7168,device_name=NVIDIA_H200.json`, and each key is a value of M.


def read_json_table(path: str, diagnostics: Diagnostics) -> Iterator[Measurement]:
    source = read_source(path, MAX_YAML_BYTES)
    check_separators(source)
    try:
        _SYNTAX_ONLY.decode(source.text)
    except (json.JSONDecodeError, RecursionError) as error:
        at = source.locate(getattr(error, "pos", 0))
        raise InputError(at, f"this is not valid JSON: {getattr(error, 'msg', 'it nests too deeply')}") from None
    exact = _names_in(path, source)
    fields = {"model": _model(nodes.Scalar(Location(source), str(exact.pop("device_name")), is_plain=False))}
    table = _read_node(source, _skip_gap(source, 0), 0)[0].as_mapping("a table")
    pairs = [(key, config) for key, config in table.pairs() if key.text != "triton_version"]
    if not pairs:
        raise InputError(table.location, "the table is empty")
    for key, config in pairs:
        with diagnostics:
            size = Cell(key.text.strip(), key.location).value()
            if isinstance(size, bool | str):
                raise key.mismatch("a key, which is a value of M,", "a number")
            values = {name.text: _json_value(name, value) for name, value in config.as_mapping("a config").pairs()}
            if not values:
                raise InputError(key.location, "the config is empty")
            yield Measurement(key.location, exact | {"M": size}, values, fields)


def _read_node(source: Source, start: int, depth: int) -> tuple[nodes.Node, int]:
    """Valid JSON as nodes, which know their places, and where the next value starts. Only objects are opened."""
    at = source.locate(start)
    if source.text[start] != "{" or depth == 2:
        value, end = _SYNTAX_ONLY.raw_decode(source.text, start)
        is_text = isinstance(value, str)
        if is_text and SURROGATE.search(value):
            raise InputError(at, BAD_ESCAPE)
        return nodes.Scalar(at, value if is_text else source.text[start:end], not is_text), _skip_gap(source, end)
    mapping, position = nodes.Mapping(at), _skip_gap(source, start + 1)
    while source.text[position] != "}":
        node, position = _read_node(source, position, depth + 1)
        key = node.as_scalar("a key")
        if mapping.keys.setdefault(key.text, key) is not key:
            raise InputError(key.location, f"the key `{key.text[:60]}` is repeated")
        mapping.values[key.text], position = _read_node(source, position, depth + 1)
    return mapping, _skip_gap(source, position + 1)


def _skip_gap(source: Source, position: int) -> int:
    found = _TOKEN_START.search(source.text, position)
    return found.start() if found else len(source.text)


def _names_in(path: str, source: Source) -> dict[str, ParamValue]:
    stem = os.path.splitext(os.path.basename(path))[0]
    # SGLang keeps the table of an expert's second projection beside that of the first.
    is_second = stem.endswith(_SECOND_PROJECTION)
    pairs = _NAME_AND_VALUE.findall(stem.removesuffix(_SECOND_PROJECTION))
    names = {name: Cell(value, Location(source)).value() for name, value in pairs}
    if not names.get("device_name") or "M" in names:
        message = "the file's name must be such as E=8,N=7168,device_name=NVIDIA_H200.json, as vLLM and SGLang give it"
        raise InputError(Location(source), message)
    return names | {"down": True} if is_second else names


def _json_value(name: nodes.Scalar, value: nodes.Node) -> ParamValue:
    name.as_identifier("a parameter")
    scalar = value.as_scalar(f"`{name.text}`")
    read = Cell(scalar.text, scalar.location).value()  # so `8.0` and `"8"` are 8, as in a CSV file
    if scalar.is_plain and isinstance(read, str):
        raise scalar.mismatch(f"`{name.text}`", "a finite number")
    return read


# CSV


class Columns(NamedTuple):
    at: Sequence[str]
    params: Sequence[str]
    nearest: Mapping[str, str]
    renamed: Mapping[str, str]
    """A column's name in the file, and its name in `at` or `params`, or the field of a row that it fills."""


def read_csv_table(path: str, columns: Columns, device: str, diagnostics: Diagnostics) -> Iterator[Measurement]:
    in_file = {name: name for name in (*columns.at, *columns.params)} | {
        new: old for old, new in columns.renamed.items()
    }
    sheet = read_sheet(path, in_file.values())
    present = [cell.text for cell in sheet.names]
    for name in (name for name in in_file.values() if name not in present):
        hint = suggest(name, present) or f"; there are {', '.join(present)}"
        raise InputError(sheet.names[0].location, f"there is no column `{name}`{hint}")
    positions = {name: present.index(column) for name, column in in_file.items()}
    for row in sheet.rows:
        with diagnostics:
            cells = {name: row[position] for name, position in positions.items()}
            at, config = ({name: cells.pop(name) for name in names} for names in (columns.at, columns.params))
            for name in columns.nearest:
                if isinstance(at[name].value(), bool | str):
                    raise InputError(at[name].location, f"`{name}` must be a number, not `{at[name].text}`")
            fields = {name: _field(name, cell, device) for name, cell in cells.items()}
            yield Measurement(row[0].location, _values(at), _values(config), fields)


def _values(cells: dict[str, Cell]) -> dict[str, ParamValue]:
    return {name: cell.value() for name, cell in cells.items()}


def _field(name: str, cell: Cell, device: str) -> str:
    if cell.value() == "":  # value() also refuses a spreadsheet's error
        raise InputError(cell.location, f"the cell for `{name}` is empty, which would make the row match any")
    word = nodes.Scalar(cell.location, cell.text, is_plain=False)
    if name == "dtype":
        return read_dtype(nodes.Scalar(cell.location, cell.text.removeprefix("torch."), is_plain=False))
    if name == "op":
        return read_lookup_name(word, "`op`")
    return read_archs([word], device)[0] if name == "arch" else _model(word)


def _model(word: nodes.Scalar) -> str:
    if read_models(word, "`model`") != (word.text,):  # a heuristics file would divide it at its commas
        raise word.mismatch("a model", "one name")
    return word.text
