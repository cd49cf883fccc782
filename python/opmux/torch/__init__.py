"""Makes a library's operators PyTorch's own, so that autograd, torch.compile and torch.export see them.

The kernels that torch calls are in C++, in csrc/torch. This package defines the operators (_register), and holds what
only Python can tell torch: their shapes (_fakes), their gradients and batching rules (_autograd,
_transforms), how the compiler is to treat them
(_compiler, _inductor), and how a direct call becomes a call of torch.ops (_calls).

An operator may have two hidden forms, which csrc/torch/schema.h describes. The "void" form is an in-place or `out`
operator that returns nothing, for functionalized graphs. The "twin" is the form that Inductor's generated code calls.
"""

import re as _re
from types import ModuleType as _ModuleType

import torch as _torch

from .. import _core

__all__ = ["register"]

_IS_SUPPORTED = tuple(map(int, _re.findall(r"\d+", _torch.__version__)[:2])) >= _core.torch.OLDEST_RELEASE
if _IS_SUPPORTED:
    from . import _register


def register(module: _ModuleType, *, namespace: str | None = None) -> None:
    """Adds each operator of a generated module to `torch.ops`, under its own namespace unless another is given.

    Doing it again changes nothing. If any operator cannot be added, none is.
    """
    if not _IS_SUPPORTED:
        oldest = ".".join(map(str, _core.torch.OLDEST_RELEASE))
        raise _core.Error(f"opmux.torch.register needs torch {oldest} or later, and this is {_torch.__version__}")
    _register.register(module, namespace)
