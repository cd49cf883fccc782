"""Operators described once in YAML, called on NumPy, torch or any DLPack array."""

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
    from . import torch as torch
    from ._dispatcher import dispatch_table, list_operators, override_kernel, register_kernel
    from ._recording import record
else:
    # What a call of an operator does not need is imported at its first use.
    _MODULES = ("heuristics", "stdops", "torch", "tuning")
    _HOMES = dict.fromkeys(("dispatch_table", "list_operators", "override_kernel", "register_kernel"), "_dispatcher")
    _HOMES["record"] = "_recording"

    def _submodule(name: str) -> object:
        return __import__(name, globals(), level=1)  # importlib is not loaded yet

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return globals().setdefault(name, getattr(_submodule(_HOMES[name]), name))
        try:
            if name in _MODULES:
                return _submodule(name)
        except ModuleNotFoundError as error:
            if error.name != "opmux.stdops":  # which a staged copy lacks
                raise
        raise AttributeError(f"module 'opmux' has no attribute {name!r}")

    def __dir__() -> list[str]:
        """Without torch and stdops, which a tool that reads every attribute must not import."""
        return list({*globals(), *__all__})


del TYPE_CHECKING
