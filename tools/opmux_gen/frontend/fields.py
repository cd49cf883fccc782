"""The table of the fields of every kind of YAML file. Both the readers and the JSON Schemas come from it.

A field's type reads whatever needs no context, and leaves the rest, such as resolving a name, to the file's reader.
The schemas refer to the dispatch keys by `defined()`, since a backend file can add one.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from ..model.architecture import CPU_LEVELS, vendor_of
from ..model.backend import COMPOSITE_KEYS, CPU, CUDA, KEY_SYNONYMS, META, ROCM_KEYS
from ..model.diagnostics import InputError, suggest
from ..model.dtypes import DTYPES, SPELLINGS
from ..model.expression import Literal, Read, nodes_in
from ..model.heuristics import METRICS, Condition, CppName
from .limits import MAX_ALIGNMENT, MAX_ARGUMENTS
from .syntax.expression import parse_when
from .yaml.field_types import (
    ANY_TEXT,
    ANYTHING,
    BOOLEAN,
    FLAG,
    IDENTIFIER,
    NULL,
    TEXT,
    Field,
    FieldType,
    JsonSchema,
    Record,
    array,
    converted,
    defined,
    either,
    identifier,
    in_any_case,
    list_of,
    mapping_of,
    matching,
    one_of,
    optional,
    text,
    with_commas,
    words,
)
from .yaml.nodes import Mapping, Node, Scalar, suggest_key

VENDORS = {"cuda": "cuda", "rocm": "rocm", "hip": "rocm"}
_GPU_EXAMPLES = {"cuda": "sm_90", "rocm": "gfx942"}
_ALIGNMENTS = {str(1 << power): 1 << power for power in range(MAX_ALIGNMENT.bit_length())}
_OPERATOR = rf"\s*(?:{IDENTIFIER}\s*::\s*)?{IDENTIFIER}(?:\s*\.\s*{IDENTIFIER})?\s*"


def read_dtype(word: Scalar, other_names: Iterable[str] = ()) -> str:
    """`other_names` are what else the word could have meant. An error may suggest one."""
    if word.text not in SPELLINGS:
        raise InputError(word.location, f"unknown dtype `{word.text}`{suggest(word.text, (*DTYPES, *other_names))}")
    return SPELLINGS[word.text]


def read_key(word: Scalar, keys: Collection[str], earlier: Collection[str]) -> str:
    key = KEY_SYNONYMS.get(word.text, word.text)
    if key not in keys:
        raise InputError(word.location, f"unknown dispatch key `{key}`{suggest_key(key, keys)}")
    if key in earlier:
        raise InputError(word.location, f"the dispatch key `{key}` is given twice")
    return key


def read_archs(words: Iterable[Scalar], device: str, gpu: str = "") -> tuple[str, ...]:
    """Patterns for architectures. Other backends than the CPU and the GPUs name theirs as they please."""
    patterns = []
    for word in words:
        if not word.text.isprintable():
            raise word.mismatch("an arch", "one name")
        pattern = re.sub(r"(?<=[<>=]) ", "", " ".join(word.text.split()))
        if device == "cpu" and pattern not in CPU_LEVELS:
            raise InputError(word.location, f"unknown CPU arch `{word.text}`; there are {', '.join(CPU_LEVELS)}")
        is_for_gpu = device == "cuda" or pattern.startswith(("<", ">"))
        if is_for_gpu and vendor_of(pattern) not in ([gpu] if gpu else _GPU_EXAMPLES):
            examples = " or ".join(example for vendor, example in _GPU_EXAMPLES.items() if gpu in ("", vendor))
            message = f"no {gpu or 'cuda'} device has the arch `{word.text}`; write it like {examples}"
            raise InputError(word.location, message)
        patterns.append(pattern if is_for_gpu else word.text)
    return tuple(dict.fromkeys(patterns))


def dtype_list(names: list[str]) -> JsonSchema:
    return words(either({"enum": names}, with_commas("|".join(names))), may_be_empty=False).schema


def _kernels(keys: str, name: JsonSchema, *suggested: str) -> FieldType:
    """A kernel for each key. Only ROCM's may be null."""
    nullable = [(key, either(name, NULL)) for key in ROCM_KEYS]
    return mapping_of(name, defined(keys), [*((key, name) for key in suggested), *nullable])


