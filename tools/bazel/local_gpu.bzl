"""Repositories for the machine's GPU toolkits. They read the environment variables that CMake does."""

visibility("//...")

_ARCHITECTURE_OPTIONS = ("arch", "gencode", "generate-code", "gpu-architecture", "offload-arch")

_BUILD = """\
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("{defs}", "opmux_gpu_toolkit")

cc_library(
    name = "runtime",
    srcs = glob(["lib/*"]),
    hdrs = glob(["include/**"], allow_empty = True),
    defines = {defines},
    includes = ["include", "include/cccl"],
)

opmux_gpu_toolkit(
    name = "toolkit",
    architectures = {architectures},
    compiler = "compiler.sh",
    copts = {copts},
    runtime = ":runtime",
    vendor = "{vendor}",
    version = "{version}",
    visibility = ["//visibility:public"],
)
"""

def _find_compiler(ctx, vendor, variable, candidates, advice):
    named = ctx.getenv(variable)
    for name in [named] if named else candidates:
        compiler = ctx.path(name) if "/" in name else ctx.which(name)
        if compiler and compiler.exists:
            return compiler
    fail("--@opmux//:gpu is {}, but the compiler `{}` was not found.\n  {}\n  Or name it with --repo_env={}=<path>.".format(
        vendor,
        named or candidates[0],
        advice,
        variable,
    ))

def _link_runtime(ctx, stem, folders):
    """Under its SONAME, such as libcudart.so.13, which is the name that a program asks for."""
    for folder in [ctx.path(folder) for folder in folders if ctx.path(folder).exists]:
        for file in folder.readdir(watch = "no"):
            if file.basename.removeprefix(stem + ".so.").isdigit() and file.basename.startswith(stem):
                ctx.symlink(file, "lib/" + file.basename)
                return
    fail("The GPU toolkit has no {}.so in {}.".format(stem, " or ".join(folders)))

def _link_headers(ctx, folder, name):
    """The C++ toolchain already knows the system's folder, in which a distribution's packages have their headers."""
    if not str(ctx.path(folder).realpath).startswith("/usr/include"):
        ctx.symlink(folder, name)

def _system_library_folders(ctx):
    return ["/usr/lib/{}-linux-gnu".format(ctx.execute(["uname", "-m"]).stdout.strip()), "/usr/lib64"]

def _lines_printed_by(ctx, program, *arguments):
    done = ctx.execute([program] + list(arguments)) if program and ctx.path(program).exists else None
    return done.stdout.splitlines() if done and done.return_code == 0 else []

def _choose_architectures(ctx, local, usual, probe):
    """Those of the machine's GPUs, or else the usual ones, as far as the compiler knows them. CMake has the same rule."""
    for names in (depset(local).to_list(), usual):
        supported = [name for name in names if ctx.execute(probe(name)).return_code == 0]
        if supported:
            return supported
    return []

def _write_toolkit(ctx, vendor, compiler, version, architectures, flags_variable, defines = []):
    flags = [flag for flag in ctx.getenv(flags_variable, "").split(" ") if flag]
    flags_choose = any([flag.lstrip("-").startswith(_ARCHITECTURE_OPTIONS) for flag in flags])

    # A script, since these compilers find their parts from the path by which they are called.
    ctx.file("compiler.sh", "#!/bin/sh\nexec '{}' \"$@\"\n".format(compiler))
    ctx.file("BUILD.bazel", _BUILD.format(
        architectures = [] if flags_choose else architectures,
        copts = flags,
        defines = defines,
        defs = Label(":defs.bzl"),
        vendor = vendor,
        version = version,
    ))

def _after(text, marker, end):
    return text.partition(marker)[2].partition(end)[0].strip()

def _local_cuda(ctx):
    roots = [ctx.getenv(name) for name in ("CUDAToolkit_ROOT", "CUDA_PATH", "CUDA_HOME") if ctx.getenv(name)]
    candidates = [root + "/bin/nvcc" for root in roots] + ["nvcc", "/usr/local/cuda/bin/nvcc"]
    nvcc = _find_compiler(ctx, "cuda", "CUDACXX", candidates, "Install the CUDA Toolkit, and put nvcc on PATH.")

    # What is on PATH may be a script, so only nvcc itself knows where the toolkit is.
    settings = ctx.execute([nvcc, "--dryrun", "-E", "-x", "cu", "/dev/null"]).stderr
    include = _after(settings, '#$ INCLUDES="-I', '"') or "/usr/include"
    _link_headers(ctx, include, "include")
    _link_runtime(ctx, "libcudart", [include + "/../lib", include + "/../lib64"] + _system_library_folders(ctx))
    capabilities = _lines_printed_by(ctx, ctx.which("nvidia-smi"), "--query-gpu=compute_cap", "--format=csv,noheader")
    architectures = _choose_architectures(
        ctx,
        ["sm_" + capability.strip().replace(".", "") for capability in capabilities],
        ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"],
        lambda name: [nvcc, "-arch=" + name, "--dryrun", "-x", "cu", "-c", "/dev/null"],
    )
    version = _after(ctx.execute([nvcc, "--version"]).stdout, ", release ", ",")
    _write_toolkit(ctx, "cuda", nvcc, version, architectures, "CUDAFLAGS")

def _local_rocm(ctx):
    roots = [root for root in (ctx.getenv("ROCM_PATH"), "/opt/rocm", "/usr") if root]
    advice = "Install ROCm with HIP's development files, and set ROCM_PATH if it is not in /opt/rocm."
    clang = _find_compiler(ctx, "rocm", "HIPCXX", [root + "/llvm/bin/clang++" for root in roots], advice)
    roots = [root for root in roots if ctx.path(root + "/include/hip/hip_version.h").exists]
    if not roots:
        fail("--@opmux//:gpu is rocm, but <hip/hip_version.h> was not found.\n  " + advice)

    header = ctx.read(roots[0] + "/include/hip/hip_version.h")
    version = ".".join([_after(header, "#define HIP_VERSION_" + part, "\n") for part in ("MAJOR", "MINOR")])
    _link_headers(ctx, roots[0] + "/include/hip", "include/hip")
    _link_runtime(ctx, "libamdhip64", [roots[0] + "/lib", roots[0] + "/lib64"] + _system_library_folders(ctx))
    architectures = _choose_architectures(
        ctx,
        [name for name in _lines_printed_by(ctx, roots[0] + "/bin/rocm_agent_enumerator") if name != "gfx000"],
        ["gfx90a", "gfx942"],
        lambda name: [clang, "-x", "hip", "--offload-arch=" + name, "-nogpuinc", "-nogpulib", "-fsyntax-only", "/dev/null"],
    )
    _write_toolkit(ctx, "rocm", clang, version, architectures, "HIPFLAGS", defines = ["__HIP_PLATFORM_AMD__=1"])

local_cuda = repository_rule(_local_cuda, configure = True, environ = ["PATH"], local = True)
local_rocm = repository_rule(_local_rocm, configure = True, environ = ["PATH"], local = True)
