"""The types of a schema. `dev.py derive` writes the runtime's lists from the table of their kinds."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from .dtypes import DTYPES


class Kind(NamedTuple):
    """A kind of value at run time."""

    name: str
    """Its name in `opmux::Type::Kind`."""
    spellings: tuple[str, ...]
    """How schemas spell it. The runtime prints the first."""
    cpp_type: str
    """The type of a result."""
    python_type: str
    """The built-in type of a result in Python. Empty for a tensor, whose type is the caller's."""
    values: Mapping[str, str] = MappingProxyType({})
    """For an enumeration: PyTorch's name for each value, in its order, and the C++ enumerator."""


_LAYOUTS = {"strided": "Strided", "sparse_coo": "SparseCoo", "sparse_csr": "SparseCsr", "_mkldnn": "Mkldnn"}
_LAYOUTS |= {"sparse_csc": "SparseCsc", "sparse_bsr": "SparseBsr", "sparse_bsc": "SparseBsc", "jagged": "Jagged"}
_FORMATS = {"contiguous_format": "Contiguous", "preserve_format": "Preserve"}
_FORMATS |= {"channels_last": "ChannelsLast", "channels_last_3d": "ChannelsLast3d"}
_QSCHEMES = {"per_tensor_affine": "PerTensorAffine", "per_channel_affine": "PerChannelAffine"}
_QSCHEMES |= {"per_tensor_symmetric": "PerTensorSymmetric", "per_channel_symmetric": "PerChannelSymmetric"}
_QSCHEMES |= {"per_channel_affine_float_qparams": "PerChannelAffineFloatQParams"}

# The position in this table is the enumerator's value, so a new kind goes last.
_TABLE = (
    Kind("Tensor", ("Tensor",), "opmux::Tensor", ""),
    Kind("Int", ("int", "DeviceIndex"), "int64_t", "int"),
    Kind("SymInt", ("SymInt",), "int64_t", "int"),
    Kind("Float", ("float", "SymFloat"), "double", "float"),
    Kind("Bool", ("bool", "SymBool"), "bool", "bool"),
    Kind("String", ("str", "Dimname"), "std::string", "str"),
    Kind("Scalar", ("Scalar", "complex"), "opmux::Scalar", "complex"),
    Kind("DType", ("ScalarType",), "opmux::DType", "str", {name: each.enumerator for name, each in DTYPES.items()}),
    Kind("Device", ("Device",), "opmux::Device", "str"),
    Kind("Layout", ("Layout",), "opmux::Layout", "str", _LAYOUTS),
    Kind("MemoryFormat", ("MemoryFormat",), "opmux::MemoryFormat", "str", _FORMATS),
    Kind("QScheme", ("QScheme",), "opmux::QScheme", "str", _QSCHEMES),
    Kind("Generator", ("Generator",), "opmux::Generator", "int"),
    Kind("Storage", ("Storage", "ConstQuantizerPtr"), "opmux::Storage", "int"),
    Kind("Stream", ("Stream",), "opmux::Stream", "int"),
)
KINDS = {kind.name: kind for kind in _TABLE}
SPELLINGS = {spelling: kind.name for kind in _TABLE for spelling in kind.spellings}
"""Each spelling of a type, and its kind."""


class BaseType(NamedTuple):
    name: str

    @property
    def kind(self) -> str:
        return SPELLINGS[self.name]

    @property
    def leaf(self) -> BaseType:
        return self

    def __str__(self) -> str:
        return self.name


class OptionalType(NamedTuple):
    element: Type

    @property
    def leaf(self) -> BaseType:
        return self.element.leaf

    def __str__(self) -> str:
        return f"{self.element}?"


class ListType(NamedTuple):
    element: Type
    size: int | None = None

    @property
    def leaf(self) -> BaseType:
        return self.element.leaf

    def __str__(self) -> str:
        return f"{self.element}[{self.size or ''}]"


Type: TypeAlias = BaseType | OptionalType | ListType

TENSOR = BaseType("Tensor")
TENSOR_LIST = ListType(TENSOR)


def without_optional(type_: Type) -> Type:
    return type_.element if isinstance(type_, OptionalType) else type_
