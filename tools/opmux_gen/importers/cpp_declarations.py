"""An index of the functions and type aliases that C++ files declare, with the lookup of a name from a scope.

It is no parser. A statement outside any function is taken apart only as far as its name, and its types are read when
something binds it. So code that the index does not understand costs nothing, unless it is bound.
"""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator, Mapping
from typing import NamedTuple

from ..frontend.limits import MAX_NESTING, MAX_USING_DIRECTIVES
from ..model.diagnostics import InputError
from .cpp_tokens import Code, Name, Token, index_of, read_name, spelling, split_brackets

_ATTRIBUTES = ("__attribute__", "__declspec", "__launch_bounds__", "alignas", "noexcept", "throw")


class Scope:
    """A namespace, a class or a block, as one file sees it."""

    def __init__(self, path: str, parent: Scope | None = None, kind: str = "namespace", name: str = "") -> None:
        self.path = path
        self.parent = parent
        self.kind = kind
        """`namespace`, `anonymous` for one with no name, `class` or `block`."""
        self.namespace: Name = (parent.namespace if parent else ()) + ((name,) if name else ())
        self.is_private: bool = kind == "anonymous" or bool(parent and parent.is_private)
        self.used_namespaces: dict[Name, None] = {}
        self.renames: dict[str, Name] = {}
        """What `using a::f;` and `namespace b = a;` introduce."""
        self._children: dict[tuple[str, str], Scope] = {}

    def child(self, kind: str, name: str = "") -> Scope:
        """A namespace that is opened again is the same scope."""
        new = Scope(self.path, self, kind, name)
        return new if kind == "block" else self._children.setdefault((kind, name), new)

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def meanings(self, name: Name) -> Iterator[Name]:
        """The full names that `name` may stand for here, in the order in which C++ tries them."""
        for scope in self.outwards():
            name = scope.renames.get(name[0], name[:1]) + name[1:]
            if not name[0]:
                yield name[1:]
                return
            if scope.kind != "block":
                yield scope.namespace + name
            for used in scope.used_namespaces:
                depths = range(len(scope.namespace), -1, -1) if used[0] else (0,)
                yield from (scope.namespace[:depth] + tuple(filter(None, used)) + name for depth in depths)


class Function(NamedTuple):
    name: Token
    result: list[Token]
    """With the specifiers around it, such as `static`."""
    parameters: list[list[Token]]
    scope: Scope
    template_parameters: frozenset[str] = frozenset()
    is_conditional: bool = False
    """Whether an `#if` splits the declaration."""

    @property
    def is_private(self) -> bool:
        return self.scope.is_private or (self.scope.kind != "class" and index_of(self.result, "static") is not None)


class Alias(NamedTuple):
    target: list[Token]
    """Empty for a class or an enumeration, which hides any type of torch's that has its name."""
    scope: Scope


class Declarations:
    def __init__(self) -> None:
        # By full name, and then by file. The empty path stands for what any file can see.
        self._functions: dict[Name, dict[str, list[Function]]] = {}
        self._aliases: dict[Name, dict[str, dict[str, Alias]]] = {}
        self._private_to_others: dict[Name, list[Function]] = {}

    def add(self, code: Code) -> list[Scope]:
        """Indexes a file, and gives the scope of each of its tokens."""
        scopes: list[Scope] = []
        open_scopes = [(Scope(code.path), len(code.tokens) + 1)]  # each with its end
        start = parentheses_end = 0
        for position, token in enumerate(code.tokens):
            while position >= open_scopes[-1][1]:
                open_scopes.pop()
            scopes.append(open_scopes[-1][0])
            if position < parentheses_end or token.kind != "other":
                continue
            if token.text == "(":
                parentheses_end = code.ends[position]
            elif token.text in (";", "{", "}"):
                statement = [each for each in code.tokens[start:position] if each.kind != "directive"]
                start = position + 1
                if token.text == "{":
                    if open_scopes[-1][1] == code.ends[position]:  # another branch of an `#if` opened it already
                        open_scopes.pop()
                    open_scopes.append((self._enter(statement, token, open_scopes[-1][0]), code.ends[position]))
                elif statement:
                    self._declare(statement, token, scopes[-1])
        return scopes

    def functions(self, name: Name, scope: Scope) -> list[Function]:
        """The declarations of a function and of its overloads.

        A file's own static function hides all others. Another file's counts only for want of any other, since that file
        may be a header.
        """
        full_name = _first_meaning(self._functions, name, scope)
        by_file = self._functions.get(full_name, {})
        return by_file.get(scope.path) or by_file.get("") or self._private_to_others.get(full_name, [])

    def aliases(self, name: Name, scope: Scope) -> Mapping[str, Alias]:
        """What a type's name stands for, by spelling. There are several if files or conditionals disagree."""
        by_file = self._aliases.get(_first_meaning(self._aliases, name, scope), {})
        return by_file.get(scope.path) or by_file.get("", {})

    def identity(self, name: Name, scope: Scope) -> Hashable:
        """Equal for two uses of a function's name only if they mean the same function."""
        if full_name := _first_meaning(self._functions, name, scope):
            return full_name, scope.path if scope.path in self._functions[full_name] else ""
        decisive = (each for each in scope.outwards() if each.used_namespaces or name[0] in each.renames)
        return scope.namespace + name, next(decisive, scope.path if scope.is_private else "")

    def _enter(self, head: list[Token], brace: Token, scope: Scope) -> Scope:
        """The scope that a brace opens after these tokens."""
        if scope.kind == "block":
            return scope.child("block")
        if len(head) >= 2 and head[-2].is_("extern") and head[-1].kind == "string":
            return scope
        head = _without_attributes(head)
        if (keyword := index_of(head, "namespace")) is not None:
            if keyword and head[keyword - 1].is_("inline"):
                return scope
            names = read_name(head, keyword + 1)[0]
            return _nested(scope, "namespace", names, brace) if names else scope.child("anonymous")
        if index_of(head, "(") is None and (name := _class_name(head)):
            self._add_alias(name, Alias([], scope))
            return _nested(scope, "class", (name,), brace)
        self._add_function(head, brace, scope)
        return scope.child("block")

    def _declare(self, statement: list[Token], end: Token, scope: Scope) -> None:
        first, *rest = statement
        is_assignment = len(rest) > 2 and rest[0].kind == "word" and rest[1].is_("=")
        if first.is_("using") and rest and rest[0].is_("namespace"):
            if name := _short_name(rest, 1):
                scope.used_namespaces[name] = None
            if len(scope.used_namespaces) > MAX_USING_DIRECTIVES:
                message = f"the scope uses more namespaces than the limit of {MAX_USING_DIRECTIVES}"
                raise InputError(first.location, message)
        elif first.is_("namespace") and is_assignment and (name := _short_name(rest, 2)):
            scope.renames[rest[0].text] = name
        elif first.is_("using") and not is_assignment and (name := _short_name(rest, 0)):
            scope.renames[name[-1]] = name
        elif scope.kind == "block":
            return
        elif first.is_("using") and is_assignment:
            self._add_alias(rest[0].text, Alias(rest[2:], scope))
        elif first.is_("typedef") and rest and rest[-1].kind == "word":
            self._add_alias(rest[-1].text, Alias(rest[:-1], scope))
        elif not first.is_("typedef"):
            self._add_function(_without_attributes(statement), end, scope)

    def _add_alias(self, name: str, alias: Alias) -> None:
        by_file = self._aliases.setdefault((*alias.scope.namespace, name), {})
        for path in (alias.scope.path, ""):
            by_file.setdefault(path, {}).setdefault(spelling(alias.target), alias)

    def _add_function(self, head: list[Token], end: Token, scope: Scope) -> None:
        if not (found := _read_function(head, end, scope)):
            return
        name, function = found
        if scope.kind == "class" and index_of(function.result, "static") is None:
            return
        by_file = self._functions.setdefault(scope.namespace + name, {})
        by_file.setdefault(scope.path if function.is_private else "", []).append(function)
        if function.is_private:
            self._private_to_others.setdefault(scope.namespace + name, []).append(function)


