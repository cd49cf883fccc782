"""Reads one row of a heuristics file."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from ..model.condition import Constant
from ..model.diagnostics import Diagnostics, InputError, suggest
from ..model.heuristics import Condition, Config, CppName, ParamValue, Row
from .condition_parser import parse_condition
from .dtype_names import read_dtype
from .nodes import Mapping, Node, Scalar, suggest_key
from .numbers import parse_number

T = TypeVar("T")

_FIELDS = ("device", "op", "gpu", "arch", "dtype", "when", "configs", "class")
_VENDORS = {"cuda": "cuda", "rocm": "rocm", "hip": "rocm"}
_GPU_HINT = "; the device is `cuda` for both vendors, and `gpu:` picks one"
_CPU_ARCHS = ("baseline", "avx2", "avx512", "neon")
_GPU_ARCHS = {"cuda": (re.compile(r"sm_[0-9]+"), "sm_90"), "rocm": (re.compile(r"gfx[0-9a-f]+"), "gfx942")}


class RowReader:
    """For the rows of one template. It remembers what kind of value each parameter has."""

    def __init__(
        self, params: Sequence[str], has_kernel: bool, devices: Collection[str], diagnostics: Diagnostics
    ) -> None:
        self._params = params
        self._has_kernel = has_kernel
        self._devices = devices
        self._diagnostics = diagnostics
        self._first_values: dict[str, tuple[str, Scalar]] = {}
        self._failed = False

    def read(self, node: Node, place: str) -> Row | None:
        """Reports each field's mistake, and gives None if there was any."""
        entry = node.as_mapping("a row")
        entry.check_fields(_FIELDS, self._diagnostics)
        self._failed = any(name not in _FIELDS for name in entry.keys)
        device = self._field(entry, "device", "", self._device)
        gpu = self._field(entry, "gpu", "", lambda value: _vendor(value, device))
        row = Row(
            entry.location,
            place,
            device,
            self._field(entry, "op", "", lambda value: read_name(value, "`op`")),
            gpu,
            self._field(entry, "arch", (), lambda value: _archs(value, device, gpu)),
            self._field(entry, "dtype", (), _dtypes),
            self._field(entry, "when", None, _condition),
            self._field(entry, "configs", (), self._configs),
            self._field(entry, "class", None, lambda value: read_cpp_name(value, "`class`")),
        )
        if self._failed:
            return None
        _check_purpose(row, entry)
        return row

    def _field(self, entry: Mapping, name: str, default: T, read: Callable[[Node], T]) -> T:
        value = entry.values.get(name)
        if value is None or (value.is_null and name != "when"):
            return default
        with self._diagnostics:
            return read(value)
        self._failed = True
        return default

    def _device(self, value: Node) -> str:
        device = value.as_scalar("`device`").text.lower()
        if device in self._devices:
            return device
        is_gpu = device in ("gpu", *_VENDORS)
        hint = _GPU_HINT if is_gpu else suggest(device, self._devices)
        raise InputError(value.location, f"unknown device `{device}`{hint}")

    def _configs(self, value: Node) -> tuple[Config, ...]:
        items = value.as_list("`configs`")
        configs: dict[Config, None] = {}
        for item in items:
            with self._diagnostics:
                config = self._config(item.as_mapping("a config"))
                if config in configs:
                    raise InputError(item.location, "the row has this config already")
                configs[config] = None
        self._failed |= len(configs) != len(items)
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


def read_name(value: Node, what: str) -> str:
    text = value.as_scalar(what).text
    if not text or not text.isprintable() or re.search(r"[\s,*]", text):
        hint = "; leave it out to mean any" if text == "*" and what == "`op`" else ""
        raise InputError(value.location, f"{what} must be one name, not `{text[:60]}`{hint}")
    return text


def read_cpp_name(value: Node, what: str) -> CppName:
    return CppName(value.as_scalar(what).as_identifier(what), value.location)


def _typed(scalar: Scalar) -> ParamValue:
    if not scalar.is_plain:
        return scalar.text
    if scalar.is_bool:
        return scalar.as_bool("a value")
    number = parse_number(scalar.text, scalar)
    return scalar.text if number is None else number


def _vendor(value: Node, device: str) -> str:
    vendor = _VENDORS.get(value.as_scalar("`gpu`").text.lower())
    if vendor is None:
        raise value.mismatch("`gpu`", "cuda or rocm")
    if device not in ("", "cuda"):
        raise InputError(value.location, f"`gpu` does not apply to the device `{device}`")
    return vendor


def _words(value: Node, what: str) -> list[Scalar]:
    words = value.as_words(what)
    if not words:
        raise InputError(value.location, f"{what} is empty, so the row would never match; leave it out to mean any")
    return words


def _archs(value: Node, device: str, gpu: str) -> tuple[str, ...]:
    """Other backends name their architectures as they please."""
    words = _words(value, "`arch`")
    families = [family for vendor, family in _GPU_ARCHS.items() if gpu in ("", vendor)]
    for word in words:
        if not word.text.isprintable():
            raise word.mismatch("an arch", "one name")
        if device == "cpu" and word.text not in _CPU_ARCHS:
            raise InputError(word.location, f"unknown CPU arch `{word.text}`; there are {', '.join(_CPU_ARCHS)}")
        if device == "cuda" and not any(pattern.fullmatch(word.text) for pattern, _ in families):
            examples = " or ".join(example for _, example in families)
            message = f"no {gpu or 'cuda'} device has the arch `{word.text}`; write it like {examples}"
            raise InputError(word.location, message)
    return tuple(dict.fromkeys(word.text for word in words))


def _dtypes(value: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(read_dtype, _words(value, "`dtype`"))))


def _condition(value: Node) -> Condition:
    scalar = value.as_scalar("`when`")
    if scalar.is_plain and scalar.is_bool:
        truth = scalar.as_bool("`when`")
        return Condition(str(truth).lower(), Constant(truth))
    return Condition(" ".join(scalar.text.split()), parse_condition(scalar))


def _check_purpose(row: Row, entry: Mapping) -> None:
    if not row.cpp_class and not row.configs:
        raise InputError(row.location, "a row needs `configs` or `class`")
    for name, given in (("arch", row.archs), ("dtype", row.dtypes), ("when", row.when)):
        if row.cpp_class and given:
            raise InputError(entry.keys[name].location, f"a row with `class` cannot have `{name}`; the class decides")
