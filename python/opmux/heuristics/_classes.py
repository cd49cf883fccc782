"""The base class of heuristics, and the adapters between Python's heuristic classes and C++'s.

The public classes are plain Python classes, with no metaclass and no `__init__`, so that any order of bases and mixins
works. A Python class reaches C++ inside an adapter, which subclasses a pybind11 class of `_core`. A C++ class reaches
Python as a wrapper: a plain subclass of TemplateConfigHeuristics whose methods forward to a C++ instance.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import _core
from ._inputs import KernelInputs, unwrap_inputs, wrap_inputs


class Config:
    """Values for the parameters of a kernel template."""

    __module__ = "opmux.heuristics"  # so that a pickle names no private module

    def __init__(self, kwargs: dict[str, Any]) -> None:
        if not isinstance(kwargs, dict):
            raise TypeError(f"a config must be a dict, not {type(kwargs).__name__}")
        self._kwargs = dict(kwargs)  # a generator may change one dict and yield it again

    def to_kwargs(self) -> dict[str, Any]:
        return dict(self._kwargs)

    def __eq__(self, other: object) -> bool:
        return self._kwargs == other._kwargs if isinstance(other, Config) else NotImplemented

    def __hash__(self) -> int:
        return hash(frozenset(self._kwargs))

    def __repr__(self) -> str:
        return f"Config({self._kwargs})"


class TemplateConfigHeuristics:
    """Proposes configs for a kernel template, best first. This class proposes none."""

    _cpp_class = _core.heuristics.BASE_CLASS

    def should_run(self, inputs: KernelInputs) -> bool:
        return True

    def get_template_configs(self, kernel_inputs: KernelInputs, op_name: str) -> Iterator[Config]:
        """Yields the configs of `_get_template_configs_impl`, if `should_run`. Override those two rather than this."""
        if self.should_run(kernel_inputs):
            for config in self._get_template_configs_impl(kernel_inputs, op_name):
                yield config if isinstance(config, Config) else Config(config)

    def _get_template_configs_impl(
        self, kernel_inputs: KernelInputs, op_name: str
    ) -> Iterable[dict[str, Any] | Config]:
        return iter(())

    def get_extra_kwargs(self, kernel_inputs: KernelInputs, op_name: str) -> dict[str, Any]:
        """Settings that hold for every config."""
        return {}

    def adjust_kernel_inputs(self, kernel_inputs: KernelInputs, op_name: str) -> KernelInputs:
        return kernel_inputs


# Python heuristics, as C++ sees them. C++ calls these methods through pybind11 trampolines.


class _InstanceAdapter(_core.heuristics.Heuristic):
    def __init__(self, instance: Any) -> None:
        super().__init__()
        self.instance = instance

    def should_run(self, inputs: _core.heuristics.KernelInputs) -> bool:
        return bool(self.instance.should_run(wrap_inputs(inputs)))

    def get_template_configs(self, inputs: _core.heuristics.KernelInputs, op: str) -> list[Any]:
        return list(self.instance.get_template_configs(wrap_inputs(inputs), op))

    def _get_template_configs_impl(self, inputs: _core.heuristics.KernelInputs, op: str) -> list[Any]:
        return list(self.instance._get_template_configs_impl(wrap_inputs(inputs), op))

    def get_extra_kwargs(self, inputs: _core.heuristics.KernelInputs, op: str) -> Any:
        return self.instance.get_extra_kwargs(wrap_inputs(inputs), op)

    def adjust_kernel_inputs(self, inputs: _core.heuristics.KernelInputs, op: str) -> _core.heuristics.KernelInputs:
        return unwrap_inputs(self.instance.adjust_kernel_inputs(wrap_inputs(inputs), op))


class _ClassAdapter(_core.heuristics.HeuristicClass):
    def __init__(self, cls: type) -> None:
        super().__init__(cls, _cpp_base(cls))
        self.cls = cls

    def create(self, device_type: str) -> _InstanceAdapter:
        instance = self.cls()
        if _cpp_base(type(instance)) not in (None, TemplateConfigHeuristics._cpp_class):
            vars(instance)["_looked_up_device"] = device_type  # for _cpp_instance()
        return _InstanceAdapter(instance)


def _cpp_base(cls: type) -> _core.heuristics.HeuristicClass | None:
    """The nearest C++ class among the bases. getattr() would also ask the metaclass."""
    return next((vars(base)["_cpp_class"] for base in cls.__mro__ if "_cpp_class" in vars(base)), None)


def unwrap_class(cls: type) -> _core.heuristics.HeuristicClass:
    """A wrapper gives its C++ class back, so that C++ can call that without the GIL."""
    return vars(cls).get("_cpp_class") or _ClassAdapter(cls)


# C++ heuristics, as Python sees them.

_wrappers: dict[_core.heuristics.HeuristicClass, type[TemplateConfigHeuristics]] = {
    TemplateConfigHeuristics._cpp_class: TemplateConfigHeuristics
}


def wrap_class(native: _core.heuristics.HeuristicClass) -> type[TemplateConfigHeuristics]:
    """A wrapper has only the methods that its C++ class overrides, so that it hides no others of a later mixin."""
    if isinstance(native, _ClassAdapter):
        return native.cls
    if native in _wrappers:
        return _wrappers[native]
    name = native.name()
    members = {"_cpp_class": native, "__module__": "opmux.heuristics", "__doc__": f"The C++ heuristic {name}."}
    wrapper = type(name.partition("<")[0].rpartition("::")[2], (TemplateConfigHeuristics,), members)
    for method in _forwarding_methods(wrapper):
        if method.__name__ in native.own_methods():
            setattr(wrapper, method.__name__, method)
    return _wrappers.setdefault(native, wrapper)


def wrap_instance(native: _core.heuristics.Heuristic) -> Any:
    """A C++ instance has one wrapper at a time."""
    if isinstance(native, _InstanceAdapter):
        return native.instance
    instance = native.wrapper() if hasattr(native, "wrapper") else None
    if instance is None:
        instance = wrap_class(native.heuristic_class())()
        vars(instance)["_cpp_instances"] = {type(instance): native}
        native.wrapper = weakref.ref(instance)
    return instance


def _forwarding_methods(wrapper: type[TemplateConfigHeuristics]) -> list[Callable[..., object]]:
    def should_run(self: object, inputs: KernelInputs) -> bool:
        return _cpp_instance(self, wrapper).should_run(unwrap_inputs(inputs))

    def get_template_configs(self: object, kernel_inputs: KernelInputs, op_name: str) -> Iterator[Config]:
        return map(Config, _cpp_instance(self, wrapper).get_template_configs(unwrap_inputs(kernel_inputs), op_name))

    def _get_template_configs_impl(self: object, kernel_inputs: KernelInputs, op_name: str) -> Iterator[object]:
        return iter(_cpp_instance(self, wrapper)._get_template_configs_impl(unwrap_inputs(kernel_inputs), op_name))

    def get_extra_kwargs(self: object, kernel_inputs: KernelInputs, op_name: str) -> dict[str, Any]:
        return _cpp_instance(self, wrapper).get_extra_kwargs(unwrap_inputs(kernel_inputs), op_name)

    def adjust_kernel_inputs(self: object, kernel_inputs: KernelInputs, op_name: str) -> KernelInputs:
        return wrap_inputs(_cpp_instance(self, wrapper).adjust_kernel_inputs(unwrap_inputs(kernel_inputs), op_name))

    return [should_run, get_template_configs, _get_template_configs_impl, get_extra_kwargs, adjust_kernel_inputs]


def _cpp_instance(self: object, wrapper: type[TemplateConfigHeuristics]) -> _core.heuristics.Heuristic:
    """The C++ instance behind one of the bases of `self`. It is made lazily, so that no `__init__` has to run."""
    instances: dict[type, _core.heuristics.Heuristic] = vars(self).setdefault("_cpp_instances", {})
    if wrapper not in instances:
        native = wrapper._cpp_class.create(vars(self).get("_looked_up_device", ""))
        # A get_template_configs() in C++ must call the methods that a Python subclass overrides.
        if type(self) is not wrapper and "get_template_configs" in vars(wrapper):
            native.set_subclass(_InstanceAdapter(weakref.proxy(self)))
        instances.setdefault(wrapper, native)
    return instances[wrapper]
