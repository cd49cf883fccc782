"""Reads heuristics files. The entries for one template, in any of the files, add up in order."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from ..model.backend import CUDA, DEVICE_KEYS, KEY_SYNONYMS, ROCM, key_for_vendor
from ..model.diagnostics import Diagnostics, InputError, suggest
from ..model.heuristics import Config, CppName, Heuristics, ParamValue, Row, Template, TemplateKernel
from .fields import ROW, TEMPLATE, VENDORS, read_archs, read_cpp_name
from .limits import MAX_ARGUMENTS
from .syntax.cursor import parse_number
from .yaml.nodes import Mapping, Node, Scalar, suggest_key
from .yaml.reader import file_name, read_yaml

_GPU_HINT = "; the device is `cuda` for both vendors, and `gpu:` picks one"


class _Entry(NamedTuple):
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
    keys = [*DEVICE_KEYS, *(added_keys or ())]
    devices = None if added_keys is None else [key.lower() for key in keys]
    for name, entries in _entries_by_template(paths, diagnostics).items():
        with diagnostics:
            params = _params(entries)
            kernels = _kernels([e.values["kernel"] for e in entries if "kernel" in e.values], gpu, keys, diagnostics)
            reader = _RowReader(params, bool(kernels), devices, diagnostics)
            rows = list(_rows(entries, reader, diagnostics))
            valid = sorted(filter(None, rows), key=lambda row: not row.is_tuned)
            _check_repeats(valid, diagnostics)
            yield Template(name, params, kernels, tuple(valid)), all(rows)


def _entries_by_template(paths: Sequence[str], diagnostics: Diagnostics) -> dict[str, list[_Entry]]:
    entries: dict[str, list[_Entry]] = {}
    for path in dict.fromkeys(paths):
        with diagnostics:
            for node in read_yaml(path, diagnostics).as_list("a heuristics file"):
                with diagnostics:
                    mapping = node.as_mapping("an entry")
                    values = TEMPLATE.read(mapping, diagnostics)
                    if "template" in values:
                        entries.setdefault(values["template"], []).append(_Entry(file_name(path), mapping, values))
    return entries


def _params(entries: list[_Entry]) -> tuple[str, ...]:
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


def _kernels(tables: list[Mapping], gpu: str, keys: list[str], diagnostics: Diagnostics) -> tuple[TemplateKernel, ...]:
    named: dict[str, CppName | None] = {}
    for table in tables:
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


def _rows(entries: list[_Entry], reader: _RowReader, diagnostics: Diagnostics) -> Iterator[Row | None]:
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


class _RowReader:
    """Reads the rows of one template. It remembers what kind of value each parameter has."""

    def __init__(
        self, params: Sequence[str], has_kernel: bool, devices: Collection[str] | None, diagnostics: Diagnostics
    ) -> None:
        self._params = params
        self._has_kernel = has_kernel
        self._devices = devices
        self._diagnostics = diagnostics
        self._first_values: dict[str, tuple[str, Scalar]] = {}

    def read(self, mapping: Mapping, place: str, is_tuned: bool) -> Row | None:
        """Reports each field's mistake, and gives None if there was any."""
        diagnostics, errors_before = self._diagnostics, self._diagnostics.error_count
        values = ROW.read(mapping, diagnostics)
        device, gpu = "", values.get("gpu", "")
        archs: tuple[str, ...] = ()
        with diagnostics:
            device = self._device(values["device"]) if "device" in values else ""
        if gpu and device not in ("", "cuda"):
            diagnostics.error(mapping.values["gpu"].location, f"`gpu` does not apply to the device `{device}`")
        with diagnostics:
            archs = read_archs(values.get("arch", []), device, gpu)
        configs = self._configs(values.get("configs", []))
        if diagnostics.error_count > errors_before:
            return None
        if "class" not in values and not configs:
            raise InputError(mapping.location, "a row needs `configs` or `class`")
        for name in ("arch", "dtype", "when"):
            if "class" in values and name in values:
                message = f"a row with `class` cannot have `{name}`; the class decides"
                raise InputError(mapping.keys[name].location, message)
        conditions = values.get("op", ""), gpu, archs, values.get("dtype", ()), values.get("when")
        return Row(mapping.location, place, device, *conditions, configs, values.get("class"), is_tuned)

    def _device(self, value: Scalar) -> str:
        device = value.text.lower()
        if self._devices is None or device in self._devices:
            return device
        is_gpu = device in ("gpu", *VENDORS)
        hint = _GPU_HINT if is_gpu else suggest(device, self._devices)
        raise InputError(value.location, f"unknown device `{device}`{hint}")

    def _configs(self, items: list[Node]) -> tuple[Config, ...]:
        configs: dict[Config, None] = {}
        for item in items:
            with self._diagnostics:
                config = self._config(item.as_mapping("a config"))
                if config in configs:
                    raise InputError(item.location, "the row has this config already")
                configs[config] = None
        return tuple(configs)

    def _config(self, config: Mapping) -> Config:
        if not self._params:
            raise InputError(config.location, "the template has no `params` for a config to set")
        for name, key in config.keys.items():
            if name not in self._params:
                listing = suggest_key(name, self._params) or f"; the template has {', '.join(self._params)}"
                raise InputError(key.location, f"unknown parameter `{name}`{listing}")
        if missing := [f"`{name}`" for name in self._params if name not in config.keys]:
            raise InputError(config.location, f"the config is missing the parameter {', '.join(missing)}")
        return tuple(self._value(name, config.values[name]) for name in self._params)

    def _value(self, name: str, node: Node) -> ParamValue:
        if not isinstance(node, Scalar) or node.is_null:
            raise node.mismatch(f"`{name}`", "a number, true, false or text")
        value = _typed(node)
        if self._has_kernel and not isinstance(value, int):
            quoted = "" if node.is_plain else " in quotes"
            message = f"`{name}` is a template argument, so it must be an integer, true or false"
            raise InputError(node.location, f"{message}, not {node.describe()}{quoted}")
        kind = "true or false" if isinstance(value, bool) else "text" if isinstance(value, str) else "a number"
        first_kind, first = self._first_values.setdefault(name, (kind, node))
        if kind != first_kind:
            raise InputError(node.location, f"`{name}` is {kind} here, but {first_kind} at {first.location}")
        return value


