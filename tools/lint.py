"""Runs every linter, and fails if any of them does. `dev.py lint` installs them and calls this."""

from __future__ import annotations

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "lint"
CPP_FOLDERS = ("benchmarks", "csrc", "examples", "tests")
GOLDEN = ROOT / "tests/generator/golden/expected"
CPU_SECONDS_PER_FILE = 180


def succeeds(*command: str | Path) -> bool:
    """Prints the output only of a command that fails."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode < 0:
        print(f"{command[0]} was stopped on {command[-1]}: {signal.strsignal(-done.returncode)}")
    if done.returncode:
        print(done.stdout, done.stderr, sep="", flush=True)
    return done.returncode == 0


def cpp_files() -> list[Path]:
    found = (path for folder in CPP_FOLDERS for path in sorted((ROOT / folder).rglob("*")))
    return [path for path in found if path.suffix in (".h", ".cpp", ".cu") and GOLDEN not in path.parents]


def clang_tidy(only: list[str]) -> bool:
    """Takes the flags from a project that holds all our C++, and builds only that project's generated headers."""
    configure = ("-S", "tools/lint", "-B", BUILD, "-G", "Ninja", f"-DPython_EXECUTABLE={sys.executable}")
    if not (succeeds("cmake", *configure) and succeeds("cmake", "--build", BUILD, "--target", "generated_headers")):
        return False
    commands = {Path(entry["file"]): entry for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    # The parts of a unit are checked one by one, with its flags, which also shows that each compiles alone.
    for unit in [path for path in commands if path.name == "unit.cpp"]:
        entry = commands.pop(unit)
        for part in set(unit.parent.glob("*.cpp")) - {unit}:
            commands[part] = entry | {"file": str(part), "command": entry["command"].replace(str(unit), str(part))}
    database = BUILD / "by_file"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))
    files = [
        path
        for path in cpp_files()
        if path in commands and (not only or any(part in str(path.relative_to(ROOT)) for part in only))
    ]
    # Each clang-tidy inherits this limit. A limit on wall time would also stop one that is only waiting for a core.
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_PER_FILE, resource.getrlimit(resource.RLIMIT_CPU)[1]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(lambda path: succeeds("clang-tidy", "--quiet", "-p", database, path), files)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat instead of complaining")
    parser.add_argument("--quick", action="store_true", help="leave out clang-tidy")
    parser.add_argument("only", nargs="*", help="give clang-tidy only the files whose paths contain one of these")
    options = parser.parse_args()
    results = {
        "ruff format": succeeds("ruff", "format", *(() if options.fix else ("--diff",))),
        "ruff check": succeeds("ruff", "check", *(("--fix",) if options.fix else ())),
        "mypy": succeeds("mypy"),
        "clang-format": succeeds(
            "clang-format", *(("-i",) if options.fix else ("--dry-run", "--Werror")), *cpp_files()
        ),
    }
    if not options.quick:
        results["clang-tidy"] = clang_tidy(options.only)
    for name, passed in results.items():
        print(f"{name}: {'clean' if passed else 'FAILED'}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
