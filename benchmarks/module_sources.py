"""The sources of one module in each framework. The peers' checks and types are in peers/*_arrays.h."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence

from module_operators import Operator

_NUMBERS = {"int": "int64_t", "float": "double", "bool": "bool"}
_PEER_TYPES = _NUMBERS | {
    "Tensor": "Input",
    "Tensor?": "OptionalInput",
    "Tensor(a!)": "Output",
    "int[]": "Integers",
    "str": "Text",
}
_OPMUX_TYPES = _NUMBERS | {
    "Tensor": "const opmux::Tensor&",
    "Tensor?": "const std::optional<opmux::Tensor>&",
    "Tensor(a!)": "const opmux::Tensor&",
    "int[]": "opmux::Span<const int64_t>",
    "str": "std::string_view",
}


def sources(operators: Sequence[Operator]) -> dict[str, str]:
    """By the names that module/CMakeLists.txt expects."""
    definitions = (f'library.def("{op.schema}");' for op in operators)
    kernels = (f'library.impl("{op.name}", {op.name});' for op in operators)
    bindings = {
        "nanobind": _block("NB_MODULE(nanobind_module, module)", (_def(op, "nb") for op in operators)),
        "pybind11": _block("PYBIND11_MODULE(pybind11_module, module)", (_def(op, "py") for op in operators)),
        "tvm_ffi": "".join(f"TVM_FFI_DLL_EXPORT_TYPED_FUNC({op.name}, {op.name});\n" for op in operators),
        "torch": _block("TORCH_LIBRARY(torch_module, library)", definitions)
        + _block("TORCH_LIBRARY_IMPL(torch_module, CPU, library)", kernels),
    }
    peer_kernels = _namespace("", map(_peer_kernel, operators))
    return {
        "ops.yaml": "".join(map(_entry, operators)),
        "opmux.cpp": _includes("ops/kernels.h") + _namespace("ops::kernels", map(_opmux_kernel, operators)),
        **{f"{peer}.cpp": _includes(f"{peer}_arrays.h") + peer_kernels + text for peer, text in bindings.items()},
    }


def _includes(header: str) -> str:
    return f'#include "{header}"\n#include "arithmetic.h"\n\n'


def _namespace(name: str, functions: Iterable[str]) -> str:
    return f"namespace {name} {{\n\n{''.join(functions)}}}\n\n"


def _block(head: str, statements: Iterable[str]) -> str:
    return head + " {\n" + "".join(f"  {statement}\n" for statement in statements) + "}\n\n"


def _parameters(op: Operator, types: Mapping[str, str]) -> str:
    return ", ".join(f"{types[kind]} {name}" for kind, name in op.parameters)


def _sum(op: Operator, out: str, count: str, inputs: Iterable[str]) -> str:
    terms = (f"{option.name}.size()" if option.is_sequence else option.name for option in op.options)
    return f"sum_floats({out}, {count}, {{{', '.join(inputs)}}}, {' + '.join([f'{op.number}.0', *terms])});"


def _entry(op: Operator) -> str:
    fields = f"{{dtype: float32, shape: [{', '.join('MNK'[: op.rank])}], contiguous: true}}"
    tensors = (*op.inputs, *op.optional_inputs, "out" if op.has_out else "return")
    declared = "".join(f"    {name}: {fields}\n" for name in tensors)
    return f"- func: {op.schema}\n  tensors:\n{declared}  dispatch: {{CPU: {op.name}_cpu}}\n"


def _opmux_kernel(op: Operator) -> str:
    inputs = [f"{name}.data<float>()" for name in op.inputs]
    inputs += [f"{name} ? {name}->data<float>() : nullptr" for name in op.optional_inputs]
    body = [_sum(op, "out.mutable_data<float>()", "x.numel()", inputs)]
    if not op.has_out:
        arguments = ", ".join(name for _, name in op.parameters)
        body = [f"opmux::Tensor out = {op.name}_results({arguments});", *body, "return out;"]
    return _block(f"{'void' if op.has_out else 'opmux::Tensor'} {op.name}_cpu({_parameters(op, _OPMUX_TYPES)})", body)


def _peer_kernel(op: Operator) -> str:
    inputs = (f'to_read({name}, "{name}", x)' for name in (*op.inputs, *op.optional_inputs))
    body = [_sum(op, 'to_write(out, "out", x)' if op.has_out else "data_of(out)", "count_of(x)", inputs)]
    if not op.has_out:
        body = ["Result out = result_like(x);", *body, "return out;"]
    head = f"{'void' if op.has_out else 'Result'} {op.name}({_parameters(op, _PEER_TYPES)})"
    return _block(head, [f'require_rank(x, "x", {op.rank});', *body])


def _def(op: Operator, namespace: str) -> str:
    """A binding of nanobind's or pybind11's, with keywords and defaults. Neither may copy a tensor."""
    endings = {name: f" = {json.dumps(value)}" for name, value in op.defaults.items()}
    endings |= {name: ".noconvert()" for kind, name in op.parameters if kind.startswith("Tensor")}
    endings |= dict.fromkeys(op.optional_inputs, ".noconvert().none()")
    keywords = (f'{namespace}::arg("{name}"){endings.get(name, "")}' for _, name in op.parameters)
    return f'module.def("{op.name}", {op.name}, {", ".join(keywords)});'
