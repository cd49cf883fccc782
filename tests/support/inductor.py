"""Inductor's registry of template heuristics, which torch 2.14 moved."""

import importlib.util

if importlib.util.find_spec("torch._inductor.heuristics"):
    from torch._inductor.heuristics import registry
    from torch._inductor.heuristics.template.base import TemplateConfigHeuristics

    STORE = "_HEURISTIC_REGISTRY"
else:
    from torch._inductor.template_heuristics import registry
    from torch._inductor.template_heuristics.base import TemplateConfigHeuristics

    STORE = "_TEMPLATE_HEURISTIC_REGISTRY"

__all__ = ["STORE", "TemplateConfigHeuristics", "registry"]
