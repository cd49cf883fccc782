"""Operators by name: `opmux.ops`, and the contents of generated modules."""

from . import _core

TYPE_CHECKING = False  # importing typing would double the time of `import opmux`
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import ModuleType

_functions: dict[str, _core.Function] = {}
_result_types: dict[str, type] = {}
# By the fingerprint of a library's generated code: the hash of the build whose kernels run, and that build's file.
_builds: dict[str, tuple[str, str]] = {}


class NotSelectedError(NotImplementedError, AttributeError):
    """A selective build left the operator out. It is an AttributeError too, so that hasattr() returns False."""


def function(name: str) -> _core.Function:
    """The one function object for a name, such as `demo::add`, `demo::add.out` or `demo::add.default`."""
    return _functions.get(name) or _functions.setdefault(name, _core.make_function(name))


def function_with_id(identity: int) -> _core.Function:
    return next(each for each in _functions.copy().values() if id(each) == identity)


def exposed_by(module: "ModuleType") -> list[str]:
    """The operators among a module's attributes, such as `demo::add`, without overloads."""
    attributes = set(map(id, vars(module).values()))
    return [name.partition(".")[0] for name, each in _functions.copy().items() if id(each) in attributes]


def overload(name: str, attribute: str) -> _core.Function:
    if found := _functions.get(f"{name}.{attribute}"):
        return found
    wanted = name if attribute == "default" else f"{name}.{attribute}"
    overloads = _core.operator_names(name)
    if wanted in overloads:
        return function(f"{name}.{attribute}")
    if reasons := [reason for reason in _core.explain_unselected(wanted) if reason.startswith(f"{wanted} ")]:
        raise NotSelectedError(reasons[0])
    listing = ", ".join(other.partition(".")[2] or "default" for other in overloads)
    raise AttributeError(f"{name} has no overload `{attribute}`" + (f"; it has {listing}" if listing else ""))


def result_type(fields: str) -> type:
    """The one named tuple type for results of these names. It cannot be imported, so a pickle holds the names."""
    from collections import namedtuple

    if (fields := fields.strip()) not in _result_types:
        fields_only = namedtuple("Results", fields, rename=True)  # type: ignore[misc]
        members = {"__slots__": (), "__reduce__": lambda self: (named_results, (fields, *self))}
        _result_types.setdefault(fields, type("Results", (fields_only,), members))
    return _result_types[fields]


def named_results(fields: str, *values: object) -> object:
    """Pickles refer to this function, so its name and its arguments must not change."""
    return result_type(fields)(*values)


_core.set_function_hooks(function, overload, result_type)


def _missing(namespace: str, attribute: str) -> AttributeError:
    for base in (attribute, attribute.removesuffix("_op")):
        if reasons := _core.explain_unselected(f"{namespace}::{base}"):
            return NotSelectedError(reasons[0])
    return AttributeError(f"there is no operator {namespace}::{attribute}")


def populate_module(
    module: "ModuleType",
    namespace: str,
    attributes: dict[str, str],
    cuda: str | None,
    hip: str | None,
    fingerprint: str,
    build: str,
) -> None:
    """Called by a generated module's entry point, with the operator that each attribute stands for."""
    # The runtime takes a library with a known fingerprint for a copy, and keeps the kernels that it has.
    file = getattr(module, "__file__", module.__name__)
    first_build, first_file = _builds.setdefault(fingerprint, (build, file))
    if build != first_build:
        raise ImportError(
            f"{file} has another build of the library {namespace} than {first_file}, whose kernels would run in place "
            "of its own; import only one of them in a process"
        )

    def missing_attribute(attribute: str) -> object:
        raise _missing(namespace, attribute)

    vars(module).update({attribute: function(name) for attribute, name in attributes.items()})
    version = type(module)(f"{module.__name__}.version", "The GPU toolkit that this module was built with, or None.")
    vars(version).update(cuda=cuda, hip=hip)
    vars(module).update(version=version, __all__=list(attributes), __getattr__=missing_attribute)


def forget_build(fingerprint: str) -> None:
    del _builds[fingerprint]


def look_up_again(names: "Iterable[str]") -> None:
    """Drops what is cached of these names, such as `demo::add`, since a library that has them was replaced."""
    bases = set(names)
    for name, each in _functions.copy().items():
        if name.partition(".")[0] in bases:
            _core.refresh_overloads(each)
    for namespace, _, attribute in (base.partition("::") for base in bases):
        if cached := vars(ops).get(namespace):
            vars(cached).pop(attribute, None)
            vars(cached).pop(f"{attribute}_op", None)


class _Namespace:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> _core.Function:
        for base in (attribute, attribute.removesuffix("_op")):
            if _core.operator_names(name := f"{self.__name}::{base}"):
                vars(self)[attribute] = found = function(name)
                return found
        raise _missing(self.__name, attribute)

    def __dir__(self) -> list[str]:
        names = (name.partition("::") for name in _core.operator_names(""))
        return list({rest.partition(".")[0] for namespace, _, rest in names if namespace == self.__name})

    def __repr__(self) -> str:
        return f"<operator namespace {self.__name}>"

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (ops, self.__name)


class _Namespaces:
    """`opmux.ops.demo.add` is the operator `demo::add` of whichever library defines it."""

    def __getattr__(self, name: str) -> _Namespace:
        if name not in dir(self):
            raise AttributeError(f"no loaded library has operators in the namespace `{name}`; import its module first")
        vars(self)[name] = namespace = _Namespace(name)
        return namespace

    def __dir__(self) -> list[str]:
        return list({name.partition("::")[0] for name in _core.operator_names("")})

    def __reduce__(self) -> str:
        return "ops"


ops = _Namespaces()
