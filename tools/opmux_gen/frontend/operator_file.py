"""Reads an operator file: the dialect of PyTorch's native_functions.yaml."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ..model.diagnostics import Diagnostics, InputError, suggest
from ..model.operator import Operator, Precomputed, Reference
from ..model.schema import Form, Schema
from .catalogue import Catalogue
from .dispatch_field import read_dispatch, with_implied_kernels
from .nodes import Mapping, Node, Scalar
from .precomputed import parse_precomputed
from .schema_parser import parse_reference, parse_schema
from .yaml_reader import read_yaml

# Fields of PyTorch's file, past and present, that mean nothing without autograd or a Tensor class with methods.
IGNORED_FIELDS = (
    *("variants", "python_module", "category_override", "manual_cpp_binding", "use_const_ref_for_mutable_tensors"),
    *("use_c10_dispatcher", "supports_named_tensor", "matches_jit_signature"),
)
# What _EntryReader._setting() reads.
_SETTINGS = frozenset(
    (
        *("doc", "tags", "autogen", "device_check", "structured_delegate", "structured_inherits"),
        *("structured", "device_guard", "release_gil", "manual_kernel_registration"),
    )
)
_STRUCTURED_FIELDS = frozenset(("precomputed", "structured_inherits", "ufunc_inner_loop"))
FIELDS = frozenset(("func", "dispatch", "cpp_no_default_args", "dtypes", "tensors", *IGNORED_FIELDS))
FIELDS |= _SETTINGS | _STRUCTURED_FIELDS


def read_operator_files(
    paths: Iterable[str], namespace: str, keys: Collection[str], diagnostics: Diagnostics
) -> Catalogue:
    catalogue = Catalogue(diagnostics)
    for path in paths:
        entries = None
        with diagnostics:
            entries = read_yaml(path, diagnostics).as_list("an operator file")
        catalogue.lacks_a_file |= entries is None
        for node in entries or ():
            with diagnostics:
                _EntryReader(node.as_mapping("an entry"), namespace, diagnostics).read_into(catalogue, keys)
    return catalogue


class _EntryReader:
    """Reads each field apart, so that one mistake hides no other."""

    def __init__(self, entry: Mapping, namespace: str, diagnostics: Diagnostics) -> None:
        self._entry = entry
        self._namespace = namespace
        self._diagnostics = diagnostics

    def read_into(self, catalogue: Catalogue, keys: Collection[str]) -> None:
        entry = self._entry
        entry.check_fields(FIELDS, self._diagnostics)
        schema = self._schema(catalogue)
        settings = self._settings()
        dispatch = read_dispatch(entry, settings.get("structured", False), keys, self._diagnostics)
        if not schema:
            return
        if "precomputed" in entry.values or "cpp_no_default_args" in entry.values:
            settings |= {"precomputed": self._precomputed(schema), "cpp_no_default_args": self._no_defaults(schema)}
        # Delegating to an `out` form says what a trailing underscore would.
        form = Form.IN_PLACE if settings.get("structured_delegate") and schema.form is Form.MUTABLE else schema.form
        op = Operator(schema, entry.values["func"].location, form, dispatch, **settings)
        catalogue.add(self._with_declaration(with_implied_kernels(op, entry, self._diagnostics), keys))

    def _with_declaration(self, op: Operator, keys: Collection[str]) -> Operator:
        if "dtypes" in self._entry.values or "tensors" in self._entry.values:
            from .tensors_field import read_declaration  # late, so that other libraries do not pay for the import

            with self._diagnostics:
                return op._replace(declaration=read_declaration(self._entry, op, keys, self._diagnostics))
        return op

    def _schema(self, catalogue: Catalogue) -> Schema | None:
        text = None
        with self._diagnostics:
            text = self._entry.require("func", "the entry").as_scalar("`func`")
            schema = parse_schema(text, self._namespace)
            self._namespace = schema.name.namespace
            return schema
        if text:
            catalogue.add_unreadable(text.text)
        return None

    def _settings(self) -> dict[str, Any]:
        """The fields of Operator that the entry gives, and that need no schema."""
        settings = {}
        for name, value in self._entry.values.items():
            if name in _SETTINGS:
                with self._diagnostics:
                    settings[name] = self._setting(name, value)
        for name in () if settings.get("structured") else _STRUCTURED_FIELDS.intersection(self._entry.keys):
            self._diagnostics.error(self._entry.keys[name].location, f"`{name}` needs `structured: True`")
        if "structured_inherits" in settings:
            settings["is_elementwise"] = settings.pop("structured_inherits")
        return settings

    def _setting(self, name: str, value: Node) -> object:
        what = f"`{name}`"
        match name:
            case "tags":
                return frozenset([tag.text for tag in value.as_words(what)])
            case "autogen":
                return tuple(filter(None, map(self._reference, value.as_words(what))))
            case "device_check":
                return _choice(value, what, ("ExactSame", "NoCheck")) == "ExactSame"
            case "structured_delegate":
                return self._reference(value.as_scalar(what))
            case "structured_inherits":
                return bool(_choice(value, what, ("TensorIteratorBase", "TensorIterator")))
            case "doc":
                return "" if value.is_null else value.as_scalar(what).text.rstrip("\n")
        return value.as_bool(what)

    def _reference(self, name: Scalar) -> Reference | None:
        with self._diagnostics:
            return parse_reference(name, self._namespace)
        return None

    def _precomputed(self, schema: Schema) -> Precomputed | None:
        if "precomputed" in self._entry.values:
            with self._diagnostics:
                return parse_precomputed(self._entry.values["precomputed"], schema)
        return None

    def _no_defaults(self, schema: Schema) -> frozenset[str]:
        names = [argument.name for argument in schema.arguments]
        words = self._entry.words("cpp_no_default_args", self._diagnostics)
        for word in words:
            if word.text not in names:
                self._diagnostics.error(word.location, f"there is no argument `{word.text}`{suggest(word.text, names)}")
        return frozenset(word.text for word in words)


def _choice(value: Node, what: str, choices: tuple[str, ...]) -> str:
    text = value.as_scalar(what).text
    if text not in choices:
        hint = suggest(text, choices) or f"; use `{'` or `'.join(choices)}`"
        raise InputError(value.location, f"unknown {what} value `{text}`{hint}")
    return text
