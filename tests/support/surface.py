"""Reads the public names that no import can list: the commands' flags, and the fields of YAML files."""

import re
import sys

from .building import run


def flags_by_command():
    """As --help shows them. Those of `opmux` itself are under the empty name."""

    def help_of(*command):
        return run(sys.executable, "-m", "opmux", *command, "--help").stdout

    texts = {"": help_of()}
    texts |= {command: help_of(command) for command in re.findall(r"^    (\w[\w-]*)\s", texts[""], re.MULTILINE)}
    # The usage comes first, and has each flag whole.
    return {command: set(re.findall(r"--\w[\w-]*", text.partition("\n\n")[0])) for command, text in texts.items()}


def field_names(schema):
    """Those at every depth of a JSON Schema."""
    if isinstance(schema, dict):
        return {*schema.get("properties", ()), *field_names(list(schema.values()))}
    return {name for item in schema for name in field_names(item)} if isinstance(schema, list) else set()