def _read_alignment(node: Node, what: str) -> int:
    if alignment := _ALIGNMENTS.get(node.as_scalar(what).text):
        return alignment
    raise node.mismatch(what, f"a number of bytes that is a power of two, up to {MAX_ALIGNMENT}")


def _read_contiguous(node: Node, what: str) -> bool | str:
    if isinstance(node, Scalar) and node.text == "copy":
        return node.text
    return node.as_bool(what)


def _read_is_host(node: Node, what: str) -> bool:
    if node.as_scalar(what).text != "cpu":
        raise node.mismatch(what, "`cpu`")
    return True


def read_lookup_name(node: Node, what: str) -> str:
    name = node.as_scalar(what).text
    if not name or not name.isprintable() or re.search(r"[\s,*]", name):
        hint = "; leave it out to mean any" if name == "*" and what == "`op`" else ""
        raise InputError(node.location, f"{what} must be one name, not `{name[:60]}`{hint}")
    return name


def read_cpp_name(node: Node, what: str) -> CppName:
    return CppName(node.as_scalar(what).as_identifier(what), node.location)


def _read_vendor(node: Node, what: str) -> str:
    if vendor := VENDORS.get(node.as_scalar(what).text.lower()):
        return vendor
    raise node.mismatch(what, "cuda or rocm")


def _read_alternatives(node: Node, what: str) -> list[Scalar]:
    if alternatives := node.as_words(what):
        return alternatives
    raise InputError(node.location, f"{what} is empty, so the row would never match; leave it out to mean any")


def read_models(node: Node, what: str) -> tuple[str, ...]:
    words = _read_alternatives(node, what)
    if bad := next((word for word in words if not (word.text and word.text.isprintable())), None):
        raise bad.mismatch("a model", "one name")
    return tuple(dict.fromkeys(word.text for word in words))


_METRIC = one_of({metric: metric for metric in METRICS})


def _read_nearest(node: Node, what: str) -> list[tuple[Scalar, str]]:
    if isinstance(node, Mapping):
        pairs = [(name, _METRIC.read(metric, what)) for name, metric in node.pairs()]
    else:
        pairs = [(name, METRICS[0]) for name in node.as_words(what)]
    for position, (name, _) in enumerate(pairs):
        if position == MAX_ARGUMENTS:
            raise InputError(name.location, f"{what} has more names than the limit of {MAX_ARGUMENTS}")
        if name.as_identifier(f"a name in {what}") in (earlier.text for earlier, _ in pairs[:position]):
            raise InputError(name.location, f"`{name.text}` is listed twice")
    return pairs


def _read_condition(node: Node, what: str) -> Condition:
    scalar = node.as_scalar(what)
    if scalar.is_plain and scalar.is_bool:
        truth = scalar.as_bool(what)
        return Condition(str(truth).lower(), Literal(truth))
    expression = parse_when(scalar)
    for part in nodes_in(expression):
        if isinstance(part, Read) and part.what != "is None":
            message = f"a row sees only scalars; calculate `{part.text}` in the kernel, and pass it as one"
            raise InputError(scalar.locate(part.position), message)
    return Condition(" ".join(scalar.text.split()), expression)


_IGNORED = Field(ANYTHING, "PyTorch's. opmux ignores it.")
OPERATOR_NAME = either(matching(_OPERATOR), BOOLEAN)
_OPERATOR_NAMES = words(either(with_commas(_OPERATOR), BOOLEAN))
_LOOKUP_NAME = FieldType(either(matching(r"[^\s,*]+"), {"type": ["number", "boolean"]}), read_lookup_name)

