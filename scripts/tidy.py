#!/usr/bin/env python3
"""Runs clang-tidy on the targets that hold the given files, and fails if it never reached one of them.

clang-tidy spends most of its time in the libraries' headers. So the product's targets are joined into one unit and the
tests' into another, and those headers are read twice in all. File-local names must therefore be unique.
"""

import argparse
import json
import os
import re
import shlex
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
class Target:
    sources: list[Path]
    flags: list[str]  # each one word


@dataclass
class Outcome:
    passed: bool
    findings: str
    opened: set[Path]
    seconds: float


def read_targets(build: Path) -> list[Target]:
    targets = []
    for command in json.loads((build / "compile_commands.json").read_text()):
        path = Path(command["directory"], command["file"])
        included = UNITY_INCLUDE.findall(path.read_text()) if path.parent.name == "Unity" else [path]
        words = shlex.split(command["command"].replace("-isystem ", "-isystem"))
        flags = [word for word in words if word.startswith(("-D", "-I", "-isystem", "-W", "-std"))]
        targets.append(Target([(path.parent / source).resolve() for source in included], flags))
    return targets


def check(unit: Path, targets: list[Target]) -> Outcome:
    started = time.monotonic()
    sources = [source for target in targets for source in target.sources]
    # Several of the sources have a main.
    lines = (
        f'#define main main_{i}  // NOLINT\n#include "{source}"\n#undef main\n' for i, source in enumerate(sources)
    )
    unit.write_text("".join(lines))
    flags = dict.fromkeys(flag for target in targets for flag in target.flags)
    command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(unit), "--", "-H", *flags]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    opened = {Path(name).resolve() for name in OPENED_FILE.findall(run.stderr)}
    findings = LINKED_PATH.sub("", run.stdout) + HIDDEN_COUNT.sub("", OPENED_FILE.sub("", run.stderr))
    return Outcome(run.returncode == 0, findings, opened, time.monotonic() - started)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="sources, and headers that they include")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build folder")
    arguments = parser.parse_args()
    if not (arguments.build / "compile_commands.json").exists():
        parser.error(f"{arguments.build} has no compile_commands.json: run cmake --preset check")

    unreached = {file.resolve() for file in arguments.files}
    units: dict[Path, list[Target]] = {}
    for target in read_targets(arguments.build):
        if unreached.intersection(target.sources):
            name = "tests" if target.sources[0].is_relative_to(ROOT / "tests") else "product"
            units.setdefault(arguments.build.resolve() / f"tidy-{name}.cpp", []).append(target)
    passed = True
    with ThreadPoolExecutor() as pool:
        for unit, outcome in zip(units, pool.map(check, units, units.values()), strict=True):
            print(f"{unit.stem}: {'ok' if outcome.passed else 'FAILED'} ({outcome.seconds:.0f} s)")
            print(outcome.findings, end="", flush=True)
            passed &= outcome.passed
            unreached -= outcome.opened
    for file in sorted(unreached):
        print(f"{os.path.relpath(file)}: no target compiles or includes it: add it to one, or delete it")
    return 0 if passed and not unreached else 1


if __name__ == "__main__":
    sys.exit(main())
