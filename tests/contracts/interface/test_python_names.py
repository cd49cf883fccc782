"""Every Python name without an underscore is a promise. python_names.txt lists them, with their parameters."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import opmux
from opmux import heuristics, stdops, tuning
from support.building import run, run_python

LISTING = Path(__file__).with_name("python_names.txt")
# Public, although they start with an underscore.
SPECIAL = {"__version__", "_get_template_configs_impl", "__enter__", "__dlpack__", "__dlpack_device__", "__array__"}


def public(names):
    return sorted(name for name in names if not name.startswith("_") or name in SPECIAL)


def parameters(function):
    """Without annotations. Nothing for a method in C that does not tell."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return ""
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return re.sub(r"<class '[\w.]*\.(\w+)'>", r"\1", str(inspect.Signature(bare)))


def members(cls):
    """The attributes that it does not have from a built-in base."""
    inherited = {name for base in cls.__mro__ if base.__module__ == "builtins" for name in vars(base)}
    fields = getattr(cls, "_fields", ())
    yield from (f"  .{name}" for name in fields)
    for name in public(set(dir(cls)) - inherited - set(fields)):
        member = getattr(cls, name)
        yield "  with" if name == "__enter__" else f"  .{name}{parameters(member) if callable(member) else ''}"


def describe(name, value):
    if isinstance(value, opmux._core.Function):
        yield name
        yield from (f"  {line}" for line in value.__doc__.splitlines() if line.startswith("stdops::"))
    elif inspect.isclass(value):
        bases = [base.__name__ for base in value.__bases__ if base is not object]
        constructor = parameters(value) if inspect.isfunction(value.__init__) else ""
        yield f"class {name}{constructor}" + "".join(f", a {base}" for base in bases)
        yield from members(value)
    else:
        yield f"{name}{parameters(value) if inspect.isroutine(value) else ''}"


def describe_module(module):
    for name in public(dir(module)):
        value = getattr(module, name)
        is_submodule = inspect.ismodule(value) and value.__name__ == f"{module.__name__}.{name}"
        yield from describe_module(value) if is_submodule else describe(f"{module.__name__}.{name}", value)


def returned_objects(cache):
    """Of the types that have no public name."""
    square = np.ones((70, 70), np.float32)
    inputs = heuristics.KernelInputs([square], dict.fromkeys(("M", "N", "K", "A_STEP", "B_STEP"), 1))
    explanation = heuristics.explain("stdops::mm", "cpu", "mm", inputs)
    with opmux.override_kernel("stdops::mm", "CPU", print) as registration, opmux.record() as recording:
        pass
    with tuning.autotune(cache=cache, seconds_per_config=0) as tuner:
        stdops.mm(square, square)
    return {
        "register_kernel(), override_kernel()": registration,
        "record()": recording,
        "list_template_heuristics()[i], explain().winner": explanation.winner,
        "explain()": explanation,
        "explain().rows[i]": explanation.rows[0],
        "with autotune() as tuner": tuner,
        "tuner.results()[i]": tuner.results()[0],
        "tuner.results()[i].trials[j]": tuner.results()[0].trials[0],
    }


def listing(cache):
    for module in pkgutil.iter_modules(opmux.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"opmux.{module.name}")
    yield from describe_module(opmux)
    for source, value in returned_objects(cache).items():
        yield f"from {source}"
        yield from members(type(value))
    yield f"keys of dispatch_table()[i]: {', '.join(opmux.dispatch_table('stdops::mm')[0])}"


def test_the_names_and_parameters_are_those_of_the_listing(request, tmp_path):
    found = "".join(f"{line}\n" for line in listing(tmp_path / "cache.txt"))
    if request.config.getoption("--update-golden"):
        LISTING.write_text(found)
    assert found == LISTING.read_text()


def test_no_object_has_a_public_attribute_that_its_class_lacks(tmp_path):
    made = [heuristics.Config({}), heuristics.KernelInputs([]), heuristics.get_template_heuristic("stdops::mm", "", "")]
    for value in (*made, stdops.mm, *returned_objects(tmp_path / "cache.txt").values()):
        assert public(dir(value)) == public(dir(type(value)))
    assert public(dir(stdops.mm)) == []


def test_opmux_ops_has_only_operators():
    assert set(dir(opmux.ops)) == {name.partition("::")[0] for name in opmux.list_operators()}
    assert dir(opmux.ops.stdops) == sorted(stdops.__all__)


@pytest.mark.parametrize("name", ["heuristics", "tuning", "torch", "jax"])
def test_a_star_import_gives_each_public_name(name):
    module = getattr(opmux, name)
    assert sorted(module.__all__) == public(dir(module))


def test_a_library_imports_only_what_a_call_needs():
    code = """
        import sys
        before = set(sys.modules)
        from opmux import stdops
        files = {name: getattr(module, "__file__", "") for name, module in sys.modules.items() if name not in before}
        print(*sorted(name for name, file in files.items() if file.endswith(".py")))
    """
    assert run_python(code).stdout == "opmux opmux._build opmux._ops opmux.version\n"


@pytest.mark.parametrize("command", ["gen", "check"])
def test_the_commands_that_builds_run_do_not_load_the_runtime(command):
    imports = run("opmux", command, "--help", PYTHONPROFILEIMPORTTIME=1).stderr.split()
    assert ("opmux_gen" in imports, "opmux" in imports) == (True, False)
