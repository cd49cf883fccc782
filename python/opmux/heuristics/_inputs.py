"""KernelInputs: a plain Python class, which users can subclass freely, around the C++ class that holds the data."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core


class DTypeName(str):
    """A name such as "float16" that also equals torch.float16 and np.float16, since heuristics serve all arrays."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return str(self) == (str(other) if isinstance(other, str) else _core.heuristics.dtype_name(other))

    def __ne__(self, other: object) -> bool:
        return not self == other


class KernelInputs:
    """What a heuristic knows about one call: arrays of any kind, and named numbers or texts.

    `arch` and `model` replace the device's own, to ask what another machine would choose.
    """

    def __init__(
        self,
        tensors: Sequence[Any],
        scalars: Mapping[str, float | str] | None = None,
        out_dtype: object = None,
        *,
        arch: str | None = None,
        model: str | None = None,
    ) -> None:
        if not isinstance(tensors, (list, tuple)):
            raise TypeError(f"tensors must be a list or a tuple, not {type(tensors).__name__}")
        if not (scalars is None or isinstance(scalars, Mapping)):
            raise TypeError(f"scalars must be a dict or None, not {type(scalars).__name__}")
        # A heuristic reads only the layout, so a tensor that requires grad is fine here.
        readable = [tensor.detach() if getattr(tensor, "requires_grad", False) else tensor for tensor in tensors]
        self._cpp_inputs = _core.heuristics.KernelInputs(readable, dict(scalars or {}), out_dtype, arch, model)
        self._given_tensors = list(tensors)

    def nodes(self, reorder: Sequence[int] | None = None) -> list[Any]:
        """The caller's own arrays; one that C++ made is an opmux.Tensor."""
        nodes = self._given_tensors
        if reorder is not None and len(reorder) != len(nodes):
            raise ValueError(f"reorder has {len(reorder)} indices for {len(nodes)} tensors")
        return list(nodes) if reorder is None else [nodes[index] for index in reorder]

    @property
    def count(self) -> int:
        return len(self._given_tensors)

    @property
    def device_type(self) -> str:
        """The type of the device that a call with these tensors runs on, such as "cuda"."""
        return self._cpp_inputs.device_type()

    def arch(self) -> str:
        """Such as "sm_90" or "avx2". Empty for a device that has none."""
        return self._cpp_inputs.arch()

    def model(self) -> str:
        """The device's name, such as "NVIDIA H200". Empty if it is unknown."""
        return self._cpp_inputs.model()

    def dtypes(self) -> tuple[str, ...]:
        return tuple(DTypeName(self._cpp_inputs.dtype(index)) for index in range(len(self._given_tensors)))

    def dtype(self, idx: int = 0) -> str:
        """The name, which also equals the dtype objects of torch and NumPy."""
        return self.dtypes()[idx]

    def out_dtype(self) -> str:
        """The dtype that was given as `out_dtype`, or else the first tensor's."""
        return DTypeName(self._cpp_inputs.out_dtype())

    def shapes_hinted(self) -> tuple[tuple[int, ...], ...]:
        return tuple(map(tuple, self._cpp_inputs.shapes_hinted()))

    def strides_hinted(self) -> tuple[tuple[int, ...], ...]:
        """In elements, also for NumPy."""
        return tuple(map(tuple, self._cpp_inputs.strides_hinted()))

    def get_scalar(self, name: str) -> Any:
        return self._cpp_inputs.get_scalar(str(name))

    def __repr__(self) -> str:
        tensors = [
            f"{self._cpp_inputs.dtype(index)}{shape}" for index, shape in enumerate(self._cpp_inputs.shapes_hinted())
        ]
        return f"<{type(self).__name__} {', '.join(tensors)} on {self.device_type}, {self._cpp_inputs.scalars()}>"


def unwrap_inputs(inputs: KernelInputs) -> _core.heuristics.KernelInputs:
    if not isinstance(inputs, KernelInputs):
        raise TypeError(f"a KernelInputs is needed, not {type(inputs).__name__}")
    inputs._cpp_inputs.wrapper = weakref.ref(inputs)
    return inputs._cpp_inputs


def wrap_inputs(native: _core.heuristics.KernelInputs) -> KernelInputs:
    """Inputs that have passed from Python through C++ come back as the same object, and so keep their subclass."""
    inputs = native.wrapper() if hasattr(native, "wrapper") else None
    if inputs is None:
        inputs = KernelInputs.__new__(KernelInputs)
        inputs._cpp_inputs, inputs._given_tensors = native, native.nodes()
    return inputs
