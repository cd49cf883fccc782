"""Reads a backend file, in the format of torchgen's gen_backend_stubs."""

from __future__ import annotations

import re

from ..model.backend import COMPOSITE_KEYS, KEY_SYNONYMS, ROCM, BackendFile, BackendIndex
from ..model.diagnostics import Diagnostics, InputError
from ..model.operator import Kernel, Operator
from ..model.schema import OperatorName
from .dialects import refuse_torch_npu
from .fields import BACKEND
from .operators.catalogue import Catalogue
from .syntax.schema import parse_reference
from .yaml.nodes import Scalar
from .yaml.reader import file_name, read_yaml

_PLAIN_KERNELS = "its operators count as `supported`"
_UNUSED_FIELDS = {
    "autograd": f"opmux has no autograd; {_PLAIN_KERNELS}",
    "full_codegen": f"opmux has no lazy tensors; {_PLAIN_KERNELS}",
    "ir_gen": f"opmux has no lazy tensors; {_PLAIN_KERNELS}",
    "non_native": "opmux has no lazy tensors; it is ignored",
}
_KERNEL_LISTS = ("structured", "supported", "full_codegen", "ir_gen", "autograd")
_HEADER = r"/?(?:[\w.+-]+/)*\w[\w.+-]*"
_LINE = re.compile(r"\S(?:.*\S)?")
_INCLUDE = re.compile(rf'(?:#\s*include\s*)?(<{_HEADER}>|"{_HEADER}")|({_HEADER})', re.ASCII)


class BackendFileReader:
    """Reads in two steps, since operator files may use the backend's key, and the file names their operators."""

    def __init__(self, path: str, diagnostics: Diagnostics) -> None:
        self._name = file_name(path)
        self._diagnostics = diagnostics
        self._root = read_yaml(path, diagnostics).as_mapping("a backend file")
        refuse_torch_npu(self._root)
        self._values = BACKEND.read(self._root, diagnostics)
        self.key: str = self._values.get("backend", "")
        """Empty if the file names none."""
        if self.key in COMPOSITE_KEYS or KEY_SYNONYMS.get(self.key, self.key) == ROCM:
            hint = "use `CUDA` for both GPU vendors" if self.key not in COMPOSITE_KEYS else "name a kind of device"
            raise InputError(self._root.values["backend"].location, f"`{self.key}` cannot be a backend; {hint}")

    def read(self, catalogue: Catalogue, namespace: str, allow_unknown: bool) -> BackendIndex | None:
        """None if a required field is missing or wrong."""
        root, values = self._root, self._values
        for field, consequence in _UNUSED_FIELDS.items():
            if field in values:
                self._diagnostics.warning(root.keys[field].location, f"`{field}`: {consequence}")
        kernels = self._kernels(catalogue, namespace, allow_unknown)
        if not self.key or "cpp_namespace" not in values:
            return None
        file = BackendFile(
            self._name,
            root.values["backend"].location,
            values["cpp_namespace"],
            values.get("class_name", f"{self.key}NativeFunctions"),
            values.get("use_out_as_primary", False),
            self._extra_headers(),
        )
        return BackendIndex(self.key, kernels, values.get("device_guard", False), file)

    def _kernels(self, catalogue: Catalogue, namespace: str, allow_unknown: bool) -> dict[OperatorName, Kernel]:
        symbolic = {word.text for word in self._values.get("symint", ())}
        kernels: dict[OperatorName, Kernel] = {}
        for field in _KERNEL_LISTS:
            for word in self._values.get(field, ()):
                with self._diagnostics:
                    reference = parse_reference(word, namespace)
                    if op := catalogue.operators.get(reference.name):
                        op = _structured_out(op, word, catalogue) if field == "structured" else op
                        name = op.schema.function_name + ("_symint" if word.text in symbolic else "")
                        self._add(kernels, op, Kernel(name, word.location, field == "structured", is_implied=True))
                    else:
                        catalogue.report_unknown(reference, is_error=not allow_unknown)
        return kernels

    def _add(self, kernels: dict[OperatorName, Kernel], op: Operator, kernel: Kernel) -> None:
        first = kernels.setdefault(op.name, kernel)
        if first is not kernel:
            message = f"`{op.name.unqualified}` is also listed on line {first.location.line + 1}"
            self._diagnostics.warning(kernel.location, message)

    def _extra_headers(self) -> tuple[str, ...]:
        """torchgen takes a block of `#include` lines; a list of header names works too."""
        headers = []
        for word in self._values.get("extra_headers", ()):
            for line in word.split(_LINE):
                if found := _INCLUDE.fullmatch(line.text):
                    headers.append(found[1] or f"<{found[2]}>")
                else:
                    self._diagnostics.error(line.location, f"{line.describe()} does not name a header")
        return tuple(headers)


def _structured_out(op: Operator, word: Scalar, catalogue: Catalogue) -> Operator:
    if op.structured_delegate:
        return catalogue.operators[op.structured_delegate.name]
    if not op.structured:
        raise InputError(word.location, f"`{word.text}` is not a structured operator; list it under `supported`")
    return op
