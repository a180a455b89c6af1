"""Real runs that are stopped, share a cache, or fill the disk. CONVTUNE_TEST_KILLS sets how many are stopped."""

import contextlib
import json
import os
import random
import resource
import signal
import time

from caches import read_cache
from programs import CACHE, QUICK, column

KILLS = int(os.environ.get("CONVTUNE_TEST_KILLS", "4"))


def layers(count, k=1):
    """In falling order, so that the run ends by sorting the cache."""
    return [f"n1c{c}h3w3_k{k}r1s1_fp16_nhwc" for c in range(count, 0, -1)]


def held(user, name):
    if not (user.folder / name).exists():
        return {}
    entries = json.loads(user.run("cache", "export", name).stdout)["entries"]
    return {entry["problem"]["text"]: entry for entry in entries}


def test_a_run_stopped_at_any_moment_keeps_what_it_finished_and_resumes(user):
    dice = random.Random(1)
    problems = layers(4)
    started = time.monotonic()
    user.run("tune", *problems, *QUICK)
    whole_s = time.monotonic() - started
    name, before, kills = "stopped.jsonl", {}, 0
    while kills < KILLS:
        with user.start("tune", *problems, *QUICK, "--cache", name, process_group=0) as process:
            time.sleep(dice.uniform(0, whole_s))
            has_ended = process.poll() is not None
            if not has_ended:
                os.killpg(process.pid, [signal.SIGKILL, signal.SIGINT][kills % 2])
                kills += 1
            printed = process.communicate(timeout=120)[0]
        after = held(user, name)
        assert before.items() <= after.items()
        assert {problem for problem in problems if problem in printed} <= after.keys()
        before = after
        if has_ended or len(after) == len(problems):
            assert len(after) == len(problems)
            (user.folder / name).unlink()
            before = {}
            whole_s *= 0.9 if has_ended else 1
    user.run("tune", *problems, *QUICK, "--cache", name)
    assert before.items() <= held(user, name).items()
    assert column(read_cache(user, name), "problem") == problems[::-1]


def test_eight_runs_share_one_cache(user):
    parts = [layers(2, k) for k in range(1, 9)]
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(user.start("tune", *part, *parts[0], *QUICK)) for part in parts]
        errors = [run.communicate(timeout=120)[1] for run in runs]
    assert [run.returncode for run in runs] == [0] * 8, errors
    assert sorted(column(read_cache(user), "problem")) == sorted(problem for part in parts for problem in part)


def test_a_full_disk_ends_the_run_with_what_it_finished(tuned):
    before = read_cache(tuned)
    most_bytes = len(tuned.files()[CACHE]) * 7 // 4

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    run = tuned.run("tune", *layers(4), *QUICK, status=3, preexec_fn=fill_the_disk)
    assert f"{CACHE}: cannot write" in run.stderr
    kept = read_cache(tuned)
    assert kept[:2] == before
    assert 2 < len(kept) < 6
    assert f"Measured {6 - len(kept)} layer" in tuned.run("tune", *layers(4), *QUICK).stderr
