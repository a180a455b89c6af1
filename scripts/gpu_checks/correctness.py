"""The stages that check that things work."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from gpu_checks.checker import Checker, Command, Finished

GPU_TEST_FOLDERS = ("bench", "cache", "providers", "runtime", "tuner")
# They time kernels, need two to overlap, look for other processes, or fill the card.
NEED_THE_GPU_ALONE = ("GpuDependentLaunch.", "RecheckGpu.", "GpuNvml.", "GpuWorker.")


def doctor(check: Checker) -> None:
    """the GPU and the libraries, and a small convolution with every provider"""
    done = check.run("doctor", [check.convtune, "doctor"], 120)
    check.say(re.sub(r" +(/\S+|file)$|^Compiled kernels.*\n\n", "", done.output, flags=re.MULTILINE))
    check.expect(done.status == 0, "doctor finds a usable GPU")


def run_google_tests(check: Checker, name: str, command: Command, problems: int) -> Finished:
    report = check.work / f"{name}.json"
    report.unlink(missing_ok=True)
    limit_s = 150 if check.quick else 900
    return check.run(name, [*command, f"--gtest_output=json:{report}"], limit_s, CONVTUNE_TEST_PROBLEMS=str(problems))


def judge_google_tests(check: Checker, name: str, done: Finished) -> None:
    report = check.work / f"{name}.json"
    suites = json.loads(report.read_text())["testsuites"] if report.exists() else []
    tests = [test for suite in suites for test in suite["testsuite"]]
    for test in tests:
        problems = f" ({test['problems']} problems)" if "problems" in test else ""
        verdict = "SKIPPED: " if test["result"] == "SKIPPED" else ""
        check.expect(not verdict and "failures" not in test, f"{verdict}{test['classname']}.{test['name']}{problems}")
    if done.status != 0 or not tests:
        check.expect(False, f"{name} ends well (status {done.status}): see work/{name}.log")


def separate_filters(listing: str) -> list[str]:
    """One for each suite, and for each of its parameters, in the output of --gtest_list_tests."""
    filters = []
    for suite, tests in re.findall(r"^(\S+\.).*\n((?:  .*\n)+)", listing, re.MULTILINE):
        filters += [f"{suite}*{parameter}" for parameter in re.findall(r"^  \w+(/\w+)?", tests, re.MULTILINE)]
    return list(dict.fromkeys(filters))


def run_gpu_tests(check: Checker, wanted: str) -> Sequence[str]:
    """Those that match the filter, side by side where they can be. Returns the folders whose programs have none."""
    commands: dict[str, Command] = {}
    lacking = []
    for folder in GPU_TEST_FOLDERS:
        program = check.programs / f"test-{folder}"
        listing: Command = [program, f"--gtest_filter={wanted}", "--gtest_list_tests"]
        patterns = separate_filters(check.run("list", listing, 60).output) if program.exists() else []
        # A fault kills a process's context, and would take the later tests with it.
        commands |= {pattern: [program, f"--gtest_filter={pattern}"] for pattern in patterns}
        lacking += [] if patterns else [folder]

    def run(pattern: str) -> tuple[str, Finished]:
        name = re.sub(r"\W+", "-", pattern).strip("-")
        return name, run_google_tests(check, name, commands[pattern], 100 if check.quick else 500)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for name, done in pool.map(run, [one for one in commands if not one.startswith(NEED_THE_GPU_ALONE)]):
            judge_google_tests(check, name, done)
    for name, done in map(run, [one for one in commands if one.startswith(NEED_THE_GPU_ALONE)]):
        judge_google_tests(check, name, done)
    return lacking


def tests(check: Checker) -> None:
    """the GoogleTest tests that need a GPU; here a skip is a failure"""
    for folder in run_gpu_tests(check, "*Gpu*"):
        check.expect(False, f"test-{folder} is there, and has GPU tests")


def sanitize(check: Checker, tool: str, option: str, problems: int) -> None:
    """Every path of the kernels, and so many random problems for each family."""
    command: Command = [
        *("compute-sanitizer", f"--tool={tool}", "--error-exitcode=9", option),
        check.programs / "test-providers",
        "--gtest_filter=GpuKernels.*" + (":*GpuFamily.Matches*" if problems else ""),
    ]
    done = run_google_tests(check, tool, command, problems)
    judge_google_tests(check, tool, done)
    summary = re.search(r"(?:ERROR|RACECHECK) SUMMARY: (.*)", done.output)
    said = summary[1] if summary else "nothing"
    check.expect(said.startswith("0 "), f"compute-sanitizer's {tool} reports {said}")


def memcheck(check: Checker) -> None:
    """a sample of the random problems under compute-sanitizer, for accesses out of bounds"""
    sanitize(check, "memcheck", "--padding=256", 12 if check.quick else 60)


def racecheck(check: Checker) -> None:
    """a small problem for each path of the kernels, for hazards in shared memory, which the emulator does not see"""
    sanitize(check, "racecheck", "--kernel-name=kns=convolve", 0)  # a random one can take it minutes


def synccheck(check: Checker) -> None:
    """those and some random problems, for barriers that a warp or block does not reach as one"""
    sanitize(check, "synccheck", "--kernel-name=kns=convolve", 4 if check.quick else 24)


def errors(check: Checker) -> None:
    """the message and exit status for each kind of mistake"""
    for mistake, argument, status, cause, environment in (
        ("an impossible shape", "n1c64h8w8_k64r3s3_g3", 2, "does not divide", {}),
        ("a missing file", "missing.csv", 2, "no such file", {}),
        ("a missing GPU", "lenet", 3, "no usable GPU", {"CUDA_VISIBLE_DEVICES": ""}),
        ("a tensor too large for the card", "n4096c256h512w512_k256r3s3", 3, "its tensors take", {}),
    ):
        done = check.run("errors", [check.convtune, "bench", argument], 120, **environment)
        is_clear = len(done.output.splitlines()) == 1 and cause in done.output
        check.expect(done.status == status and is_clear, f"{mistake}: status {done.status}, {done.output.strip()}")


def gbench(check: Checker) -> None:
    """convtune-gbench on one layer"""
    report = check.work / "gbench.json"
    command: Command = [check.programs / "convtune-gbench", "n32c64h56w56_k64r3s3_pad1", "--effort=quick"]
    done = check.run("gbench", [*command, f"--benchmark_out={report}"], 120)
    rows = json.loads(report.read_text())["benchmarks"] if done.status == 0 else []
    providers = Counter(row["name"].split("/")[1] for row in rows if row.get("tflops", 0) > 0)
    check.expect(len(providers) >= 4, f"convtune-gbench times {dict(providers)}")
