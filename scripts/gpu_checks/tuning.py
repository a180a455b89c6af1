"""Tuning a suite from nothing, and scoring it."""

import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import scoreboard
from gpu_checks.checker import ROOT, Checker, Command, Finished, Row, write_rows

FAULTS = {"wrong", "crashed", "timeout"}


@dataclass
class Tuned:
    run: Finished
    command: Command
    suite: Path
    cache: Path
    finalists: Path
    rows: list[Row]
    environment: dict[str, str]


def winners(rows: list[Row]) -> dict[str, Row]:
    return {row["name"]: row for row in rows if "winner" in row["roles"]}


def suite_file(check: Checker, suite: str) -> Path:
    path = ROOT / "configs" / "suites" / f"{suite}.csv"
    if check.quick:
        write_rows(check.work / f"{suite}.csv", scoreboard.read_rows(path)[2::8])
    return check.work / f"{suite}.csv" if check.quick else path


def fused_suite(check: Checker) -> Path:
    suite = check.work / "resnet50_n32_fused.csv"
    plain = scoreboard.read_rows(suite_file(check, "resnet50_n32"))
    write_rows(suite, [row | {"epilogue": "bias+residual+relu"} for row in plain])
    return suite


def core_record(check: Checker) -> list[Row]:
    """What the `core` stage left in the output folder."""
    return scoreboard.read_rows(check.out / "core_fp16_nhwc.csv")


def own_kernel_caches(check: Checker, name: str) -> dict[str, str]:
    """They are empty until a stage of this run has used them under that name."""
    folder = Path(check.scratch.name) / name
    return {"CONVTUNE_KERNEL_CACHE": f"{folder}/kernels", "CUDA_CACHE_PATH": f"{folder}/driver"}


def tune(
    check: Checker,
    suite: Path,
    *options: str,
    record: bool = True,
    in_house: bool = False,
    resume: bool = False,
    verb: str = "tune",
    name: str = "",
    environment: dict[str, str] | None = None,
    **flags: str,
) -> Tuned:
    """Starts from an empty cache, unless it is to `resume`. With `record`, it leaves the finalists and the failures in
    the output folder. With `bench` for a verb, there is no cache."""
    name = name or "_".join([suite.stem, *flags.values(), *["in_house"] * in_house])
    environment = environment or {}
    cache, results = check.work / f"{name}.jsonl", check.work / f"{name}.results.csv"
    if not resume:
        cache.unlink(missing_ok=True)
    command: Command = [
        check.convtune,
        verb,
        suite,
        *(["--cache", str(cache)] if verb == "tune" else []),
        *(f"--{flag}={value}" for flag, value in flags.items()),
        *options,
        *["--deny=cudnn", "--skip-excluded"] * in_house,
    ]
    done = check.run(name, [*command, "--csv", results], 100 if check.quick else 560, **environment)
    rows = scoreboard.read_rows(results)
    finalists = (check.out if record else check.work / "finalists") / f"{name}.csv"
    tuned = Tuned(done, command, suite, cache, finalists, rows, environment)
    tuned.finalists.parent.mkdir(exist_ok=True)
    write_rows(tuned.finalists, [row for row in rows if row["stage"] == "final" or row["status"] in FAULTS])
    layers = sum("winner" in row["roles"] for row in rows)
    check.expect(done.status == 0, f"{verb} finishes {name.replace('_', ' ')}: {layers} layers")
    check.say(f"      on {rows[0]['gpu']}, with cuDNN {rows[0]['cudnn']}")
    check.say(f"      candidates: {dict(Counter(row['status'] for row in rows).most_common())}")
    ours = {row["status"] for row in rows if not row["provider"].startswith("cudnn")}
    check.expect(not ours & FAULTS, "no in-house candidate is wrong, crashes or hangs")
    uncaptured = sum(row["stage"] == "final" and "outside a CUDA graph" in row["notes"] for row in rows)
    check.expect(uncaptured == 0, f"{uncaptured} finalists had to be timed outside a CUDA graph")
    return tuned


def score(
    check: Checker, tuned: Tuned, title: str = "Our kernels over cuDNN's best:", results: Path | None = None
) -> list[scoreboard.Layer]:
    results = results or tuned.finalists
    done = check.run(
        "scoreboard", [sys.executable, ROOT / "scripts" / "scoreboard.py", results, "--suite", tuned.suite], 60
    )
    check.say(f"\n{title}\n{done.output}")
    check.expect(done.status == 0, "the results hold every layer")
    return scoreboard.read_layers(results)


def time_ratios(rows: list[Row], against: list[Row]) -> list[float]:
    """Each winner's time over that of the same layer's winner in the other run."""
    others = winners(against)
    return [float(row["time_us"]) / float(others[name]["time_us"]) for name, row in winners(rows).items()]
