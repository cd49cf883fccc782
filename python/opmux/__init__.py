"""Operators described once in YAML, called on NumPy, torch or any DLPack array.

Calls run entirely in the compiled module `_core`. `_ops` gives its operators their Python names, and `_dispatcher`
wraps its queries and registrations. The subpackages `heuristics`, `tuning`, `torch`, `jax` and `_load` each hold one
feature.
"""

from . import version
from ._core import Error, Tensor, empty, from_dlpack
from ._ops import ops
from .version import __version__

__all__ = [
    "Error",
    "Tensor",
    "__version__",
    "dispatch_table",
    "empty",
    "from_dlpack",
    "heuristics",
    "list_operators",
    "load",
    "load_inline",
    "ops",
    "override_kernel",
    "record",
    "register_kernel",
    "tuning",
    "version",
]

TYPE_CHECKING = False  # importing typing would double the time of `import opmux`
if TYPE_CHECKING:
    from . import heuristics, tuning
    from . import jax as jax
    from . import torch as torch
    from ._dispatcher import dispatch_table, list_operators, override_kernel, record, register_kernel
    from ._load import load, load_inline
else:
    # Calling an operator needs none of these, so they are imported at their first use.
    _MODULES = ("heuristics", "jax", "stdops", "torch", "tuning")
    _FUNCTIONS = {
        **dict.fromkeys(("dispatch_table", "list_operators", "override_kernel"), "_dispatcher"),
        **dict.fromkeys(("record", "register_kernel"), "_dispatcher"),
        **dict.fromkeys(("load", "load_inline"), "_load"),
    }

    def _submodule(name: str) -> object:
        return __import__(name, globals(), level=1)  # importlib is not loaded yet

    def __getattr__(name: str) -> object:
        if name in _FUNCTIONS:
            return globals().setdefault(name, getattr(_submodule(_FUNCTIONS[name]), name))
        try:
            if name in _MODULES:
                return _submodule(name)
        except ModuleNotFoundError as error:
            if error.name != "opmux.stdops":  # the copy of this package in a build tree has no stdops
                raise
        raise AttributeError(f"module 'opmux' has no attribute {name!r}")

    def __dir__() -> list[str]:
        """Leaves out the frameworks and stdops, so that a tool that reads every attribute does not import them."""
        return list({*globals(), *__all__})


del TYPE_CHECKING
