"""The table of dtypes. The generator reads it, and `dev.py derive` writes the runtime's lists from it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class DType(NamedTuple):
    name: str
    """As NumPy and torch spell it."""
    enumerator: str
    """Its name in `opmux::DType`."""
    category: str
    size: int
    cpp_type: str
    """The type that kernels are instantiated with. Empty if there is none."""
    dlpack_code: int
    scalar_type: str
    """Its name in `c10::ScalarType`, which selection files use."""
    tolerance: float = 0
    """The relative difference that the tuner allows between two configs' results. With 0, they must be equal."""
    synonyms: tuple[str, ...] = ()
    lanes: int = 1
    """How many numbers are packed into one element."""


# The position in this table is the enumerator's value, so a new dtype goes last.
_TABLE = (
    DType("bool", "Bool", "Bool", 1, "bool", 6, "Bool"),
    DType("uint8", "UInt8", "Integer", 1, "uint8_t", 1, "Byte"),
    DType("uint16", "UInt16", "Integer", 2, "uint16_t", 1, "UInt16"),
    DType("uint32", "UInt32", "Integer", 4, "uint32_t", 1, "UInt32"),
    DType("uint64", "UInt64", "Integer", 8, "uint64_t", 1, "UInt64"),
    DType("int8", "Int8", "Integer", 1, "int8_t", 0, "Char"),
    DType("int16", "Int16", "Integer", 2, "int16_t", 0, "Short", synonyms=("short",)),
    DType("int32", "Int32", "Integer", 4, "int32_t", 0, "Int", synonyms=("int",)),
    DType("int64", "Int64", "Integer", 8, "int64_t", 0, "Long", synonyms=("long",)),
    DType("float16", "Float16", "Float", 2, "opmux::Float16", 2, "Half", 5e-3, ("half",)),
    DType("bfloat16", "BFloat16", "Float", 2, "opmux::BFloat16", 4, "BFloat16", 2e-2),
    DType("float32", "Float32", "Float", 4, "float", 2, "Float", 1e-4, ("float",)),
    DType("float64", "Float64", "Float", 8, "double", 2, "Double", 1e-10, ("double",)),
    DType("complex32", "Complex32", "Complex", 4, "", 5, "ComplexHalf", 5e-3),
    DType(
        "complex64", "Complex64", "Complex", 8, "std::complex<float>", 5, "ComplexFloat", 1e-4, ("cfloat", "complex")
    ),
    DType("complex128", "Complex128", "Complex", 16, "std::complex<double>", 5, "ComplexDouble", 1e-10, ("cdouble",)),
    DType("float8_e4m3fn", "Float8E4M3FN", "Float", 1, "opmux::Float8E4M3FN", 10, "Float8_e4m3fn", 0.125),
    DType("float8_e4m3fnuz", "Float8E4M3FNUZ", "Float", 1, "opmux::Float8E4M3FNUZ", 11, "Float8_e4m3fnuz", 0.125),
    DType("float8_e5m2", "Float8E5M2", "Float", 1, "opmux::Float8E5M2", 12, "Float8_e5m2", 0.25),
    DType("float8_e5m2fnuz", "Float8E5M2FNUZ", "Float", 1, "opmux::Float8E5M2FNUZ", 13, "Float8_e5m2fnuz", 0.25),
    DType("float8_e8m0fnu", "Float8E8M0FNU", "Float", 1, "opmux::Float8E8M0FNU", 14, "Float8_e8m0fnu"),
    DType(
        "float4_e2m1fn_x2", "Float4E2M1FNx2", "Float", 1, "opmux::Float4E2M1FNx2", 17, "Float4_e2m1fn_x2", 0.5, lanes=2
    ),
)
DTYPES = {dtype.name: dtype for dtype in _TABLE}
SPELLINGS = {spelling: dtype.name for dtype in _TABLE for spelling in (dtype.name, *dtype.synonyms)}
"""Each name and synonym, and the dtype that it stands for."""


def in_runtime_order(dtypes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(dtypes), key=list(DTYPES).index))