# Operator files. A field of ENTRY that has the name of an attribute of Operator sets that attribute.

_DTYPE_OR_NAME = either({"enum": list(DTYPES)}, with_commas(rf"{IDENTIFIER}(?:\s+or\s+{IDENTIFIER})?"))
_SIZE = either({"type": "integer", "minimum": 0}, {"type": ["string", "boolean"]})
_SIZES = {"type": "array", "items": _SIZE}
_ALTERNATIVES = FieldType(either(_SIZES, array(_SIZES, may_be_empty=False)))
_DATA_DEPENDENT = Field(
    mapping_of(either(_SIZE, NULL), matching(IDENTIFIER)),
    "The sizes that the kernel decides, each with its greatest value, or null for no bound.",
)
TENSOR = Record(
    "the description",
    {
        "dtype": Field(
            words(_DTYPE_OR_NAME, may_be_empty=False),
            "A name in `dtypes`, a `ScalarType` argument, a dtype or a list of them. `a or b` has a fallback.",
        ),
        "shape": Field(
            _ALTERNATIVES, "Integers, names and expressions, or several such lists. `...` is any leading dimensions."
        ),
        "strides": Field(_ALTERNATIVES, "Like `shape`, in elements. `_` is any stride, and `...` any number of them."),
        "like": Field(text(identifier().schema), "The argument whose dtype, shape and order of strides this one has."),
        "contiguous": Field(
            FieldType(either(FLAG.schema, {"const": "copy"}), _read_contiguous),
            "Whether the tensor must be contiguous. With `copy`, an input is copied if it is not.",
        ),
        "align": Field(
            FieldType({"enum": [*_ALIGNMENTS.values(), *_ALIGNMENTS]}, _read_alignment),
            "The alignment of the data, in bytes.",
        ),
        "device": Field(FieldType({"const": "cpu"}, _read_is_host), "For a host-side argument of a GPU operator."),
        "may_alias": Field(FieldType(words().schema), "The arguments that this one may overlap, or true for all."),
        "data_dependent": _DATA_DEPENDENT,
    },
)

REQUIREMENT = Record(
    "the requirement",
    {
        "that": Field(TEXT, "The condition.", is_required=True),
        "else": Field(TEXT, "The message for a call that does not meet it."),
    },
)
_REQUIREMENT = either(ANY_TEXT, REQUIREMENT.schema)
_BY_ARCHITECTURE = mapping_of(defined("kernel")).schema | {"type": "object", "minProperties": 1}

