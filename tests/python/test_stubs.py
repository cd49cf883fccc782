import ast
import sys

import pytest

from support.building import run, write_files

PROGRAM = """
    import demo, lab, spellings
    import numpy as np
    import opmux.stdops

    x = np.ones(2, np.float32)
    reveal_type(demo.add(x, demo.add(x, x, out=None), out=x).shape)
    reveal_type(lab.bounds(x, out=(x, x)).high.dtype.name)
    reveal_type(spellings.names())
    reveal_type(lab.full([2], 1.0))
    reveal_type(opmux.stdops.mm(opmux.empty(1), opmux.empty(1)))
    demo.scale(x, "two")
    demo.scale([1.0])
"""


@pytest.mark.slow
def test_a_type_checker_understands_the_stubs(built, tmp_path):
    write_files(tmp_path, {"program.py": PROGRAM})
    for stub in (built / "lib").glob("*.pyi"):
        (tmp_path / stub.name).write_bytes(stub.read_bytes())
    found = run(sys.executable, "-m", "mypy", "--strict", "--no-error-summary", "program.py", cwd=tmp_path, status=1)
    lines = found.stdout.replace("builtins.", "").splitlines()
    revealed = [line.split('"')[1] for line in lines if "Revealed" in line]
    assert revealed == ["tuple[int]", "str", "list[str]", "opmux._core.Tensor", "opmux._core.Tensor"]
    assert [line.split(": error")[0] for line in lines if ": error" in line] == ["program.py:11", "program.py:12"]


def test_stubs_carry_the_docstrings_unchanged(built, lab):
    functions = [
        node for node in ast.parse((built / "lib/lab.pyi").read_text()).body if isinstance(node, ast.FunctionDef)
    ]
    docstrings = [ast.get_docstring(node, clean=False) for node in functions if node.name == "axpy"]
    assert "".join(f"{text}\n\n" for text in docstrings).strip() == lab.axpy.__doc__.strip()
    assert {node.name for node in functions} == set(lab.__all__)
