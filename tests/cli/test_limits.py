import json
import re

import pytest
from programs import CACHE, CPU, ENDLESS, OTHER, QUICK, TINY, column, winners

# Unrolling once for 32 filters makes cpu-im2col several times as fast as cpu-direct, which needs no workspace.
WIDE = "n1c8h8w8_k32r3s3_fp32_nhwc"


def cached(user, field):
    return [json.loads(line)[field] for line in (user.folder / CACHE).read_text().splitlines()[1:]]


def test_limits_choose_the_winner_say_what_they_cost_and_are_cached(user):
    limits = ["--max-workspace", "0.5KiB", "--deterministic", "--max-error", "1e-3", "--deny", "knobs=2:3,14:4"]
    run = user.run("tune", WIDE, *CPU, *limits, "--csv", "results.csv")
    rows = user.rows("results.csv")
    (winner,) = winners(rows)
    excluded = [row for row in rows if row["provider"] == "cpu-im2col"]
    assert winner["provider"] == "cpu-direct"
    assert all(row["status"] == "over_limit" and "--max-workspace" in row["reason"] for row in excluded)
    fastest_us = min(float(row["time_us"]) for row in excluded if row["stage"] == "final")
    ratio = float(re.search(r"^  --max-workspace .* ([\d.]+)x +1 of 1$", run.stdout, re.MULTILINE)[1])
    assert ratio == pytest.approx(float(winner["time_us"]) / fastest_us, rel=0.03)
    assert re.search(r"^  --deterministic .* 1\.00x +0 of 1$", run.stdout, re.MULTILINE)
    assert "matches --deny knobs=2:3,14:4." in run.stdout
    assert cached(user, "searched")[0][0]["limits"] == {
        "max_workspace_bytes": 512,
        "deterministic_only": True,
        "max_error": 1e-3,
        "denied": ["knobs=2:3,14:4"],
    }

    assert "Measured 0 layers" in user.run("tune", WIDE, *CPU, *limits).stderr
    assert "Measured 1 layer" in user.run("tune", WIDE, *CPU).stderr
    run = user.run("tune", WIDE, *CPU, "--deny", "cpu-im2col", "--csv", "results.csv")
    assert "Measured 0 layers" in run.stderr
    assert column(winners(user.rows("results.csv")), "provider") == ["cpu-direct"]
    assert re.search(r"^  --deny .* 1 of 1$", run.stdout, re.MULTILINE)


def test_a_limit_that_nothing_meets_fails_the_layer(user):
    run = user.run("tune", TINY, *QUICK, "--max-error", "1e-12", "--csv", "results.csv", status=1)
    assert "no candidate is valid within the limits" in run.stderr
    assert set(column(user.rows("results.csv"), "status", "roles")) == {("over_limit", "")}


def test_what_is_excluded_can_be_left_unrun(user):
    run = user.run("bench", TINY, *QUICK, "--max-workspace", "0", "--skip-excluded", "--csv", "results.csv")
    assert ("cpu-im2col", "over_limit", "") in column(user.rows("results.csv"), "provider", "status", "time_us")
    assert "not known" in run.stdout


def test_eager_ranks_by_host_time_too_and_says_so_in_the_results(user):
    user.run("tune", TINY, *CPU, "--objective", "eager", "--csv", "results.csv")
    finalists = [row for row in user.rows("results.csv") if row["stage"] == "final"]
    costs = {row["config"]: max(float(row["time_us"]), float(row["host_us"])) for row in finalists}
    (winner,) = winners(finalists)
    assert costs[winner["config"]] <= 1.021 * min(costs.values())
    assert "launched eagerly" in user.run("report", "results.csv").stdout


def test_a_budget_goes_to_the_costliest_layer_first(user):
    (user.folder / "model.csv").write_text("name,n,c,h,w,k,r,s,count\nsmall,1,2,4,4,2,1,1,1\nlarge,1,4,9,9,4,3,3,1\n")
    (user.folder / "more.csv").write_text("name,n,c,h,w,k,r,s,count\noften,1,3,4,4,2,1,1,50\n")
    run = user.run("bench", "model.csv", "more.csv", *QUICK, "--time-budget", "1h")
    assert re.findall(r"^\[\d/3\] (\w+)", run.stderr, re.MULTILINE) == ["often", "large", "small"]


def test_a_budget_stops_even_a_long_run_and_caches_nothing_unfinished(tuned):
    before = (tuned.folder / CACHE).read_bytes()
    run = tuned.run("tune", "model.csv", OTHER, ENDLESS, *QUICK, "--time-budget", "0.3s", "--csv", "results.csv")
    assert "2 of 4 layers unfinished and not cached" in run.stderr
    assert "No time within --time-budget" in run.stdout and "No valid candidate" not in run.stdout
    assert (tuned.folder / CACHE).read_bytes() == before
    rows = tuned.rows("results.csv")
    assert column(winners(rows), "name") == ["stem", "block"]
    assert {row["name"] for row in rows if "--time-budget" in row["reason"]} == {OTHER, ENDLESS}
