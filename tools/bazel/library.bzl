"""opmux_library: a cc_library of the generated code and the author's kernels, which is always linked whole."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load(":common.bzl", "common_arguments", "helper_arguments", "require_identifier")
load(":generate.bzl", "generate")
load(":gpu.bzl", "gpu_objects", "gpu_version_of", "if_gpu")

visibility("//...")

_RUNTIME = Label("//:opmux")
_CPP_STANDARD = Label("//tools/bazel:cpp_standard")

# Sections let the linker drop the kernels that a selection leaves out.
_COPTS = ["$(OPMUX_STANDARD)", "-ffunction-sections", "-fdata-sections"]

def opmux_library(
        name,
        *,
        ops = [],
        namespace = None,
        srcs = [],
        gpu_srcs = [],
        gpu_copts = [],
        gpu_deps = [],
        heuristics = [],
        backends = [],
        backend_files = [],
        extends = None,
        select = [],
        allow_unknown_ops = False,
        shards = 1,
        shared = False,
        hdrs = [],
        deps = [],
        copts = [],
        defines = [],
        local_defines = [],
        includes = [],
        linkopts = [],
        data = [],
        visibility = None,
        **kwargs):
    """A cc_library of operators, and `<name>_headers` for kernels that other rules compile. See docs/bazel.md."""
    caller = "opmux_library({})".format(name)
    common = common_arguments(caller, kwargs)
    helper = helper_arguments(common)
    namespace = name if namespace == None else namespace
    require_identifier(caller, "namespace", namespace)
    _check_inputs(caller, ops, select, extends, shards)

    generate(
        name = name + "_generate",
        library = name,
        namespace = namespace,
        ops = ops,
        heuristics = heuristics,
        backends = backends,
        backend_files = backend_files,
        extends = extends,
        selections = select,
        allow_unknown_ops = allow_unknown_ops,
        shards = shards,
        **helper
    )
    for group in ("sources", "units", "anchor"):
        native.filegroup(name = name + "_generated_" + group, srcs = [name + "_generate"], output_group = group, **helper)
    gpu_version_of(name = name + "_gpu_version", namespace = namespace, **helper)

    interface = {"hdrs": [name + "_generate"] + hdrs, "includes": [name + "_generated"] + includes, "defines": defines}
    interface_deps = [_RUNTIME] + ([extends] if extends else []) + if_gpu([Label("//:gpu_layer"), name + "_gpu_version"])
    cc_library(name = name + "_headers", deps = interface_deps, **(interface | helper | {"visibility": visibility}))
    gpu_objects(
        name = name + "_gpu_objects",
        srcs = gpu_srcs,
        host_srcs = srcs,
        copts = gpu_copts,
        local_defines = local_defines,
        deps = [name + "_headers"] + deps + gpu_deps,
        **helper
    )

    anchor = [name + "_generated_anchor"]
    code = {
        "srcs": srcs + [name + "_generated_units"] + anchor + (if_gpu([name + "_gpu_objects"]) if gpu_srcs else []),
        "textual_hdrs": [name + "_generated_sources"],
        "copts": _COPTS + copts,
        "local_defines": local_defines,
        "linkopts": linkopts,
        "deps": interface_deps + deps + if_gpu(gpu_deps),
    }

    # alwayslink keeps the anchor, which nothing refers to. linkstatic keeps the hidden kernels in one binary with their callers.
    whole = interface | {"alwayslink": True, "linkstatic": True, "toolchains": [_CPP_STANDARD]}
    if shared:
        cc_library(name = name + "_objects", **(code | whole | helper))
        file = _shared_object(name, common | {"visibility": visibility})
        code = {"srcs": anchor + [file], "copts": _COPTS, "deps": interface_deps}
    cc_library(name = name, data = data, visibility = visibility, **(code | whole | common))

def _check_inputs(caller, ops, selections, extends, shards):
    if extends and (ops or selections):
        fail("{}: with `extends`, `ops` and `select` are those of `{}`.".format(caller, extends))
    if not (extends or ops):
        fail("{}: `ops` must name at least one operator file.".format(caller))
    if type(shards) != "int" or shards < 1 or shards > 256:
        fail("{}: `shards` must be a number from 1 to 256, not {}.".format(caller, repr(shards)))

def _shared_object(name, common):
    file = "lib{}.so".format(name.replace("/", "_"))
    cc_binary(
        name = file,
        linkopts = ["-Wl,-soname," + file, "-Wl,-z,nodelete", "-Wl,--gc-sections"],
        linkshared = True,
        deps = [name + "_objects"],
        **common
    )
    return file
