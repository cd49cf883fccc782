"""KernelInputs. Each has a C++ half, which reads the arrays and is what C++ heuristics are given."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from .._core import Error
from .._core import heuristics as _cpp


class DTypeName(str):
    """Such as "float16". It also equals torch.float16 and np.float16, since a heuristic serves any kind of array."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return str(self) == (str(other) if isinstance(other, str) else _cpp.dtype_name(other))

    def __ne__(self, other: object) -> bool:
        return not self == other


class KernelInputs:
    """What a heuristic knows about one call: arrays of any kind, and named numbers.

    `arch` stands in for the device's own architecture, to ask what another machine would choose.
    """

    def __init__(
        self,
        tensors: Sequence[Any],
        scalars: Mapping[str, float] | None = None,
        out_dtype: object = None,
        *,
        arch: str | None = None,
    ) -> None:
        if not isinstance(tensors, (list, tuple)):
            raise TypeError(f"tensors must be a list or a tuple, not {type(tensors).__name__}")
        if not (scalars is None or isinstance(scalars, Mapping)):
            raise TypeError(f"scalars must be a dict or None, not {type(scalars).__name__}")
        # Only the layout is read, so no gradient is at stake.
        readable = [tensor.detach() if getattr(tensor, "requires_grad", False) else tensor for tensor in tensors]
        self._attach(_cpp.make_inputs(readable, dict(scalars or {}), out_dtype, arch))
        self._facts["nodes"] = list(tensors)

    def _attach(self, cpp_inputs: object) -> None:
        self._cpp_inputs = cpp_inputs
        self._facts = _cpp.describe_inputs(cpp_inputs)

    def nodes(self, reorder: Sequence[int] | None = None) -> list[Any]:
        """The caller's own arrays; one that C++ made is an opmux.Tensor."""
        nodes = self._facts["nodes"]
        if reorder is not None and len(reorder) != len(nodes):
            raise ValueError(f"reorder has {len(reorder)} indices for {len(nodes)} tensors")
        return list(nodes) if reorder is None else [nodes[index] for index in reorder]

    @property
    def count(self) -> int:
        return len(self._facts["nodes"])

    @property
    def device_type(self) -> str:
        """That of the first tensor that is not on the CPU, else "cpu"."""
        return str(self._facts["device_type"])

    def arch(self) -> str:
        """Such as "sm_90" or "avx2". Empty for a device that has none."""
        return _cpp.arch_of(self._cpp_inputs)

    def dtypes(self) -> tuple[str, ...]:
        return tuple(map(DTypeName, self._facts["dtypes"]))

    def dtype(self, idx: int = 0) -> str:
        """The name, which also equals the dtype objects of torch and NumPy."""
        return self.dtypes()[idx]

    def out_dtype(self) -> str:
        """As given, else the first tensor's."""
        return DTypeName(_cpp.out_dtype_of(self._cpp_inputs))

    def shapes_hinted(self) -> tuple[tuple[int, ...], ...]:
        return tuple(map(tuple, self._facts["shapes"]))

    def strides_hinted(self) -> tuple[tuple[int, ...], ...]:
        """In elements, also for NumPy."""
        return tuple(map(tuple, self._facts["strides"]))

    def get_scalar(self, name: str) -> Any:
        scalars = self._facts["scalars"]
        if name not in scalars:
            raise Error(f"the kernel inputs have no scalar `{name}`; they have [{', '.join(scalars)}]")
        return scalars[name]

    def __repr__(self) -> str:
        tensors = [f"{dtype}{shape}" for dtype, shape in zip(self._facts["dtypes"], self._facts["shapes"], strict=True)]
        return f"<{type(self).__name__} {', '.join(tensors)} on {self.device_type}, {self._facts['scalars']}>"


# By the address of the C++ half, so that inputs that pass through C++ come back as the same object, of the same class.
_owners: weakref.WeakValueDictionary[int, KernelInputs] = weakref.WeakValueDictionary()


def cpp_half(inputs: KernelInputs) -> object:
    if not isinstance(inputs, KernelInputs):
        raise TypeError(f"a KernelInputs is needed, not {type(inputs).__name__}")
    _owners[inputs._facts["address"]] = inputs
    return inputs._cpp_inputs


def owner_of(address: int) -> KernelInputs | None:
    return _owners.get(address)


def from_cpp(cpp_inputs: object) -> KernelInputs:
    inputs = KernelInputs.__new__(KernelInputs)
    inputs._attach(cpp_inputs)
    return inputs
