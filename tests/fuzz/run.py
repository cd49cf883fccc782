"""Fuzzes one of the generator's parsers, guided by coverage. It needs `pip install atheris`."""

import argparse
import importlib
import os
import sys
import time
import traceback
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parents[2]
HANG_SECONDS = 60


class Campaign:
    """Goes on after a failure, and keeps the first input that fails at each place."""

    def __init__(self, check, folder, cpu_seconds):
        self._check = check
        self._folder = folder
        self._cpu_seconds = cpu_seconds
        self._executions = self._accepted = 0
        self._failures = set()

    def execute(self, data):
        self._executions += 1
        try:
            self._accepted += self._check(data)
        except Exception as error:
            self._record(error, data)
        if time.process_time() >= self._cpu_seconds:
            counts = f"{self._executions} executions, {self._accepted} accepted, {len(self._failures)} kinds of failure"
            print(f"{self._folder.name}: {counts}, {time.process_time():.0f} s of CPU time", flush=True)
            os._exit(bool(self._failures))  # libFuzzer's own limit is on wall time

    def _record(self, error, data):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        path = self._folder / f"failure-{Path(frame.filename).stem}-{frame.lineno}"
        if path not in self._failures:
            self._failures.add(path)
            path.write_bytes(data)
            print(f"{traceback.format_exc(limit=-4)}The input is in {path}\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=("schemas", "shapes", "conditions", "formulas", "imports", "tables"))
    parser.add_argument("--cpu-seconds", type=float, default=600)
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one saved input")
    options = parser.parse_args()
    sys.path[:1] = [str(ROOT / "tools"), str(ROOT / "tests")]
    with atheris.instrument_imports(include=["opmux_gen", "fuzz"], enable_loader_override=False):
        target, choices = (importlib.import_module(f"fuzz.{name}") for name in (options.target, "choices"))

        def check(data):
            return target.check(choices.Choices(data))

        if options.replay:
            print("accepted" if check(options.replay.read_bytes()) else "refused")
            return
        folder = ROOT / "build" / "fuzz" / options.target
        (folder / "corpus").mkdir(parents=True, exist_ok=True)
        flags = [f"-timeout={HANG_SECONDS}", f"-artifact_prefix={folder}/", "-max_len=512", "-len_control=0"]
        campaign = Campaign(check, folder, options.cpu_seconds)
        atheris.Setup([sys.argv[0], *flags, "-verbosity=0", str(folder / "corpus")], campaign.execute)
        atheris.Fuzz()  # in this block, since the generator imports its parts late


if __name__ == "__main__":
    main()
