"""torchgen_backends.py ATEN OUT: has torchgen write RegisterCPU.cpp, RegisterCUDA.cpp and RegisterMeta.cpp alone.

Its own command line cannot be narrowed that far, and takes several times as long.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from torchgen import dest, gen
from torchgen.model import DispatchKey
from torchgen.selective_build.selector import SelectiveBuilder
from torchgen.utils import FileManager


def write_backend(files: Any, groups: Any, index: Any) -> None:
    definitions = gen.get_native_function_definitions(
        fm=files,
        grouped_native_functions=groups,
        dispatch_key=index.dispatch_key,
        backend_idx=index,
        selector=SelectiveBuilder.get_nop_selector(),
        rocm=False,
        symint=True,
        skip_dispatcher_op_registration=False,
        gen_dispatch_helpers=True,
    )
    fields = {
        "extra_cuda_headers": "",
        "external_backend_headers": "",
        "dispatch_headers": dest.gen_registration_headers(index, per_operator_headers=False, rocm=False),
        "ops_headers": "#include <ATen/NativeFunctions.h>",
        "dispatch_helpers": dest.gen_registration_helpers(index),
        "dispatch_definitions": definitions,
    }
    files.write_with_template(f"Register{index.dispatch_key}.cpp", "RegisterDispatchKey.cpp", lambda: fields)


def main(aten: Path, out: Path) -> None:
    parsed = gen.parse_native_yaml(str(aten / "native/native_functions.yaml"), str(aten / "native/tags.yaml"))
    groups = gen.get_grouped_native_functions(parsed.native_functions)
    files = FileManager(install_dir=out, template_dir=aten / "templates", dry_run=False)
    for key in (DispatchKey.CPU, DispatchKey.CUDA, DispatchKey.Meta):
        write_backend(files, groups, parsed.backend_indices[key])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
