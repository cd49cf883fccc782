"""The spellings of dtypes: ours, those of schemas, and those of PyTorch's selection files."""

from __future__ import annotations

from collections.abc import Iterable

from ...model.diagnostics import InputError, suggest
from ...model.types import ENUMERATORS
from ..yaml.nodes import Scalar

SYNONYMS = {"long": "int64", "int": "int32", "short": "int16", "half": "float16", "float": "float32"}
SYNONYMS |= {"double": "float64", "cfloat": "complex64", "cdouble": "complex128", "complex": "complex64"}

_SPELLINGS = {name: name for name in ENUMERATORS["DType"]} | SYNONYMS
# With those above, in any case, these cover c10::ScalarType's enumerators.
_SCALAR_TYPES = {"byte": "uint8", "char": "int8"}
_SCALAR_TYPES |= {"complexhalf": "complex32", "complexfloat": "complex64", "complexdouble": "complex128"}


def is_dtype(text: str) -> bool:
    return text in _SPELLINGS


def read_dtype(word: Scalar, other_names: Iterable[str] = ()) -> str:
    """`other_names` are what else the word could have meant. An error may suggest one."""
    if word.text not in _SPELLINGS:
        hint = suggest(word.text, (*ENUMERATORS["DType"], *other_names))
        raise InputError(word.location, f"unknown dtype `{word.text}`{hint}")
    return _SPELLINGS[word.text]


def read_scalar_type(word: Scalar) -> str:
    """Also takes `Float`, `ComplexDouble` and their like."""
    lower_case = word.text.lower()
    return _SCALAR_TYPES.get(lower_case) or _SPELLINGS.get(lower_case) or read_dtype(word)
