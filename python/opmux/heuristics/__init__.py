"""The process's registry of template heuristics, which C++ shares. It has the interface of PyTorch Inductor's.

The registry is in libopmux, and csrc/python/heuristics.cpp binds it. `_registry` checks arguments and calls it.
`_classes` and `_inputs` hold the public classes, and convert them to and from the C++ ones. `_loading` adds files.
"""

from ._classes import Config, TemplateConfigHeuristics
from ._inputs import KernelInputs
from ._loading import load
from ._registry import (
    clear_registry,
    explain,
    get_registered_heuristic_class,
    get_template_heuristic,
    list_template_heuristics,
    override_template_heuristics,
    register_template_heuristic,
    snapshot_registry,
)

__all__ = [
    "Config",
    "KernelInputs",
    "TemplateConfigHeuristics",
    "clear_registry",
    "explain",
    "get_registered_heuristic_class",
    "get_template_heuristic",
    "list_template_heuristics",
    "load",
    "override_template_heuristics",
    "register_template_heuristic",
    "snapshot_registry",
]
