"""Reads selection files: PyTorch's selective-build mapping, or a bare list of names."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..model.declaration import Declaration, spell_choice
from ..model.diagnostics import Diagnostics, InputError, suggest
from ..model.dtypes import DTYPES, SPELLINGS
from ..model.library import ALL_DTYPES, InstanceSelection, Library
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

    def select_instances(self, library: Library) -> dict[OperatorName, InstanceSelection]:
        """Keys that mean nothing here belong to other libraries. A kernel that no key names keeps all its instances."""
        templates = _templates_by_key(library) if self._kernel_metadata else {}
        selected: dict[OperatorName, InstanceSelection] = {}
        for key, listed in self._kernel_metadata:
            with self._diagnostics:
                if key.text not in templates:
                    self._warn_if_misspelt(key, templates, library)
                elif self._includes_all or self._includes_all_dtypes:
                    message = "has no effect with `include_all_operators` or `include_all_non_op_selectives`"
                    self._diagnostics.warning(key.location, f"the list of dtypes for `{key.text}` {message}")
                else:
                    own = _read_instances(listed.as_words(f"the dtypes of `{key.text}`"), templates[key.text].values())
                    selected |= {name: _union(own, selected.get(name, own)) for name in templates[key.text]}
        return selected

    def _warn_if_misspelt(self, key: Scalar, keys: Iterable[str], library: Library) -> None:
        if key.text.startswith(f"{library.owner}::"):
            hint = suggest(key.text, keys)
            self._diagnostics.warning(key.location, f"`{key.text}` names no operator that has `dtypes`{hint}")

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


def _read_instances(words: list[Scalar], declarations: Collection[Declaration]) -> InstanceSelection:
    """Each word is a dtype, or a constant and a value, such as `D=64`. An empty list keeps no dtype."""
    listed: dict[str, set[str]] = {} if words else {ALL_DTYPES: set()}
    for word in words:
        name, is_constant, value = (part.strip() for part in word.text.partition("="))
        if is_constant:
            listed.setdefault(name, set()).add(_constant_value(word, name, value, declarations))
        else:
            # PyTorch's files spell dtypes as c10::ScalarType does, such as `Float` and `ComplexDouble`.
            listed.setdefault(ALL_DTYPES, set()).add(_SCALAR_TYPES.get(word.text.lower()) or read_dtype(word))
    return {name: frozenset(values) for name, values in listed.items()}


def _constant_value(word: Scalar, name: str, value: str, declarations: Collection[Declaration]) -> str:
    constants = [constant for declaration in declarations for constant in declaration.constants]
    namesakes = [constant for constant in constants if constant.name == name]
    if not namesakes:
        raise InputError(word.location, f"there is no constant `{name}`{suggest(name, (c.name for c in constants))}")
    choices = dict.fromkeys(spell_choice(choice) for constant in namesakes for choice in constant.choices)
    value = value.lower() if namesakes[0].type == "bool" else value
    if value not in choices:
        raise InputError(word.location, f"`{name}` has no value `{value}`; it has {', '.join(choices)}")
    return value


def _union(a: InstanceSelection, b: InstanceSelection) -> InstanceSelection:
    return {name: a[name] | b[name] for name in a if name in b}


def _templates_by_key(library: Library) -> dict[str, dict[OperatorName, Declaration]]:
    """The operators that each key of `kernel_metadata` stands for. A key names a kernel, or any form that runs it."""
    templates: dict[str, dict[OperatorName, Declaration]] = defaultdict(dict)
    for op in library.operators.values():
        owner = library.structured_out(op) or op
        if owner.declaration and owner.declaration.is_template:
            bare = op.name._replace(overload="")
            for key in (str(op.name), op.name.unqualified, str(bare), bare.base, *(each.name for each in op.kernels)):
                templates[key][owner.name] = owner.declaration
    return templates
