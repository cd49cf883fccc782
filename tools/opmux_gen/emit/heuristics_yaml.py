"""The heuristics files that `opmux import-table` writes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence

from ..model.heuristics import METRICS, ParamValue, Row, Template

_HEADER = "# Written by `opmux import-table`."
_PLAIN = re.compile(r"[A-Za-z_][\w.+-]*(?:(?:::| )[\w.+=<>-]+)*", re.ASCII)
_SPECIAL_WORDS = ("true", "false", "yes", "no", "on", "off", "null")


def emit_heuristics_yaml(template: Template) -> str:
    lines = [_HEADER, f"- template: {spell_value(template.name)}", f"  params: {_list(template.params)}"]
    if nearest := template.nearest:
        is_by_ratio = set(nearest.values()) == {METRICS[0]}
        lines.append(f"  nearest: {_list(list(nearest)) if is_by_ratio else spell_mapping(nearest.items())}")
    lines += ["  heuristics:", *(f"    - {_row(row, template.params)}" for row in template.rows)]
    return "\n".join(lines) + "\n"


def _row(row: Row, params: Sequence[str]) -> str:
    configs = (spell_mapping(zip(params, config, strict=True)) for config in row.configs)
    fields = {
        "device": row.device and spell_value(row.device),
        "op": row.op and spell_value(row.op),
        "gpu": row.gpu,
        "arch": _one_or_list(row.archs),
        "model": _one_or_list(row.models),
        "dtype": _one_or_list(row.dtypes),
        "when": row.when and spell_value(row.when.text),
        "at": row.at and spell_mapping(row.at),
        "configs": f"[{', '.join(configs)}]",
    }
    return f"{{{', '.join(f'{name}: {text}' for name, text in fields.items() if text)}}}"


def spell_mapping(pairs: Iterable[tuple[str, ParamValue | None]]) -> str:
    return (
        f"{{{', '.join(f'{spell_value(name)}: {spell_value(value)}' for name, value in pairs if value is not None)}}}"
    )


def _one_or_list(texts: Sequence[str]) -> str:
    return _list(texts) if len(texts) > 1 else "".join(map(spell_value, texts))


def _list(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(spell_value, texts))}]"


def spell_value(value: ParamValue) -> str:
    """JSON's spelling is also YAML's. A text goes without quotes if it cannot be taken for anything else."""
    is_plain = isinstance(value, str) and _PLAIN.fullmatch(value) and value.lower() not in _SPECIAL_WORDS
    text = str(value) if is_plain else json.dumps(value, ensure_ascii=False, default=str)
    # JSON's own escapes would be surrogate pairs, which YAML refuses.
    return text if text.isprintable() else "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
