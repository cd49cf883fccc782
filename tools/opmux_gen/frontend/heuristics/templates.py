"""Reads heuristics files. The entries for one template, in any of the files, add up in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from ...model.backend import CUDA, DEVICE_KEYS, KEY_SYNONYMS, ROCM, key_for_vendor
from ...model.diagnostics import Diagnostics, InputError, suggest
from ...model.heuristics import Config, CppName, Heuristics, Row, Template, TemplateKernel
from ..fields import TEMPLATE, read_cpp_name
from ..limits import MAX_ARGUMENTS
from ..yaml.nodes import Mapping, Node
from ..yaml.reader import file_name, read_yaml
from .rows import RowReader


class Entry(NamedTuple):
    file: str
    mapping: Mapping
    values: dict[str, Any]


def read_heuristics(paths: Sequence[str], gpu: str, added_keys: Sequence[str], diagnostics: Diagnostics) -> Heuristics:
    """All the files of a library, for one GPU vendor. `added_keys` are the backends that backend files bring."""
    templates = []
    for template, is_whole in _read_templates(paths, gpu, added_keys, diagnostics):
        if is_whole:  # a row that could not be read may be the one that these checks look for
            _check_kernels_have_configs(template, diagnostics)
            _check_tuned_rows(template, diagnostics)
        templates.append(template._replace(rows=tuple(row for row in template.rows if row.gpu in ("", gpu))))
    return Heuristics(tuple(map(file_name, dict.fromkeys(paths))), tuple(templates))


def read_one_file(path: str, diagnostics: Diagnostics) -> list[Template]:
    """The rows for both GPU vendors and for any device, without the checks that need the rest of the library."""
    return [template for template, _ in _read_templates([path], "none", None, diagnostics)]


def _read_templates(
    paths: Sequence[str], gpu: str, added_keys: Sequence[str] | None, diagnostics: Diagnostics
) -> Iterator[tuple[Template, bool]]:
    """Each template, and whether all its rows could be read. Without `added_keys`, a row may name any device."""
    for name, entries in entries_by_template(paths, diagnostics).items():
        with diagnostics:
            kernels = read_kernels(entries, gpu, added_keys or (), diagnostics)
            header = Template(name, read_params(entries), kernels, (), read_nearest(entries))
            yield read_rows(header, entries, bool(kernels), added_keys, diagnostics)


def read_rows(
    header: Template, entries: list[Entry], has_kernel: bool, added_keys: Sequence[str] | None, diagnostics: Diagnostics
) -> tuple[Template, bool]:
    """The template with its rows, and whether all of them could be read."""
    devices = None if added_keys is None else [key.lower() for key in (*DEVICE_KEYS, *added_keys)]
    rows = list(_rows(entries, RowReader(header, has_kernel, devices, diagnostics), diagnostics))
    valid = sorted(filter(None, rows), key=lambda row: not row.is_tuned)
    _check_repeats(valid, diagnostics)
    if all(rows):
        _check_nearest(header, entries, valid, diagnostics)
    return header._replace(rows=tuple(valid)), all(rows)


def entries_by_template(paths: Sequence[str], diagnostics: Diagnostics) -> dict[str, list[Entry]]:
    entries: dict[str, list[Entry]] = {}
    for path in dict.fromkeys(paths):
        with diagnostics:
            for node in read_yaml(path, diagnostics).as_list("a heuristics file"):
                with diagnostics:
                    mapping = node.as_mapping("an entry")
                    values = TEMPLATE.read(mapping, diagnostics)
                    if "template" in values:
                        entries.setdefault(values["template"], []).append(Entry(file_name(path), mapping, values))
    return entries


def read_params(entries: list[Entry]) -> tuple[str, ...]:
    """One entry must give them. Another may repeat them."""
    first: tuple[tuple[str, ...], Node] | None = None
    for node in (entry.mapping.values["params"] for entry in entries if "params" in entry.mapping.values):
        names: list[str] = []
        for word in node.as_words("`params`"):
            if word.as_identifier("a parameter") in names:
                raise InputError(word.location, f"the parameter `{word.text}` is repeated")
            if len(names) == MAX_ARGUMENTS:
                raise InputError(word.location, f"more parameters than the limit of {MAX_ARGUMENTS}")
            names.append(word.text)
        first = first or (tuple(names), node)
        if tuple(names) != first[0]:
            raise InputError(node.location, f"`params` differs from the template's at {first[1].location}")
    return first[0] if first else ()


def read_nearest(entries: list[Entry]) -> dict[str, str]:
    """One entry may give it. Another may repeat it."""
    given = [(e.mapping.values["nearest"], e.values["nearest"]) for e in entries if "nearest" in e.values]
    metrics = [{word.text: metric for word, metric in pairs} for _, pairs in given]
    for (node, _), own in zip(given, metrics, strict=True):
        if list(own.items()) != list(metrics[0].items()):
            raise InputError(node.location, f"`nearest` differs from the template's at {given[0][0].location}")
    return metrics[0] if metrics else {}


def read_kernels(
    entries: list[Entry], gpu: str, added_keys: Sequence[str], diagnostics: Diagnostics
) -> tuple[TemplateKernel, ...]:
    keys = [*DEVICE_KEYS, *added_keys]
    named: dict[str, CppName | None] = {}
    for table in (entry.values["kernel"] for entry in entries if "kernel" in entry.values):
        for word, value in table.pairs():
            with diagnostics:
                key = KEY_SYNONYMS.get(word.text, word.text)
                if key != ROCM and key not in keys:
                    raise InputError(word.location, f"unknown backend `{key}`{suggest(key, [*keys, ROCM])}")
                if key in named:
                    raise InputError(word.location, f"the template has a kernel for `{key}` already")
                named[key] = None if key == ROCM and value.is_null else read_cpp_name(value, "a kernel's name")
    gpu_function = named.get(key_for_vendor(CUDA, gpu, named))
    kernels: dict[tuple[str, str], TemplateKernel] = {}
    for key, function in named.items():
        if function:
            is_gpu = key in (CUDA, ROCM)
            is_built = not is_gpu or (gpu_function is not None and gpu_function.name == function.name)
            kernel = TemplateKernel(function, "cuda" if is_gpu else key.lower(), is_built)
            kernels.setdefault((function.name, kernel.device), kernel)
    return tuple(kernels.values())


def _rows(entries: list[Entry], reader: RowReader, diagnostics: Diagnostics) -> Iterator[Row | None]:
    """None stands for what could not be read. Each file counts the template's rows from 1."""
    counts: dict[str, int] = {}
    for file, _, values in entries:
        if "heuristics" not in values:
            yield None
        for node in values.get("heuristics", ()):
            counts[file] = counts.get(file, 0) + 1
            row = None
            with diagnostics:
                row = reader.read(node.as_mapping("a row"), f"{file} row {counts[file]}", values.get("tuned", False))
            yield row