def _first_meaning(declared: Container[Name], name: Name, scope: Scope) -> Name:
    return next((each for each in scope.meanings(name) if each in declared), ())


def _short_name(tokens: list[Token], start: int) -> Name:
    """A name with more parts than namespaces can nest names nothing."""
    name = read_name(tokens, start)[0]
    return name if len(name) <= MAX_NESTING + 2 else ()


def _nested(scope: Scope, kind: str, names: Name, brace: Token) -> Scope:
    if len(scope.namespace) + len(names) > MAX_NESTING:
        raise InputError(brace.location, f"the namespaces and classes nest deeper than the limit of {MAX_NESTING}")
    for name in names:
        scope = scope.child(kind, name)
    return scope


def _class_name(head: list[Token]) -> str:
    """`C`, in `struct EXPORT C final : Base`."""
    words = [token.text for token in head[: index_of(head, ":")] if token.kind == "word" and token.text != "final"]
    return words[-1] if {"struct", "class", "enum"} & set(words[:-1]) else ""


def _without_attributes(tokens: list[Token]) -> list[Token]:
    kept, position = [], 0
    while position < len(tokens):
        token, following = tokens[position], tokens[min(position + 1, len(tokens) - 1)]
        if token.is_("[") and following.is_("["):
            position = split_brackets(tokens, position)[1]
        elif token.text in _ATTRIBUTES and token.kind == "word":
            position = split_brackets(tokens, position + 1)[1] if following.is_("(") else position + 1
        else:
            kept.append(token)
            position += 1
    return kept


def _read_function(head: list[Token], end: Token, scope: Scope) -> tuple[Name, Function] | None:
    """The last parentheses hold the parameters. Any earlier ones end a macro's call that needs no semicolon."""
    template_parameters: frozenset[str] = frozenset()
    start = position = opening = closing = 0
    parameters: list[list[Token]] = []
    while position < len(head) and not (head[position].is_("->") or head[position].is_("=")):
        token = head[position]
        position += 1
        if token.is_("template") and position < len(head):
            items, position = split_brackets(head, position)
            template_parameters = frozenset(item[-1].text for each in items if (item := each[: index_of(each, "=")]))
            start = position
        elif token.is_("("):
            start, opening = max(start, closing), position - 1
            parameters, position = split_brackets(head, opening)
            closing = position
        elif token.is_(":") and not closing:  # `public:`
            start = position
    first = opening - 1
    while first - 2 > start and head[first - 1].is_("::") and head[first - 2].kind == "word":
        first -= 2
    if first <= start or not (name := _short_name(head[:opening], first)):
        return None
    result = head[start:first]
    if position < len(head) and head[position].is_("->"):
        result = [token for token in result if not token.is_("auto")] + head[position + 1 :]
    is_conditional = any(token.branches != end.branches for token in head[first:closing])
    return name, Function(head[opening - 1], result, parameters, scope, template_parameters, is_conditional)
