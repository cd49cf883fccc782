"""Compiles a Llama that runs this example's kernels to an AOTInductor package, which logits.cpp runs without Python."""

import argparse
import sys
from pathlib import Path

import llama
import llm
import torch
from transformers import LlamaForCausalLM

import opmux.torch


def write_package(original: LlamaForCausalLM, path: Path) -> None:
    """The package takes a vector of tokens of any length, and gives the logits of the next token."""
    example = torch.zeros(8, dtype=torch.int64, device=original.device)
    program = torch.export.export(
        llama.FusedLlama(original), (example,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]
    )
    settings = {
        # Compiled code wraps a negative token around, and may abort on a large one. So the caller checks them.
        "aot_inductor.metadata": {"vocabulary_size": str(original.config.vocab_size)},
        # The wrapper only calls kernels, and optimising it would take most of the compiler's time.
        "aot_inductor.compile_wrapper_opt_level": "O0",
    }
    torch._inductor.aoti_compile_and_package(program, package_path=str(path), inductor_configs=settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="the .pt2 file to write")
    parser.add_argument("--model", default=llama.DEFAULT_MODEL, help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("--dtype", choices=llama.DTYPES, default="float32")
    options = parser.parse_args()
    if options.package.suffix != ".pt2":
        parser.error("the package's name must end in .pt2")
    opmux.torch.register(llm)
    try:
        original = llama.load(options.model, llama.DTYPES[options.dtype])
    except (OSError, ValueError) as error:
        sys.exit(f"cannot export {options.model}: {error}")
    write_package(original, options.package)


if __name__ == "__main__":
    main()
