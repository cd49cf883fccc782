"""What calls from Python ask of the vendor's runtime. test_recorded.py runs this file on the stand-in.

A request reads: the action, the current device, the stream and a detail. Streams from 100 belong to the second GPU.
"""

import ctypes
import gc
import time
import weakref

import demo
import numpy as np
import probe
import pytest
import stdops
from libraries import (
    DEFAULT_STREAM,
    OTHER_VENDOR,
    VENDOR,
    CupyArray,
    ExchangeArray,
    JaxArray,
    OlderTorchArray,
    cupy,
    exchange,
    exported,
    older_torch,
)

import opmux

IS_ROCM = demo.version.hip is not None
LENT_LIMIT = 256 << 20
stand_in = ctypes.CDLL(None)
stand_in.stand_in_take_log.restype = ctypes.c_char_p
with_streams = pytest.mark.parametrize(
    ("library", "array"),
    [(exchange, ExchangeArray), (cupy, CupyArray), (older_torch, OlderTorchArray)],
    ids=["exchange", "cupy", "older torch"],
)


def take_log():
    return stand_in.stand_in_take_log().decode().splitlines()


def requests():
    """Those since the last look. A launch is cut short after its stream."""
    return [" ".join(line.split()[:3]) if line.startswith("launch") else line for line in take_log()]


def finish_work():
    """Lets the GPU catch up, and waits until opmux has noticed."""
    stand_in.stand_in_finish_work()
    while stand_in.stand_in_live_events():
        time.sleep(0.001)


@pytest.fixture(autouse=True)
def _reset():
    for library in (exchange, cupy, older_torch):
        library.__init__()
    stand_in.stand_in_capture(None)
    stand_in.stand_in_set_device(0)
    finish_work()
    gc.collect()
    opmux.empty(LENT_LIMIT, "uint8", "cuda:0").__dlpack__()
    demo.add(*[opmux.empty(1, device="cuda:0")] * 2)  # reclaims all that was lent
    take_log()


@with_streams
def test_the_stream_is_read_on_every_call(library, array):
    a = array(4)
    for stream in (7, 8, 0, 7):
        library.streams[0] = stream
        assert demo.add_(a, a) is a
        assert requests() == [f"launch 0 {stream}"]


@with_streams
@pytest.mark.parametrize("size", [4, 1 << 16], ids=["with the GIL", "without it"])
def test_a_result_comes_from_the_librarys_allocator_with_nothing_but_a_launch(library, array, size):
    library.streams = [7, 107]
    result = demo.add(array(size, index=1), array(size, index=1))
    assert requests() == ["launch 1 107"]
    assert library.allocations == [(1, 4 * size, result.address)]
    assert (result.device, result.shape) == ((VENDOR, 1), [size])
    assert stand_in.stand_in_current_device() == 0


@with_streams
def test_temporaries_come_from_there_too_and_all_is_released(library, array):
    before = len(exported)
    library.streams[0] = 7
    result = probe.halve(array(6, dtype="float16"))
    assert requests() == ["launch 0 7", "copy 0 7 12"]
    assert [size for _, size, _ in library.allocations] == [12, 12]
    assert len(exported) == before + 1
    del result
    assert len(exported) == before


@with_streams
def test_lists_and_optionals_bring_their_stream(library, array):
    library.streams[0] = 7
    probe.first_of([array(2), array(2)], array(2))
    assert requests() == ["copy 0 7 8"]


@with_streams
def test_a_second_gpu_has_the_librarys_stream_too(library, array):
    library.streams = [7, 107]
    assert probe.move(array(2), "cuda:1").device == (VENDOR, 1)
    assert requests() == ["wait 1 107 for 0 7", "copy_peer 1 107 0->1", "wait 0 7 for 1 107"]


@with_streams
@pytest.mark.parametrize("start", [0, 1])
def test_the_device_and_the_stream_are_restored_after_an_error(library, array, start):
    library.streams = [7, 107]
    stand_in.stand_in_set_device(start)
    x = array(4, index=1 - start)
    with pytest.raises(opmux.Error, match=f"probe::refuse: refused on device {1 - start}"):
        probe.refuse(x)
    with pytest.raises(opmux.Error, match=r"probe::oversized_launch: cannot launch a kernel: .*InvalidConfiguration"):
        probe.oversized_launch(x)
    assert stand_in.stand_in_current_device() == start
    take_log()
    own = opmux.empty(1, device="cuda:0")
    demo.add_(own, own)
    assert requests() == ["allocate 0 0 4", "launch 0 0"]


def test_cupy_is_asked_for_no_synchronisation():
    a = CupyArray(4)
    demo.add_(a, a)
    assert a.streams_asked == [-1, -1]