_DTYPES_BY_KEY = mapping_of(defined("dtypes"), defined("keys")).schema | {"type": "object", "minProperties": 1}
ENTRY = Record(
    "the entry",
    {
        "func": Field(
            text(matching(r"[\s\S]*\([\s\S]*->[\s\S]*")),
            "The schema, such as `add(Tensor a, Tensor b) -> Tensor`.",
            is_required=True,
        ),
        "dispatch": Field(
            _kernels("keys", either(defined("kernel"), _BY_ARCHITECTURE), CPU, CUDA, META, *COMPOSITE_KEYS),
            "The kernel for each dispatch key, or under a key, for each architecture.",
        ),
        "doc": Field(
            optional(converted(TEXT, lambda doc: doc.text.rstrip("\n"))),
            "The text of the C++ comment and of the Python docstring.",
        ),
        "tags": Field(
            converted(words(), lambda tags: frozenset([tag.text for tag in tags])),
            "Free text. `pointwise` lets an output be exactly an input.",
        ),
        "dtypes": Field(
            mapping_of(either(defined("dtypes"), _DTYPES_BY_KEY), matching(IDENTIFIER)),
            "The names on which the kernels are templates, and the dtypes of each, for all backends or by key.",
        ),
        "constants": Field(
            mapping_of(either(ANY_TEXT, array(ANY_TEXT, may_be_empty=False)), matching(IDENTIFIER)),
            "Further template parameters: an argument or a dimension with its values, or a new name with a condition.",
        ),
        "tensors": Field(
            mapping_of(TENSOR.schema), "What each tensor argument and result must be. An unnamed result is `return`."
        ),
        "require": Field(FieldType(either(array(_REQUIREMENT), _REQUIREMENT)), "Conditions that each call must meet."),
        "data_dependent": _DATA_DEPENDENT,
        "backward": Field(
            mapping_of({"type": "string"}, with_commas(IDENTIFIER)),
            "For one argument or several, the call of an operator that gives their gradients.",
        ),
        "structured": Field(
            FLAG, "On an `out` form: one shape function, and one kernel for each backend, serve all forms."
        ),
        "structured_delegate": Field(text(OPERATOR_NAME), "The structured `out` form that serves this one."),
        "structured_inherits": Field(
            one_of({"TensorIteratorBase": True, "TensorIterator": True}),
            "Brings the helpers for elementwise operators.",
        ),
        "precomputed": Field(
            FieldType(words({"type": "string"}).schema),
            "What the shape function works out for the kernel: `argument -> type name, ...`.",
        ),
        "ufunc_inner_loop": Field(ANYTHING, "Implies the kernels `ufunc_<name>_CPU` and `ufunc_<name>_CUDA`."),
        "autogen": Field(_OPERATOR_NAMES, "Forms to derive from this one, such as `f.out`."),
        "device_check": Field(
            one_of({"ExactSame": True, "NoCheck": False}), "Whether all tensors must be on one device."
        ),
        "device_guard": Field(FLAG, "Whether the wrapper makes the tensors' device current. It does by default."),
        "release_gil": Field(FLAG, "Whether a call from Python releases the GIL. By default its size decides."),
        "manual_kernel_registration": Field(FLAG, "Generate no kernel; the author registers them."),
        "cpp_no_default_args": Field(words(), "The arguments whose defaults the C++ function leaves out."),
        # These mean nothing without autograd, or without a Tensor class that has methods.
        **dict.fromkeys(("variants", "python_module", "category_override", "manual_cpp_binding"), _IGNORED),
        **dict.fromkeys(("use_const_ref_for_mutable_tensors", "use_c10_dispatcher"), _IGNORED),
        **dict.fromkeys(("supports_named_tensor", "matches_jit_signature"), _IGNORED),
    },
)

# Heuristics files

_ROW_DTYPES = converted(
    FieldType(dtype_list(list(SPELLINGS)), _read_alternatives),
    lambda names: tuple(dict.fromkeys(map(read_dtype, names))),
)
ROW = Record(
    "the row",
    {
        "device": Field(optional(text(defined("devices"))), "`cuda` stands for both GPU vendors."),
        "op": Field(optional(_LOOKUP_NAME), "The op name of the lookup."),
        "gpu": Field(
            optional(FieldType(either({"enum": list(VENDORS)}, in_any_case(VENDORS)), _read_vendor)),
            "The row exists only in a build for this vendor.",
        ),
        "arch": Field(
            optional(FieldType(words(may_be_empty=False).schema, _read_alternatives)),
            "Such as sm_90, >=sm_80, gfx942 or avx2.",
        ),
        "model": Field(
            optional(FieldType(words(may_be_empty=False).schema, read_models)),
            "The device's name. Case does not count, a space equals `_`, and `*` is a wildcard.",
        ),
        "dtype": Field(optional(_ROW_DTYPES), "Matched against the first tensor."),
        "when": Field(
            FieldType(ANY_TEXT, _read_condition), "A condition on the inputs' scalars, such as `16 < M <= 64`."
        ),
        "at": Field(
            FieldType(
                mapping_of(ANY_TEXT, matching(IDENTIFIER)).schema | {"type": "object", "minProperties": 1},
                mapping_of({}).read,
            ),
            "A measured point: the scalars that a call must have, or for those in `nearest`, be nearest to.",
        ),
        "configs": Field(
            list_of(mapping_of(ANY_TEXT).schema | {"type": "object"}), "Values for all of `params`, best first."
        ),
        "class": Field(
            optional(FieldType(identifier().schema, read_cpp_name)), "A C++ class, in the place of conditions."
        ),
    },
)

