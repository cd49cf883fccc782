import runpy

import pytest
import torch
import torch._inductor.config

import opmux.stdops
import opmux.torch
from support.building import ROOT


@pytest.fixture(scope="session")
def registered(demo, llm, declared, extended, aten_subset, lab, spellings, edges):
    """The modules by their namespaces in torch.ops."""
    modules = {module.__name__: module for module in (demo, llm, declared, extended, lab, spellings, edges)}
    modules["stdops"] = opmux.stdops
    for module in modules.values():
        opmux.torch.register(module)
    runpy.run_path(str(ROOT / "examples/aten_subset/with_torch.py"))
    return modules | {"aten_subset": aten_subset}


@pytest.fixture(autouse=True)
def fresh_compiler(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    torch.compiler.reset()
    # Probing for vector instructions and precompiling headers would take longer than all of these tests.
    with torch._inductor.config.patch({"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False}):
        yield
