"""Several devices, and shards under real launchers."""

import json
import os
import shutil
import subprocess
import threading

from programs import BIN, CACHE, ENDLESS, QUICK, ROOT, TINY, column, winners

SWEEP = ("--n", "1:5:1", "--c", "2", "--h", "4", "--k", "2", "--r", "1")
HUGE = "n4096c256h512w512_k256r3s3"
PROBLEMS = [f"n{n}c2h4w4_k2r1s1_fp16_nhwc" for n in range(1, 6)]


def problems_in(user, name):
    _, *lines = (user.folder / name).read_text().splitlines()
    return sorted(json.loads(line)["problem"] for line in lines)


def launch(user, *command, **variables):
    environment = user.environment | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | variables
    run = subprocess.run(
        command, cwd=user.folder, env=environment, capture_output=True, text=True, timeout=120, check=False
    )
    assert run.returncode == 0, run.stderr
    return run


def test_two_workers_do_each_layer_once(user):
    run = user.run("tune", *SWEEP, "--device", "cpu,cpu", "--effort", "quick", "--csv", "results.csv")
    assert "Measured 5 layers" in run.stderr
    assert problems_in(user, CACHE) == PROBLEMS
    assert sorted(column(winners(user.rows("results.csv")), "name")) == PROBLEMS


def test_mpi_ranks_share_the_layers_and_their_merged_cache_answers_a_single_run(user):
    # The ranks are bound to cores, as mpirun's users' are.
    mpirun = [
        shutil.which("mpirun"),
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "core:overload-allowed,if-supported",
    ]
    tune = ["convtune", "tune", *SWEEP, *QUICK, "--shard", "auto", "--cache", "x.jsonl", "--csv", "r.csv"]
    launch(user, *mpirun, "-n", "2", *tune)
    shards = [f"x.shard-{i}-of-2.jsonl" for i in range(2)]
    first, second = (problems_in(user, name) for name in shards)
    assert sorted(first + second) == PROBLEMS
    assert {len(first), len(second)} == {2, 3}
    assert sorted(column(winners(user.rows("r.shard-1-of-2.csv")), "name")) == second
    assert "Measured 0 layers" in user.run(*tune[1:-6], "--shard", "1/2", "--cache", "x.jsonl").stderr

    user.run("cache", "merge", *shards, "-o", "x.jsonl")
    assert "Measured 0 layers" in user.run("tune", *SWEEP, *QUICK, "--cache", "x.jsonl").stderr
    # A later run, split otherwise, starts from the merged cache.
    assert "Measured 0 layers" in user.run("tune", *SWEEP, *QUICK, "--cache", "x.jsonl", "--shard", "0/1").stderr
    assert problems_in(user, "x.shard-0-of-1.jsonl") == PROBLEMS


def test_the_batch_script_runs_an_array_task_and_an_empty_shard_leaves_its_files(user):
    for task in ("1", "3"):
        array = {"ID": task, "MIN": "1", "MAX": "3", "COUNT": "3"}
        variables = {f"SLURM_ARRAY_TASK_{name}": value for name, value in array.items()}
        launch(
            user, ROOT / "scripts" / "tune.sbatch", TINY, *QUICK, "--cache", "x.jsonl", "--csv", "r.csv", **variables
        )
    assert problems_in(user, "x.shard-0-of-3.jsonl") == [TINY]
    assert problems_in(user, "x.shard-2-of-3.jsonl") == []
    assert (user.folder / "r.shard-2-of-3.csv").read_text().startswith("name,")
    run = user.run("cache", "merge", "x.shard-0-of-3.jsonl", "x.shard-2-of-3.jsonl", "-o", "x.jsonl", status=1)
    assert "x.shard-1-of-3.jsonl" in run.stderr


def test_a_shard_that_has_not_done_every_layer_is_named_until_it_finishes(user):
    cache, results = user.folder / "x.shard-0-of-1.jsonl", user.folder / "r.shard-0-of-1.csv"
    flags = (*QUICK, "--shard", "0/1", "--cache", "x.jsonl", "--csv", "r.csv")

    def warned():
        merged = user.run("cache", "merge", *user.folder.glob("x.shard-*"), "-o", "all.jsonl")
        reported = user.run("report", *user.folder.glob("r.shard-*"))
        assert "Merged 1 cache " in merged.stderr
        return f"every layer: {cache}" in merged.stderr, f"every layer: {results}" in reported.stderr

    with user.start("tune", TINY, ENDLESS, *flags) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        has_begun_the_second = any(ENDLESS in line for line in process.stderr)
        watchdog.cancel()
        process.kill()
    assert has_begun_the_second
    assert warned() == (True, True)
    assert problems_in(user, "all.jsonl") == [TINY]

    out_of_time, too_large, no_gpu = (ENDLESS, *flags, "--time-budget", "0.3s"), (HUGE, *flags), flags[len(QUICK) :]
    for arguments, status in [(out_of_time, 0), (too_large, 3), (no_gpu, 3)]:
        user.run("tune", TINY, *flags)
        assert warned() == (False, False)
        user.run("tune", TINY, *arguments, status=status)
        assert warned() == (True, True)
