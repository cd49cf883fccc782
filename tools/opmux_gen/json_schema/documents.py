"""The schema of each kind of file. It accepts all that the parser does; `opmux check` refuses more."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..frontend.dtype_names import SYNONYMS
from ..frontend.limits import MAX_ALIGNMENT
from ..frontend.operator_file import IGNORED_FIELDS
from ..model import backend
from ..model.types import ENUMERATORS
from . import values
from .values import FLAG, NAME, TEXT, Schema, defined, either, identifier, list_of, mapping_of, optional, record, words

_FLAG = defined("flag")
_WORDS = words(TEXT)
_IGNORED: tuple[str, Schema] = ("PyTorch's. opmux ignores it.", {})
_NAME_WITHOUT_SPACES = either(values.matching(r"[^\s,*]+"), {"type": ["number", "boolean"]})
_OPERATOR = rf"\s*(?:{NAME}\s*::\s*)?{NAME}(?:\s*\.\s*{NAME})?\s*"
_OPERATOR_NAME = either(values.matching(_OPERATOR), {"type": "boolean"})
_OPERATOR_NAMES = words(either(values.with_commas(_OPERATOR), {"type": "boolean"}))


def json_schema(kind: str, added_keys: Sequence[str] = ()) -> str:
    """`added_keys` are the backends that backend files bring."""
    root = KINDS[kind](added_keys)
    root["definitions"] = {"flag": FLAG, **root.get("definitions", {})}
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"opmux: {kind} file"}
    return json.dumps(heading | root, indent=2) + "\n"


def _dtypes(names: Sequence[str]) -> Schema:
    return words(either({"enum": list(names)}, values.with_commas("|".join(names))), may_be_empty=False)


def _kernels(keys: Schema, name: Schema, suggested: Sequence[str]) -> Schema:
    """Only ROCM may be null."""
    properties = dict.fromkeys(suggested, name) | {key: optional(name) for key in (backend.ROCM, "HIP")}
    return mapping_of(name, keys) | {"properties": properties}


def _operators(added_keys: Sequence[str]) -> Schema:
    keys = sorted({*backend.KNOWN_KEYS, *backend.KEY_SYNONYMS, *added_keys})
    suggested = (backend.CPU, backend.CUDA, backend.META, *backend.COMPOSITE_KEYS, *added_keys)
    by_key = mapping_of(defined("dtypes"), defined("keys")) | {"type": "object", "minProperties": 1}
    entry = record(
        ["func"],
        func=(
            "The schema, such as `add(Tensor a, Tensor b) -> Tensor`.",
            values.matching(r"[\s\S]*\([\s\S]*->[\s\S]*"),
        ),
        dispatch=("The kernel for each dispatch key.", _kernels(defined("keys"), defined("kernel"), suggested)),
        doc=("The text of the C++ comment and of the Python docstring.", optional(TEXT)),
        tags=("Free text. `pointwise` lets an output be exactly an input.", _WORDS),
        dtypes=(
            "The names on which the kernels are templates, and the dtypes of each, for all backends or by key.",
            mapping_of(either(defined("dtypes"), by_key), values.matching(NAME)),
        ),
        tensors=("What each tensor argument and result must be. An unnamed result is `return`.", mapping_of(_tensor())),
        structured=("On an `out` form: one shape function, and one kernel for each backend, serve all forms.", _FLAG),
        structured_delegate=("The structured `out` form that serves this one.", _OPERATOR_NAME),
        structured_inherits=(
            "Brings the helpers for elementwise operators.",
            {"enum": ["TensorIteratorBase", "TensorIterator"]},
        ),
        precomputed=(
            "What the shape function works out for the kernel: `argument -> type name, ...`.",
            words({"type": "string"}),
        ),
        ufunc_inner_loop=("Implies the kernels `ufunc_<name>_CPU` and `ufunc_<name>_CUDA`.", {}),
        autogen=("Forms to derive from this one, such as `f.out`.", _OPERATOR_NAMES),
        device_check=("Whether all tensors must be on one device.", {"enum": ["ExactSame", "NoCheck"]}),
        device_guard=("Whether the wrapper makes the tensors' device current. It does by default.", _FLAG),
        release_gil=("Whether a call from Python releases the GIL. By default its size decides.", _FLAG),
        manual_kernel_registration=("Generate no kernel; the author registers them.", _FLAG),
        cpp_no_default_args=("The arguments whose defaults the C++ function leaves out.", _WORDS),
        **dict.fromkeys(IGNORED_FIELDS, _IGNORED),
    )
    definitions = {
        "dtypes": _dtypes([name for name in (*ENUMERATORS["DType"], *SYNONYMS) if name != "complex32"]),
        "kernel": identifier("::"),
        "keys": values.with_commas("|".join(keys)),
    }
    return list_of(entry) | {"definitions": definitions}


def _tensor() -> Schema:
    powers = [1 << power for power in range(MAX_ALIGNMENT.bit_length())]
    dtype = either({"enum": list(ENUMERATORS["DType"])}, values.with_commas(NAME))
    size = either({"type": "integer", "minimum": 0}, {"type": ["string", "boolean"]})
    return record(
        dtype=(
            "A name in `dtypes`, a `ScalarType` argument, a dtype or a list of them.",
            words(dtype, may_be_empty=False),
        ),
        shape=(
            "Integers, names and arithmetic on them. `...` is any leading dimensions.",
            {"type": "array", "items": size},
        ),
        contiguous=("Whether the tensor must be contiguous.", _FLAG),
        align=("The alignment of the data, in bytes.", {"enum": [*powers, *map(str, powers)]}),
        device=("For a host-side argument of a GPU operator.", {"const": "cpu"}),
        may_alias=("The arguments that this one may overlap, or true for all.", _WORDS),
    )


def _heuristics(added_keys: Sequence[str]) -> Schema:
    devices = [*backend.DEVICE_KEYS, *added_keys]
    config = mapping_of(TEXT) | {"type": "object"}
    row = record(
        device=("`cuda` stands for both GPU vendors.", optional(values.choice([key.lower() for key in devices]))),
        op=("The op name of the lookup.", optional(_NAME_WITHOUT_SPACES)),
        gpu=("The row exists only in a build for this vendor.", optional(values.choice(["cuda", "rocm", "hip"]))),
        arch=("Such as sm_90, gfx942 or avx2.", optional(words(TEXT, may_be_empty=False))),
        dtype=("Matched against the first tensor.", optional(_dtypes([*ENUMERATORS["DType"], *SYNONYMS]))),
        when=("A condition on the inputs' scalars, such as `16 < M <= 64`.", TEXT),
        configs=("Values for all of `params`, best first.", list_of(config)),
        **{"class": ("A C++ class, in the place of conditions.", optional(identifier()))},
    )
    row |= {"type": "object", **either({"required": ["configs"]}, {"required": ["class"]})}
    keys = {"enum": [*devices, backend.ROCM, "HIP"]}
    entry = record(
        ["template", "heuristics"],
        template=("The template's name, exactly as lookups spell it.", _NAME_WITHOUT_SPACES),
        params=("The parameters that each config sets.", words(either(values.with_commas(NAME), {"type": "boolean"}))),
        kernel=("A function template for each backend.", _kernels(keys, identifier(), (backend.CPU, backend.CUDA))),
        tuned=("The rows record measurements, and come before all others.", _FLAG),
        heuristics=("The rows. A field that a row leaves out matches everything.", list_of(row)),
    )
    return list_of(entry)


def _backend(added_keys: Sequence[str]) -> Schema:
    not_devices = [*backend.COMPOSITE_KEYS, backend.ROCM, "HIP"]
    as_supported = ("PyTorch's. These operators count as `supported`.", defined("operators"))
    root = record(
        ["backend", "cpp_namespace"],
        backend=("The dispatch key: a known one, or a new name.", identifier() | {"not": {"enum": not_devices}}),
        cpp_namespace=("The namespace of the kernels' class.", identifier("::")),
        class_name=(
            "The class whose static members are the kernels. By default `<backend>NativeFunctions`.",
            identifier(),
        ),
        supported=("Operators with unstructured kernels.", defined("operators")),
        structured=("Structured operators, whose kernel serves all forms.", defined("operators")),
        symint=("Operators whose kernels' names end in `_symint`.", _WORDS),
        use_out_as_primary=("Derive no `out` or in-place form from a functional one.", _FLAG),
        device_guard=("Whether wrappers make the tensors' device current. They do not by default.", _FLAG),
        extra_headers=("Header names, or `#include` lines, for the registration file.", _WORDS),
        autograd=as_supported,
        full_codegen=as_supported,
        ir_gen=as_supported,
        non_native=_IGNORED,
    )
    return root | {"definitions": {"operators": _OPERATOR_NAMES}}


def _selection(added_keys: Sequence[str]) -> Schema:
    settings = record(
        include_all_overloads=("Whether a name without an overload selects them all. It does by default.", _FLAG),
        **dict.fromkeys(("name", "is_root_operator", "is_used_for_training", "debug_info"), _IGNORED),
    )
    names = list_of(_OPERATOR_NAME)
    fields = record(
        operators=("The selected operators.", either(names, mapping_of(settings, values.matching(_OPERATOR)))),
        include_all_operators=("Select every operator.", _FLAG),
        kernel_metadata=("For an operator or a kernel, the dtypes to build.", mapping_of({})),
        include_all_non_op_selectives=("Build every dtype.", _FLAG),
        **dict.fromkeys(("debug_info", "et_kernel_metadata", "custom_classes", "build_features"), _IGNORED),
    )
    return either(fields, names)


KINDS = {"operators": _operators, "heuristics": _heuristics, "backend": _backend, "selection": _selection}