_NAMES = words(either(with_commas(IDENTIFIER), BOOLEAN))
_PROPOSES = either({"required": ["configs"]}, {"required": ["class"]})
TEMPLATE = Record(
    "the entry",
    {
        "template": Field(_LOOKUP_NAME, "The template's name, exactly as lookups spell it.", is_required=True),
        "params": Field(_NAMES, "The parameters that each config sets."),
        "kernel": Field(_kernels("keys", identifier().schema, CPU, CUDA), "A function template for each backend."),
        "nearest": Field(
            FieldType(either(_NAMES.schema, mapping_of(_METRIC.schema, matching(IDENTIFIER)).schema), _read_nearest),
            "The scalars in which a row or a tuning result also serves its neighbours. A list means by ratio.",
        ),
        "tuned": Field(FLAG, "The rows record measurements, and come before all others."),
        "heuristics": Field(
            list_of(ROW.schema | {"type": "object"} | _PROPOSES),
            "The rows. A field that a row leaves out matches everything.",
            is_required=True,
        ),
    },
)

# Backend files

_DEVICE_KEY = FieldType(identifier().schema | {"not": {"enum": [*COMPOSITE_KEYS, *ROCM_KEYS]}}, identifier().read)
_AS_SUPPORTED = Field(_OPERATOR_NAMES, "PyTorch's. These operators count as `supported`.")
BACKEND = Record(
    "the backend file",
    {
        "backend": Field(_DEVICE_KEY, "The dispatch key: a known one, or a new name.", is_required=True),
        "cpp_namespace": Field(identifier("::"), "The namespace of the kernels' class.", is_required=True),
        "class_name": Field(
            identifier(), "The class whose static members are the kernels. By default `<backend>NativeFunctions`."
        ),
        "supported": Field(_OPERATOR_NAMES, "Operators with unstructured kernels."),
        "structured": Field(_OPERATOR_NAMES, "Structured operators, whose kernel serves all forms."),
        "symint": Field(words(), "Operators whose kernels' names end in `_symint`."),
        "use_out_as_primary": Field(FLAG, "Derive no `out` or in-place form from a functional one."),
        "device_guard": Field(FLAG, "Whether wrappers make the tensors' device current. They do not by default."),
        "extra_headers": Field(words(), "Header names, or `#include` lines, for the registration file."),
        **dict.fromkeys(("autograd", "full_codegen", "ir_gen"), _AS_SUPPORTED),
        "non_native": _IGNORED,
    },
)

# Selection files

SELECTED = Record(
    "the settings",
    {
        "include_all_overloads": Field(
            FLAG, "Whether a name without an overload selects them all. It does by default."
        ),
        **dict.fromkeys(("name", "is_root_operator", "is_used_for_training", "debug_info"), _IGNORED),
    },
)

_NAMES_OR_SETTINGS = either(array(OPERATOR_NAME), mapping_of(SELECTED.schema, matching(_OPERATOR)).schema)
SELECTION = Record(
    "the selection file",
    {
        "operators": Field(FieldType(_NAMES_OR_SETTINGS), "The selected operators."),
        "include_all_operators": Field(FLAG, "Select every operator."),
        "kernel_metadata": Field(mapping_of({}), "For an operator or a kernel, the dtypes and constants to build."),
        "include_all_non_op_selectives": Field(FLAG, "Build every dtype."),
        **dict.fromkeys(("debug_info", "et_kernel_metadata", "custom_classes", "build_features"), _IGNORED),
    },
)
