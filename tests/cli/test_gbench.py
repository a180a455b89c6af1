import json
import subprocess
import sys
from pathlib import Path

import pytest
from programs import CPU, QUICK, TINY, column

COMPARE = Path("/usr/share/benchmark/compare.py")


def gbench(user, *arguments, **options):
    return user.run(*arguments, program="convtune-gbench", **options)


def test_rows_are_the_candidates_with_manual_time_and_counters(user):
    document = json.loads(gbench(user, TINY, *CPU, "--benchmark_format=json").stdout)
    user.run("bench", TINY, *CPU, "--csv", "results.csv")
    candidates = column(user.rows("results.csv"), "provider", "config")
    rows = document["benchmarks"]
    assert sorted(column(rows, "name")) == sorted(f"{TINY}/{name}/{config}/manual_time" for name, config in candidates)
    assert document["context"]["gpu"].startswith("cpu")
    for row in rows:
        assert {"tflops", "gbps", "limit_us", "workspace_bytes", "error"} <= row.keys()
        assert row["time_unit"] == "us"
        assert row["tflops"] == pytest.approx(2 * (4 * 6 * 6) * (4 * 3 * 3) / row["real_time"] / 1e6)


@pytest.mark.skipif(not COMPARE.exists(), reason=f"{COMPARE} is missing: install libbenchmark-tools")
def test_compare_py_reads_two_runs(user):
    times = []
    for name in ["old.json", "new.json"]:
        flags = ["--benchmark_filter=cpu-direct", "--benchmark_repetitions=3", f"--benchmark_out={name}"]
        gbench(user, TINY, *QUICK, *flags)
        rows = json.loads((user.folder / name).read_text())["benchmarks"]
        assert all("/cpu-direct/" in row["name"] for row in rows)
        times += [row["real_time"] for row in rows if row["name"].endswith("_median")]
    command = [sys.executable, COMPARE, "--no-color", "benchmarks", "old.json", "new.json"]
    run = subprocess.run(command, cwd=user.folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    (median,) = (line.split() for line in run.stdout.splitlines() if "manual_time_median" in line)
    old_us, new_us = times
    assert float(median[1]) == pytest.approx(new_us / old_us - 1, abs=1e-3)
    assert "U Test" in run.stdout


def test_a_cache_adds_its_choices(tuned):
    cache = tuned.folder / "convtune-cache.jsonl"
    header, *lines = cache.read_text().splitlines()
    entry = json.loads(lines[0])
    next(c for c in entry["candidates"] if c["provider"] == "cpu-im2col")["config"] = "block=32"
    cache.write_text(f"{header}\n{json.dumps(entry)}\n")
    listing = [entry["problem"], *QUICK, "--benchmark_list_tests"]
    plain = set(gbench(tuned, *listing).stdout.split())
    added = set(gbench(tuned, *listing, "--cache", cache).stdout.split()) - plain
    assert f"{entry['problem']}/cpu-im2col/block=32/manual_time" in added


def test_a_layer_that_cannot_run_fails_but_the_others_finish(user):
    run = gbench(user, f"{TINY}_dgrad", TINY, *QUICK, "--providers", "cpu-im2col", "--benchmark_format=json", status=1)
    assert f"convtune: {TINY}_dgrad: " in run.stderr
    assert {name.split("/")[0] for name in column(json.loads(run.stdout)["benchmarks"], "name")} == {TINY}


@pytest.mark.parametrize("name", ["./layers.txt", "model.csv", "results.csv", "convtune-cache.jsonl"])
def test_its_output_never_replaces_an_input_or_a_cache(tuned, name):
    (tuned.folder / "layers.txt").write_text(TINY)
    before = tuned.files()
    assert "overwrite" in gbench(tuned, "layers.txt", *QUICK, f"--benchmark_out={name}", status=2).stderr
    tuned.environment["BENCHMARK_OUT"] = name
    assert "overwrite" in gbench(tuned, "layers.txt", *QUICK, status=2).stderr
    assert tuned.files() == before
