"""The GitHub Actions workflow, and the script whose steps it runs."""

import re

import yaml

from support.building import ROOT, run
from support.tools import find_tool

WORKFLOW = ROOT / ".github" / "workflows" / "ci.yml"
SCRIPT = ROOT / ".ci" / "run"


def test_the_workflow_runs_every_step_in_order():
    refusal = run("bash", SCRIPT, "install", "deploy", status=2).stderr
    steps = re.fullmatch(r".ci/run: there is no step 'deploy'; the steps are: (.+)\n", refusal)[1].split()
    commands = [step.get("run", "") for step in yaml.safe_load(WORKFLOW.read_text())["jobs"]["ci"]["steps"]]
    assert [command for command in commands if ".ci/run" in command] == [f"bash .ci/run {step}" for step in steps]


def test_what_the_job_for_macos_leaves_out_exists():
    command = yaml.safe_load(WORKFLOW.read_text())["jobs"]["macos"]["steps"][-1]["run"]
    left_out = re.findall(r"^ *(tests/[\w/.]+)(?:::(\w+))?$", command, re.MULTILINE)
    assert len(left_out) == command.count("tests/") > 0
    for path, test in left_out:
        assert f"def {test}(" in (ROOT / path).read_text() if test else (ROOT / path).exists(), (path, test)


def test_the_workflow_passes_actionlint():
    run(find_tool("actionlint"), f"-shellcheck={find_tool('shellcheck')}", WORKFLOW)


def test_the_scripts_pass_shellcheck():
    run(find_tool("shellcheck"), SCRIPT, ROOT / "tests/fuzz/tuning_cache/run")
