"""The part of opmux.load that follows the build. It needs no compiler, so the sanitizers run it too."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

import opmux
import opmux.torch
from opmux._load.libraries import activate

X = np.ones(2, np.float32)


def replace(built, dtype):
    return activate("rebuilt", built / f"lib/libloadable_{dtype}.so")


def test_a_library_is_replaced_under_its_callers_and_its_results(built):
    three, is_over = replace(built, "int32").three, threading.Event()

    def keep_calling():
        while not is_over.is_set():
            assert three(X).tolist() == [3, 3]

    dtypes, results = ["float32", "int32"] * 5, []
    with ThreadPoolExecutor() as pool:
        caller = pool.submit(keep_calling)
        try:
            for dtype in dtypes:
                replace(built, dtype)
                results.append(three(X))
        finally:
            is_over.set()
        caller.result()
    assert [(each.dtype, each.tolist()) for each in results] == [(dtype, [3, 3]) for dtype in dtypes]


def test_torch_follows(built):
    opmux.torch.register(replace(built, "int32"))
    held = torch.ops.rebuilt.three.default
    for dtype in ("float32", "int32"):
        replace(built, dtype)
        assert held(torch.ones(2)).dtype == getattr(torch, dtype)
