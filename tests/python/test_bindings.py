"""<opmux/pybind11.h>: examples/bindings, which has BINDINGS, and the casters in a plain pybind11 module."""

import gc
import importlib
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import opmux
from opmux import heuristics
from support.arrays import Foreign
from support.building import ROOT, run, run_python

each_library = pytest.mark.parametrize("array", [np.array, torch.tensor], ids=["numpy", "torch"])


@pytest.fixture(scope="module")
def fir(built):
    return importlib.import_module("fir")


@pytest.fixture(scope="module")
def casters(built):
    return importlib.import_module("casters")


def floats(*values):
    return np.float32(values)


def test_the_example_runs(built):
    printed = run(sys.executable, ROOT / "examples/bindings/main.py", PYTHONPATH=built / "lib").stdout
    assert printed == "block = 4096\nmoving average = [2. 4. 6.]\n"


@each_library
def test_a_plan_keeps_its_tensor_and_calls_an_operator(fir, array):
    x, taps = np.random.default_rng(0).random(3000, np.float32), np.arange(9, dtype=np.float32)
    given = array(taps)
    plan, alive = fir.Plan(given), weakref.ref(given)
    given *= 2  # the memory is shared
    del given
    gc.collect()
    result = plan.run(array(x))
    assert type(result) is type(plan.taps) is type(array(x))
    np.testing.assert_allclose(np.asarray(result), np.correlate(x, 2 * taps), rtol=1e-5)
    assert alive() is not None
    del plan
    assert alive() is None


def test_a_kept_tensor_outlives_a_change_of_storage(fir):
    taps = torch.ones(2)
    plan = fir.Plan(taps)
    taps.data = torch.zeros(2)
    assert plan.taps.tolist() == [1, 1]
    assert plan.run(floats(1, 2, 3)).tolist() == [3, 5]


def test_a_plan_asks_the_heuristic_registry(fir):
    class Small(heuristics.TemplateConfigHeuristics):
        def _get_template_configs_impl(self, kernel_inputs, op_name):
            yield {"BLOCK": 1 // (kernel_inputs.get_scalar("K") - 1)}

    assert [fir.Plan(np.ones(count, np.float32)).block for count in (8, 9)] == [4096, 1024]
    with heuristics.override_template_heuristics("cpu", [("fir::correlate", "correlate")], Small):
        assert fir.Plan(floats(1, 1)).block == 1
        with pytest.raises(ZeroDivisionError):
            fir.Plan(floats(1))


def test_the_module_has_both_and_can_be_imported_again(fir, built):
    assert fir.__all__ == ["correlate", "Plan"]
    code = "import sys, fir; del sys.modules['fir']; import fir as again; print(again is fir, again.Plan is fir.Plan)"
    assert run_python(code, PYTHONPATH=built / "lib").stdout == "False True\n"
    stub = (built / "lib/fir.pyi").read_text()
    assert "def correlate(" in stub
    assert "def __getattr__(" in stub


def test_an_operators_refusal_is_opmuxs_error(fir):
    with pytest.raises(opmux.Error, match=r"fir::correlate: .*float64"):
        fir.Plan(floats(1)).run(np.ones(2))


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (np.asarray, np.ndarray),
        (torch.from_numpy, torch.Tensor),
        (opmux.from_dlpack, opmux.Tensor),
        (Foreign, opmux.Tensor),
    ],
)
def test_a_result_is_of_the_first_arrays_kind(casters, make, kind):
    result = casters.add(make(floats(1, 2)), floats(10, 20))
    assert type(result) is kind
    assert np.from_dlpack(result).tolist() == [11, 22]


def test_results_for_torch_are_ordinary_tensors_and_real_views(casters):
    x = torch.arange(3.0)
    assert casters.add(x, x).resize_(1000).shape == (1000,)
    assert casters.same(x) is x
    assert casters.tail(x)._base is x


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (torch.ones(2, requires_grad=True), "it requires grad"),
        (torch.ones(2)._neg_view(), "it has the negative bit set"),
        (np.ones(2, ">f4"), "byte"),
    ],
)
def test_what_an_operator_refuses_is_refused(casters, array, reason):
    with pytest.raises(opmux.Error, match=f"an array cannot be used: .*{reason}"):
        casters.same(array)


def test_a_tracer_would_miss_the_call(casters):
    from torch.fx.experimental.proxy_tensor import make_fx

    with pytest.raises(opmux.Error, match="torch is tracing"):
        make_fx(lambda x: casters.add(x, x))(torch.ones(2))


def test_only_a_written_tensor_gets_a_new_version(casters):
    x = torch.ones(2)
    casters.add(x, x)
    assert x._version == 0
    casters.fill(x, 3)
    assert (x._version, x.tolist()) == (1, [3, 3])
    with pytest.raises(opmux.Error, match="too late"):
        casters.fill_and_fail(x)
    assert x._version == 2


def test_a_read_only_array_is_not_written(casters):
    with pytest.raises(opmux.Error, match="read-only"):
        casters.fill(np.broadcast_to(floats(1), 2), 3)


def test_containers_defaults_and_overloads(casters):
    *copies, last = casters.clones([torch.ones(1), floats(2)], None)
    assert ([type(copy) for copy in copies], last) == ([torch.Tensor] * 2, None)
    assert type(casters.clones([], floats(1))[0]) is np.ndarray
    assert casters.count() == 5
    # The overload that did not fit had read a torch tensor.
    assert type(casters.pick(torch.ones(1), floats(1))) is np.ndarray
    with pytest.raises(TypeError, match="incompatible function arguments"):
        casters.same([1.0])


def test_a_call_inside_another_has_its_own_kind(casters):
    def callback():
        return casters.add(floats(1), floats(1)), casters.zeros("int8", "cpu"), casters.zeros("int8", "cpu")

    inner, outer = casters.around(torch.ones(1), callback)
    assert [*map(type, inner), type(outer)] == [np.ndarray, opmux.Tensor, opmux.Tensor, torch.Tensor]


def test_threads_do_not_share_their_calls(casters):
    def work(array):
        x = array(floats(1))
        return {type(casters.around(x, lambda: casters.fill(x, 1))[1]) for _ in range(2000)}

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(work, [np.array, torch.tensor] * 2)) == [{np.ndarray}, {torch.Tensor}] * 2


def test_dtypes_and_devices(casters):
    assert casters.describe(casters.zeros(torch.int16, torch.device("meta"))) == ("int16", "meta")
    assert casters.describe(casters.zeros(np.float64, "cpu")) == ("float64", "cpu")
    with pytest.raises(TypeError):
        casters.zeros("float33", "cpu")


def test_gpu_arrays_bring_their_stream(built):
    """These arrays only imitate CuPy's and JAX's."""
    code = """
        import casters
        from libraries import CupyArray, JaxArray, cupy
        cupy.streams = [7, 107]
        own, other, jax = CupyArray(1), CupyArray(1, index=1), JaxArray(1)
        print([casters.stream(arrays) for arrays in ([own], [jax], [jax, own], [own] * 3, [own, other])])
    """
    assert run_python(code, PYTHONPATH=f"{built}/lib:{ROOT}/tests/gpu/recorded").stdout == "[7, 0, 7, 7, 107]\n"


def test_exceptions_are_translated_before_any_caster_has_run(built):
    code = """
        import casters
        for kind in ("plain", "type", "missing", "other"):
            try:
                casters.fail(kind)
            except Exception as error:
                print(type(error).__name__, end=" ")
    """
    assert run_python(code, PYTHONPATH=built / "lib").stdout == "Error TypeError NotImplementedError ValueError "