def test_cupys_managed_memory_is_on_cuda():
    a = CupyArray(4, device_type=13)
    if IS_ROCM:
        with pytest.raises(opmux.Error, match="it is on a CUDA device"):
            demo.add_(a, a)
    else:
        demo.add_(a, a)
        assert (a.streams_asked, requests()) == ([-1, -1], ["launch 0 0"])


def test_the_librarys_allocator_may_fail():
    a = ExchangeArray(1 << 20)
    with pytest.raises(opmux.Error, match="demo::add: cannot allocate 4194304 bytes on cuda:0: the library is out of"):
        demo.add(a, a)
    assert requests() == []


def test_a_library_without_a_stream_hands_over_through_dlpack():
    a, b = JaxArray(4), JaxArray(4)
    result = demo.add(a, b)
    assert a.streams_asked == b.streams_asked == [DEFAULT_STREAM]
    assert requests() == ["allocate 0 0 16", "launch 0 0", "wait 0 50 for 0 0"]
    assert result.shape == [4]


def test_one_event_keeps_all_its_arrays_until_the_kernel_has_run():
    arrays = [JaxArray(4), JaxArray(4)]
    alive = [weakref.ref(array) for array in arrays]
    demo.add(*arrays)
    del arrays
    assert stand_in.stand_in_live_events() == 1
    time.sleep(0.01)
    assert all(array() for array in alive)
    stand_in.stand_in_finish_work()
    for _ in range(10_000):  # No further call of an operator is needed.
        if not any(array() for array in alive):
            return
        time.sleep(0.001)
    pytest.fail("the arrays are still held")


