"""The public rules. docs/bazel.md describes their arguments.

opmux_library runs the generator (generate.bzl) and compiles its output with ordinary C++ rules. extensions.bzl finds
Python and the GPU toolkit on the machine, unless flags name other targets.
"""

load(":gpu.bzl", _opmux_gpu_toolkit = "opmux_gpu_toolkit")
load(":library.bzl", _opmux_library = "opmux_library")
load(":python_module.bzl", _opmux_python_module = "opmux_python_module")

opmux_gpu_toolkit = _opmux_gpu_toolkit
opmux_library = _opmux_library
opmux_python_module = _opmux_python_module
