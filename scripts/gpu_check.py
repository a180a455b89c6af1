"""Runs everything that needs a GPU, and writes the files for results/.

Build first, with scripts/test build. A failed stage does not stop the others. The stages are:

  doctor     the GPU and the libraries, and a small convolution with every provider
  tests      the GoogleTest tests that need a GPU; here a skip is a failure
  memcheck   a sample of the random problems under compute-sanitizer
  reference  the fp64 reference against PyTorch, which must be installed with pytest
  errors     the message and exit status for each kind of mistake
  gbench     convtune-gbench on one layer
  core       tune the core suite in fp16 NHWC from an empty kernel cache, twice; the scoreboard and roofline
  deepbench  tune DeepBench training in fp32 NCHW
"""

import argparse
import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import scoreboard

ROOT = Path(__file__).resolve().parents[1]
Row = dict[str, str]
Command = Sequence[str | Path]


@dataclass
class Finished:
    status: int
    output: str
    seconds: float
    peak_gb: float


def peak_bytes(process_id: int) -> int:
    """The peak resident memory of a process and its living children, added up."""
    try:
        found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process_id}/status").read_text())
        children = [
            int(status.parent.name)
            for status in Path("/proc").glob("[0-9]*/stat")
            if status.read_text().rpartition(")")[2].split()[1] == str(process_id)
        ]
    except OSError:
        return 0
    return (int(found[1]) * 1024 if found else 0) + sum(map(peak_bytes, children))


