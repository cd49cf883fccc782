"""What the rules share: the build flags, the C++ standard, and checks of the macros' arguments."""

visibility("//...")

SettingInfo = provider("The value of a flag.", fields = ["value"])

def _gpu_vendor_flag(ctx):
    if ctx.build_setting_value not in ("none", "cuda", "rocm"):
        fail("--@opmux//:gpu must be none, cuda or rocm, not `{}`.".format(ctx.build_setting_value))
    return [SettingInfo(value = ctx.build_setting_value)]

gpu_vendor_flag = rule(_gpu_vendor_flag, build_setting = config.string(flag = True))

def _gpu_architectures_flag(ctx):
    return [SettingInfo(value = ctx.build_setting_value)]

gpu_architectures_flag = rule(_gpu_architectures_flag, build_setting = config.string_list(flag = True))

def standard_option(cpp):
    """The `-std=` of the command line, else C++17, which is later than Bazel 7's default."""
    given = [option for option in cpp.copts + cpp.cxxopts if option.startswith("-std=") and "++" in option]
    return given[-1] if given else "-std=c++17"

def _cpp_standard(ctx):
    return [platform_common.TemplateVariableInfo({"OPMUX_STANDARD": standard_option(ctx.fragments.cpp)})]

cpp_standard = rule(_cpp_standard, fragments = ["cpp"], doc = "Defines $(OPMUX_STANDARD), for `copts`.")

_COMMON = ["compatible_with", "exec_properties", "features", "tags", "target_compatible_with", "testonly"]

def common_arguments(caller, arguments):
    """Checks that `arguments` has only those that a macro passes on to all of its targets."""
    for name in arguments:
        if name not in _COMMON:
            fail("{}: unknown argument `{}`; docs/bazel.md lists them.".format(caller, name))
    return arguments

def helper_arguments(common):
    """The arguments of a macro's private target, which `//...` should not build by itself."""
    return common | {"tags": common.get("tags", []) + ["manual"], "visibility": ["//visibility:private"]}

def require_identifier(caller, argument, name):
    if type(name) != "string" or not name.replace("_", "x").isalnum() or name[0].isdigit():
        fail("{}: `{}` is not an identifier; give one with `{}`.".format(caller, name, argument))
