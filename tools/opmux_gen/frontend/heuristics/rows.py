"""Reads the rows of one template."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ...model.diagnostics import Diagnostics, InputError, suggest
from ...model.heuristics import Config, ParamValue, Row, Template, kind_of
from ..fields import ROW, VENDORS, read_archs
from ..limits import MAX_ARGUMENTS
from ..syntax.cursor import parse_number
from ..yaml.nodes import Mapping, Node, Scalar, suggest_key

_GPU_HINT = "; the device is `cuda` for both vendors, and `gpu:` picks one"


class RowReader:
    """It remembers what kind of value each parameter, and each name in `at`, has."""

    def __init__(
        self, header: Template, has_kernel: bool, devices: Collection[str] | None, diagnostics: Diagnostics
    ) -> None:
        self._params = header.params
        self._nearest = header.nearest
        self._has_kernel = has_kernel
        self._devices = devices
        self._diagnostics = diagnostics
        self._value = _remembering(self._read_parameter)
        self._coordinate = _remembering(self._read_coordinate)
        self._first_values: dict[str, tuple[str, Node]] = {}
        self._first_coordinates: dict[str, tuple[str, Node]] = {}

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
        at: tuple[tuple[str, ParamValue], ...] = ()
        with diagnostics:
            at = self._point(values["at"]) if "at" in values else ()
        configs = self._configs(values.get("configs", []), may_omit="at" in values and not self._has_kernel)
        if diagnostics.error_count > errors_before:
            return None
        if "class" not in values and not configs:
            raise InputError(mapping.location, "a row needs `configs` or `class`")
        for name in ("arch", "model", "dtype", "when", "at"):
            if "class" in values and name in values:
                message = f"a row with `class` cannot have `{name}`; the class decides"
                raise InputError(mapping.keys[name].location, message)
        conditions = values.get("op", ""), gpu, archs, values.get("dtype", ()), values.get("when")
        row = Row(mapping.location, place, device, *conditions, configs, values.get("class"), is_tuned)
        return row._replace(models=values.get("model", ()), at=at)

    def _point(self, point: Mapping) -> tuple[tuple[str, ParamValue], ...]:
        if not point.keys:
            raise InputError(point.location, "`at` is empty; leave it out to mean any")
        if len(point.keys) > MAX_ARGUMENTS:
            raise InputError(point.location, f"`at` has more names than the limit of {MAX_ARGUMENTS}")
        return tuple(
            (key.as_identifier("a name in `at`"), self._coordinate(key.text, node)) for key, node in point.pairs()
        )

    def _read_coordinate(self, name: str, node: Node) -> ParamValue:
        value = _read_value(name, node)
        if name in self._nearest:
            if isinstance(value, bool | str):
                raise node.mismatch(f"`{name}`, which is in `nearest`,", "a number")
            if value <= 0 and self._nearest[name] == "ratio":
                raise node.mismatch(f"`{name}`, whose distance is a ratio,", "more than 0")
        elif value != "":  # the empty text stands for a scalar that the call lacks
            self._check_kind(f"`{name}`", value, node, self._first_coordinates)
        return value

    def _device(self, value: Scalar) -> str:
        device = value.text.lower()
        if self._devices is None or device in self._devices:
            return device
        is_gpu = device in ("gpu", *VENDORS)
        hint = _GPU_HINT if is_gpu else suggest(device, self._devices)
        raise InputError(value.location, f"unknown device `{device}`{hint}")

    def _configs(self, items: list[Node], may_omit: bool) -> tuple[Config, ...]:
        configs: dict[Config, None] = {}
        for item in items:
            with self._diagnostics:
                config = self._config(item.as_mapping("a config"), may_omit)
                if config in configs:
                    raise InputError(item.location, "the row has this config already")
                configs[config] = None
        return tuple(configs)

    def _config(self, config: Mapping, may_omit: bool) -> Config:
        if not self._params:
            raise InputError(config.location, "the template has no `params` for a config to set")
        for name, key in config.keys.items():
            if name not in self._params:
                listing = suggest_key(name, self._params) or f"; the template has {', '.join(self._params)}"
                raise InputError(key.location, f"unknown parameter `{name}`{listing}")
        missing = [f"`{name}`" for name in self._params if name not in config.keys]
        if missing and not (may_omit and config.keys):
            raise InputError(config.location, f"the config is missing the parameter {', '.join(missing)}")
        return tuple(self._value(name, config.values[name]) if name in config.keys else None for name in self._params)

    def _read_parameter(self, name: str, node: Node) -> ParamValue:
        value = _read_value(name, node)
        if self._has_kernel and not isinstance(value, int):
            quoted = " in quotes" if isinstance(node, Scalar) and not node.is_plain else ""
            message = f"`{name}` is a template argument, so it must be an integer, true or false"
            raise InputError(node.location, f"{message}, not {node.describe()}{quoted}")
        self._check_kind(f"`{name}`", value, node, self._first_values)
        return value

    @staticmethod
    def _check_kind(what: str, value: ParamValue, node: Node, firsts: dict[str, tuple[str, Node]]) -> None:
        kind = kind_of(value)
        first_kind, first = firsts.setdefault(what, (kind, node))
        if kind != first_kind:
            raise InputError(node.location, f"{what} is {kind} here, but {first_kind} at {first.location}")


def _remembering(read: Callable[[str, Node], ParamValue]) -> Callable[[str, Node], ParamValue]:
    """A table of thousands of rows has few distinct values, so each is read and checked once."""
    known: dict[tuple[str, str, bool], ParamValue] = {}

    def value_of(name: str, node: Node) -> ParamValue:
        if not isinstance(node, Scalar):
            return read(name, node)
        if (key := (name, node.text, node.is_plain)) not in known:
            known[key] = read(name, node)
        return known[key]

    return value_of


def _read_value(name: str, scalar: Node) -> ParamValue:
    if not isinstance(scalar, Scalar) or scalar.is_null:
        raise scalar.mismatch(f"`{name}`", "a number, true, false or text")
    if not scalar.is_plain:
        return scalar.text
    if scalar.is_bool:
        return scalar.as_bool("a value")
    number = parse_number(scalar.text, scalar)
    return scalar.text if number is None else number
