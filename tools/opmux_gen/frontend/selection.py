"""Reads selection files: PyTorch's selective-build mapping, or a bare list of names."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..model.diagnostics import Diagnostics, suggest
from ..model.dtypes import DTYPES, SPELLINGS
from ..model.library import Library
from ..model.operator import Reference
from ..model.schema import OperatorName
from .fields import SELECTED, SELECTION, read_dtype
from .operators.catalogue import Catalogue
from .syntax.schema import parse_reference
from .yaml.nodes import Mapping, Node, Scalar, Sequence
from .yaml.reader import read_yaml

_SCALAR_TYPES = SPELLINGS | {dtype.scalar_type.lower(): name for name, dtype in DTYPES.items()}


class _Choice(NamedTuple):
    reference: Reference
    """A name without a namespace has an empty one."""
    all_overloads: bool


class SelectiveBuilder:
    """The union of some selection files. With no file, everything is selected."""

    def __init__(self, paths: Iterable[str], diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._choices: list[_Choice] = []
        self._kernel_metadata: list[tuple[Scalar, Node]] = []
        self._includes_all_dtypes = False
        paths = list(paths)
        self._includes_all = not paths
        for path in paths:
            with diagnostics:
                self._read(path)

    def namespaces(self) -> Counter[str]:
        return Counter(name for choice in self._choices if (name := choice.reference.name.namespace))

    def select(self, catalogue: Catalogue, namespace: str, allow_unknown: bool) -> set[OperatorName]:
        """Names in namespaces that the library does not define belong to other libraries, and are passed over."""
        overloads: dict[OperatorName, list[OperatorName]] = {}
        for name in catalogue.operators if self._choices else ():
            overloads.setdefault(name._replace(overload=""), []).append(name)
        own_namespaces = {namespace, *(name.namespace for name in overloads)}
        selected = set(catalogue.operators if self._includes_all else ())
        for (name, location), all_overloads in self._choices:
            qualified = name._replace(namespace=name.namespace or namespace)
            if all_overloads and qualified in overloads:
                selected.update(overloads[qualified])
            elif qualified in catalogue.operators:
                selected.add(qualified)
            elif qualified.namespace in own_namespaces:
                catalogue.report_unknown(Reference(qualified, location), is_error=not allow_unknown)
        return selected

    def select_dtypes(self, library: Library) -> dict[OperatorName, frozenset[str]]:
        """Tags that mean nothing here belong to other libraries. A kernel that no tag names keeps all its dtypes."""
        tagged = _tagged_operators(library) if self._kernel_metadata else {}
        selected: dict[OperatorName, frozenset[str]] = {}
        for tag, dtypes in self._kernel_metadata:
            with self._diagnostics:
                if tag.text not in tagged:
                    self._warn_if_misspelt(tag, tagged, library)
                elif self._includes_all or self._includes_all_dtypes:
                    message = "has no effect with `include_all_operators` or `include_all_non_op_selectives`"
                    self._diagnostics.warning(tag.location, f"the list of dtypes for `{tag.text}` {message}")
                else:
                    listed = frozenset(map(_scalar_type, dtypes.as_words(f"the dtypes of `{tag.text}`")))
                    selected |= {name: listed.union(selected.get(name, ())) for name in tagged[tag.text]}
        return selected

    def _warn_if_misspelt(self, tag: Scalar, tags: Iterable[str], library: Library) -> None:
        if tag.text.startswith(f"{library.owner}::"):
            hint = suggest(tag.text, tags)
            self._diagnostics.warning(tag.location, f"`{tag.text}` names no operator that has `dtypes`{hint}")

    def _read(self, path: str) -> None:
        root = read_yaml(path, self._diagnostics)
        if not isinstance(root, Sequence):
            values = SELECTION.read(root.as_mapping("a selection file"), self._diagnostics)
            self._includes_all |= values.get("include_all_operators", False)
            self._includes_all_dtypes |= values.get("include_all_non_op_selectives", False)
            self._kernel_metadata += values["kernel_metadata"].pairs() if "kernel_metadata" in values else ()
            root = values.get("operators", Sequence(root.location, []))
        if isinstance(root, Mapping):
            for name, settings in root.pairs():
                with self._diagnostics:
                    self._choose(name, settings.as_mapping(f"the settings of `{name.text}`"))
        else:
            for item in root.as_list("`operators`"):
                with self._diagnostics:
                    self._choose(item.as_scalar("an operator's name"), Mapping(item.location))

    def _choose(self, name: Scalar, settings: Mapping) -> None:
        all_overloads = SELECTED.read(settings, self._diagnostics).get("include_all_overloads", True)
        self._choices.append(_Choice(parse_reference(name, ""), all_overloads))


def _scalar_type(word: Scalar) -> str:
    """PyTorch's files spell dtypes as c10::ScalarType does, such as `Float` and `ComplexDouble`."""
    return _SCALAR_TYPES.get(word.text.lower()) or read_dtype(word)


def _tagged_operators(library: Library) -> dict[str, set[OperatorName]]:
    """The operators whose kernels a tag stands for. A tag is the name of a kernel, or of any form that runs it."""
    tagged = defaultdict(set)
    for op in library.operators.values():
        owner = library.structured_out(op) or op
        if owner.declaration and owner.declaration.parameters:
            kernels = (kernel.name for kernel in op.dispatch.values() if kernel)
            bare = op.name._replace(overload="")
            for tag in (str(op.name), op.name.unqualified, str(bare), bare.base, *kernels):
                tagged[tag].add(owner.name)
    return tagged
