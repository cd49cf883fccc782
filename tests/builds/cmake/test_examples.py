import sys

from support.building import ROOT, run


def test_quickstart_from_cpp(built):
    assert run(built / "bin/quickstart").stdout.splitlines() == [
        "add(a, b) = 11 22 33",
        "add_out(c, a, a) = 2 4 6",
        "add_(a, b) = 11 22 33",
        "cpu::scale(b) = 20 40 60",
    ]


def test_quickstart_from_python(built):
    assert run(sys.executable, ROOT / "examples/quickstart/main.py", PYTHONPATH=built / "lib").stdout.splitlines() == [
        "add(a, b) = [11. 22. 33.]",
        "add(a, a, out=c) = [2. 4. 6.]",
        "add_(a, b) = [11. 22. 33.]",
        "scale(b, factor=0.5) = [ 5. 10. 15.]",
        "refused: demo::add.out: out has shape [2], expected [3]",
    ]


def test_custom_backend(built):
    assert run(built / "bin/custom_backend").stdout == "on sim:1: 20 40 60\n"


def test_a_backend_does_not_export_the_static_library_that_it_extends(built):
    exported = run("nm", "--dynamic", "--defined-only", "--demangle", built / "lib/libsim.so").stdout
    assert "sim::detail::wrapper_Sim_add(" in exported
    assert "demo::detail::ops::" not in exported
