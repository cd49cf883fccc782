"""Recognises other projects' dialects of torchgen's files, so that such a file gets one error and not hundreds."""

from __future__ import annotations

from ..model.diagnostics import InputError
from .yaml.nodes import Mapping, Node, Sequence

_TORCH_NPU = "as in torch_npu's dialect of backend files, which opmux does not read"


def refuse_executorch(entries: list[Node]) -> None:
    for entry in entries:
        if not isinstance(entry, Mapping):
            continue
        if "op" in entry.keys and "func" not in entry.keys:
            field = "op"
        elif "kernels" in entry.keys and any("kernel_name" in each.keys for each in _mappings(entry.values["kernels"])):
            field = "kernels"
        else:
            continue
        message = f"`{field}` is a field of ExecuTorch's dialect of operator files, which opmux does not read"
        raise InputError(entry.keys[field].location, f"{message}; give each entry a schema in `func`, and `dispatch`")


def refuse_torch_npu(backend: Mapping) -> None:
    for field, value in backend.values.items():
        if field in ("custom", "custom_autograd"):
            remedy = "move them to an operator file, and list their names under `supported`"
            raise InputError(backend.keys[field].location, f"`{field}` defines operators, {_TORCH_NPU}; {remedy}")
        if field in ("supported", "autograd") and (mappings := _mappings(value)):
            raise InputError(
                mappings[0].location, f"`{field}` holds mappings, {_TORCH_NPU}; list only operators' names"
            )


def _mappings(node: Node) -> list[Mapping]:
    return [item for item in node.items if isinstance(item, Mapping)] if isinstance(node, Sequence) else []
