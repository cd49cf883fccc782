"""Which config the rows of heuristics.yaml put first."""

import numpy as np
import pytest

from opmux import heuristics, stdops, tuning
from support.building import run_python
from support.products import TEMPLATE


def proposals(op, m, n, k, *, b_step=None, arch="avx2", device="cpu"):
    scalars = {"M": m, "N": n, "K": k, "A_STEP": 1, "B_STEP": b_step or n, "CORES": 1}
    inputs = heuristics.KernelInputs([np.ones(1, np.float32)], scalars, arch=arch)
    found = heuristics.get_template_heuristic("stdops::mm", device, op).get_template_configs(inputs, op)
    return [config.to_kwargs() for config in found]


@pytest.mark.parametrize(
    ("device", "op", "size", "key"),
    [
        ("cpu", "scaled_mm", 512, ("cpu", "scaled_mm")),
        ("cpu", "bmm", 4, (None, "bmm")),
        ("cpu", "bmm", 512, ("cpu", None)),
        ("cpu", "mm", 512, ("cpu", None)),
        ("xpu", "mm", 512, (None, None)),
    ],
)
def test_each_level_of_the_lookup_order_decides_some_call(device, op, size, key):
    first = proposals(op, size, size, size, device=device)[0]
    assert {(row.get("device"), row.get("op")) for row in TEMPLATE["heuristics"] if first in row["configs"]} >= {key}
    assert (first != proposals("mm", size, size, size)[0]) == (key != ("cpu", None))


@pytest.mark.parametrize(("arch", "bits"), [("baseline", 128), ("neon", 128), ("avx2", 256), ("avx512", 512)])
def test_an_architecture_gets_its_own_vectors_and_no_wider_ones(arch, bits):
    assert proposals("mm", 512, 512, 512, arch=arch)[0]["BITS"] == bits
    for op in ("mm", "bmm", "scaled_mm"):
        for m, n, b_step in [(1, 512, 1), (1, 512, 512), (3, 512, 512), (512, 1, 1), (512, 8, 8), (512, 512, 1)]:
            assert max(config["BITS"] for config in proposals(op, m, n, 512, b_step=b_step, arch=arch)) <= bits


def test_the_environment_lowers_the_instruction_set():
    code = """
        import numpy as np
        from opmux import heuristics, stdops

        @heuristics.register_template_heuristic("stdops::mm", "cpu", op_name="mm")
        class Watched(heuristics.get_registered_heuristic_class("stdops::mm", "cpu", "mm")):
            def _get_template_configs_impl(self, kernel_inputs, op_name):
                configs = list(super()._get_template_configs_impl(kernel_inputs, op_name))
                print(configs[0]["BITS"])
                return configs

        a = np.arange(10000.0).reshape(100, 100)
        assert (stdops.mm(a, a.T) == a @ a.T).all()
    """
    assert run_python(code, OPMUX_CPU_ARCH="baseline").stdout.split() == ["128"]


@pytest.mark.parametrize(("m", "n", "k"), [(70, 90, 300), (1, 300, 300), (300, 2, 300)])
def test_the_tuner_drops_no_config_and_adds_in_place_once(tmp_path, m, n, k):
    random = np.random.default_rng(0).standard_normal
    total, a, b = (random(shape, np.float32) for shape in [(m, n), (m, k), (k, n)])
    expected = total + a @ b
    with tuning.autotune(cache=tmp_path / "cache", seconds_per_config=0.001) as tuner:
        stdops.addmm_(total, a, b)
        (result,) = tuner.results()
    assert len(result.trials) > 1
    assert [trial.problem for trial in result.trials if trial.seconds is None] == []
    np.testing.assert_allclose(total, expected, atol=1e-3)
