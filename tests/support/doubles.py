"""Builds a Python module from declarations alone. Its kernels are the skeleton's, and compute nothing.

A kernel says its name, its template arguments and the bytes of each `contiguous: copy` argument, and `report()` gives
what was said. It zeroes what it may write, and takes the argument `count` for a data-dependent size.
"""

import importlib.util
import re
import shutil
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import yaml

from .building import ROOT, run
from .generator import generator

_CONTROLS = [{"func": "report() -> str[]"}, {"func": "pretend_gpus(str[] architectures) -> ()"}]
_CONTROL_BODIES = {
    "report": "return std::exchange(doubles::words, {});",
    "pretend_gpus": 'opmux::register_device_interface(opmux::device_type("CUDA"), '
    "*new doubles::PretendGpus(architectures));",
}
_STUB = re.compile(
    r"^// \w+::(?P<op>[\w.]+)\(.*\n(?://.*\n)*(?:template <(?P<parameters>[^>]*)>\n)?"
    r'[^{]*\{\n(?P<body>.*"(?P<kernel>\w+) is not written yet.*)$',
    re.MULTILINE,
)


def _said(parameter, values):
    """The C++ for the word that stands for a template argument."""
    kind, name = parameter.split()
    if kind == "class":
        return f"opmux::dtype_of<{name}>"
    if kind in ("int", "bool"):
        return name
    spelt = {"".join(map(str.capitalize, re.split(r"[_.+-]", value))): value for value in values}
    return "".join(f'{name} == {kind}::{enumerator} ? "{value}" : ' for enumerator, value in spelt.items()) + '"?"'


def _body(kernel, entry, parameters):
    name, arguments, results = re.fullmatch(r"(\w+)[\w.]*\((.*)\) -> (.*)", entry["func"]).groups()
    types = {argument: kind for kind, argument in re.findall(r"([^\s,]+) (\w+)", arguments)}
    lists = [*entry.get("dtypes", {}).values(), *entry.get("constants", {}).values()]
    lines = [f"doubles::say({word});" for word in (f'"{kernel}"', *map(_said, parameters, lists))]
    for argument, kind in types.items():
        fields = entry.get("tensors", {}).get(argument, {})
        if "!" in kind:
            lines.append(f"doubles::each(doubles::set_bytes, {argument}, 0);")
        elif fields.get("contiguous") == "copy":
            lines.append(f"doubles::each(doubles::spell, {argument}, {fields.get('align', 1)});")
    sizes = ["count"] * ("data_dependent" in entry)
    if entry.get("structured"):
        lines += [f"return {size};" for size in sizes]
    elif results != "()":
        lines = [f"auto results = {name}_results({', '.join([*types, *sizes])});", *lines, "return results;"]
    return "\n  ".join(lines)


def _name_of(entry):
    return entry["func"].partition("(")[0]


def _kernels(skeleton, entries, bodies):
    by_name = {_name_of(entry): entry for entry in entries}

    def filled(stub):
        parameters = stub["parameters"].split(",") if stub["parameters"] else []
        body = bodies.get(stub["kernel"]) or _body(stub["kernel"], by_name[stub["op"]], parameters)
        return stub[0].replace(stub["body"], "  " + body)

    return _STUB.sub(filled, re.sub(r"#include <opmux/gpu/.*", "", skeleton))


def _generate(*arguments):
    outcome = generator(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome.out


def build_module(name, entries, folder, built, *, has_cuda=False, narrowed=None, bodies=None):
    """`built` is the shared build, whose runtime the module uses.

    Kernels for CUDA run on the host, on `pretend_gpus()`. `narrowed` is a selection's `kernel_metadata`, and `bodies`
    replaces those of some kernels.
    """
    every = entries + _CONTROLS
    selection = {"operators": dict.fromkeys(map(_name_of, every)), "kernel_metadata": narrowed or {}}
    (folder / "ops.yaml").write_text(yaml.safe_dump(every, sort_keys=False))
    (folder / "select.yaml").write_text(yaml.safe_dump(selection))
    inputs = [folder / "ops.yaml", f"--namespace={name}", *[f"--select={folder}/select.yaml"] * bool(narrowed)]
    gpu = ["--gpu=cuda"] * has_cuda
    _generate("gen", *inputs, *gpu, "--out", folder / "generated")
    skeleton = _generate("skeleton", *inputs) + (_generate("skeleton", *inputs, *gpu) if gpu else "")
    kernels = _kernels(skeleton, entries, _CONTROL_BODIES | (bodies or {}))
    (folder / "kernels.cpp").write_text(f'#include <{name}/ops.h>\n#include "doubles.h"\n{kernels}')
    sources = [*sorted(folder.glob("generated/Register*.cpp")), ROOT / "csrc/python/entry/module_entry.cpp"]
    (folder / "rest.cpp").write_text("".join(f'#include "{source}"\n' for source in reversed(sources)))

    includes = "generated", ROOT / "csrc/include", ROOT / "tests/support", sysconfig.get_path("include")
    flags = ["-std=c++17", "-O0", "-fPIC", "-fvisibility=hidden", f"-DOPMUX_LIBRARY={name}", f"-DOPMUX_MODULE={name}"]
    command = [*filter(shutil.which, ["ccache"]), "c++", *flags, *(f"-I{each}" for each in includes), "-c"]
    with ThreadPoolExecutor() as pool:  # the compiler needs no sanitizer, if this process has one
        list(pool.map(lambda unit: run(*command, unit, cwd=folder, LD_PRELOAD=""), ("kernels.cpp", "rest.cpp")))
    [runtime] = built.glob("opmux/stage/Release/opmux/lib/libopmux_[0-9]*.so")
    run(
        "c++", "-shared", "kernels.o", "rest.o", runtime, f"-Wl,-rpath,{runtime.parent}", "-o", f"{name}.so", cwd=folder
    )
    spec = importlib.util.spec_from_file_location(name, folder / f"{name}.so")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
