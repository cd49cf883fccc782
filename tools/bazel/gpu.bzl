"""The GPU toolkit, and compiling with it."""

load("@opmux_config//:config.bzl", "CcInfo", "cc_common")
load(":common.bzl", "SettingInfo", "standard_option")

visibility("//...")

_CC_TOOLCHAIN = "@bazel_tools//tools/cpp:toolchain_type"
_HEADER_EXTENSIONS = ("cuh", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp", "tcc")
_MODE_OPTIONS = {"dbg": ["-g"], "fastbuild": [], "opt": ["-O3", "-DNDEBUG"]}

ToolkitInfo = provider(
    "A vendor's compiler. `language` is CUDA or HIP.",
    fields = ["architectures", "compiler", "copts", "files", "language", "version"],
)

def if_gpu(value, otherwise = []):
    return select({Label("//:gpu_none"): otherwise, "//conditions:default": value})

def _defining(*macros):
    return CcInfo(compilation_context = cc_common.create_compilation_context(defines = depset(macros)))

def _opmux_gpu_toolkit(ctx):
    vendor = ctx.attr._gpu[SettingInfo].value
    if vendor != ctx.attr.vendor:
        fail("{} is a toolkit for {}, but --@opmux//:gpu is {}.".format(ctx.label, ctx.attr.vendor, vendor))
    toolkit = ToolkitInfo(
        architectures = ctx.attr.architectures,
        compiler = ctx.attr.compiler[DefaultInfo].files_to_run,
        copts = ctx.attr.copts,
        files = depset(ctx.files.compiler_files),
        language = "CUDA" if vendor == "cuda" else "HIP",
        version = ctx.attr.version,
    )
    macros = _defining("OPMUX_GPU_" + vendor.upper(), 'OPMUX_{}_VERSION="{}"'.format(toolkit.language, toolkit.version))
    runtime = ctx.attr.runtime
    return [
        DefaultInfo(runfiles = runtime[DefaultInfo].default_runfiles),
        cc_common.merge_cc_infos(direct_cc_infos = [macros, runtime[CcInfo]]),
        toolkit,
    ]

opmux_gpu_toolkit = rule(
    _opmux_gpu_toolkit,
    doc = "A toolkit for --@opmux//:gpu_toolkit, in place of the one on the machine.",
    attrs = {
        "architectures": attr.string_list(doc = "What to compile for, unless --@opmux//:gpu_architectures is given."),
        "compiler": attr.label(mandatory = True, executable = True, allow_files = True, cfg = "exec", doc = "nvcc, or HIP's clang++."),
        "compiler_files": attr.label_list(allow_files = True, cfg = "exec", doc = "What the compiler reads and runs."),
        "copts": attr.string_list(doc = "Options for every compilation."),
        "runtime": attr.label(mandatory = True, providers = [CcInfo], doc = "The vendor's headers and runtime library."),
        "vendor": attr.string(mandatory = True, values = ["cuda", "rocm"]),
        "version": attr.string(mandatory = True, doc = "Such as 13.0."),
        "_gpu": attr.label(default = "//:gpu"),
    },
)

def _gpu_version_of(ctx):
    toolkit = ctx.attr._toolkit[ToolkitInfo]
    return [_defining('OPMUX_DETAIL_{}_VERSION_OF_{}="{}"'.format(toolkit.language, ctx.attr.namespace, toolkit.version))]

gpu_version_of = rule(
    _gpu_version_of,
    doc = "Defines the macro behind <namespace>::version.",
    attrs = {"namespace": attr.string(), "_toolkit": attr.label(default = "//:gpu_toolkit", providers = [ToolkitInfo])},
    provides = [CcInfo],
)

def _nvcc_options(architectures, cc):
    # With the first two, nvcc accepts the lambdas and the constexpr calls that HIP's compiler does.
    options = ["--extended-lambda", "--expt-relaxed-constexpr", "-x", "cu", "-Xcompiler=-fPIC"]
    options += ["-ccbin", cc.compiler_executable] if cc.compiler_executable else []
    numbers = [name.removeprefix("sm_") for name in architectures]
    return options + ["--generate-code=arch=compute_{0},code=[compute_{0},sm_{0}]".format(number) for number in numbers]

def _hip_options(architectures):
    return ["-x", "hip", "-fPIC"] + ["--offload-arch=" + name for name in architectures]

def _options(ctx, toolkit, cc, context):
    architectures = ctx.attr._architectures[SettingInfo].value or toolkit.architectures
    options = ctx.actions.args()
    options.add_all(_nvcc_options(architectures, cc) if toolkit.language == "CUDA" else _hip_options(architectures))
    options.add(standard_option(ctx.fragments.cpp).replace("gnu++", "c++"))
    options.add_all(_MODE_OPTIONS[ctx.var["COMPILATION_MODE"]])
    options.add_all(context.defines, format_each = "-D%s").add_all(ctx.attr.local_defines, format_each = "-D%s")
    options.add_all(context.includes, before_each = "-I")
    options.add_all(context.quote_includes, before_each = "-I")  # nvcc has no -iquote
    options.add_all(context.system_includes, before_each = "-isystem")
    options.add_all(context.external_includes, before_each = "-isystem")
    return options.add_all(toolkit.copts).add_all(ctx.attr.copts)

def _gpu_objects(ctx):
    toolkit = ctx.attr._toolkit[ToolkitInfo]
    cc = getattr(ctx.toolchains[_CC_TOOLCHAIN], "cc", ctx.toolchains[_CC_TOOLCHAIN])
    deps = [dep[CcInfo] for dep in ctx.attr.deps + [ctx.attr._toolkit]]
    context = cc_common.merge_cc_infos(cc_infos = deps).compilation_context
    options = _options(ctx, toolkit, cc, context)
    headers = [file for file in ctx.files.srcs + ctx.files.host_srcs if file.extension in _HEADER_EXTENSIONS]

    objects = []
    for source in [file for file in ctx.files.srcs if file.extension not in _HEADER_EXTENSIONS]:
        objects.append(ctx.actions.declare_file("{}/{}.o".format(ctx.label.name, source.short_path.removeprefix("../"))))
        ctx.actions.run(
            executable = toolkit.compiler,
            arguments = [options, "-c", source.path, "-o", objects[-1].path],
            inputs = depset([source] + headers, transitive = [context.headers, toolkit.files, cc.all_files]),
            outputs = objects[-1:],
            env = {"PATH": "/usr/bin:/bin"},
            mnemonic = "OpmuxGpuCompile",
            progress_message = "Compiling %{input} as " + toolkit.language,
        )
    return [DefaultInfo(files = depset(objects))]

gpu_objects = rule(
    _gpu_objects,
    doc = "Compiles `srcs` as CUDA or as HIP, for the `srcs` of a cc_library. They may include headers of `host_srcs`.",
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "host_srcs": attr.label_list(allow_files = True),
        "local_defines": attr.string_list(),
        "srcs": attr.label_list(allow_files = True),
        "_architectures": attr.label(default = "//:gpu_architectures"),
        "_toolkit": attr.label(default = "//:gpu_toolkit", providers = [ToolkitInfo]),
    },
    fragments = ["cpp"],
    toolchains = [_CC_TOOLCHAIN],
)