def lend_and_drop(size):
    demo.add(*[JaxArray(size // 4)] * 2)


def export_and_drop(size):
    opmux.empty(size, "uint8", "cuda:0").__dlpack__(stream=9)


@pytest.mark.parametrize("drop", [lend_and_drop, export_and_drop])
def test_memory_that_unknown_streams_may_read_is_freed_only_after_a_wait_for_the_device(drop):
    drop(LENT_LIMIT // 2)
    drop(LENT_LIMIT // 2)
    assert not [line for line in requests() if line.startswith(("free", "synchronise"))]
    drop(16)
    assert [line for line in requests() if line.startswith(("free", "synchronise"))] == [
        "synchronise_device 0 0",
        *["free 0 0"] * 2,
    ]


def test_many_small_loans_are_reclaimed_too():
    for _ in range(5000):
        export_and_drop(4)
    assert requests().count("synchronise_device 0 0") == 1


def test_a_result_in_another_librarys_memory_is_lent_too():
    result = demo.add(JaxArray(4), CupyArray(4))
    finish_work()
    ((_, _, address),) = cupy.allocations
    assert result.address == address
    del result
    assert address in [managed.data for managed, _ in exported.values()]


def test_nothing_is_reclaimed_during_a_capture():
    own = opmux.empty(4, device="cuda:0")
    export_and_drop(LENT_LIMIT)
    take_log()
    exchange.streams[0] = 7
    stand_in.stand_in_capture(ctypes.c_void_p(7))
    demo.add(JaxArray(4), ExchangeArray(4))
    demo.add(ExchangeArray(4), own)
    assert requests() == ["launch 0 7"] * 2


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_cupys_negative_strides_are_understood(dtype):
    array = CupyArray(5, 3, dtype=dtype).reversed()
    if dtype == "uint8":
        array.strides[0] -= 2**64  # as C stores it
    assert opmux.from_dlpack(array).strides == (-3, 1)


def test_a_stride_that_is_merely_too_large_is_refused():
    array = CupyArray(5)
    array.strides = [2**62 + 1]
    with pytest.raises(opmux.Error, match="spans more than 64 bits"):
        opmux.from_dlpack(array)


def test_mixed_libraries_are_ordered_around_the_call():
    exchange.streams[0], cupy.streams[0] = 7, 8
    demo.add(ExchangeArray(4), CupyArray(4))
    assert requests() == ["wait 0 7 for 0 8", "launch 0 7", "wait 0 8 for 0 7"]
    cupy.streams[0] = 7
    demo.add(ExchangeArray(4), CupyArray(4))
    assert requests() == ["launch 0 7"]


def test_nothing_crosses_the_edge_of_a_capture():
    own = opmux.empty(4, device="cuda:0")
    take_log()
    exchange.streams[0] = 7
    stand_in.stand_in_capture(ctypes.c_void_p(7))
    demo.add(ExchangeArray(4), JaxArray(4), out=own)
    assert requests() == ["launch 0 7"]


def test_a_gpu_result_of_cpu_arrays_reaches_the_librarys_stream():
    exchange.streams[0] = 7
    result = probe.move(ExchangeArray(2, device_type=1), "cuda:0")
    assert requests() == ["allocate 0 0 8", "upload 0 0 8", "synchronise 0 0", "wait 0 7 for 0 0"]
    assert result.device == (VENDOR, 0)


@with_streams
def test_a_shared_tensor_follows_its_arrays_stream(library, array):
    shared = opmux.from_dlpack(array(4))
    library.streams[0] = 7
    demo.add_(shared, shared)
    shared.to("cpu")
    shared.__dlpack__(stream=9)
    assert requests() == ["launch 0 7", "download 0 7 16", "synchronise 0 7", "wait 0 9 for 0 7"]


def test_an_export_orders_the_consumers_stream():
    tensor = opmux.empty(4, device="cuda:1")
    assert tensor.__dlpack_device__() == (VENDOR, 1)
    take_log()
    for same_or_none in (None, DEFAULT_STREAM, -1):
        tensor.__dlpack__(stream=same_or_none)
    tensor.__dlpack__(stream=107)
    assert requests() == ["wait 1 107 for 1 0"]
    for illegal in (1, 2, -2, "7") if IS_ROCM else (0, -2, "7"):
        with pytest.raises(BufferError, match="stream"):
            tensor.__dlpack__(stream=illegal)


@pytest.mark.parametrize("array", [ExchangeArray, CupyArray, JaxArray])
def test_a_tensor_of_the_other_vendor_is_refused(array):
    theirs, ours = ("CUDA", "ROCm") if IS_ROCM else ("ROCm", "CUDA")
    message = f"demo::add: other cannot be used: it is on a {theirs} device, but .* built for {ours}"
    with pytest.raises(opmux.Error, match=message):
        demo.add(array(4), array(4, device_type=OTHER_VENDOR))
    assert requests() == []


def test_tensors_on_different_devices_are_refused():
    with pytest.raises(opmux.Error, match="demo::add: other is on cuda:1, but self is on cuda:0"):
        demo.add(ExchangeArray(4), ExchangeArray(4, index=1))
    with pytest.raises(opmux.Error, match="demo::add: other is on cuda:0, but self is on cpu"):
        demo.add(np.ones(4, np.float32), ExchangeArray(4))
    assert requests() == []


def test_the_rocm_key_replaces_the_kernel():
    assert probe.flavour(ExchangeArray(1)) == f"the kernel for {'rocm' if IS_ROCM else 'cuda'}"


def test_an_nvidia_only_operator_is_unavailable_on_rocm():
    served = {row["backend"] for row in opmux.dispatch_table(probe.nvidia_only) if row["key"]}
    assert served == ({"CPU"} if IS_ROCM else {"CPU", "CUDA"})
    if IS_ROCM:
        with pytest.raises(
            NotImplementedError, match=r"probe::nvidia_only: no kernel for CUDA; it has kernels for CPU$"
        ):
            probe.nvidia_only(ExchangeArray(1))
    else:
        assert probe.nvidia_only(ExchangeArray(1)).shape == [1]


def test_each_gpu_is_described():
    expected = [("gfx908", 108, 64), ("gfx90a", 132, 64)] if IS_ROCM else [("sm_80", 108, 32), ("sm_90", 132, 32)]
    assert [probe.describe(ExchangeArray(1, index=index)) for index in (0, 1)] == expected


@pytest.mark.parametrize(
    ("index", "rows", "columns", "on_cuda", "on_rocm"),
    [
        (0, 16, 300, (16, 128, 16), (16, 64, 32)),
        (0, 17, 300, (64, 64, 16), (64, 64, 32)),
        (0, 2048, 2048, (64, 64, 16), (64, 64, 32)),
        (1, 2048, 2048, (128, 128, 8), (128, 64, 16)),
        (1, 1024, 1024, (64, 64, 16), (64, 64, 32)),
    ],
)
@pytest.mark.parametrize(("dtype", "element"), [("float32", "float"), ("int64", "unsigned long")])
def test_mm_launches_the_tile_of_its_vendor_architecture_and_shape(
    index, rows, columns, on_cuda, on_rocm, dtype, element
):
    bm, bn, bk = on_rocm if IS_ROCM else on_cuda
    cupy.streams = [7, 107]
    stdops.mm(CupyArray(rows, 3, dtype=dtype, index=index), CupyArray(3, columns, dtype=dtype, index=index))
    (launch,) = take_log()
    tiles = -(-rows // bm) * -(-columns // bn)
    assert launch.startswith(f"launch {index} {cupy.streams[index]} {tiles}x256 ")
    assert f"multiply_tiles<{element}, {bm}, {bn}, {bk}, " in launch
