"""Reads a CSV file as people and spreadsheets save one. `opmux import-table` and `opmux tune --shapes` both use it."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..frontend.limits import MAX_CELL_LENGTH, MAX_COLUMNS, MAX_TABLE_LINES, MAX_YAML_BYTES
from ..frontend.yaml.reader import check_separators, read_source
from ..model.diagnostics import InputError, Location, Source
from ..model.heuristics import ParamValue

_DELIMITERS = ",;\t"
# Such as #N/A, #DIV/0!, and in other languages #NV and #VALEUR!. A cell that is too narrow shows ####.
_FORMULA_ERROR = re.compile(r"#(?:N/[A-Z]|[\u00a1\u00bf]?[A-Z\u00c0-\u00dc]+(?:/0)?[!?]|(?:NV|NB|#+)(?=\s*[,;\t]|\Z))")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([,. '\u00a0\u202f])\d{3})(?:\1\d{3})*", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?", re.ASCII)
_EXACT_INTEGERS = 1 << 53


class Cell(NamedTuple):
    text: str
    location: Location
    delimiter: str = ","

    def value(self) -> ParamValue:
        """A number, a boolean or else the text. A spreadsheet may write the integer 8 as `8.0`."""
        if len(self.text) > MAX_CELL_LENGTH:
            raise InputError(self.location, f"the value is longer than the limit of {MAX_CELL_LENGTH:,} characters")
        if _FORMULA_ERROR.fullmatch(self.text):
            raise InputError(self.location, f"`{self.text}` is a spreadsheet's error, and no value")
        if "\ufffd" in self.text:
            raise InputError(self.location, "this value is not valid UTF-8; save the file as UTF-8")
        digits = self._without_separators()
        if not _NUMBER.fullmatch(digits):
            return {"true": True, "false": False}.get(self.text.lower(), self.text)
        real, is_whole = float(digits), digits.lstrip("+-").replace("_", "").isdigit()
        if not math.isfinite(real) or (is_whole and not -(1 << 63) <= int(digits) < 1 << 63):
            raise InputError(self.location, f"`{self.text[:60]}` is outside 64 bits")
        if is_whole:
            return int(digits)
        return int(real) if real.is_integer() and abs(real) < _EXACT_INTEGERS else real

    def _without_separators(self) -> str:
        """Where a comma separates the cells, it is no decimal mark, and a point is. Elsewhere either may be."""
        grouped = _GROUPED.fullmatch(self.text)
        if not grouped:
            is_decimal = self.delimiter != "," and _DECIMAL_COMMA.fullmatch(self.text)
            return self.text.replace(",", ".") if is_decimal else self.text
        mark = grouped[1]
        if self.text.count(mark) > 1 or mark not in ",." or mark == self.delimiter:
            return self.text.replace(mark, "")
        if self.delimiter == ",":
            return self.text
        message = f"in `{self.text}`, `{mark}` may mark thousands or decimals; save the numbers without separators"
        raise InputError(self.location, message)


class Sheet(NamedTuple):
    names: list[Cell]
    rows: list[list[Cell]]
    """Each has a cell for each name."""


class _Row(NamedTuple):
    """A row as one delimiter divides it. Cells cost more, so they are made once the delimiter is chosen."""

    texts: list[str]
    line: int
    delimiter: str


def read_sheet(path: str, expected_names: Collection[str]) -> Sheet:
    """The names are in the first line that has most of the expected ones. Any lines above it are a title.

    Empty rows and columns are skipped, and so are comments, which are lines that start with `#`.
    """
    source = read_source(path, MAX_YAML_BYTES, errors="replace")
    check_separators(source, f"\n{_DELIMITERS}", "lines and cells")
    if source.text.count("\n") > MAX_TABLE_LINES:
        raise InputError(Location(Source(path, "")), f"the file has more lines than the limit of {MAX_TABLE_LINES:,}")
    # A comment is blanked first, since a quote in it would swallow the lines that follow.
    lines = ["\n" if _is_comment(line) else f"{line}\n" for line in source.text.split("\n")]
    expected = set(expected_names)

    def known_in(row: _Row) -> int:
        return len(expected.intersection(row.texts))

    def fitness(rows: list[_Row]) -> tuple[int, int]:
        header = max(rows, key=known_in, default=_Row([], 0, ""))
        return known_in(header), len(header.texts)

    tables = [_rows(source, lines, each) for each in _DELIMITERS if each == "," or each in source.text]
    found = max(map(list, tables), key=fitness)
    found = found[found.index(max(found, key=known_in)) :] if found else []
    if len(found) < 2:
        raise InputError(Location(source), "the file needs a line of names, such as M,N,K, and then lines of values")
    for row in found:
        if len(row.texts) > MAX_COLUMNS:
            raise InputError(Location(source, row.line), f"the line has more cells than the limit of {MAX_COLUMNS:,}")
    names, *rows = (_cells(row, source) for row in found)
    columns: dict[str, int] = {}
    for index, name in enumerate(names):
        if name.text and columns.setdefault(name.text, index) != index:
            raise InputError(name.location, f"`{name.text}` is repeated")
    named = list(columns.values())
    return Sheet([names[index] for index in named], [_in_columns(row, named) for row in rows])


def _in_columns(row: list[Cell], columns: list[int]) -> list[Cell]:
    """An unnamed column before the last name, such as a data frame's index, is left out."""
    filled = [index for index, cell in enumerate(row) if cell.text]
    for cell in row if filled[0] not in columns or len(row) <= columns[-1] else ():
        cell.value()  # a spreadsheet's error is the likelier cause
    if len(row) <= columns[-1] or filled[-1] > columns[-1]:
        count = sum(index in columns or index > columns[-1] for index in range(filled[-1] + 1))
        raise InputError(row[0].location, f"there are {count} values for {len(columns)} names")
    return [row[index] for index in columns]


def _rows(source: Source, lines: list[str], delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = 0
    try:
        for texts in reader:
            if any(stripped := list(map(str.strip, texts))):
                yield _Row(stripped, number, delimiter)
            number = reader.line_num
    except csv.Error as error:
        raise InputError(Location(source, number), f"this is not a CSV file: {error}") from None


def _cells(row: _Row, source: Source) -> list[Cell]:
    cells, column, line = [], 0, source.line(row.line)
    for text in row.texts:
        column = min(max(column, line.find(text, column)), len(line))
        cells.append(Cell(text, Location(source, row.line, column), row.delimiter))
        column += len(text) + 1
    return cells


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not _FORMULA_ERROR.match(f"{line.lstrip()} ")
