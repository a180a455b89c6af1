import json
import re

import pytest
from caches import GPU_ENTRY, made_stale, read_cache, winner_in, write_cache
from programs import CPU, QUICK, TINY, column


def answers(user, *words, status=0):
    return json.loads(user.run("cache", "query", *words, "--format", "json", status=status).stdout)["answers"]


def test_the_answer_is_the_winner_of_the_tune_and_nothing_is_written(tuned):
    before = tuned.files()
    found = {answer["name"]: answer["choice"] for answer in answers(tuned, "model.csv")}
    assert found == {entry["name"]: winner_in(entry) for entry in read_cache(tuned)}
    text = tuned.run("cache", "query", *["--c", "3", "--h", "9", "--k", "4", "--r", "3"]).stdout
    assert re.search(rf" ok .* {found['stem']['provider']} +{found['stem']['config']}\n", text)
    assert tuned.files() == before


@pytest.mark.parametrize(
    "limit",
    ["--max-workspace 1.5MiB", "--deterministic", "--max-error 1e-2", "--deny cpu-im2col", "--objective eager"],
)
def test_a_limit_moves_the_choice(tuned, limit):
    entries = read_cache(tuned)
    for candidate in (candidate for entry in entries for candidate in entry["candidates"]):
        if candidate["provider"] == "cpu-im2col":
            candidate["timing"] |= {"time_us": 1e-3, "low_us": 1e-3, "high_us": 1e-3}
            candidate["plan"] |= {"workspace_bytes": 2 << 20, "deterministic": False}
            candidate |= {"error": 0.1, "host_us": 1e9}
    write_cache(tuned, entries)
    assert column(column(answers(tuned, "model.csv"), "choice"), "provider") == ["cpu-im2col"] * 2
    assert column(column(answers(tuned, "model.csv", *limit.split()), "choice"), "provider") == ["cpu-direct"] * 2


def test_what_is_missing_or_beyond_the_limits_is_said_so(tuned):
    assert column(answers(tuned, "model.csv", TINY, status=1), "status") == ["ok", "ok", "missing"]
    assert column(answers(tuned, "model.csv", "--warm", status=1), "status") == ["missing"] * 2
    assert column(answers(tuned, "model.csv", "--providers", "cudnn", status=1), "status") == ["missing"] * 2
    denied = answers(tuned, "model.csv", "--deny", "cpu", status=1)
    assert column(denied, "status") == ["over_limit"] * 2


def test_a_stale_candidate_is_never_the_choice(tuned):
    first, second = read_cache(tuned)
    write_cache(tuned, [made_stale(first), made_stale(second, winner_in(second)["provider"])])
    found = {answer["name"]: answer for answer in answers(tuned, "model.csv", status=1)}
    stale, partly = found[first["name"]], found[second["name"]]
    assert (stale["status"], stale.get("choice"), stale["stale_choice"]) == ("stale", None, winner_in(first))
    assert partly["status"] == "partly_stale"
    assert partly["choice"]["provider"] != winner_in(second)["provider"]
    assert "cpu-direct is stale (cpu-direct 0, now " in tuned.run("cache", "query", "model.csv", status=1).stdout
    assert "stale here: 2 entries" in tuned.run("cache", "list").stderr


def test_with_no_gpu_every_model_answers_unless_one_is_named(tuned):
    write_cache(tuned, [*read_cache(tuned), GPU_ENTRY])
    assert len(answers(tuned, "model.csv", status=1)) == 4
    assert column(answers(tuned, "model.csv", *CPU), "status") == ["ok"] * 2
    (answer,) = answers(tuned, GPU_ENTRY["problem"], "--gpu", "example gpu", status=1)
    assert (answer["gpu"], answer["status"]) == ("Example GPU", "stale")
    assert "Example GPU (132 SMs)" in tuned.error("cache", "query", TINY, "--gpu", "A100", status=2)
    assert "no usable GPU" in tuned.error("cache", "query", TINY, "--device", "0", status=3)


def test_an_entry_that_its_own_limits_left_empty_says_so(user):
    user.run("tune", TINY, *QUICK, "--max-error", "0", status=1)
    assert "within the limits of the entry's search" in user.run("cache", "query", TINY, status=1).stdout
