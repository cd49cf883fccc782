"""Reads the descriptions under an entry's `tensors`."""

from __future__ import annotations

import re
from typing import Any

from ...model.backend import CPU
from ...model.declaration import DeclaredTensor, Like, Shape
from ...model.diagnostics import Diagnostics, InputError, suggest
from ...model.expression import Expression
from ...model.operator import Operator
from ...model.schema import Argument
from ...model.types import TENSOR
from .. import fields
from ..fields import read_dtype
from ..limits import MAX_CLAUSES, MAX_RANK
from ..yaml.nodes import Mapping, Node, Scalar, Sequence
from .names import ELLIPSIS, Names, Place, Use

_UNNAMED_RESULT = "return"
_ANY_STRIDE = "_"
_HOST_ALIGNMENT = 64
_WITH_FALLBACK = re.compile(r"\S+\s+or\s+\S+")
_WORD = re.compile(r"\S+")


class TensorsReader:
    """The outputs of a structured operator count as its results. Other mutable tensors are arguments."""

    def __init__(self, op: Operator, names: Names, diagnostics: Diagnostics) -> None:
        self._op = op
        self._names = names
        self._diagnostics = diagnostics
        self._outputs = names.outputs
        self._declared: dict[Argument | int, DeclaredTensor] = {}
        self.aliases: dict[tuple[str, str], None] = {}
        self.fallbacks: dict[str, str] = {}
        self.data_dependent: list[Mapping] = []

    def arguments(self) -> tuple[DeclaredTensor, ...]:
        in_order = sorted(self._op.schema.arguments, key=lambda argument: argument.is_written_tensor)
        return tuple(
            self._after_copies(self._declared[argument]) for argument in in_order if argument in self._declared
        )

    def results(self) -> tuple[DeclaredTensor | None, ...]:
        results = map(self._declared.get, range(len(self._outputs or self._op.schema.returns)))
        return tuple(result and self._after_copies(result) for result in results)

    def _after_copies(self, tensor: DeclaredTensor) -> DeclaredTensor:
        """The kernel sees a copied input as contiguous, so a tensor that has its order of strides is contiguous too."""
        like = tensor.like
        if not (
            like and like.order and any(each.name == like.name and each.is_copied for each in self._declared.values())
        ):
            return tensor
        return tensor._replace(contiguous=like.requires_order, like=like._replace(order=False, requires_order=False))

    def read(self, name: Scalar, description: Mapping) -> None:
        values = fields.TENSOR.read(description, self._diagnostics)
        argument, place = self._find(name)
        if place in self._declared:
            raise InputError(name.location, f"`{name.text}` is `{self._declared[place].name}`, described above")
        is_result = isinstance(place, int)
        shapes_place, strides_place = (Place.RESULT, Place.RESULT) if is_result else (Place.SHAPE, Place.STRIDES)
        tensor = DeclaredTensor(
            argument.name if argument else "the result" if name.text == _UNNAMED_RESULT else name.text,
            self._dtype(description.values["dtype"], values["dtype"], shapes_place) if "dtype" in values else (),
            self._alternatives(values["shape"], "shape", shapes_place) if "shape" in values else (),
            self._alternatives(values["strides"], "strides", strides_place) if "strides" in values else (),
            contiguous=values.get("contiguous") is True,
            is_copied=values.get("contiguous") == "copy",
            alignment=values.get("align", 1),
            is_host=values.get("device", False),
            like=self._like(values, argument) if "like" in values else None,
        )
        _check_ranks(tensor, description)
        if tensor.is_copied:
            self._check_copy(tensor, argument, description)
        if isinstance(place, int):
            tensor = self._as_result(tensor, place, description, values.get("contiguous"))
        if "may_alias" in values:
            self._add_aliases(argument, values["may_alias"])
        if "data_dependent" in values:
            self.data_dependent.append(values["data_dependent"])
        self._declared[place] = tensor

    def _find(self, name: Scalar) -> tuple[Argument | None, Argument | int]:
        """The argument that is meant, if one is, and its place: the argument again, or the index of a result."""
        schema = self._op.schema
        argument = next((argument for argument in schema.arguments if argument.name == name.text), None)
        index = -1 if argument else self._result_index(name)
        argument = argument or schema.returned[index]
        marked = argument.marked if argument else schema.returns[index].marked
        if not marked.is_tensor:
            raise InputError(name.location, f"`{name.text}` is no tensor, but `{marked.type}`")
        if str(marked.type).count("[") > 1:
            raise InputError(name.location, f"`{name.text}` is a nested list, which cannot be described")
        return argument, self._outputs.index(argument) if argument in self._outputs else argument or index

    def _result_index(self, name: Scalar) -> int:
        schema = self._op.schema
        results = [result.name or _UNNAMED_RESULT for result in schema.returns]
        if results.count(name.text) > 1:
            raise InputError(name.location, "several results are unnamed; name them in the schema, to describe them")
        if name.text not in results:
            known = [*(argument.name for argument in schema.arguments if argument.is_tensor), *results]
            hint = suggest(name.text, known) or (f"; there are `{'`, `'.join(dict.fromkeys(known))}`" if known else "")
            raise InputError(name.location, f"there is no argument or result `{name.text}`{hint}")
        return results.index(name.text)

    def _as_result(
        self, tensor: DeclaredTensor, index: int, description: Mapping, contiguous: bool | None
    ) -> DeclaredTensor:
        """A determined result is contiguous, unless some field says what else its strides are."""
        self._check_alignment(tensor, description, "a new result")
        if tensor.is_host:
            message = "a result is on the device of the call; `device` is for arguments"
            raise InputError(description.values["device"].location, message)
        like = tensor.like
        has_dtype = isinstance(tensor.dtype, str) or len(tensor.dtype) == 1 or (like and like.dtype)
        has_shape = len(tensor.shapes) == 1 or (like and like.shape)
        # An unstructured kernel makes its results, and may give them any strides that the description allows.
        has_one_layout = len(tensor.strides) == 1 or (not tensor.strides and contiguous is not False)
        has_layout = self._outputs or (has_one_layout and self._op.schema.returns[index].type == TENSOR)
        if not (has_dtype and has_shape and has_layout):
            return tensor
        is_contiguous = not (tensor.strides or like) if contiguous is None else contiguous
        return tensor._replace(contiguous=is_contiguous, is_determined=True)

    def _check_alignment(self, tensor: DeclaredTensor, description: Mapping, what: str) -> None:
        if tensor.alignment > _HOST_ALIGNMENT and CPU in self._op.dispatch:
            message = f"on the CPU, {what} is aligned to only {_HOST_ALIGNMENT} bytes"
            raise InputError(description.values["align"].location, message)

    def _check_copy(self, tensor: DeclaredTensor, argument: Argument | None, description: Mapping) -> None:
        at = description.values["contiguous"].location
        if not argument or argument.marked.is_write or argument.marked.alias_sets:
            raise InputError(at, "`copy` is for an input that the operator neither writes nor returns a view of")
        if tensor.strides:
            raise InputError(at, "with `copy`, the kernel always gets contiguous strides; remove `strides`")
        self._check_alignment(tensor, description, "a copy")

    def _like(self, values: dict[str, Any], own: Argument | None) -> Like:
        word: Scalar = values["like"]
        models = [a.name for a in self._op.schema.arguments if a.type == TENSOR and a not in (own, *self._outputs)]
        if word.text not in models:
            is_argument = word.text in self._names.arguments
            hint = "; write `dtype` and `shape` instead" if is_argument else suggest(word.text, models)
            raise InputError(
                word.location, f"`like` needs another argument that is one `Tensor`, and always given{hint}"
            )
        contiguous = values.get("contiguous")
        has_order = "strides" not in values and not contiguous
        return Like(
            word.text, "dtype" not in values, "shape" not in values, has_order, has_order and contiguous is None
        )

    def _dtype(self, node: Node, words: list[Scalar], place: Place) -> str | tuple[str, ...]:
        if not words:
            raise node.mismatch("`dtype`", "a dtype, a list of them, or a name in `dtypes`")
        for word in words:
            name = self._with_fallback(word) if _WITH_FALLBACK.fullmatch(word.text) else word
            if name.text in self._names.dtypes and len(words) > 1:
                raise InputError(word.location, f"`{word.text}` cannot be one of several choices")
            if name.text in self._names.dtypes:
                self._names.uses.append(Use(name.text, name.location, place, is_dtype=True))
                return name.text
        return tuple(dict.fromkeys(read_dtype(word, self._names.dtypes) for word in words))

    def _with_fallback(self, both: Scalar) -> Scalar:
        """Notes the fallback of `out_dtype or T`, and gives the argument."""
        name, _, other = both.split(_WORD)
        optional = [each.name for each in self._op.schema.arguments if str(each.type) == "ScalarType?"]
        if name.text not in optional:
            raise InputError(name.location, f"`{name.text}` is no `ScalarType?` argument{suggest(name.text, optional)}")
        if other.text in optional:
            raise InputError(other.location, f"`{other.text}` may be None too, and so cannot be a fallback")
        fallback = other.text if other.text in self._names.dtypes else read_dtype(other, self._names.dtypes)
        if (first := self.fallbacks.setdefault(name.text, fallback)) != fallback:
            raise InputError(other.location, f"`{name.text}` falls back on `{first}` above")
        return name

    def _alternatives(self, node: Node, field: str, place: Place) -> tuple[Shape, ...]:
        if not isinstance(node, Sequence):
            raise node.mismatch(f"`{field}`", f"a list, such as {'[..., M, 2*N]' if field == 'shape' else '[_, 1]'}")
        lists = [item for item in node.items if isinstance(item, Sequence)]
        if len(lists) > MAX_CLAUSES:
            raise InputError(node.location, f"`{field}` has more alternatives than the limit of {MAX_CLAUSES}")
        has_alternatives = lists and len(lists) == len(node.items)
        return tuple(self._shape(each, field == "strides", place) for each in (lists if has_alternatives else [node]))

    def _shape(self, node: Sequence, is_strides: bool, place: Place) -> Shape:
        if len(node.items) > MAX_RANK:
            raise InputError(node.location, f"the shape has more sizes than the limit of {MAX_RANK}")
        entries = [item.as_scalar("a stride" if is_strides else "a size") for item in node.items]
        sizes: list[Expression | None] = []
        ellipsis = None
        for entry in entries:
            if entry.text != ELLIPSIS:
                is_any = is_strides and entry.text == _ANY_STRIDE
                sizes.append(None if is_any else self._names.size(entry, place).expression)
            elif ellipsis is not None:
                raise InputError(entry.location, "a shape has `...` at most once")
            else:
                ellipsis = len(sizes)
                self._names.uses += () if is_strides else [Use(ELLIPSIS, entry.location, place)]
        return Shape(tuple(sizes), ellipsis, f"[{', '.join(' '.join(entry.text.split()) for entry in entries)}]")

    def _add_aliases(self, argument: Argument | None, node: Node) -> None:
        if not argument:
            raise InputError(node.location, "`may_alias` is for arguments; mark a view in the schema, as `Tensor(a)`")
        others = [other.name for other in self._op.schema.arguments if other.is_tensor and other is not argument]
        if isinstance(node, Scalar) and node.is_bool and node.text not in others:
            chosen = others if node.as_bool("`may_alias`") else []
        else:
            words = node.as_words("`may_alias`")
            for word in words:
                if word.text not in others:
                    hint = suggest(word.text, others)
                    raise InputError(word.location, f"there is no other tensor argument `{word.text}`{hint}")
            chosen = [word.text for word in words]
        self.aliases |= dict.fromkeys((min(argument.name, other), max(argument.name, other)) for other in chosen)


def _check_ranks(tensor: DeclaredTensor, description: Mapping) -> None:
    def can_agree(a: Shape, b: Shape) -> bool:
        shorter = min(a, b, key=lambda each: len(each.sizes))
        return len(a.sizes) == len(b.sizes) or shorter.ellipsis is not None

    for strides in tensor.strides if tensor.shapes else ():
        if not any(can_agree(strides, shape) for shape in tensor.shapes):
            message = f"no tensor has both the strides {strides.text} and the shape {tensor.shapes[0].text}"
            raise InputError(description.values["strides"].location, message)
