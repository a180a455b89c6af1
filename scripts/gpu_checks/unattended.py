"""The stages that hold `tune` to its bounds on real candidates, and kill it."""

import json
import subprocess
import time
from pathlib import Path

import scoreboard
from gpu_checks.checker import ROOT, Checker, Command, Row, children_of, is_running, write_rows
from gpu_checks.tuning import suite_file, tune, winners

# Between them they have fast candidates that need workspace, that round much, and that are not deterministic.
LIMITED = [
    {"name": name, "n": "8", "c": "128", "h": "28", "w": "28", "k": "128", "r": "3", "s": "3", "pass": name}
    for name in ("fwd", "dgrad", "wgrad")
]
MOST_WORKSPACE = 8 << 20
MOST_ERROR = 3e-5


def breaks_a_limit(row: Row) -> bool:
    too_much = int(row["workspace_bytes"]) > MOST_WORKSPACE or float(row["error"]) > MOST_ERROR
    return too_much or row["deterministic"] != "true" or row["provider"] == "tiled"


def eager_us(row: Row) -> float:
    return max(float(row["time_us"]), float(row["host_us"] or 0))


def limits(check: Checker) -> None:
    """--max-workspace, --deterministic, --max-error, --deny and --objective eager"""
    suite = check.work / "limited.csv"
    write_rows(suite, [row | {"dtype": "fp32", "layout": "nchw"} for row in LIMITED])
    bounds = [f"--max-workspace={MOST_WORKSPACE}", "--deterministic", f"--max-error={MOST_ERROR}", "--deny=tiled"]
    tuned = tune(check, suite, *bounds, record=False)
    chosen = winners(tuned.rows).values()
    check.expect(len(chosen) == 3 and not any(map(breaks_a_limit, chosen)), f"3 winners keep to {' '.join(bounds)}")
    costs = [line for line in tuned.run.output.splitlines() if line.startswith(("  limit  ", "  --", "  all of them"))]
    check.say("\n".join(f"    {line}" for line in costs))
    check.expect(len(costs) == 6 and " 0 of 3" not in costs[-1], "the summary says what each costs, and some do")

    write_rows(suite, scoreboard.read_rows(suite_file(check, "resnet50_n32"))[:6])
    rows = tune(check, suite, "--batch=1", record=False, effort="quick", objective="eager").rows
    finalists = [row for row in rows if row["stage"] == "final" and row["status"] == "ok"]
    loss = max(
        eager_us(winner) / min(eager_us(row) for row in finalists if row["name"] == name)
        for name, winner in winners(rows).items()
    )
    # The width of a tie, and the rounding of the CSV.
    check.expect(loss <= 1.021, f"by the larger of device and host time, a winner takes at most {loss:.3f} of the best")


def cached_problems(cache: Path) -> set[str]:
    lines = cache.read_text().splitlines(keepends=True)[1:] if cache.exists() else []
    return {json.loads(line)["problem"] for line in lines if line.endswith("\n")}


def resume(check: Checker) -> None:
    """--device all under --time-budget, then kill -9, then the same command to the end, and `cache check`"""
    suite, cache = ROOT / "configs" / "suites" / "resnet50_n32.csv", check.work / "resumed.jsonl"
    cache.unlink(missing_ok=True)
    layers = len(scoreboard.read_rows(suite))
    command: Command = [check.convtune, "tune", suite, "--cache", cache, "--effort=quick", "--device=all"]
    done = check.run("budget", [*command, "--time-budget=4s"], 60)
    within_budget = cached_problems(cache)
    check.expect(
        done.status == 0 and done.seconds <= 8 and 0 < len(within_budget) < layers,
        f"with a budget of 4 s it ends after {done.seconds:.1f} s, with {len(within_budget)} of {layers} layers",
    )

    with subprocess.Popen(command, env=check.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        deadline = time.monotonic() + 30
        while run.poll() is None and time.monotonic() < deadline and cached_problems(cache) == within_budget:
            time.sleep(0.02)
        workers, finished = children_of(run.pid), cached_problems(cache)
        run.kill()
    deadline = time.monotonic() + 5
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.02)
    check.expect(bool(workers) and not any(map(is_running, workers)), "no worker outlives kill -9")

    kept = cached_problems(cache)
    done = check.run("resumed", command, 120)
    check.expect(
        finished <= kept and done.status == 0 and f"Measured {layers - len(kept)} layer" in done.output,
        f"the same command keeps {len(kept)} layers, and measures the other {layers - len(kept)}",
    )
    done = check.run("checked", [check.convtune, "cache", "check", cache], 120)
    check.expect(done.status == 0 and f"{layers} ok" in done.output, f"cache check passes all {layers} entries")
