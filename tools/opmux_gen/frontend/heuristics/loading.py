"""Reads a heuristics file for a running process, which may have its templates already, with their kernels compiled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...model.diagnostics import Diagnostics, InputError
from ...model.heuristics import Config, Row, Template
from .templates import Entry, entries_by_template, read_kernels, read_nearest, read_params, read_rows


class CompiledKernel(NamedTuple):
    name: str
    device: str
    configs: set[Config]


class KnownTemplate(NamedTuple):
    params: tuple[str, ...]
    nearest: dict[str, str]
    gpu: str
    """The vendor of the library that has it. Empty if it comes only from loaded files."""
    kernels: list[CompiledKernel]


_UNKNOWN = KnownTemplate((), {}, "", [])


def read_for_loading(
    path: str,
    find_known: Callable[[str], KnownTemplate | None],
    gpu: str,
    keys: Sequence[str],
    diagnostics: Diagnostics,
) -> list[Template]:
    """`gpu` is opmux's own vendor, and `keys` are the backends that the process has."""
    templates = []
    for name, entries in entries_by_template([path], diagnostics).items():
        with diagnostics:
            known = find_known(name) or _UNKNOWN
            vendor = known.gpu if known.kernels or known.gpu not in ("", "none") else gpu
            _check_kernels(entries, known, vendor, keys, diagnostics)
            template, _ = read_rows(_header(name, entries, known), entries, bool(known.kernels), keys, diagnostics)
            # With no vendor and no kernel, the rows may be for Python kernels on either. Each call's device decides.
            keeps_both = vendor == "none" and not known.kernels
            rows = template.rows if keeps_both else [r._replace(gpu="") for r in template.rows if r.gpu in ("", vendor)]
            for row in rows:
                with diagnostics:
                    _check_row(row, template, known)
            templates.append(template._replace(rows=tuple(rows)))
    return templates


def _header(name: str, entries: list[Entry], known: KnownTemplate) -> Template:
    """The file may leave out what the template has already."""
    params, nearest = read_params(entries) or known.params, read_nearest(entries) or known.nearest

    def difference(field: str, own: object) -> InputError:
        node = next(entry.mapping.values[field] for entry in entries if field in entry.mapping.values)
        spelt = str(own).replace("'", "")
        return InputError(node.location, f"`{field}` differs from the template's, which is {spelt}")

    if known.gpu and known.params and params != known.params:
        raise difference("params", list(known.params))
    if known.nearest and list(nearest.items()) != list(known.nearest.items()):
        raise difference("nearest", known.nearest)
    return Template(name, params, (), (), nearest)


def _check_kernels(
    entries: list[Entry], known: KnownTemplate, gpu: str, keys: Sequence[str], diagnostics: Diagnostics
) -> None:
    """A library's own file can be loaded again, as long as it names the kernels that were compiled."""
    for function, _, is_built in read_kernels(entries, gpu, keys, diagnostics):
        if is_built and all(kernel.name != function.name for kernel in known.kernels):
            message = f"no library that has been imported compiled `{function.name}` for this template"
            diagnostics.error(function.location, message)


def _check_row(row: Row, template: Template, known: KnownTemplate) -> None:
    if row.cpp_class:
        raise InputError(row.cpp_class.location, "only a file that is compiled into a library can name a C++ class")
    for kernel in (kernel for kernel in known.kernels if kernel.configs and row.device in ("", kernel.device)):
        if config := next((config for config in row.configs if config not in kernel.configs), None):
            values = ", ".join(
                f"{name}: {str(value).lower()}" for name, value in zip(template.params, config, strict=True)
            )
            raise InputError(row.location, f"`{kernel.name}` was not compiled for the config {{{values}}}")
