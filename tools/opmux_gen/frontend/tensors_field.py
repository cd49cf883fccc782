"""Reads an entry's `tensors`, and makes a Declaration of it and of `dtypes`."""

from __future__ import annotations

from collections.abc import Collection

from ..model.backend import CPU
from ..model.declaration import Declaration, DeclaredTensor
from ..model.diagnostics import Diagnostics, InputError, suggest
from ..model.operator import Operator
from ..model.schema import Argument
from ..model.types import TENSOR
from .binding import Mentions, check_bindings
from .dtype_names import read_dtype
from .dtypes_field import read_dtypes
from .limits import MAX_ALIGNMENT
from .nodes import Mapping, Node, Scalar
from .shape_parser import Mention, parse_shape

FIELDS = frozenset(("dtype", "shape", "contiguous", "align", "device", "may_alias"))
UNNAMED_RESULT = "return"
HOST_ALIGNMENT = 64


def read_declaration(entry: Mapping, op: Operator, keys: Collection[str], diagnostics: Diagnostics) -> Declaration:
    if op.structured_delegate:
        field = entry.keys.get("dtypes") or entry.keys["tensors"]
        delegate = op.structured_delegate.name.unqualified
        raise InputError(field.location, f"`{field.text}` belongs on the delegate `{delegate}`, for all its forms")
    dtypes, tensors = (
        entry.values.get(name, Mapping(entry.location)).as_mapping(f"`{name}`") for name in ("dtypes", "tensors")
    )
    errors_before = diagnostics.error_count
    parameters = read_dtypes(dtypes, op, keys, diagnostics)
    reader = _TensorsReader(op, [parameter.name for parameter in parameters], diagnostics)
    for name, settings in tensors.pairs():
        with diagnostics:
            reader.read(name, settings.as_mapping(f"the description of `{name.text}`"))
    declaration = Declaration(tuple(parameters), reader.arguments(), reader.results(), tuple(reader.aliases))
    # A description that could not be read may be the one that binds a name.
    if diagnostics.error_count == errors_before:
        check_bindings(declaration, op.schema, dtypes.keys, reader.mentions, diagnostics)
    return declaration


class _TensorsReader:
    """The outputs of a structured operator count as its results. Other mutable tensors are arguments."""

    def __init__(self, op: Operator, parameters: list[str], diagnostics: Diagnostics) -> None:
        self._op = op
        self._diagnostics = diagnostics
        self._outputs = op.schema.outs if op.structured else ()
        scalar_types = (a.name for a in op.schema.arguments if str(a.type) in ("ScalarType", "ScalarType?"))
        self._dtype_names = [*parameters, *scalar_types]
        self._declared: dict[Argument | int, DeclaredTensor] = {}
        self.aliases: dict[tuple[str, str], None] = {}
        self.mentions = Mentions([], [])

    def arguments(self) -> tuple[DeclaredTensor, ...]:
        in_order = sorted(self._op.schema.arguments, key=lambda argument: argument.is_written_tensor)
        return tuple(self._declared[argument] for argument in in_order if argument in self._declared)

    def results(self) -> tuple[DeclaredTensor | None, ...]:
        return tuple(map(self._declared.get, range(len(self._outputs or self._op.schema.returns))))

    def read(self, name: Scalar, settings: Mapping) -> None:
        settings.check_fields(FIELDS, self._diagnostics)
        argument, place = self._find(name)
        if place in self._declared:
            raise InputError(name.location, f"`{name.text}` is `{self._declared[place].name}`, described above")
        is_result = isinstance(place, int)
        mentions = self.mentions.in_results if is_result else self.mentions.in_arguments
        values = settings.values
        tensor = DeclaredTensor(
            argument.name if argument else "the result" if name.text == UNNAMED_RESULT else name.text,
            self._dtype(values["dtype"], mentions) if "dtype" in values else (),
            parse_shape(values["shape"], mentions) if "shape" in values else None,
            settings.flag("contiguous", False, self._diagnostics),
            self._alignment(values["align"], is_result) if "align" in values else 1,
            "device" in values and _is_host(values["device"], is_result),
        )
        if "may_alias" in values:
            self._add_aliases(argument, values["may_alias"])
        self._declared[place] = self._as_result(tensor, place, settings) if isinstance(place, int) else tensor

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
        results = [result.name or UNNAMED_RESULT for result in schema.returns]
        if results.count(name.text) > 1:
            raise InputError(name.location, "several results are unnamed; name them in the schema, to describe them")
        if name.text not in results:
            known = [*(argument.name for argument in schema.arguments if argument.is_tensor), *results]
            hint = suggest(name.text, known) or (f"; there are `{'`, `'.join(dict.fromkeys(known))}`" if known else "")
            raise InputError(name.location, f"there is no argument or result `{name.text}`{hint}")
        return results.index(name.text)

    def _as_result(self, tensor: DeclaredTensor, index: int, settings: Mapping) -> DeclaredTensor:
        """A determined result is contiguous unless it says otherwise, in which case only opmux knows its strides."""
        contiguous = settings.flag("contiguous", True, self._diagnostics)
        has_layout = bool(self._outputs) or (contiguous and self._op.schema.returns[index].type == TENSOR)
        if not (has_layout and tensor.shape and (isinstance(tensor.dtype, str) or len(tensor.dtype) == 1)):
            return tensor
        return tensor._replace(contiguous=contiguous, is_determined=True)

    def _dtype(self, node: Node, mentions: list[Mention]) -> str | tuple[str, ...]:
        words = node.as_words("`dtype`")
        if not words:
            raise node.mismatch("`dtype`", "a dtype, a list of them, or a name in `dtypes`")
        for word in words:
            if word.text in self._dtype_names and len(words) > 1:
                raise InputError(word.location, f"`{word.text}` cannot be one of several choices")
            if word.text in self._dtype_names:
                mentions.append(Mention(word.text, word.location, is_dtype=True))
                return word.text
        return tuple(dict.fromkeys(read_dtype(word, self._dtype_names) for word in words))

    def _alignment(self, node: Node, is_result: bool) -> int:
        powers = {str(1 << power): 1 << power for power in range(MAX_ALIGNMENT.bit_length())}
        alignment = powers.get(node.as_scalar("`align`").text)
        if not alignment:
            raise node.mismatch("`align`", f"a number of bytes that is a power of two, up to {MAX_ALIGNMENT}")
        if is_result and alignment > HOST_ALIGNMENT and CPU in self._op.dispatch:
            raise InputError(node.location, f"on the CPU, a new result is aligned to only {HOST_ALIGNMENT} bytes")
        return alignment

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


def _is_host(node: Node, is_result: bool) -> bool:
    if node.as_scalar("`device`").text != "cpu":
        raise node.mismatch("`device`", "`cpu`")
    if is_result:
        raise InputError(node.location, "a result is on the device of the call; `device` is for arguments")
    return True