def write_rows(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


class Checker:
    def __init__(self, programs: Path, out: Path, quick: bool) -> None:
        self.programs = programs
        self.convtune = programs / "convtune"
        self.out = out
        self.work = out / "work"
        self.quick = quick
        self.failures = 0
        self.work.mkdir(parents=True, exist_ok=True)
        self.record = out / "gpu-check.txt"

    def say(self, text: str) -> None:
        print(text, flush=True)
        with self.record.open("a") as file:
            print(text, file=file)

    def expect(self, holds: bool, claim: str) -> None:
        self.failures += not holds
        self.say(f"{'pass' if holds else 'FAIL'}  {claim}")

    def run(self, name: str, command: Command, limit_s: float, **environment: str) -> Finished:
        """Logs to work/NAME.log. A command that outlasts its limit is killed with its children."""
        log = self.work / f"{name}.log"
        started, peak = time.monotonic(), 0
        with log.open("w") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, cwd=ROOT, env=os.environ | environment, start_new_session=True
            )
            try:
                while process.poll() is None and time.monotonic() - started < limit_s:
                    peak = max(peak, peak_bytes(process.pid))
                    time.sleep(0.02 if time.monotonic() - started < 3 else 0.25)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        return Finished(process.wait(), log.read_text(errors="replace"), time.monotonic() - started, peak / 1e9)

    def doctor(self) -> None:
        done = self.run("doctor", [self.convtune, "doctor"], 120)
        self.say(re.sub(r" +(/\S+|file)$|^Compiled kernels.*\n\n", "", done.output, flags=re.MULTILINE))
        self.expect(done.status == 0, "doctor finds a usable GPU")

    def google_tests(self, name: str, command: Command, **environment: str) -> Finished:
        report = self.work / f"{name}.json"
        report.unlink(missing_ok=True)
        done = self.run(name, [*command, f"--gtest_output=json:{report}"], 100 if self.quick else 400, **environment)
        suites = json.loads(report.read_text())["testsuites"] if report.exists() else []
        tests = [test for suite in suites for test in suite["testsuite"]]
        for test in tests:
            problems = f" ({test['problems']} problems)" if "problems" in test else ""
            verdict = "SKIPPED: " if test["result"] == "SKIPPED" else ""
            self.expect(
                not verdict and "failures" not in test, f"{verdict}{test['classname']}.{test['name']}{problems}"
            )
        if done.status != 0 or not tests:
            self.expect(False, f"{name} ends well (status {done.status}): see work/{name}.log")
        return done

    def tests(self) -> None:
        for folder in ("bench", "providers", "tuner"):
            command: Command = [self.programs / f"test-{folder}", "--gtest_filter=*Gpu*"]
            self.google_tests(f"test-{folder}", command, CONVTUNE_TEST_PROBLEMS="100" if self.quick else "500")

    def memcheck(self) -> None:
        sanitizer = ["compute-sanitizer", "--tool=memcheck", "--error-exitcode=9", "--padding=256"]
        command: Command = [*sanitizer, self.programs / "test-providers", "--gtest_filter=*GpuFamily*"]
        done = self.google_tests("memcheck", command, CONVTUNE_TEST_PROBLEMS="12" if self.quick else "60")
        self.expect("ERROR SUMMARY: 0 errors" in done.output, "compute-sanitizer's memcheck reports 0 errors")

    def reference(self) -> None:
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "tests/bench/test_reference.py"]
        done = self.run("reference", command, 200, CONVTUNE_BIN=str(self.programs), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        self.expect(
            done.status == 0 and "skipped" not in done.output,
            "the reference, on the GPU and on the CPU, is within 1e-13 of PyTorch in float64 on 200 random problems",
        )

    def errors(self) -> None:
        for mistake, argument, status, cause, environment in (
            ("an impossible shape", "n1c64h8w8_k64r3s3_g3", 2, "does not divide", {}),
            ("a missing file", "missing.csv", 2, "no such file", {}),
            ("a missing GPU", "lenet", 3, "no usable GPU", {"CUDA_VISIBLE_DEVICES": ""}),
            ("a tensor too large for the card", "n4096c256h512w512_k256r3s3", 3, "its tensors take", {}),
        ):
            done = self.run("errors", [self.convtune, "bench", argument], 120, **environment)
            is_clear = len(done.output.splitlines()) == 1 and cause in done.output
            self.expect(done.status == status and is_clear, f"{mistake}: status {done.status}, {done.output.strip()}")

    def gbench(self) -> None:
        report = self.work / "gbench.json"
        command: Command = [self.programs / "convtune-gbench", "n32c64h56w56_k64r3s3_pad1", "--effort=quick"]
        done = self.run("gbench", [*command, f"--benchmark_out={report}"], 120)
        rows = json.loads(report.read_text())["benchmarks"] if done.status == 0 else []
        providers = Counter(row["name"].split("/")[1] for row in rows if row.get("tflops", 0) > 0)
        self.expect(len(providers) >= 4, f"convtune-gbench times {dict(providers)}")

    def suite_file(self, suite: str) -> Path:
        path = ROOT / "configs" / "suites" / f"{suite}.csv"
        if self.quick:
            write_rows(self.work / f"{suite}.csv", scoreboard.read_rows(path)[2::8])
        return self.work / f"{suite}.csv" if self.quick else path

    def tune(self, suite: str, dtype: str, layout: str) -> tuple[Finished, Command, list[Row]]:
        """Tunes from nothing, and leaves the finalists in the output folder."""
        name = f"{suite}_{dtype}_{layout}"
        cache, results = self.work / f"{name}.jsonl", self.work / f"{name}.csv"
        cache.unlink(missing_ok=True)
        command: Command = [
            self.convtune,
            "tune",
            self.suite_file(suite),
            "--dtype",
            dtype,
            "--layout",
            layout,
            "--cache",
            cache,
        ]
        with tempfile.TemporaryDirectory() as empty:
            caches = {"CONVTUNE_KERNEL_CACHE": f"{empty}/kernels", "CUDA_CACHE_PATH": f"{empty}/driver"}
            done = self.run(name, [*command, "--csv", results], 100 if self.quick else 560, **caches)
        rows = scoreboard.read_rows(results)
        write_rows(self.out / f"{name}.csv", [row for row in rows if row["stage"] == "final"])
        layers = sum("winner" in row["roles"] for row in rows)
        self.expect(
            done.status == 0, f"tune finishes {suite}, {dtype} {layout}: {layers} layers in {done.seconds:.0f} s"
        )
        self.say(f"      candidates: {dict(Counter(row['status'] for row in rows).most_common())}")
        ours = {row["status"] for row in rows if not row["provider"].startswith("cudnn")}
        self.expect(not ours & {"wrong", "crashed", "timeout"}, "no in-house candidate is wrong, crashes or hangs")
        uncaptured = sum(row["stage"] == "final" and "outside a CUDA graph" in row["notes"] for row in rows)
        self.expect(uncaptured == 0, f"{uncaptured} finalists had to be timed outside a CUDA graph")
        return done, command, rows

    def score(self, title: str, results: Path, suite: str) -> list[scoreboard.Layer]:
        command: Command = [
            sys.executable,
            ROOT / "scripts" / "scoreboard.py",
            results,
            "--suite",
            self.suite_file(suite),
        ]
        done = self.run("scoreboard", command, 60)
        self.say(f"\n{title}\n{done.output}")
        self.expect(done.status == 0, "the results hold every layer")
        return scoreboard.read_layers(results)

    def core(self) -> None:
        first, command, rows = self.tune("core", "fp16", "nhwc")
        self.expect(first.seconds <= 240, f"from an empty kernel cache it takes {first.seconds:.0f} s, of 240 allowed")
        self.expect(first.peak_gb <= 8, f"its processes' peak memory adds up to {first.peak_gb:.2f} GB, of 8 allowed")
        again = self.run("core-again", command, 60)
        self.expect(
            again.status == 0 and again.seconds < 2, f"with the full cache it takes {again.seconds:.2f} s, of 2 allowed"
        )

        results = self.out / "core_fp16_nhwc.csv"
        report = self.run("report", [self.convtune, "report", results, "--svg", self.out / "roofline.svg"], 60)
        self.say("\n" + report.output.replace(str(self.out) + "/", ""))
        plain = self.work / "core-plain.csv"
        write_rows(
            plain, [row for row in rows if row["provider"].startswith("cudnn") or row["dependent_launch"] != "true"]
        )
        self.score("Without our kernels' dependent launch:", plain, "core")
        layers = self.score("Our kernels over cuDNN's best:", results, "core")
        self.expect(all(layer.speedup > 0 for layer in layers), "every layer has an ok kernel of ours")
        main = scoreboard.by_class(layers)["fp16 nhwc", "small+pointwise+dense"]
        speedup = scoreboard.geomean([layer.speedup for layer in main])
        self.expect(
            speedup >= 1.10, f"small, pointwise and dense layers: {speedup:.3f} times cuDNN's best, of 1.10 asked"
        )
        if drift := scoreboard.geomean([layer.cudnn_us / layer.baseline_us for layer in main if layer.baseline_us]):
            self.expect(
                drift <= 1.05, f"cuDNN's best takes {drift:.3f} of the baseline's time on them, of 1.05 allowed"
            )
        else:
            self.say("      cuDNN was not compared with its baseline, which holds only for the H100")

    def deepbench(self) -> None:
        _, _, rows = self.tune("deepbench_training", "fp32", "nchw")
        for numerics in ("winograd", "fft"):
            own = [row for row in rows if row["numerics"] == numerics]
            ran, verified, won = (
                len({scoreboard.shape_of(row) for row in own if holds(row)})
                for holds in (lambda r: r["time_us"], lambda r: r["status"] == "ok", lambda r: "winner" in r["roles"])
            )
            self.expect(verified > 0, f"{numerics} runs on {ran} layers, is verified on {verified} and wins {won}")
        self.score(
            "Our kernels over cuDNN's best:", self.out / "deepbench_training_fp32_nchw.csv", "deepbench_training"
        )


STAGES: dict[str, Callable[[Checker], None]] = {
    stage.__name__: stage
    for stage in (
        Checker.doctor,
        Checker.tests,
        Checker.memcheck,
        Checker.reference,
        Checker.errors,
        Checker.gbench,
        Checker.core,
        Checker.deepbench,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(
        "scripts/gpu-check", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="default: all")
    parser.add_argument("--quick", action="store_true", help="every eighth layer, and fewer random problems")
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin", help="the built programs (build/bin)")
    parser.add_argument("--out", type=Path, default=ROOT / "out" / "gpu-check", help="for the files (out/gpu-check)")
    parser.add_argument("--append", action="store_true", help="add to the gpu-check.txt that is there")
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"unknown stage {min(unknown)}: use {', '.join(STAGES)}")
    if not shutil.which(arguments.bin / "convtune"):
        parser.error(f"{arguments.bin} holds no convtune: run scripts/test build first")

    checker = Checker(arguments.bin.resolve(), arguments.out.resolve(), arguments.quick)
    if not arguments.append:
        checker.record.unlink(missing_ok=True)
    for name in arguments.stages or STAGES:
        checker.say(f"== {name}{' (quick)' if arguments.quick else ''}")
        started = time.monotonic()
        try:
            STAGES[name](checker)
        except (OSError, LookupError, ValueError) as error:
            checker.expect(False, f"the stage could not finish: {error!r}")
        checker.say(f"({time.monotonic() - started:.0f} s)\n")
    print(f"{checker.failures} checks failed. The files for results/ are in {checker.out}, and the logs in its work/.")
    return 1 if checker.failures else 0


if __name__ == "__main__":
    sys.exit(main())
