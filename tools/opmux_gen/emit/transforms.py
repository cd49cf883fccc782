"""What the frameworks' transforms need to know of an operator, as JSON. python/opmux/_transforms reads it.

backward   The formulas: [targets, callee, operands]. An operand is [source, position, attribute] or [value].
batched    If a batch can be one call: how many dimensions follow `...`, for each argument that has it.
layouts    For each argument with a declared layout: [the dimension whose stride is 1, the alignment].
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from ..model.declaration import Declaration, DeclaredTensor, Shape
from ..model.expression import Literal, names_in
from ..model.library import Library
from ..model.operator import Operator

_AXIS = re.compile("dim|ax[ei]s", re.IGNORECASE)


def emit_transforms(op: Operator, library: Library) -> str:
    """Empty if there is nothing to say."""
    if not (op.backward or op.declaration):
        return ""
    fields = {
        "backward": [(each.targets, each.callee and str(each.callee), each.operands) for each in op.backward],
        "batched": op.declaration and "reduction" not in library.tags_of(op) and _batched(op, op.declaration),
        "layouts": op.declaration and _layouts(op.declaration),
    }
    present = {name: value for name, value in fields.items() if value}
    return json.dumps(present, separators=(",", ":")) if present else ""


def _batched(op: Operator, declaration: Declaration) -> dict[str, int]:
    """Empty unless the declaration shows that a further leading dimension only repeats the work."""
    schema = op.schema
    declared = {tensor.name: tensor for tensor in declaration.tensors}
    new_results = () if schema.returns_only_arguments else declaration.results
    outputs = [*new_results, *(declared.get(argument.name) for argument in schema.written)]
    if _sees_the_batch(op, declaration) or not outputs or not all(_row_shape(each, declared) for each in outputs):
        return {}
    tensors = [argument.name for argument in schema.arguments if argument.is_tensor]
    batched = {name: shape for name in tensors if (shape := _row_shape(declared.get(name), declared))}
    # Any other tensor serves the whole batch, as weights do. One with a size of its own may have an item for each row.
    row_names = _names_in(filter(None, (_row_shape(tensor, declared) for tensor in declaration.tensors)))
    for shape in (_shape(declared.get(name), declared) for name in tensors if name not in batched):
        if not shape or shape.ellipsis is not None or not _names_in([shape]) <= row_names:
            return {}
    return {name: len(shape.sizes) for name, shape in batched.items()}


def _sees_the_batch(op: Operator, declaration: Declaration) -> bool:
    """Whether a leading dimension could change what an argument or a condition means."""
    integers = {argument.name for argument in op.schema.arguments if argument.type.leaf.kind in ("Int", "SymInt")}
    others = integers - _names_in(shape for tensor in declaration.tensors for shape in tensor.shapes)
    reads_shape = any(read.what in ("ndim", "numel", "shape", "stride") for read in declaration.reads)
    return op.is_data_dependent or reads_shape or any(map(_AXIS.search, others))


def _names_in(shapes: Iterable[Shape]) -> set[str]:
    return {name.name for shape in shapes for size in shape.expressions for name in names_in(size)}


def _shape(tensor: DeclaredTensor | None, declared: dict[str, DeclaredTensor]) -> Shape | None:
    """None unless it has exactly one."""
    if tensor and tensor.like and tensor.like.shape:
        tensor = declared.get(tensor.like.name)
    return tensor.shapes[0] if tensor and len(tensor.shapes) == 1 else None


def _row_shape(tensor: DeclaredTensor | None, declared: dict[str, DeclaredTensor]) -> Shape | None:
    """Its shape, if that and any strides begin with `...`."""
    shape = _shape(tensor, declared)
    return shape if tensor and shape and all(each.ellipsis == 0 for each in (shape, *tensor.strides)) else None


def _layouts(declaration: Declaration) -> dict[str, tuple[int, int]]:
    layouts = {
        tensor.name: (_innermost(tensor), tensor.alignment)
        for tensor in declaration.tensors
        if (tensor.contiguous or tensor.strides or tensor.alignment > 1) and not tensor.is_copied
    }
    for tensor in declaration.tensors:
        if tensor.like and tensor.like.requires_order:  # both then get the model's layout
            layouts[tensor.name] = layouts.setdefault(tensor.like.name, (-1, 1))[0], tensor.alignment
    return layouts


def _innermost(tensor: DeclaredTensor) -> int:
    """It counts from the end, unless it comes before `...`."""
    choices = [
        position - len(strides.sizes) if strides.ellipsis is None or position >= strides.ellipsis else position
        for strides in tensor.strides
        for position, stride in enumerate(strides.sizes)
        if stride == Literal(1)
    ]
    return -1 if -1 in choices or not choices else choices[0]
