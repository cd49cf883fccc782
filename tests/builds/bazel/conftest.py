"""Bazel with no registry, in a copy of examples/bazel that also holds the packages of this folder."""

import contextlib
import json
import shutil
import sys
from pathlib import Path

import pytest

from support import consumer
from support.building import ROOT, run, write_files

PREFIX = ROOT / "build" / "tools" / "bazel"
DISK_CACHE = ROOT / "build" / "bazel-cache"
CHECKOUT = ("csrc", "python", "tools", "examples/bazel")
# What Bazel 7 itself depends on. Only two of them are ever read.
UNREAD_MODULES = "apple_support buildozer protobuf rules_java rules_license rules_proto rules_python zlib"


def write_stand_ins(folder):
    """Gives the options that take each module from `folder`. rules_cc forwards to Bazel 7's built-in rules."""
    modules = [*UNREAD_MODULES.split(), "platforms", "rules_cc"]
    shutil.copytree(next(PREFIX.glob("share/bazel/install/*/platforms")), folder / "platforms")
    files = {f"{name}/MODULE.bazel": f"module(name = {name!r})\n" for name in modules}
    files["platforms/MODULE.bazel"] += (
        'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'
    )
    rules = ("cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite")
    forwards = {f"rules_cc/cc/{rule}.bzl": f"def {rule}(**given): native.{rule}(**given)\n" for rule in rules}
    forwards["rules_cc/cc/defs.bzl"] = "".join(forwards.values())
    write_files(folder, files | forwards | {"rules_cc/cc/BUILD": "", "registry/bazel_registry.json": "{}"})
    offline = [f"--registry=file://{folder}/registry", "--repository_disable_download", "--lockfile_mode=off"]
    return offline + [f"--override_module={name}={folder / name}" for name in modules]


def write_checkout(checkout):
    for name in CHECKOUT:
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("bazel-*", "__pycache__"))
    for name in ("MODULE.bazel", "BUILD.bazel", ".bazelignore"):
        shutil.copy(ROOT / name, checkout)
    module = checkout / "examples/bazel"
    shutil.copytree(Path(__file__).parent / "packages", module, dirs_exist_ok=True)
    for example in ("quickstart", "custom_backend"):
        shutil.copytree(ROOT / "examples" / example, module / "backend" / example)
    sources = {"ops.yaml": consumer.OPS, "kernels.cpp": consumer.KERNELS}
    write_files(module / "features", sources | {"by_name.cpp": consumer.CALL_BY_NAME, "main.cpp": consumer.MAIN})
    (module / "WORKSPACE.bzlmod").touch()  # else Bazel 7 adds repositories that it would have to download
    return module


class Workspace:
    def __init__(self, folder, python):
        self.folder = folder
        self.module = write_checkout(folder / "checkout")
        self.bin = self.module / "bazel-bin"
        options = [f"common {option}" for option in write_stand_ins(folder / "modules")]
        options += [f"common --repo_env=OPMUX_PYTHON={python}", f"build --disk_cache={DISK_CACHE}"]
        options += ["build --spawn_strategy=sandboxed --incompatible_disallow_empty_glob --test_output=errors"]
        options += ["build --sandbox_add_mount_pair=/tmp"]  # else a Bazel that is installed there is out of sight
        (folder / "bazelrc").write_text("\n".join(options))

    def __call__(self, *arguments, **options):
        startup = (f"--output_base={self.folder}/output", f"--bazelrc={self.folder}/bazelrc", "--max_idle_secs=600")
        command = (PREFIX / "bin/bazel", "--nohome_rc", "--nosystem_rc", *startup, *arguments)
        return run(*command, cwd=self.module, JAVA_HOME=PREFIX / "lib/jvm", **options)

    def actions(self, *arguments):
        """Builds, and gives the record of each action that ran or came from a cache."""
        log = self.folder / "actions.json"
        self("build", f"--execution_log_json_file={log}", *arguments)
        return json.loads("[" + log.read_text().replace("\n}{", "\n},{").replace("\n}\n{", "\n},{") + "]")


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    if not (PREFIX / "bin/bazel").exists():
        pytest.skip("Bazel is not in build/tools/bazel; `.ci/run install` puts it there")

    @contextlib.contextmanager
    def make(python=sys.executable):
        workspace = Workspace(tmp_path_factory.mktemp("bazel"), python)
        try:
            yield workspace
        finally:
            workspace("shutdown")

    return make


@pytest.fixture(scope="session")
def bazel(new_workspace):
    with new_workspace() as workspace:
        yield workspace
