"""Reads operators, and their kernels' names, from TORCH_LIBRARY and PYBIND11_MODULE code.

cpp_tokens.py scans each file, cpp_declarations.py indexes its functions, and binding_calls.py finds its calls of `def`
and `impl`. Once all files are read, each `def` becomes an operator: it has a schema, or inference.py derives one from
the function that it binds. What cannot be read is a warning, and the rest is imported.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from itertools import count

from ..frontend.limits import MAX_CPP_BYTES, MAX_INFERRED_SCHEMAS
from ..frontend.syntax.schema import parse_reference, parse_schema
from ..frontend.yaml.nodes import Scalar
from ..frontend.yaml.reader import read_source
from ..model.backend import COMPOSITE_KEYS, CUDA, EXPLICIT, IMPLICIT, KEY_SYNONYMS, KNOWN_KEYS, ROCM, SKIPPED_KEYS
from ..model.diagnostics import Diagnostics, InputError
from ..model.operator import Kernel, Operator
from ..model.schema import OperatorName, Schema
from .binding_calls import Call, find_calls, literal, unwrap
from .cpp_declarations import Declarations, Scope
from .cpp_tokens import Token, call_of, index_of, read_name, split_brackets, tokenize
from .inference import Inference, UndeclaredError

# A kernel for BackendSelect serves calls that have no tensor to choose a backend, and it runs below autograd.
_KEYS = KEY_SYNONYMS | {"": IMPLICIT, "CatchAll": IMPLICIT, "BackendSelect": EXPLICIT}


def read_bindings(paths: Iterable[str], diagnostics: Diagnostics) -> tuple[list[Operator], dict[OperatorName, str]]:
    """The operators, and what was guessed about each.

    An operator whose namespace is not known gets the first operator's, which may be empty.
    """
    calls: list[Call] = []
    declarations = Declarations()
    for path in dict.fromkeys(paths):
        with diagnostics:
            code = tokenize(read_source(path, MAX_CPP_BYTES, errors="replace"))  # a compiler ignores comments' bytes
            calls += find_calls(code, declarations.add(code), diagnostics)
    if past := [call for call in calls if call.needs_inference][MAX_INFERRED_SCHEMAS:]:
        raise InputError(past[0].location, f"more schemas to infer than the limit of {MAX_INFERRED_SCHEMAS:,}")
    importer = _Importer(declarations, diagnostics)
    # A kernel may be registered in an earlier file than its schema, and a module may repeat an operator of torch's.
    for method, read in (("def", importer.define), ("impl", importer.implement), ("bind", importer.bind)):
        for call in calls:
            if call.method == method:
                importer.attempt(read, call)
    return list(importer.operators.values()), importer.guesses


class _Importer:
    def __init__(self, declarations: Declarations, diagnostics: Diagnostics) -> None:
        self.operators: dict[OperatorName, Operator] = {}
        self.guesses: dict[OperatorName, str] = {}
        self._declarations = declarations
        self._diagnostics = diagnostics
        self._inference = Inference(declarations, diagnostics)
        self._namespaces: dict[str, dict[str, str]] = {}
        """For each unqualified name, the operator's own namespace by that of each block that defines it."""
        self._files_for_torch: set[str] = set()
        self._overloads: dict[str, dict[str, str]] = {}
        """For each function of a module, the name of each overload by its signature."""
        self._owners: dict[str, tuple[Hashable, str, str]] = {}
        """For each kernel's name, what it stands for, and the file and the key that it came from."""

    def attempt(self, read: Callable[[Call], None], call: Call) -> None:
        try:
            read(call)
        except InputError as error:
            what = "kernel" if call.method == "impl" else "operator"
            for each in (error, *error.others):
                self._diagnostics.warning(each.location, f"the {what} is left out: {each}")

    def define(self, call: Call) -> None:
        """Reads torch's `def(schema or name, function, tags)`."""
        self._files_for_torch.add(call.scope.path)
        text = _name_or_schema(call, "schema")
        tags = [argument for argument in call.arguments[1:] if _is_tags(argument)]
        function = next((argument for argument in call.arguments[1:2] if argument not in tags), None)
        namespace = call.block.namespace if call.block else ""
        schema, guess = self._infer(call, function) if call.needs_inference else (parse_schema(text, namespace), "")
        written = schema.name.namespace
        schema = schema.named(schema.name._replace(namespace=written or self._own_namespace("")))
        self._namespaces.setdefault(schema.name.unqualified, {})[written] = schema.name.namespace
        op = Operator(schema, text.location, schema.form, tags=frozenset(self._tags(tags[0]) if tags else ()))
        self._add_operator(op, guess, call, function)

    def _infer(self, call: Call, function: list[Token] | None) -> tuple[Schema, str]:
        text = _name_or_schema(call, "schema")
        name = parse_reference(text, call.block.namespace if call.block else "").name
        if not function:
            raise InputError(text.location, f"`{text.text}` has no schema, and no function to infer one from")
        function = (call_of(function, ("dispatch",)) or [function])[-1]
        try:
            inferred = self._inference.infer(name, text.location, unwrap(function), call.scope, [])
        except UndeclaredError as error:
            message = f"`{text.text}` has no schema; PyTorch infers one from the C++ function, but {error}"
            raise InputError(text.location, message) from None
        return inferred.schema, inferred.guess

    def bind(self, call: Call) -> None:
        """Reads pybind11's `def(name, function, extras...)`. All modules make one library."""
        text = _name_or_schema(call, "name")
        if text.text in self._namespaces:
            return
        namespace = self._own_namespace(call.block.namespace if call.block else "")
        name = OperatorName(namespace, text.as_identifier("its name"))
        if len(call.arguments) < 2:
            raise InputError(text.location, f"`{text.text}` has no function")
        function, *extras = call.arguments[1:]
        try:
            inferred = self._inference.infer(name, text.location, unwrap(function), call.scope, extras)
        except UndeclaredError:
            if call.scope.path in self._files_for_torch:
                return  # beside a library for torch, a module usually holds helpers, whose files nobody would give
            raise
        overloads = self._overloads.setdefault(text.text, {})
        overload = overloads.setdefault(inferred.schema.signature, f"overload{len(overloads) + 1}" if overloads else "")
        schema = inferred.schema.named(name._replace(overload=overload))
        op = Operator(schema, text.location, schema.form, doc=inferred.doc, release_gil=inferred.releases_gil)
        self._add_operator(op, inferred.guess, call, function)

    def _own_namespace(self, default: str) -> str:
        return next(iter(self.operators)).namespace if self.operators else default

    def _add_operator(self, op: Operator, guess: str, call: Call, function: list[Token] | None) -> None:
        first = self.operators.setdefault(op.name, op)
        if first.schema != op.schema:
            raise InputError(op.location, f"`{op.name.unqualified}` has another schema at {first.location}")
        self.guesses.setdefault(op.name, guess)
        if function is not None:
            self.attempt(lambda _: self._add_kernel(first, call, [function]), call._replace(method="impl"))

    def _tags(self, tokens: list[Token]) -> list[str]:
        """The tags in `{at::Tag::pointwise, ...}`. Any other item is a variable, whose value is not known."""
        opening = index_of(tokens, "{")
        tags = []
        for item in filter(None, [tokens] if opening is None else split_brackets(tokens, opening)[0]):
            if len(item) > 2 and item[-3].is_("Tag") and item[-1].kind == "word":
                tags.append(item[-1].text)
            else:
                self._diagnostics.warning(item[0].location, "the tag is left out: it is not spelt `at::Tag::name`")
        return tags

    def implement(self, call: Call) -> None:
        text = _name_or_schema(call, "operator's name")
        if len(call.arguments) < 2:
            raise InputError(call.location, "it has no function")
        name = parse_reference(text, call.block.namespace if call.block else "").name
        # Where either side's namespace is unknown, the rest of the name decides.
        known = self._namespaces.get(name.unqualified, {})
        candidates = (name.namespace, "") if name.namespace else known
        written = next((each for each in candidates if each in known), None)
        if written is None:
            raise InputError(text.location, f"no schema was read for `{name.unqualified}`")
        op = self.operators[name._replace(namespace=known[written])]
        self._add_kernel(op, call, call.arguments[1:])

    def _add_kernel(self, op: Operator, call: Call, arguments: list[list[Token]]) -> None:
        """`arguments` are the function, after its dispatch key if that is not the block's."""
        arguments = call_of(arguments[0], ("dispatch",)) or arguments
        has_key = len(arguments) > 1 and arguments[0]
        written = arguments[0][-1].text.removeprefix("k") if has_key else call.block.key if call.block else ""
        key = _KEYS.get(written, written)
        if key in SKIPPED_KEYS or key not in KNOWN_KEYS:
            raise InputError(call.location, f"opmux does not dispatch on `{key}`")
        if any(token.is_("makeFallthrough") for token in arguments[-1]):
            raise InputError(call.location, "a fallthrough is no kernel")
        if key == CUDA and any(token.is_for_rocm for token in arguments[-1]):
            key = ROCM
        rivals = [other for other in op.dispatch if other == key or {other, key} <= set(COMPOSITE_KEYS)]
        kernel = Kernel(self._kernel_name(op, key, unwrap(arguments[-1]), call.scope), call.location)
        if rivals and (first := op.dispatch[rivals[0]]) and first.name != kernel.name:
            raise InputError(call.location, f"`{op.name.unqualified}` has one for `{rivals[0]}` at {first.location}")
        if not rivals:
            self.operators[op.name] = op._replace(dispatch={**op.dispatch, key: kernel})

    def _kernel_name(self, op: Operator, key: str, function: list[Token], scope: Scope) -> str:
        """The function's name without its namespace. A name is made up for a lambda, or if two functions share one."""
        name, end = read_name(function, start=int(index_of(function, "&") == 0))
        if name and end == len(function):
            identity = self._declarations.identity(name, scope)
            owner, first_path, first_key = self._owners.setdefault(name[-1], (identity, scope.path, key))
            # Two backends' files may each have a function of their own under one name.
            if owner == identity and (first_path == scope.path or first_key == key):
                return name[-1]
        suffix = "kernel" if key in COMPOSITE_KEYS else key.lower()
        stem = "_".join(filter(None, (op.name.base, op.name.overload, suffix)))
        slot = (op.name, "", key)
        names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
        return next(each for each in names if self._owners.setdefault(each, slot) == slot)


def _name_or_schema(call: Call, what: str) -> Scalar:
    if len({token.branches for argument in call.arguments for token in argument}) > 1:
        raise InputError(call.location, "a conditional makes it differ between builds")
    if not (text := literal(call.arguments[0])):
        raise InputError(call.location, f"its {what} is not a string literal")
    return text


def _is_tags(argument: list[Token]) -> bool:
    """A function may stand in the same place, so a variable counts only if its name says what it is."""
    is_named = len(argument) == 1 and argument[0].text.lower().rpartition("_")[2] in ("tag", "tags")
    return is_named or any(token.is_("Tag") for token in argument) or bool(argument and argument[0].is_("{"))
