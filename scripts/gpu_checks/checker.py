"""Runs programs under a time limit, and keeps the record of what held."""

import csv
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
Row = dict[str, str]
Command = Sequence[str | Path]


@dataclass
class Finished:
    status: int
    output: str
    seconds: float
    peak_gb: float


def state_and_parent(process_id: int) -> tuple[str, int] | None:
    """None once the process is gone."""
    try:
        state, parent = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return None
    return state, int(parent)


def is_running(process_id: int) -> bool:
    found = state_and_parent(process_id)
    return found is not None and found[0] != "Z"


def children_of(process_id: int) -> list[int]:
    everyone = (int(folder.name) for folder in Path("/proc").glob("[0-9]*"))
    return [other for other in everyone if (found := state_and_parent(other)) and found[1] == process_id]


def peak_bytes(process_id: int) -> int:
    """The peak resident memory of a process and its living children, added up."""
    try:
        found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process_id}/status").read_text())
    except OSError:
        return 0
    return (int(found[1]) * 1024 if found else 0) + sum(map(peak_bytes, children_of(process_id)))


def write_rows(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


class Checker:
    def __init__(self, programs: Path, out: Path, quick: bool, other_cudnn: Path | None) -> None:
        self.programs = programs
        self.convtune = programs / "convtune"
        # The libraries that scripts/gpu-pack copies come last, so that the caller still chooses the cuDNN.
        folders = filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(programs.parent / "lib")])
        self.environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(folders)}
        self.out = out
        self.work = out / "work"
        self.quick = quick
        self.other_cudnn = other_cudnn
        self.failures = 0
        self.scratch = tempfile.TemporaryDirectory()
        self.work.mkdir(parents=True, exist_ok=True)
        self.record = out / "gpu-check.txt"

    def say(self, text: str) -> None:
        print(text, flush=True)
        with self.record.open("a") as file:
            print(text, file=file)

    def quote(self, done: Finished, pattern: str) -> None:
        for line in re.findall(pattern, done.output, re.MULTILINE):
            self.say(f"      {line}")

    def expect(self, holds: bool, claim: str) -> None:
        self.failures += not holds
        self.say(f"{'pass' if holds else 'FAIL'}  {claim}")

    def expect_verdicts(self, benchmark: Finished, name: str) -> None:
        """Takes over the lines in which a benchmark says `met: ` or `MISSED: `."""
        verdicts = re.findall(r"^(met|MISSED): (.*)", benchmark.output, re.MULTILINE)
        for word, claim in verdicts:
            self.expect(word == "met", claim)
        if not verdicts or benchmark.status != any(word == "MISSED" for word, _ in verdicts):
            self.expect(False, f"{name} ends well (status {benchmark.status}): see work/{name}.log")

    def run(self, name: str, command: Command, limit_s: float, **environment: str) -> Finished:
        """Logs to work/NAME.log. A command that outlasts its limit is killed with its children."""
        log = self.work / f"{name}.log"
        started, peak = time.monotonic(), 0
        with log.open("w") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, cwd=ROOT, env=self.environment | environment, start_new_session=True
            )
            try:
                while process.poll() is None and time.monotonic() - started < limit_s:
                    peak = max(peak, peak_bytes(process.pid))
                    time.sleep(0.02 if time.monotonic() - started < 3 else 0.25)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        return Finished(process.wait(), log.read_text(errors="replace"), time.monotonic() - started, peak / 1e9)
