import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from programs import CACHE, CPU, OTHER, QUICK, TINY, column, winners


def entries(user, name=CACHE):
    header, *lines = (user.folder / name).read_text().splitlines()
    assert json.loads(header) == {"format": "convtune-cache", "version": 1}
    return [json.loads(line) for line in lines]


def measured(run):
    return int(re.search(r"Measured (\d+) layer", run.stderr)[1])


def summary(run):
    return run.stdout[run.stdout.index("Summary of") :]


def test_the_cache_holds_each_layers_winner(tuned):
    cached = [
        (entry["name"], candidate["provider"], candidate["config"])
        for entry in entries(tuned)
        for candidate in entry["candidates"]
        if "winner" in candidate["roles"]
    ]
    assert len(cached) == 2
    assert sorted(cached) == sorted(column(winners(tuned.rows("results.csv")), "name", "provider", "config"))


def test_progress_shows_the_time_left_on_standard_error(first_tune):
    _, run = first_tune
    first, second, last = run.stderr.splitlines()
    assert re.fullmatch(r"\[0/2\] stem +\d+:\d\d elapsed", first)
    assert re.fullmatch(r"\[1/2\] block +\d+:\d\d elapsed, about \d+:\d\d left", second)
    assert CACHE in last
    assert "results.csv" in last
    assert "elapsed" not in run.stdout


def test_the_summary_is_weighted_by_count(tuned, first_tune):
    text = summary(first_tune[1])
    assert "2 layers (8 calls)" in text
    total, unit = re.search(r"convtune's winners +([\d.]+) (us|ms|s) ", text).groups()
    expected_us = sum(int(row["count"]) * float(row["time_us"]) for row in winners(tuned.rows("results.csv")))
    assert float(total) * {"us": 1, "ms": 1e3, "s": 1e6}[unit] == pytest.approx(expected_us, rel=0.01)


def test_a_second_run_measures_nothing_and_still_gives_results(tuned):
    before = (tuned.folder / CACHE).read_bytes()
    run = tuned.run("tune", "model.csv", *CPU, "--csv", "again.csv")
    assert measured(run) == 0
    assert (tuned.folder / CACHE).read_bytes() == before
    first, again = winners(tuned.rows("results.csv")), winners(tuned.rows("again.csv"))
    assert column(again, "name", "count", "config") == column(first, "name", "count", "config")
    assert list(map(float, column(again, "time_us"))) == pytest.approx(
        list(map(float, column(first, "time_us"))), abs=0.002
    )
    assert "2 layers (8 calls)" in tuned.run("report", "again.csv").stdout


def test_only_new_layers_are_measured(tuned):
    before = entries(tuned)
    assert measured(tuned.run("tune", "model.csv", TINY, *QUICK)) == 1
    assert [entry for entry in entries(tuned) if entry["problem"] != TINY] == before


def test_retune_measures_again_and_replaces_the_entries(tuned):
    before = entries(tuned)
    assert measured(tuned.run("tune", "model.csv", *CPU, "--retune")) == 2
    assert column(entries(tuned), "problem") == column(before, "problem")
    assert column(entries(tuned), "candidates") != column(before, "candidates")


def test_a_search_covers_only_lower_efforts_and_fewer_providers(user):
    def tune(*options):
        return measured(user.run("tune", TINY, *CPU, "--cache", "mine.jsonl", *options))

    assert tune("--effort", "quick", "--providers", "cpu-direct") == 1
    assert tune("--effort", "quick") == 1
    assert tune("--effort", "normal") == 1
    assert tune("--effort", "quick", "--providers", "cpu-im2col") == 0
    assert tune("--effort", "quick", "--warm") == 1
    assert column(entries(user, "mine.jsonl"), "l2") == ["cold", "warm"]
    assert CACHE not in user.files()


