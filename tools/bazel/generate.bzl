"""Runs the generator.

Bazel needs the names of outputs in advance. So the headers and the registration code, whose names vary with the
arguments, are two declared directories, and what is compiled is a set of numbered files that include that code. Those
cannot be a directory too, since Bazel ignores `alwayslink` for the objects of one.
"""

load(":common.bzl", "SettingInfo")

visibility("//...")

LibraryInfo = provider(
    "What a Python module, or a library that adds backends, needs to know of a library.",
    fields = ["allow_unknown_ops", "namespace", "ops", "selections", "stub"],
)

def _library_aspect(_target, ctx):
    return [header[LibraryInfo] for header in getattr(ctx.rule.attr, "hdrs", []) if LibraryInfo in header][:1]

library_aspect = aspect(_library_aspect, doc = "Finds the LibraryInfo of an opmux_library, a cc_library with `generate` in its `hdrs`.")

def library_info(caller, argument, target):
    """The LibraryInfo of `target`, which must come from an attribute that has `library_aspect`."""
    if LibraryInfo not in target:
        fail("{}: `{}` must name a target made by opmux_library(), not `{}`.".format(caller, argument, target.label))
    return target[LibraryInfo]

def _folder_of(files, ending, what):
    """The folder to add to Python's path, so that it finds the file `ending`."""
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
    out = ctx.attr.library + "_generated/"
    headers = ctx.actions.declare_directory(out + ctx.attr.namespace)
    sources = ctx.actions.declare_directory(out + "registration-code")

    # Any count is correct. With this one, no two of the generator's batches share a unit, and a spare unit is empty.
    unit_count = ctx.attr.shards * (1 + len(ctx.files.backend_files)) + 1
    units = [ctx.actions.declare_file("{}translation-units/{}.cpp".format(out, index)) for index in range(unit_count)]
    anchor = ctx.actions.declare_file(out + "Anchor.cpp")
    library = LibraryInfo(
        allow_unknown_ops = ctx.attr.allow_unknown_ops,
        namespace = ctx.attr.namespace,
        ops = ctx.files.ops,
        selections = ctx.files.selections,
        stub = ctx.actions.declare_file(out + ctx.attr.namespace + ".pyi"),
    )
    owner = library
    if ctx.attr.extends:
        owner = library_info("opmux_library({})".format(ctx.attr.library), "extends", ctx.attr.extends)

    arguments = ctx.actions.args().add("gen").add_all(owner.ops)
    arguments.add("--namespace", library.namespace).add("--out", anchor.dirname)
    arguments.add("--translation-units", unit_count).add("--source-folder", sources.basename)
    arguments.add("--gpu", ctx.attr._gpu[SettingInfo].value).add("--shards", ctx.attr.shards)
    arguments.add_joined("--backends", ctx.attr.backends, join_with = ",")
    arguments.add_all(owner.selections, before_each = "--select")
    arguments.add_all(ctx.files.backend_files, before_each = "--backend-file")
    arguments.add_all(ctx.files.heuristics, before_each = "--heuristics")
    arguments.add_all(["--extends", owner.namespace] if ctx.attr.extends else [])
    arguments.add_all(["--allow-unknown-ops"] if library.allow_unknown_ops or owner.allow_unknown_ops else [])
    inputs = owner.ops + owner.selections + ctx.files.backend_files + ctx.files.heuristics
    _run_generator(ctx, arguments, inputs, [headers, sources, anchor, library.stub] + units)
    groups = OutputGroupInfo(anchor = [anchor], sources = [sources], units = units)
    return [DefaultInfo(files = depset([headers])), groups, library]

generate = rule(
    _generate,
    doc = "Its default output is the headers. The output groups `sources`, `units` and `anchor` hold the rest.",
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
