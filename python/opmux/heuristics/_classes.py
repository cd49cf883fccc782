"""The base class of heuristics, and the Python classes that stand for C++ ones.

All are plain Python classes, with no metaclass and no `__init__`, so that any order of bases and mixins works.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._core import heuristics as _cpp
from ._inputs import KernelInputs, cpp_half


class Config:
    """Values for the parameters of a kernel template."""

    def __init__(self, kwargs: dict[str, Any]) -> None:
        if not isinstance(kwargs, dict):
            raise TypeError(f"a config must be a dict, not {type(kwargs).__name__}")
        self._kwargs = dict(kwargs)  # a generator may yield one dict again and again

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

    _cpp_class = _cpp.BASE_CLASS

    def should_run(self, inputs: KernelInputs) -> bool:
        return True

    def get_template_configs(self, kernel_inputs: KernelInputs, op_name: str) -> Iterator[Config]:
        """What `_get_template_configs_impl` gives, if `should_run`. Override those two rather than this."""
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


# Both by the address of what they wrap.
_wrapper_classes: dict[int, type[TemplateConfigHeuristics]] = {_cpp.BASE_CLASS_ADDRESS: TemplateConfigHeuristics}
_wrapper_instances: weakref.WeakValueDictionary[int, TemplateConfigHeuristics] = weakref.WeakValueDictionary()


def wrap_class(cpp_class: object, address: int, name: str, own_methods: list[str]) -> type[TemplateConfigHeuristics]:
    """It has only the methods that the C++ class defines itself, and so hides no others of a later mixin."""
    if address in _wrapper_classes:
        return _wrapper_classes[address]
    members = {"_cpp_class": cpp_class, "__module__": "opmux.heuristics", "__doc__": f"The C++ heuristic {name}."}
    wrapper = type(name.partition("<")[0].rpartition("::")[2], (TemplateConfigHeuristics,), members)
    for method in _forwarding_methods(lambda self: _cpp_instance(self, wrapper)):
        if method.__name__ in own_methods:
            setattr(wrapper, method.__name__, method)
    return _wrapper_classes.setdefault(address, wrapper)


def _forwarding_methods(target: Callable[[object], object]) -> list[Callable[..., object]]:
    def should_run(self: object, inputs: KernelInputs) -> bool:
        return _cpp.should_run(target(self), cpp_half(inputs))

    def get_template_configs(self: object, kernel_inputs: KernelInputs, op_name: str) -> Iterator[Config]:
        return map(Config, _cpp.get_template_configs(target(self), cpp_half(kernel_inputs), op_name))

    def _get_template_configs_impl(self: object, kernel_inputs: KernelInputs, op_name: str) -> Iterator[object]:
        return iter(_cpp.get_template_configs_impl(target(self), cpp_half(kernel_inputs), op_name))

    def get_extra_kwargs(self: object, kernel_inputs: KernelInputs, op_name: str) -> dict[str, Any]:
        return _cpp.get_extra_kwargs(target(self), cpp_half(kernel_inputs), op_name)

    def adjust_kernel_inputs(self: object, kernel_inputs: KernelInputs, op_name: str) -> object:
        return _cpp.adjust_kernel_inputs(target(self), cpp_half(kernel_inputs), op_name)

    return [should_run, get_template_configs, _get_template_configs_impl, get_extra_kwargs, adjust_kernel_inputs]


def _cpp_instance(self: object, wrapper: type[TemplateConfigHeuristics]) -> object:
    """Made at its first use, so that a subclass need not call any `__init__`."""
    instances = vars(self).setdefault("_cpp_instances", {})
    if wrapper not in instances:
        # A get_template_configs() in C++ must reach the parts that a subclass replaces.
        calls_back = type(self) is not wrapper and "get_template_configs" in vars(wrapper)
        subclass = weakref.proxy(self) if calls_back else None
        device_type = vars(self).get("_looked_up_device", "")
        instances.setdefault(wrapper, _cpp.create_instance(wrapper._cpp_class, device_type, subclass))
    return instances[wrapper]


def wrap_instance(wrapper: type[TemplateConfigHeuristics], cpp_instance: object, address: int) -> object:
    instance = wrapper()
    vars(instance)["_cpp_instances"] = {wrapper: cpp_instance}
    return _wrapper_instances.setdefault(address, instance)


def cpp_base_of(cls: type) -> type | None:
    """The nearest class that stands for a C++ one, which may be `cls` itself."""
    return next((base for base in cls.__mro__ if "_cpp_class" in vars(base)), None)


def instantiate(cls: type, device_type: str) -> object:
    instance = cls()
    if cpp_base_of(type(instance)) not in (None, TemplateConfigHeuristics):
        vars(instance)["_looked_up_device"] = device_type
    return instance
