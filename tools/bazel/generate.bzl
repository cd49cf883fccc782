"""Runs the generator. Its outputs follow from its arguments alone; docs/cli.md lists them."""

load(":settings.bzl", "SettingInfo")

visibility("//...")

LibraryInfo = provider(
    "What a Python module, or a library that adds backends, needs to know of a library.",
    fields = ["allow_unknown_ops", "namespace", "ops", "selections", "stub"],
)

def _library_aspect(_target, ctx):
    return [header[LibraryInfo] for header in getattr(ctx.rule.attr, "hdrs", []) if LibraryInfo in header][:1]

library_aspect = aspect(_library_aspect, doc = "An opmux_library is a cc_library, with `generate` among its headers.")

def library_info(caller, argument, target):
    """For an attribute that has `library_aspect`."""
    if LibraryInfo not in target:
        fail("{}: `{}` must name a target made by opmux_library(), not `{}`.".format(caller, argument, target.label))
    return target[LibraryInfo]

def _backends(ctx, gpu):
    if ctx.attr.backends or ctx.attr.extends:
        return [key for key in depset(ctx.attr.backends).to_list() if not key.startswith("Composite")]
    return ["CPU", "Meta"] if gpu == "none" else ["CPU", "CUDA", "Meta"]

def _stem(file):
    return file.basename.rpartition(".")[0] or file.basename

def _header_names(ctx, backends):
    names = ["detail", "ops", "kernels"] + [key.lower() + "_ops" for key in backends]
    names += [_stem(file) + ending for file in ctx.files.backend_files for ending in ("", "_ops")]
    names += ["heuristics"] if ctx.files.heuristics else []
    return ["{}/{}.h".format(ctx.attr.namespace, name) for name in names]

def _source_names(ctx, backends):
    units = backends + ["_" + _stem(file) for file in ctx.files.backend_files]
    units += [] if ctx.attr.extends else ["Composite"]
    if ctx.attr.shards > 1:
        units = ["{}_{}".format(unit, shard) for unit in units + ["Schema"] for shard in range(ctx.attr.shards)]
    units += ["Schema", "Heuristics"] if ctx.files.heuristics else ["Schema"]
    return ["Register{}.cpp".format(unit) for unit in units]

def _join_sources(ctx, sources):
    """What to compile, and what that includes.

    In a small library, each source would spend more time on its headers than on its own code, so one unit includes them
    all. That of a backend file stays apart, since it may include foreign headers.
    """
    if ctx.attr.shards > 1:
        return sources, []
    joined = [file for file in sources if not file.basename.startswith("Register_")]
    unit = ctx.actions.declare_file("Unit.cpp", sibling = joined[0])
    ctx.actions.write(unit, "".join(['#include "{}"\n'.format(file.basename) for file in joined]))
    return [unit] + [file for file in sources if file not in joined], joined

def _folder_of(files, ending, what):
    """The folder that puts a module on Python's path."""
    for file in files.to_list():
        if file.path.endswith("/" + ending):
            return file.path.removesuffix("/" + ending)
    fail("{} has no file {}.".format(what, ending))

def _run_generator(ctx, arguments, inputs, outputs):
    """Python sees only its standard library and the declared files: neither the environment nor site-packages."""
    pyyaml = ctx.attr._pyyaml[DefaultInfo]
    pyyaml = depset(transitive = [pyyaml.files, pyyaml.default_runfiles.files])
    generator = ctx.attr._generator[DefaultInfo].files
    path = [
        _folder_of(generator, "run_generator.py", "The generator"),
        _folder_of(pyyaml, "yaml/__init__.py", "--@opmux//:pyyaml"),
    ]
    ctx.actions.run(
        executable = ctx.attr._python[platform_common.TemplateVariableInfo].variables["PYTHON3"],
        arguments = ["-I", "-S", "-B", "-c", "import sys; sys.path += {}; import run_generator".format(path), arguments],
        inputs = depset(inputs, transitive = [ctx.attr._python[DefaultInfo].files, generator, pyyaml]),
        outputs = outputs,
        mnemonic = "OpmuxGenerate",
        progress_message = "Generating the operators of " + ctx.attr.library,
    )

def _generate(ctx):
    def declare(name):
        return ctx.actions.declare_file("{}_generated/{}".format(ctx.attr.library, name))

    gpu = ctx.attr._gpu[SettingInfo].value
    backends = _backends(ctx, gpu)
    headers = [declare(name) for name in _header_names(ctx, backends)]
    sources = [declare(name) for name in _source_names(ctx, backends)]
    anchor = declare("Anchor.cpp")
    library = LibraryInfo(
        allow_unknown_ops = ctx.attr.allow_unknown_ops,
        namespace = ctx.attr.namespace,
        ops = ctx.files.ops,
        selections = ctx.files.selections,
        stub = declare(ctx.attr.namespace + ".pyi"),
    )
    owner = library
    if ctx.attr.extends:
        owner = library_info("opmux_library({})".format(ctx.attr.library), "extends", ctx.attr.extends)

    arguments = ctx.actions.args().add("gen").add_all(owner.ops)
    arguments.add("--namespace", library.namespace).add("--out", anchor.dirname)
    arguments.add("--backends=" + ",".join(backends)).add("--gpu", gpu).add("--shards", ctx.attr.shards)
    arguments.add_all(owner.selections, before_each = "--select")
    arguments.add_all(ctx.files.backend_files, before_each = "--backend-file")
    arguments.add_all(ctx.files.heuristics, before_each = "--heuristics")
    arguments.add_all(["--extends", owner.namespace] if ctx.attr.extends else [])
    arguments.add_all(["--allow-unknown-ops"] if library.allow_unknown_ops or owner.allow_unknown_ops else [])
    inputs = owner.ops + owner.selections + ctx.files.backend_files + ctx.files.heuristics
    _run_generator(ctx, arguments, inputs, headers + sources + [anchor, library.stub])
    compiled, included = _join_sources(ctx, sources)
    groups = OutputGroupInfo(anchor = [anchor], included = included, sources = compiled)
    return [DefaultInfo(files = depset(headers)), groups, library]

generate = rule(
    _generate,
    doc = "Gives the headers. The output groups `sources`, `included` and `anchor` hold the rest.",
    attrs = {
        "allow_unknown_ops": attr.bool(),
        "backend_files": attr.label_list(allow_files = True),
        "backends": attr.string_list(),
        "extends": attr.label(aspects = [library_aspect]),
        "heuristics": attr.label_list(allow_files = True),
        "library": attr.string(),
        "namespace": attr.string(),
        "ops": attr.label_list(allow_files = True),
        "selections": attr.label_list(allow_files = True),
        "shards": attr.int(),
        "_generator": attr.label(default = "//:generator_sources"),
        "_gpu": attr.label(default = "//:gpu"),
        "_python": attr.label(default = "//:python", cfg = "exec", providers = [platform_common.TemplateVariableInfo]),
        "_pyyaml": attr.label(default = "//:pyyaml", cfg = "exec"),
    },
)
