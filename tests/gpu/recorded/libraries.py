"""Stand-ins for array libraries with GPU arrays. Each speaks the protocol that the real one does, over host memory."""

import ctypes as c
import sys
import types

import demo
import numpy as np

VENDOR, OTHER_VENDOR = (10, 2) if demo.version.hip else (2, 10)
DEFAULT_STREAM = 0 if demo.version.hip else 1
"""As DLPack numbers it."""
TYPE_CODES = {"i": 0, "u": 1, "f": 2}


class Managed(c.Structure):
    """DLManagedTensorVersioned, with its DLTensor in line."""

    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", c.c_void_p),
        ("flags", c.c_uint64),
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


Deleter = c.CFUNCTYPE(None, c.c_void_p)
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))
capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
# A capsule keeps only a pointer to its name.
CAPSULE_NAME = b"dltensor_versioned"
EXCHANGE_CAPSULE_NAME = b"dlpack_exchange_api"
exported = {}
forget_export = Deleter(lambda address: exported.pop(address) and None)


class Array:
    """It has only __dlpack__, and shows no stream, as JAX's."""

    def __init__(self, *shape, dtype="float32", index=0, device_type=VENDOR):
        self.memory = np.zeros(shape, dtype)
        self.device = (device_type, index)
        self.streams_asked = []
        self.strides = None

    def export(self):
        memory = self.memory
        managed = Managed((1, 0), None, c.cast(forget_export, c.c_void_p), 0, memory.ctypes.data, self.device)
        managed.ndim, managed.shape = memory.ndim, (c.c_int64 * memory.ndim)(*memory.shape)
        if self.strides:
            managed.strides = (c.c_int64 * memory.ndim)(*self.strides)
        managed.dtype = (TYPE_CODES[memory.dtype.kind], 8 * memory.itemsize, 1, 0)
        exported[c.addressof(managed)] = (managed, self)
        return c.addressof(managed)

    def __dlpack__(self, stream=None, max_version=None):
        self.streams_asked.append(stream)
        return new_capsule(self.export(), CAPSULE_NAME, None)

    def __dlpack_device__(self):
        return self.device


class Result:
    """What a library makes of a tensor that it is given."""

    def __init__(self, address, release):
        managed = Managed.from_address(address)
        self.address, self.device, self.shape = managed.data, tuple(managed.device), managed.shape[: managed.ndim]
        self._release = release

    def __del__(self):
        self._release()


def consume(tensor, stream):
    capsule = tensor.__dlpack__(stream=stream or DEFAULT_STREAM, max_version=(1, 0))
    return Result(capsule_pointer(capsule, CAPSULE_NAME), lambda: capsule)


class Library:
    """The current streams, and the allocations, of one library."""

    def __init__(self):
        self.streams = [0, 0]
        self.allocations = []

    def allocate(self, kind, size, index):
        array = kind(size, dtype="uint8", index=index)
        self.allocations.append((index, size, array.memory.ctypes.data))
        return array


def install(name, **attributes):
    sys.modules[name] = types.SimpleNamespace(**attributes)


class JaxArray(Array):
    __module__ = "jax"


JAX_READY_STREAM = 50
install("jax", from_dlpack=lambda tensor: consume(tensor, JAX_READY_STREAM))


class CupyArray(Array):
    __module__ = "cupy"

    def reversed(self):
        """CuPy divides the stride in bytes as an unsigned number."""
        self.memory = self.memory[::-1]
        self.strides = [stride % 2**64 // self.memory.itemsize for stride in self.memory.strides]
        return self


cupy = Library()
install(
    "cupy",
    ndarray=CupyArray,
    uint8="uint8",
    cuda=types.SimpleNamespace(get_current_stream=lambda index: types.SimpleNamespace(ptr=cupy.streams[index])),
    empty=lambda size, dtype: cupy.allocate(CupyArray, size, c.CDLL(None).stand_in_current_device()),
    from_dlpack=lambda tensor: consume(tensor, cupy.streams[tensor.__dlpack_device__()[1]]),
)


class OlderTorchArray(Array):
    """As torch's, before it had the exchange API."""

    __module__ = "torch"
    __torch_dispatch__ = None
    requires_grad = False

    @property
    def dtype(self):
        return self.memory.dtype.name

    def is_neg(self):
        return False

    is_conj = is_neg

    def detach(self):
        return self


older_torch = Library()
forward_ad = types.ModuleType("forward_ad")
forward_ad._current_level = -1
install(
    "torch",
    Tensor=OlderTorchArray,
    uint8="uint8",
    autograd=types.SimpleNamespace(forward_ad=forward_ad),
    is_grad_enabled=lambda: True,
    _C=types.SimpleNamespace(_increment_version=lambda tensors: None),
    cuda=types.SimpleNamespace(
        current_stream=lambda index: types.SimpleNamespace(cuda_stream=older_torch.streams[index])
    ),
    empty=lambda size, dtype, device: older_torch.allocate(OlderTorchArray, size, int(device.removeprefix("cuda:"))),
    from_dlpack=lambda tensor: consume(tensor, older_torch.streams[tensor.__dlpack_device__()[1]]),
)

exchange = Library()
EXCHANGE_CAPACITY = 1 << 20
Out = c.POINTER(c.c_void_p)


@c.CFUNCTYPE(c.c_int, c.c_void_p, Out, c.c_void_p, c.CFUNCTYPE(None, c.c_void_p, c.c_char_p, c.c_char_p))
def _allocate(prototype, out, context, set_error):
    wanted = Managed.from_address(prototype - Managed.data.offset)
    if wanted.shape[0] > EXCHANGE_CAPACITY or wanted.device[0] != VENDOR:
        set_error(context, b"MemoryError", b"the library is out of memory")
        return -1
    out[0] = exchange.allocate(Array, wanted.shape[0], wanted.device[1]).export()
    return 0


@c.CFUNCTYPE(c.c_int, c.py_object, Out)
def _export(array, out):
    out[0] = array.export()
    return 0


@c.CFUNCTYPE(c.c_int, c.c_void_p, Out)
def _import(address, out):
    result = Result(address, lambda: Deleter(Managed.from_address(address).deleter)(address))
    c.pythonapi.Py_IncRef(c.py_object(result))
    out[0] = id(result)
    return 0


@c.CFUNCTYPE(c.c_int, c.c_int32, c.c_int32, Out)
def _current_stream(device_type, index, out):
    out[0] = exchange.streams[index]
    return 0


# Its first word is the version 1.0, and its second the older table.
_EXCHANGE_API = (c.c_void_p * 7)(
    1, None, *(c.cast(slot, c.c_void_p) for slot in (_allocate, _export, _import, None, _current_stream))
)


class ExchangeArray(Array):
    """It has DLPack's C exchange API, as torch's."""

    __dlpack_c_exchange_api__ = new_capsule(c.addressof(_EXCHANGE_API), EXCHANGE_CAPSULE_NAME, None)
