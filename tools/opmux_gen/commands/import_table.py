"""`opmux import-table`."""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable

from ..emit.heuristics_yaml import emit_heuristics_yaml
from ..frontend.limits import MAX_ARGUMENTS, MAX_KEY_LENGTH, MAX_SEPARATORS, MAX_YAML_BYTES, YAML_SEPARATORS
from ..importers.tuned_tables import JSON_NEAREST, ROW_FIELDS, Columns, Measurement, read_csv_table, read_json_table
from ..model.diagnostics import Diagnostics, InputError
from ..model.heuristics import METRICS, ParamValue, Row, Template, kind_of


def import_tables(options: argparse.Namespace, diagnostics: Diagnostics) -> str | None:
    """The text of the heuristics file, or None after any error."""
    if not options.template.isprintable() or any(c.isspace() or c in ",*" for c in options.template or " "):
        raise InputError(None, f"--template must be one name, not `{options.template}`")
    measurements, nearest = _read(options, diagnostics)
    _check_numbers(measurements, nearest, diagnostics)
    names = list(dict.fromkeys(name for each in measurements for name in each.at))
    names = options.at or sorted(names, key=nearest.__contains__)
    params = tuple(dict.fromkeys(name for each in measurements for name in each.config))
    if len(params) > MAX_ARGUMENTS:
        place = next(each.location for each in measurements if params[MAX_ARGUMENTS] in each.config)
        raise InputError(place, f"the configs have more parameters than the limit of {MAX_ARGUMENTS}")
    if long := next((name for name in (*params, *names) if len(name) > MAX_KEY_LENGTH), None):
        place = next(each.location for each in measurements if long in each.config or long in each.at)
        raise InputError(place, f"the name `{long[:60]}` is longer than the limit of {MAX_KEY_LENGTH:,} characters")
    if len(names) > MAX_ARGUMENTS:
        raise InputError(None, f"a point has more names than the limit of {MAX_ARGUMENTS}")
    rows: dict[object, Row] = {}
    for each in measurements:
        row = _row(each, options.device, names, params)
        first = rows.setdefault((row.op, row.archs, row.models, row.dtypes, row.at), row)
        if first.configs != row.configs:
            hint = "; name the column that tells them apart in --at" if options.at else ""
            diagnostics.error(row.location, f"this point has another config at {first.location}{hint}")
    template = Template(options.template, params, (), tuple(rows.values()), nearest)
    if diagnostics.has_errors:
        return None
    text = emit_heuristics_yaml(template)
    if len(text.encode()) > MAX_YAML_BYTES or sum(map(text.count, YAML_SEPARATORS)) > MAX_SEPARATORS:
        raise InputError(None, f"{len(rows):,} rows exceed the limits of one YAML file; import them in several parts")
    return text


def _read(options: argparse.Namespace, diagnostics: Diagnostics) -> tuple[list[Measurement], dict[str, str]]:
    are_json = {path.lower().endswith(".json") for path in options.files}
    if len(are_json) > 1:
        raise InputError(None, "the files must be all JSON or all CSV")
    columns = None if True in are_json else _columns(options)
    if not columns and (options.at or options.params or options.nearest or options.column):
        raise InputError(None, "--at, --params, --nearest and --column are for CSV files")
    measurements: list[Measurement] = []
    for path in options.files:
        with diagnostics:
            table = read_csv_table(path, columns, options.device, diagnostics) if columns else None
            measurements += table or read_json_table(path, diagnostics)
    return measurements, dict(columns.nearest if columns else JSON_NEAREST)


def _columns(options: argparse.Namespace) -> Columns:
    if not (options.at and options.params):
        raise InputError(None, "a CSV file needs --at and --params, such as --at M,N,K --params kernelId,splitK")
    named = [*options.at, *options.params]
    for name in named:
        if not (name.isascii() and name.isidentifier()):
            raise InputError(None, f"`{name}` is no identifier; give the column one with --column '{name}=NAME'")
        if named.count(name) > 1:
            raise InputError(None, f"`{name}` is named twice")
    nearest = {name: metric or METRICS[0] for name, _, metric in (each.partition("=") for each in options.nearest)}
    for name, metric in nearest.items():
        if name not in options.at or metric not in METRICS:
            raise InputError(
                None, f"--nearest takes names in --at, each perhaps with ={', ='.join(METRICS)}; not `{name}`"
            )
    renamed = {old: new for old, _, new in (each.rpartition("=") for each in options.column)}
    for old, new in renamed.items():
        if not old or new not in (*named, *ROW_FIELDS):
            message = f"--column takes a column, `=`, and a name in --at or --params or one of {', '.join(ROW_FIELDS)}"
            raise InputError(None, f"{message}; not `{new}`")
    return Columns(options.at, options.params, nearest, renamed)


def _check_numbers(measurements: list[Measurement], nearest: dict[str, str], diagnostics: Diagnostics) -> None:
    """Each name must have one kind of value. The kind that most of them have is taken to be meant."""

    def values_of(each: Measurement) -> Iterable[tuple[str, ParamValue]]:
        return (*each.at.items(), *each.config.items())

    kinds: dict[str, Counter[str]] = defaultdict(lambda: Counter({"a number": 0}))
    for name, value in (pair for each in measurements for pair in values_of(each)):
        kinds[name][kind_of(value)] += 1
    usual_kinds = {name: counts.most_common(1)[0][0] for name, counts in kinds.items()}
    for each in measurements:
        for name, value in values_of(each):
            usual = usual_kinds[name]
            if kind_of(value) != usual:
                diagnostics.error(
                    each.location, f"`{name}` must be {usual}, not {f'`{value}`' if value != '' else 'empty'}"
                )
            elif nearest.get(name) == "ratio" and not isinstance(value, str) and value <= 0:
                diagnostics.error(each.location, f"`{name}` must be more than 0, since its distance is a ratio")


def _row(measurement: Measurement, device: str, names: list[str], params: tuple[str, ...]) -> Row:
    archs, models, dtypes = ((text,) if (text := measurement.fields.get(f)) else () for f in ("arch", "model", "dtype"))
    gpu = measurement.gpu if device == "cuda" else ""
    configs = (tuple(map(measurement.config.get, params)),)
    at = tuple((name, measurement.at.get(name, "")) for name in names)
    op = measurement.fields.get("op", "")
    return Row(measurement.location, "", device, op, gpu, archs, dtypes, None, configs, None, models=models, at=at)
