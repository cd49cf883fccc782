"""Encodes the rows of heuristics files as text, which a library embeds and `opmux.heuristics.load` passes on.

As C++ initialisers, thousands of rows would take minutes to compile. csrc/heuristics/row_format.cpp decodes the text,
and the format is private to the two. Each token ends with a space or a line feed. A text is its length in bytes, `:`
and the bytes. A list, written [item] here, is a count and the items. A real number is the integer with its bits. A
value is `i`, `b`, `r` or `t`, and then an integer, a boolean, a real number or a text. Rows refer to what they share by
its index.

    all        = [name [param] [name metric] [conditions] [config] [name in `at`] [row]]
    conditions = is_tuned device op gpu [arch] [model] [dtype] when [scalar] [kind length integer real text]
    config     = [param value]
    row        = place conditions [name value] [config] class
"""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..lower.expressions import expression_nodes
from ..model.expression import Name, Read
from ..model.heuristics import METRICS, Config, ParamValue, Row, Template


def encode_rows(templates: Sequence[Template], classes: Sequence[str] = ()) -> Iterator[str]:
    """The lines of the text. A row names one of `classes` by its index, or none by -1."""
    yield f"{len(templates)}\n"
    for template in templates:
        yield from (f"{line}\n" for line in _template(template, classes))


def _template(template: Template, classes: Sequence[str]) -> Iterator[str]:
    conditions: dict[str, int] = {}
    configs: dict[str, int] = {}
    names: dict[str, int] = {}
    rows = []
    for row in template.rows:
        at = _list([f"{_index(names, name)} {_value(value)}" for name, value in row.at])
        proposed = _list([str(_index(configs, _config(config))) for config in row.configs])
        cpp_class = classes.index(row.cpp_class.name) if row.cpp_class else -1
        rows.append(f"{_text(row.place)} {_index(conditions, _conditions(row))} {at} {proposed} {cpp_class}")
    nearest = _list([f"{_text(name)} {METRICS.index(metric)}" for name, metric in template.nearest.items()])
    yield f"{_text(template.name)} {_texts(template.params)} {nearest}"
    yield from (str(len(conditions)), *conditions, str(len(configs)), *configs, _texts(names), str(len(rows)), *rows)


def _conditions(row: Row) -> str:
    names: dict[str, int] = {}

    def index_of(scalar: Name | Read) -> int:
        return _index(names, scalar.name)

    nodes = [
        f"{_text(node.kind)} {node.length} {node.integer} {_bits(node.real)} {_text(node.text or '')}"
        for node in (expression_nodes(row.when.expression, index_of) if row.when else ())
    ]
    lists = map(_texts, (row.archs, row.models, row.dtypes))
    when = _text(row.when.text if row.when else "")
    key = map(_text, (row.device, row.op, row.gpu))
    return " ".join([f"{row.is_tuned:d}", *key, *lists, when, _texts(names), _list(nodes)])


def _config(config: Config) -> str:
    return _list([f"{index} {_value(value)}" for index, value in enumerate(config) if value is not None])


def _index(known: dict[str, int], item: str) -> int:
    return known.setdefault(item, len(known))


def _value(value: ParamValue) -> str:
    if isinstance(value, str):
        return f"t{_text(value)}"
    return f"r{_bits(value)}" if isinstance(value, float) else f"{'b' if isinstance(value, bool) else 'i'}{value:d}"


def _bits(real: float) -> int:
    return int.from_bytes(struct.pack("<d", real), "little", signed=True)


def _text(text: str) -> str:
    return f"{len(text.encode())}:{text}"


def _texts(texts: Iterable[str]) -> str:
    return _list(list(map(_text, texts)))


def _list(items: Collection[str]) -> str:
    return " ".join([str(len(items)), *items])
