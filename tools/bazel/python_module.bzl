"""opmux_python_module, and the copy of the opmux package that it brings."""

load("@opmux_config//:config.bzl", "CcInfo")
load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load(":common.bzl", "common_arguments", "helper_arguments", "require_identifier")
load(":generate.bzl", "LibraryInfo", "library_aspect", "library_info")
load(":gpu.bzl", "ToolkitInfo")

visibility("//...")

EXTENSION_SCRIPT = Label("//tools/bazel:extension.lds")
EXTENSION_LINKOPTS = ["-Wl,--version-script=$(location {})".format(EXTENSION_SCRIPT), "-Wl,--gc-sections", "-ldl", "-pthread"]

_PackageInfo = provider("The files of the opmux package, by their paths in it.", fields = ["files"])

def _python_package(ctx):
    versions = {"CUDA": None, "HIP": None}
    if ctx.attr.toolkit:
        versions[ctx.attr.toolkit[ToolkitInfo].language] = ctx.attr.toolkit[ToolkitInfo].version
    build = ctx.actions.declare_file("_build.py")
    ctx.actions.write(build, "".join(["{}_VERSION = {}\n".format(name, repr(value)) for name, value in versions.items()]))

    files = {file.path.rpartition("python/opmux/")[2]: file for file in ctx.files.srcs}
    files |= {file.basename: file for file in (build, ctx.file.core)}
    return [DefaultInfo(files = depset(files.values())), _PackageInfo(files = files)]

python_package = rule(
    _python_package,
    attrs = {
        "core": attr.label(allow_single_file = True),
        "srcs": attr.label_list(allow_files = True),
        "toolkit": attr.label(providers = [ToolkitInfo]),
    },
)

def _namespace_of(ctx):
    library = library_info(ctx.attr.caller, "library", ctx.attr.library)
    return [platform_common.TemplateVariableInfo({"OPMUX_NAMESPACE": library.namespace}), library]

_library_namespace = rule(
    _namespace_of,
    doc = "Defines $(OPMUX_NAMESPACE), which a macro cannot see.",
    attrs = {"caller": attr.string(), "library": attr.label(aspects = [library_aspect])},
)

def _hash_library(ctx):
    code = []
    for linked in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list():
        # Kernels may be in the library's `deps` too. Of those, prebuilt ones such as a vendor's runtime are left out.
        is_own = linked.owner == ctx.attr.library.label
        for library in linked.libraries:
            prebuilt = [library.dynamic_library or library.static_library] if is_own else []
            code += library.pic_objects or library.objects or prebuilt
    source = ctx.actions.declare_file(ctx.label.name + ".cpp")
    ctx.actions.run_shell(
        command = """echo "extern const char opmux_library_build[] = \\"$(cat "${@:2}" | cksum)\\";" > "$1" """,
        arguments = [ctx.actions.args().add(source).add_all(code)],
        inputs = code,
        outputs = [source],
        mnemonic = "OpmuxHash",
    )
    return [DefaultInfo(files = depset([source]))]

_build_hash = rule(
    _hash_library,
    doc = "A source with a hash of the library's compiled code, by which an import tells two builds of it apart.",
    attrs = {"library": attr.label()},
)

def _stub(ctx):
    """With bindings, the stub lets a type checker accept their names."""
    generated = ctx.attr.library[LibraryInfo].stub
    stub = ctx.actions.declare_file(ctx.attr.module + ".pyi", sibling = ctx.file.extension)
    if ctx.attr.has_bindings:
        ending = "\nimport typing as _typing\n\ndef __getattr__(name: str) -> _typing.Any: ..."
        ctx.actions.run_shell(
            command = '{ cat "$1" && echo "$2"; } > "$3"',
            arguments = [generated.path, ending, stub.path],
            inputs = [generated],
            outputs = [stub],
        )
    else:
        ctx.actions.symlink(output = stub, target_file = generated)
    return stub

def _stage(ctx):
    """Puts the stub beside the module, and the opmux package where csrc/python/entry/loader.py looks for it."""
    extension = ctx.file.extension
    links = {extension.basename + ".staged/opmux/" + path: file for path, file in ctx.attr._package[_PackageInfo].files.items()}
    files = [extension, _stub(ctx)]
    for path, target in links.items():
        files.append(ctx.actions.declare_file(path, sibling = extension))
        ctx.actions.symlink(output = files[-1], target_file = target)
    runfiles = ctx.runfiles(files).merge(ctx.attr.extension[DefaultInfo].default_runfiles)
    return [DefaultInfo(files = depset(files), runfiles = runfiles)]

_staged_module = rule(
    _stage,
    attrs = {
        "extension": attr.label(allow_single_file = True),
        "has_bindings": attr.bool(),
        "library": attr.label(providers = [LibraryInfo]),
        "module": attr.string(),
        "_package": attr.label(default = "//:python_package"),
    },
)

def opmux_python_module(name, *, library = None, output_name = None, stable_abi = False, bindings = [], visibility = None, **kwargs):
    """<output_name>.so or <output_name>.abi3.so, and its stub, for the `data` of a Python rule. See docs/bazel.md."""
    caller = "opmux_python_module({})".format(name)
    common = common_arguments(caller, kwargs)
    helper = helper_arguments(common)
    module = name if output_name == None else output_name
    require_identifier(caller, "output_name", module)
    if not library:
        fail("{}: `library` must name a target made by opmux_library().".format(caller))
    if stable_abi and bindings:
        fail("{}: `stable_abi` cannot be used with `bindings`, since pybind11 does not keep to Python's stable ABI.".format(caller))

    extension = module + (".abi3.so" if stable_abi else ".so")
    defines = ["OPMUX_LIBRARY=$(OPMUX_NAMESPACE)", "OPMUX_MODULE=" + module, "OPMUX_HAS_BUILD_HASH"]
    deps = [library, Label("//tools/bazel:module_loader"), Label("//:opmux"), Label("//:python_headers")]
    if stable_abi:
        defines.append("Py_LIMITED_API=0x030A0000")
    if bindings:
        defines.append("OPMUX_HAS_BINDINGS")
        deps.append(Label("//:pybind11"))

    _library_namespace(name = name + "_opmux_namespace", caller = caller, library = library, **helper)

    # It depends on that rule, whose message for a wrong `library` then comes first.
    _build_hash(name = name + "_opmux_build_hash", library = library, toolchains = [name + "_opmux_namespace"], **helper)
    cc_binary(
        name = extension,
        srcs = [Label("//tools/bazel:module_entry"), name + "_opmux_build_hash"] + bindings,
        additional_linker_inputs = [EXTENSION_SCRIPT],
        copts = ["$(OPMUX_STANDARD)", "-fvisibility=hidden"],
        linkopts = EXTENSION_LINKOPTS,
        linkshared = True,
        local_defines = defines,
        toolchains = [name + "_opmux_namespace", Label("//tools/bazel:cpp_standard")],
        deps = deps,
        **helper
    )
    _staged_module(
        name = name,
        extension = extension,
        has_bindings = bool(bindings),
        library = name + "_opmux_namespace",
        module = module,
        visibility = visibility,
        **common
    )