# Checks of a template's rows against one another, and against its kernels


def _check_repeats(rows: list[Row], diagnostics: Diagnostics) -> None:
    """Two rows clash only if one build would hold both, whichever vendor it is for."""
    for vendor in ("cuda", "rocm"):
        by_content: dict[object, Row] = {}
        by_key: dict[tuple[str, str], Row] = {}
        for row in (row for row in rows if row.gpu in ("", vendor)):
            twin = by_content.setdefault(_content(row), row)
            first = by_key.setdefault((row.device, row.op), row)
            if twin is not row:
                problem = (
                    "another row has this point, and only one could be chosen" if row.at else "the row is repeated"
                )
                diagnostics.error(row.location, f"{problem}; it first stands at {twin.location}")
            elif first is not row and (row.cpp_class or first.cpp_class):
                message = f"a row with `class` must be the only one for its device and op; see {first.location}"
                diagnostics.error(row.location, message)


def _content(row: Row) -> object:
    """The row without what makes no difference: its place, the order of its lists and the spelling of its condition."""
    models = frozenset(model.lower().replace(" ", "_") for model in row.models)
    conditions = frozenset(row.archs), models, frozenset(row.dtypes), row.when and row.when.expression
    proposal = frozenset(row.at) or (frozenset(row.configs), row.cpp_class and row.cpp_class.name)
    return row.device, row.op, row.gpu, row.is_tuned, conditions, proposal


def _check_nearest(header: Template, entries: list[Entry], rows: list[Row], diagnostics: Diagnostics) -> None:
    """A template with no `at` at all has `nearest` for the tuner, and only a call can tell which scalars there are."""
    points = [row for row in rows if row.at]
    names = dict.fromkeys(name for row in points for name, _ in row.at)
    # A loaded file may have its `nearest` from the template.
    places = {word.text: word.location for entry in entries[::-1] for word, _ in entry.values.get("nearest", ())}
    for name in (name for name in header.nearest if points and name not in names):
        message = f"no row's `at` has `{name}`, which is in `nearest`{suggest(name, names)}"
        diagnostics.error(places.get(name, points[0].location), message)


def _check_kernels_have_configs(template: Template, diagnostics: Diagnostics) -> None:
    for function, device, _ in template.kernels:
        if not any(row.configs and row.device in ("", device) for row in template.rows):
            message = f"no row has `configs` for the device `{device}`, so `{function.name}` would have no instance"
            diagnostics.error(function.location, message)


def _check_tuned_rows(template: Template, diagnostics: Diagnostics) -> None:
    """A tuned row only picks among the author's configs. It must not keep alive one that the author has withdrawn."""
    name, kernels, rows = template.name, template.kernels, template.rows
    own = [row for row in rows if not row.is_tuned]

    @cache
    def offered(device: str, gpu: str) -> set[Config]:
        peers = (row for row in own if row.device in ("", device) and (not row.gpu or gpu in ("", row.gpu)))
        return {config for row in peers for config in row.configs}

    for row in (row for row in rows if row.is_tuned):
        if not any(kernel.device == row.device for kernel in kernels):
            problem = f"`{name}` has no kernel for the device `{row.device or '*'}`"
        elif not set(row.configs) <= offered(row.device, row.gpu):
            problem = f"no other row of `{name}` has its config"
        else:
            continue
        diagnostics.error(row.location, f"the tuned row names no compiled kernel: {problem}; remove the row")
