#!/usr/bin/env python3
"""Runs clang-tidy on the compilation units that hold the given files, and fails if it never reached one of them.

In a unity build a unit is a whole target, so each library's headers are read once a target and not once a source.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UNITY_INCLUDE = re.compile(r'^#include "(.+\.cpp)"$', re.MULTILINE)
OPENED_FILE = re.compile(r"^\.+ (.+)\n", re.MULTILINE)  # a line of the compiler's -H
LINKED_PATH = re.compile(r"^/\S*/roots/[^/]+/", re.MULTILINE)  # the include roots of cmake/Folders.cmake
HIDDEN_COUNT = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)  # those in system headers


@dataclass
class Unit:
    path: Path
    sources: set[Path]

    @property
    def name(self) -> str:
        target = next((folder.stem for folder in self.path.parents if folder.suffix == ".dir"), None)
        return target or str(self.path)


@dataclass
class Outcome:
    passed: bool
    findings: str
    opened: set[Path]
    seconds: float


def read_units(build: Path) -> list[Unit]:
    units = []
    for command in json.loads((build / "compile_commands.json").read_text()):
        path = Path(command["directory"], command["file"])
        included = UNITY_INCLUDE.findall(path.read_text()) if path.parent.name == "Unity" else [path]
        units.append(Unit(path, {(path.parent / source).resolve() for source in included}))
    return units


def check(unit: Unit, build: Path) -> Outcome:
    started = time.monotonic()
    options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}", f"-p={build}", "--extra-arg=-H"]
    run = subprocess.run(["clang-tidy-19", *options, unit.path], capture_output=True, text=True, check=False)
    opened = {Path(name).resolve() for name in {unit.path, *OPENED_FILE.findall(run.stderr)}}
    findings = LINKED_PATH.sub("", run.stdout) + HIDDEN_COUNT.sub("", OPENED_FILE.sub("", run.stderr))
    return Outcome(run.returncode == 0, findings, opened, time.monotonic() - started)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="sources, and headers that they include")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build folder")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    if not (arguments.build / "compile_commands.json").exists():
        parser.error(f"{arguments.build} has no compile_commands.json: run cmake --preset check")

    unreached = {file.resolve() for file in arguments.files}
    units = [unit for unit in read_units(arguments.build) if unit.sources & unreached]
    # The largest go first, so that no core is left alone with one at the end.
    units.sort(key=lambda unit: -sum(source.stat().st_size for source in unit.sources))
    passed = True
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for unit, outcome in zip(units, pool.map(lambda unit: check(unit, arguments.build), units), strict=True):
            print(f"{unit.name}: {'ok' if outcome.passed else 'FAILED'} ({outcome.seconds:.0f} s)")
            print(outcome.findings, end="", flush=True)
            passed &= outcome.passed
            unreached -= outcome.opened
    for file in sorted(unreached):
        print(f"{os.path.relpath(file)}: no target compiles or includes it: add it to one, or delete it")
    return 0 if passed and not unreached else 1


if __name__ == "__main__":
    sys.exit(main())
