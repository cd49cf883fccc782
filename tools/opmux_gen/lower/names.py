"""The identifiers that operators and arguments get in C++ and in Python."""

from __future__ import annotations

import keyword
import re
from collections.abc import Collection

from ..model.backend import BackendIndex
from ..model.library import Library
from ..model.operator import Kernel, Operator
from ..model.schema import OperatorName, Schema

_CPP_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl
    concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete
    do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
    requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw
    true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
# Macros of the compiler and the standard headers, and the one type that generated code does not qualify.
_CPP_TAKEN = "assert errno offsetof alloca stdin stdout stderr linux unix i386 NULL EOF NAN INFINITY int64_t"
_CPP_TAKEN += " L_ctermid L_cuserid L_tmpnam P_tmpdir"
# Not every `__name__`, since PyTorch has operators such as `__and__`.
_COMPILER_WORDS = """
    _Atomic _Bool _Complex _Pragma __asm __asm__ __attribute__ __cplusplus __extension__ __FILE__ __func__ __int128
    __LINE__ __restrict __restrict__ __typeof__ __VA_ARGS__ __device__ __global__ __host__ __shared__
"""
_OWN_MACROS = "OPMUX_ABI OPMUX_API OPMUX_CHECK OPMUX_INSTANTIATE OPMUX_VERSION"
CPP_RESERVED = frozenset(f"{_CPP_KEYWORDS} {_CPP_TAKEN} {_COMPILER_WORDS} {_OWN_MACROS}".split())

# The names in a library's C++ namespace, and in its Python module, that are not operators.
OWN_NAMES = frozenset(("cpu", "cuda", "meta", "kernels", "detail", "version", "register_library"))
_MODULE_NAMES = frozenset(("version", "__all__", "__dir__", "__doc__", "__file__", "__getattr__", "__name__"))


_WORD = re.compile(r"[A-Za-z0-9]+")


def escape_operator(name: str) -> str:
    return f"{name}_op" if name in CPP_RESERVED or name in OWN_NAMES else name


def function_name(schema: Schema) -> str:
    return escape_operator(schema.function_name)


def variable_name(name: str, others: Collection[str]) -> str:
    """`name`, with underscores after it while it is reserved or one of `others`."""
    while name in CPP_RESERVED or name in others:
        name += "_"
    return name


def may_be_macro(name: str) -> bool:
    """Any long name in capitals could be one, such as BUFSIZ."""
    return name.isupper() and len(name) > 2


def camel_case(text: str) -> str:
    """Such as `Fp8E4m3` for `fp8_e4m3`, and `BlockM` for `BLOCK_M`. It is always an identifier."""
    joined = "".join(
        word[0].upper() + (word[1:].lower() if text.isupper() else word[1:]) for word in _WORD.findall(text)
    )
    return f"_{joined}" if joined[:1].isdigit() else joined or "Empty"


def template_parameter(name: str, is_type: bool, taken: Collection[str]) -> str:
    """The name in the YAML, unless it could be a macro or is in use. A value then becomes such as `kCausal`."""
    if may_be_macro(name) or (name in taken and not is_type):
        name = camel_case(name) if is_type else f"k{camel_case(name)}"
    return variable_name(name, ("opmux", "std", *taken))


def as_identifier(text: str) -> str:
    """Replaces what cannot be in an identifier. The result may start with a digit, so use it only as a suffix."""
    return re.sub(r"\W", "_", text, flags=re.ASCII)


def python_attributes(name: OperatorName) -> list[str]:
    """The operator's names in the module. A reserved name gains `_op`; the first is never a Python keyword."""
    base = name.base
    if base in _MODULE_NAMES:
        return [f"{base}_op"]
    if keyword.iskeyword(base):
        return [f"{base}_op", base]
    return [base] if escape_operator(base) == base else [base, f"{base}_op"]


def module_operators(library: Library) -> list[OperatorName]:
    """The module's functions: the library's own operators, and those of other namespaces whose name is unambiguous."""
    by_base: dict[str, dict[OperatorName, None]] = {}
    for name in library.operators:
        by_base.setdefault(name.base, {})[OperatorName(name.namespace, name.base)] = None
    return [name for names in by_base.values() for name in names if len(names) == 1 or name.namespace == library.owner]


def unique_identifiers(library: Library) -> dict[OperatorName, str]:
    """A distinct identifier for each operator, after which its handle and wrappers are named."""
    identifiers: dict[str, OperatorName] = {}
    owner = library.owner
    for name in library.operators:
        stem = _stem(name) if name.namespace == owner else f"{name.namespace}_{_stem(name)}"
        stem = identifier = variable_name(stem, ("std", "opmux"))
        number = 1
        while identifier in identifiers:
            number += 1
            identifier = f"{stem}_{number}"
        identifiers[identifier] = name
    return {name: identifier for identifier, name in identifiers.items()}


def backend_namespace(backend: BackendIndex) -> str:
    return variable_name(backend.key.lower(), ())


def kernel_name(kernel: Kernel) -> str:
    name = kernel.name.rpartition("::")[2]
    return escape_operator(name) if kernel.is_implied else name


def kernel_scope(kernel: Kernel, backend: BackendIndex, library: Library) -> tuple[str, str]:
    """The namespace or class that holds a kernel, and its name there."""
    namespace, name = kernel.name.rpartition("::")[0], kernel_name(kernel)
    if backend.file:
        return f"{backend.file.cpp_namespace}::{backend.file.class_name}", name
    return f"{namespace or library.name}::kernels", name


def qualified_kernel(kernel: Kernel, backend: BackendIndex, library: Library) -> str:
    scope, name = kernel_scope(kernel, backend, library)
    return f"::{scope}::{name}"


def shape_function_stem(out: Operator, library: Library) -> str:
    """The `<name>` of `<name>_meta` and `<name>_precomputed`."""
    return _stem(library.shape_function_namesake(out))


def helper_stem(op: Operator, library: Library) -> str:
    """The `<name>` of `<name>_inputs` and `<name>_results`."""
    return shape_function_stem(op, library) if op.structured else _stem(op.name)


def _stem(name: OperatorName) -> str:
    return f"{name.base}_{name.overload}" if name.overload else name.base
