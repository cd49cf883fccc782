"""The heuristics file that `opmux tune --rows` keeps."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import yaml

from opmux_gen.emit.heuristics_yaml import spell_mapping
from opmux_gen.frontend.heuristics.templates import read_one_file
from opmux_gen.frontend.limits import MAX_YAML_BYTES
from opmux_gen.frontend.syntax.expression import is_name
from opmux_gen.frontend.yaml.reader import read_source
from opmux_gen.model.diagnostics import Diagnostics, InputError
from opmux_gen.model.heuristics import METRICS, ParamValue, Row
from opmux_gen.writer import write_changed

from .. import _core, heuristics
from ..tuning._autotuner import Result
from .common import format_config

_HEADER = "# Written by `opmux tune`, which adds to it. Give it to the build as one more of the library's HEURISTICS.\n"


class _Conditions(NamedTuple):
    """The fields of a row, in the file's order. Empty text stands for any."""

    device: str
    op: str
    gpu: str
    arch: str
    dtype: str
    when: str
    at: tuple[tuple[str, ParamValue], ...]


_Rows = dict[str, dict[_Conditions, dict[str, Any]]]
"""Each row's one config, by template."""


def read_rows(path: str) -> _Rows:
    """Refuses a file that it could not write back without loss."""
    if not os.path.exists(path):
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise ValueError(f"cannot write {path}: there is no such folder")
        return {}
    diagnostics = Diagnostics()
    rows: _Rows = {
        template.name: {
            _conditions_in(row): dict(zip(template.params, row.configs[0], strict=True))
            for row in template.rows
            if row.configs
        }
        for template in read_one_file(path, diagnostics)
    }
    if (
        not diagnostics.has_errors
        and all(rows.values())
        and read_source(path, MAX_YAML_BYTES).text in ("", _format_rows(rows))
    ):
        return rows
    raise ValueError(f"{path} is not as `opmux tune` wrote it, and would be overwritten; give --rows another file")


def _conditions_in(row: Row) -> _Conditions:
    when = row.when.text if row.when else ""
    return _Conditions(row.device, row.op, row.gpu, ", ".join(row.archs), ", ".join(row.dtypes), when, row.at)


def write_rows(path: str, results: Sequence[Result]) -> list[str]:
    """Replaces the rows for the same conditions, and keeps the rest. Gives notes for the user."""
    groups: dict[tuple[str, _Conditions], list[Result]] = {}
    for result in results:
        groups.setdefault((result.template_name, _conditions_of(result)), []).append(result)
    rows = read_rows(path)
    notes = []
    for (template, conditions), group in groups.items():
        place = f"{template}, op {conditions.op}, {conditions.when or dict(conditions.at) or 'any shape'}"
        if owner := _deciding_class(group[0]):
            notes.append(f"no row for {place}: the class {owner} chooses its configs")
        elif config := _best_for_all(group):
            rows.setdefault(template, {})[conditions] = config
            if conditions.at:  # a row for this point from before the template had `nearest` would come first
                rows[template].pop(conditions._replace(when=_equalities(conditions.at), at=()), None)
        else:
            notes.append(f"no row for {place}: no config works for all the calls that it would match")
    if count := len(groups) - len(notes):
        _replace(path, _format_rows(rows))
    return [*notes, f"{count} row{'' if count == 1 else 's'} written to {path}"]


def _conditions_of(result: Result) -> _Conditions:
    gpu = "" if result.device_type != "cuda" else "cuda" if result.arch.startswith("sm_") else "rocm"
    dtype = result.tensors[0].partition(" ")[0] if result.tensors else ""
    scalars = {name: value for name, value in result.scalars.items() if is_name(name) and _has_a_literal(value)}
    machine = (result.device_type, result.op_name, gpu, result.arch, dtype)
    if _is_a_point(scalars, result.template_name):
        return _Conditions(*machine, "", tuple(scalars.items()))
    return _Conditions(*machine, _equalities(scalars.items()), ())


def _equalities(scalars: Iterable[tuple[str, object]]) -> str:
    return " and ".join(f"{name} == {value!r}" for name, value in scalars)


def _has_a_literal(value: object) -> bool:
    if isinstance(value, str):
        return value.isprintable() and not {"\\", "'"} & set(value)
    return isinstance(value, (int, float)) and math.isfinite(value) and value != -(1 << 63)


def _is_a_point(scalars: dict[str, Any], template: str) -> bool:
    """Whether the template has `nearest`, and a distance from these scalars can be measured."""
    _, nearest, _, _ = _core.heuristics.describe_template(template) or ((), (), "", ())
    return bool(nearest) and all(
        type(scalars.get(name)) in (int, float) and (scalars[name] > 0 or METRICS[metric] != "ratio")
        for name, metric in nearest
    )


def _deciding_class(result: Result) -> str:
    """A row cannot share a key with a class, and cannot know what else than its conditions a class looks at."""
    for record in heuristics.list_template_heuristics():
        template, device, op = record.key
        applies = template == result.template_name and device in (None, result.device_type)
        if applies and op in (None, result.op_name) and record.heuristic.__name__ != "CompiledRows":
            return record.heuristic.__name__
    return ""


def _best_for_all(results: Sequence[Result]) -> dict[str, Any] | None:
    """A row cannot tell apart calls that differ only in their tensors, as by a transposition."""
    first = results[0]
    if all(result.trials[result.best].config == first.trials[first.best].config for result in results):
        return first.trials[first.best].config

    def cost(config: dict[str, Any]) -> float:
        times = (next((t.seconds for t in result.trials if t.config == config), None) for result in results)
        return sum(math.log(time) if time else math.inf for time in times)

    best = min((trial.config for trial in first.trials), key=cost)
    return best if cost(best) < math.inf else None


def _format_rows(rows: _Rows) -> str:
    lines = []
    for template, configs in sorted(rows.items()):
        params = ", ".join(next(iter(configs.values())))
        lines += [f"- template: {_word(template)}", "  tuned: true", f"  params: [{params}]", "  heuristics:"]
        lines += [f"    - {_format_row(conditions, configs[conditions])}" for conditions in sorted(configs, key=_rank)]
    return _HEADER + "".join(f"{line}\n" for line in lines)


def _rank(conditions: _Conditions) -> tuple[object, ...]:
    """A CPU also matches the rows of the lesser levels, so those come later. Numbers sort as numbers."""
    lesser = {"avx2": 1, "baseline": 2}.get(conditions.arch, 0)
    when = re.sub(r"\d+", lambda digits: digits[0].zfill(20), conditions.when or spell_mapping(conditions.at))
    return conditions.device, conditions.op, lesser, conditions.arch, conditions.dtype, bool(conditions.at), when


def _format_row(conditions: _Conditions, config: dict[str, Any]) -> str:
    given = {name: value for name, value in conditions._asdict().items() if value}
    fields = [f"{name}: {spell_mapping(value) if name == 'at' else _word(value)}" for name, value in given.items()]
    return f"{{{', '.join(fields)}, configs: [{format_config(config)}]}}"


def _word(text: str) -> str:
    """In quotes only if YAML needs them."""
    return (
        text
        if re.fullmatch(r"\w+(::\w+)+", text)
        else yaml.safe_dump([text], default_flow_style=True, width=math.inf)[1:-2]
    )


def _replace(path: str, text: str) -> None:
    folder, name = os.path.split(os.path.realpath(path))
    try:
        write_changed(folder, {name: text})
    except InputError as error:
        raise ValueError(str(error)) from None
