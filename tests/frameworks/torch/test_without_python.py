"""opmux::torch::register_library, in programs that have no Python."""

import re
import sys
from pathlib import Path

import pytest
import torch

from opmux import stdops
from support.building import UNOPTIMISED, build, configure, run

SOURCES = Path(__file__).with_name("without_python")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("without_python")
    opmux_folder = run(sys.executable, "-m", "opmux", "--cmake-dir").stdout.strip()
    definitions = f"-Dopmux_DIR={opmux_folder}", f"-DTORCH_DIR={Path(torch.__file__).parent}", UNOPTIMISED
    configure(SOURCES, folder, *definitions)
    build(folder)
    return folder


def test_a_libtorch_program(programs, registered, edges, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            y = stdops.add(x, x, alpha=0.5, out=torch.empty_like(x))
            edges.add_into(y, y.clone())
            z = stdops.add(y, x.shape[0])
            return z, y, stdops.addmm(x[1:2], x[None], x[:, None], beta=0.5), edges.show.Scalar(x, 2**63 - 1)

    program = torch.export.export(Model(), (torch.ones(3),))
    package = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "model.pt2"))
    # Registering is for good, so each case gets a process.
    for case in re.findall(r"^TEST\((\w+)\)", (SOURCES / "libtorch_test.cpp").read_text(), re.MULTILINE):
        done = run(programs / "libtorch_test", case, PACKAGE=package, LD_DEBUG="files" if "package" in case else "")
    assert "libtorch_cpu.so" in done.stderr
    assert "libpython" not in done.stderr


def test_a_program_without_libtorch(programs):
    run(programs / "no_libtorch_test")