def test_a_torn_last_line_is_set_aside_and_its_layer_measured_again(tuned):
    cache = tuned.folder / CACHE
    cache.write_bytes(cache.read_bytes()[:-40])
    run = tuned.run("tune", "model.csv", *QUICK)
    assert f"warning: {CACHE}:3" in run.stderr
    assert measured(run) == 1
    assert len(entries(tuned)) == 2
    assert f"{CACHE}.damaged" in tuned.files()


def cpu_ticks_in(group):
    """The user time of each living process in a process group."""
    members = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        state, its_group, ticks = fields[0], int(fields[2]), int(fields[11])
        if its_group == group and state != "Z":
            members[int(path.parent.name)] = ticks
    return members


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_no_worker_of_several_outlives_the_run(user):
    endless = ["n1c256h64w64_k256r5s5", "n2c256h64w64_k256r5s5"]
    with user.start("bench", *endless, "--device", "cpu,cpu", process_group=0) as process:
        try:
            wait_until(lambda: sum(ticks > 30 for ticks in cpu_ticks_in(process.pid).values()) == 2)
            process.kill()
            wait_until(lambda: not cpu_ticks_in(process.pid))
        finally:
            if cpu_ticks_in(process.pid):
                os.killpg(process.pid, signal.SIGKILL)


def test_a_killed_run_keeps_its_layers_leaves_no_worker_and_resumes(user):
    # The last layer would take minutes, so the kill always falls inside it.
    endless = "n1c256h64w64_k256r5s5"
    with user.start("tune", TINY, OTHER, endless, *QUICK, "--csv", "results.csv", process_group=0) as process:
        try:
            assert any(line.startswith("[2/3]") for line in process.stderr)
            members = cpu_ticks_in(process.pid)
            (worker,) = members.keys() - {process.pid}
            # An idle worker would end at its closed socket anyway: the hard case is a busy one.
            wait_until(lambda: cpu_ticks_in(process.pid)[worker] > members[worker] + 30)
            process.kill()
            assert process.wait() == -signal.SIGKILL
            wait_until(lambda: not cpu_ticks_in(process.pid))
        finally:
            if cpu_ticks_in(process.pid):
                os.killpg(process.pid, signal.SIGKILL)

    kept = entries(user)
    assert column(kept, "problem") == [TINY, OTHER]
    assert column(winners(user.rows("results.csv")), "name") == [TINY, OTHER]
    assert measured(user.run("tune", TINY, OTHER, "n3c2h4w4_k2r1s1", *QUICK)) == 1
    assert [entry for entry in entries(user) if entry["problem"] in (TINY, OTHER)] == kept
    assert len(entries(user)) == 3


def test_every_pass_rank_and_epilogue_is_tuned_and_found_again(user):
    kinds = [f"{TINY}_dgrad", f"{TINY}_wgrad", f"{TINY}_bias+residual+gelu", "n1c4d4h5w5_k4t3r3s3_fp32_nchw_dgrad"]
    user.run("tune", *kinds, *QUICK, "--csv", "results.csv")
    assert column(winners(user.rows("results.csv")), "name", "verified") == [(kind, "full") for kind in kinds]
    assert "The cache already held 4" in user.run("tune", *kinds, *QUICK).stderr


def test_tf32_is_tuned_and_looked_up_as_fp32_where_the_environment_forbids_it(user):
    rounded, strict = "n1c4h8w8_k4r3s3_tf32_nhwc", "n1c4h8w8_k4r3s3_fp32_nhwc"
    user.run("tune", rounded, *QUICK, "--cache", "ordinary.jsonl")
    user.environment["NVIDIA_TF32_OVERRIDE"] = "0"
    run = user.run("tune", rounded, strict, *QUICK, "--csv", "results.csv")
    assert "tf32 runs as fp32" in run.stderr
    assert {(row["name"], row["dtype"], row["count"]) for row in user.rows("results.csv")} == {(strict, "fp32", "2")}
    assert rounded not in (user.folder / CACHE).read_text()
    user.run("cache", "query", rounded, *CPU)
    assert "cannot be timed" in user.run("cache", "check", "ordinary.jsonl", *CPU, status=3).stderr
