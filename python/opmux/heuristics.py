"""The process's registry of template heuristics, which C++ shares. It has the interface of PyTorch Inductor's."""

from ._heuristic_classes import Config, TemplateConfigHeuristics
from ._heuristic_queries import explain, list_template_heuristics
from ._heuristic_registry import (
    clear_registry,
    get_registered_heuristic_class,
    get_template_heuristic,
    override_template_heuristics,
    register_template_heuristic,
    snapshot_registry,
)
from ._kernel_inputs import KernelInputs

__all__ = [
    "Config",
    "KernelInputs",
    "TemplateConfigHeuristics",
    "clear_registry",
    "explain",
    "get_registered_heuristic_class",
    "get_template_heuristic",
    "list_template_heuristics",
    "override_template_heuristics",
    "register_template_heuristic",
    "snapshot_registry",
]