def _typed(scalar: Scalar) -> ParamValue:
    if not scalar.is_plain:
        return scalar.text
    if scalar.is_bool:
        return scalar.as_bool("a value")
    number = parse_number(scalar.text, scalar)
    return scalar.text if number is None else number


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
                diagnostics.error(row.location, f"the row is repeated; it first stands at {twin.location}")
            elif first is not row and (row.cpp_class or first.cpp_class):
                message = f"a row with `class` must be the only one for its device and op; see {first.location}"
                diagnostics.error(row.location, message)


def _content(row: Row) -> object:
    """The row without what makes no difference: its place, the order of its lists and the spelling of its condition."""
    conditions = frozenset(row.archs), frozenset(row.dtypes), row.when and row.when.expression
    proposal = frozenset(row.configs), row.cpp_class and row.cpp_class.name
    return row.device, row.op, row.gpu, row.is_tuned, conditions, proposal


def _check_kernels_have_configs(template: Template, diagnostics: Diagnostics) -> None:
    for function, device, _ in template.kernels:
        if not any(row.configs and row.device in ("", device) for row in template.rows):
            message = f"no row has `configs` for the device `{device}`, so `{function.name}` would have no instance"
            diagnostics.error(function.location, message)


def _check_tuned_rows(template: Template, diagnostics: Diagnostics) -> None:
    """A tuned row only picks among the author's configs. It must not keep alive one that the author has withdrawn."""
    name, _, kernels, rows = template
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
