"""Dispatch keys, and the kernels that each has."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from .diagnostics import Location
from .operator import Kernel
from .schema import OperatorName

CPU = "CPU"
CUDA = "CUDA"
META = "Meta"
ROCM = "ROCM"
NON_FUNCTIONAL = "CompositeExplicitAutogradNonFunctional"
EXPLICIT = "CompositeExplicitAutograd"
IMPLICIT = "CompositeImplicitAutograd"
COMPOSITE_KEYS = (NON_FUNCTIONAL, EXPLICIT, IMPLICIT)

# PyTorch's keys that stand for a kind of device, and so can be built.
DEVICE_KEYS = (
    *(CPU, CUDA, META, "XLA", "MTIA", "MPS", "IPU", "XPU", "HPU", "VE", "Lazy", "FPGA", "MAIA", "ORT", "MSNPU"),
    *("Vulkan", "Metal", "MLC", "PrivateUse1", "PrivateUse2", "PrivateUse3"),
)

# PyTorch's other keys, past and present, which are accepted and skipped.
_LAYERS = ("Quantized", "Sparse", "SparseCsr", "NestedTensor", "Autograd", "Autocast")
SKIPPED_KEYS = frozenset(
    (
        *(layer + device for layer in _LAYERS for device in ("", "HIP", *DEVICE_KEYS)),
        *("Undefined", "CatchAll", "MKLDNN", "MkldnnCPU", "OpenGL", "OpenCL", "IDEEP", "CustomRNGKeyId", "Dense"),
        *("Python", "PythonDispatcher", "PythonTLSSnapshot", "PreDispatch", "ZeroTensor", "Conjugate", "Negative"),
        *("BackendSelect", "AutogradOther", "AutogradFunctionality", "AutogradNestedTensor"),
        *("Tracer", "ADInplaceOrView", "Named"),
        *("Batched", "BatchedNestedTensor", "VmapMode", "Functionalize", "CompositeImplicitAutogradNestedTensor"),
        *("FuncTorchBatched", "FuncTorchBatchedDecomposition", "FuncTorchGradWrapper", "FuncTorchVmapMode"),
        *("FuncTorchDynamicLayerBackMode", "FuncTorchDynamicLayerFrontMode"),
        *("TESTING_ONLY_GenericWrapper", "TESTING_ONLY_GenericMode"),
    )
)
# Those whose kernels torch would call on ordinary tensors, or under its transforms.
_TRANSFORMS = ("Autograd", "Autocast", "Batched", "FuncTorch", "Functionalize", "VmapMode")
_UNSERVED = (*_TRANSFORMS, "ADInplaceOrView", "BackendSelect", "CatchAll", "Conjugate", "Negative", "Python", "Tracer")
UNSERVED_KEYS = frozenset(key for key in SKIPPED_KEYS if key.startswith(_UNSERVED) and "Nested" not in key)
KNOWN_KEYS = frozenset((*DEVICE_KEYS, ROCM, *COMPOSITE_KEYS, *SKIPPED_KEYS))
KEY_SYNONYMS = {"HIP": ROCM, "Math": IMPLICIT, "DefaultBackend": EXPLICIT}
ROCM_KEYS = (ROCM, *(synonym for synonym, key in KEY_SYNONYMS.items() if key == ROCM))


def key_for_vendor(key: str, gpu: str, written_keys: Container[str]) -> str:
    """Which of the written keys serves `key`: in a ROCm build, ROCM replaces CUDA."""
    return ROCM if key == CUDA and gpu == "rocm" and ROCM in written_keys else key


class BackendFile(NamedTuple):
    """The settings of a backend file. Its kernels are static members of `cpp_namespace::class_name`."""

    name: str
    location: Location
    cpp_namespace: str
    class_name: str
    use_out_as_primary: bool
    extra_headers: tuple[str, ...]

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name


class BackendIndex(NamedTuple):
    key: str
    kernels: Mapping[OperatorName, Kernel]
    device_guard: bool = True
    file: BackendFile | None = None

    @property
    def is_composite(self) -> bool:
        return self.key in COMPOSITE_KEYS

    @property
    def has_devices(self) -> bool:
        """Whether there can be several devices, one of them current."""
        return not self.is_composite and self.key not in (CPU, META)
