"""Reads a library's heuristics files. Entries for one template, in any of them, add up in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.backend import CUDA, DEVICE_KEYS, KEY_SYNONYMS, ROCM, key_for_vendor
from ..model.diagnostics import Diagnostics, InputError, suggest
from ..model.heuristics import CppName, Heuristics, Row, Template, TemplateKernel
from .heuristic_row import RowReader, read_cpp_name, read_name
from .heuristics_checks import check_kernels_have_configs, check_repeats, check_tuned_rows
from .limits import MAX_ARGUMENTS
from .nodes import Mapping, Node
from .text_file import file_name
from .yaml_reader import read_yaml

_FIELDS = ("template", "params", "kernel", "tuned", "heuristics")


class _Entry(NamedTuple):
    file: str
    fields: Mapping
    is_tuned: bool


def read_heuristics(paths: Sequence[str], gpu: str, added_keys: Sequence[str], diagnostics: Diagnostics) -> Heuristics:
    """`added_keys` are the backends that backend files bring."""
    by_template: dict[str, list[_Entry]] = {}
    for path in dict.fromkeys(paths):
        with diagnostics:
            for node in read_yaml(path, diagnostics).as_list("a heuristics file"):
                with diagnostics:
                    fields = node.as_mapping("an entry")
                    fields.check_fields(_FIELDS, diagnostics)
                    name = read_name(fields.require("template", "the entry"), "`template`")
                    entry = _Entry(file_name(path), fields, fields.flag("tuned", False, diagnostics))
                    by_template.setdefault(name, []).append(entry)
    templates = []
    for name, entries in by_template.items():
        with diagnostics:
            templates.append(_template(name, entries, gpu, [*DEVICE_KEYS, *added_keys], diagnostics))
    return Heuristics(tuple(map(file_name, dict.fromkeys(paths))), tuple(templates))


def _template(name: str, entries: list[_Entry], gpu: str, keys: list[str], diagnostics: Diagnostics) -> Template:
    params = _params(entries)
    kernel_fields = [entry.fields.values["kernel"] for entry in entries if "kernel" in entry.fields.values]
    kernels = _kernels(kernel_fields, gpu, keys, diagnostics)
    reader = RowReader(params, bool(kernels), [key.lower() for key in keys], diagnostics)
    rows = list(_rows(entries, reader, diagnostics))
    valid = sorted((row for row in rows if row), key=lambda row: not row.is_tuned)
    check_repeats(valid, diagnostics)
    if len(valid) == len(rows):
        check_kernels_have_configs(kernels, valid, diagnostics)
        check_tuned_rows(name, kernels, valid, diagnostics)
    return Template(name, params, kernels, tuple(row for row in valid if row.gpu in ("", gpu)))


def _params(entries: list[_Entry]) -> tuple[str, ...]:
    """One entry must give them. Another may repeat them."""
    first: tuple[tuple[str, ...], Node] | None = None
    for node in (entry.fields.values["params"] for entry in entries if "params" in entry.fields.values):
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


def _kernels(fields: list[Node], gpu: str, keys: list[str], diagnostics: Diagnostics) -> tuple[TemplateKernel, ...]:
    named: dict[str, CppName | None] = {}
    for field in fields:
        for word, value in field.as_mapping("`kernel`").pairs():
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


def _rows(entries: list[_Entry], reader: RowReader, diagnostics: Diagnostics) -> Iterator[Row | None]:
    """None stands for what could not be read. Each file counts the template's rows from 1."""
    counts: dict[str, int] = {}
    for file, fields, is_tuned in entries:
        for node in fields.require("heuristics", "the entry").as_list("`heuristics`"):
            counts[file] = counts.get(file, 0) + 1
            row = None
            with diagnostics:
                row = reader.read(node, f"{file} row {counts[file]}")
            yield row and row._replace(is_tuned=is_tuned)
