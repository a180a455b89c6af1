import pytest
from caches import GPU_ENTRY, HEADER, made_stale, read_cache, timed_as, with_only, write_cache
from programs import CACHE, CPU


def test_shards_give_the_cache_of_a_single_run(tuned):
    first, second = read_cache(tuned)
    shards = [f"x.shard-{i}-of-3.jsonl" for i in range(3)]
    for name, entries in zip(shards, [[second], [], [first]], strict=True):
        write_cache(tuned, entries, name)
    assert "holds 2 entries" in tuned.run("cache", "merge", *shards, "-o", "x.jsonl").stderr
    assert read_cache(tuned, "x.jsonl") == [first, second]


@pytest.mark.parametrize("also_named", [[], ["x.shard-2-of-3.jsonl"]])
def test_missing_shards_are_named_and_the_rest_is_written(user, also_named):
    write_cache(user, [GPU_ENTRY], "x.shard-1-of-3.jsonl")
    run = user.run("cache", "merge", "x.shard-1-of-3.jsonl", *also_named, "-o", "x.jsonl", status=1)
    assert "2 of 3 shards missing: x.shard-0-of-3.jsonl, x.shard-2-of-3.jsonl" in run.stderr
    assert read_cache(user, "x.jsonl") == [GPU_ENTRY]


def test_providers_tuned_apart_answer_a_whole_request_in_any_order(tuned):
    entries = read_cache(tuned)
    write_cache(tuned, [with_only(entry, "cpu-direct") for entry in entries], "a")
    write_cache(tuned, [with_only(entry, "cpu-im2col") for entry in entries], "b")
    write_cache(tuned, [GPU_ENTRY, *map(made_stale, entries)], "c")
    notes = tuned.run("cache", "merge", "a", "b", "c", "-o", "abc").stderr
    assert "2 entries had a provider at several versions" in notes
    tuned.run("cache", "merge", "c", "b", "-o", "a")
    assert tuned.files()["a"] == tuned.files()["abc"]
    assert GPU_ENTRY in read_cache(tuned, "abc")
    assert "Measured 0 layers" in tuned.run("tune", "model.csv", *CPU, "--cache", "abc").stderr


def test_the_output_may_be_an_input_and_unknown_keys_survive(tuned):
    later = GPU_ENTRY | {"added_later": 1}
    write_cache(tuned, [later], "other.jsonl")
    before = read_cache(tuned)
    tuned.run("cache", "merge", CACHE, "other.jsonl", "-o", CACHE)
    assert [entry for entry in read_cache(tuned) if entry not in before] == [later]
    assert len(read_cache(tuned)) == 3


def test_a_retune_that_lost_to_the_old_times_is_noted_and_replace_takes_it(tuned):
    first, second = (timed_as(entry, 1) for entry in read_cache(tuned))
    write_cache(tuned, [first, second])
    retuned = timed_as(first, 2)
    write_cache(tuned, [with_only(retuned, "cpu-direct")], "a")
    write_cache(tuned, [with_only(retuned, "cpu-im2col")], "b")
    assert "--replace" in tuned.run("cache", "merge", "a", "b", "-o", CACHE).stderr
    assert read_cache(tuned) == [first, second]
    assert "note" not in tuned.run("cache", "merge", "a", "b", "-o", CACHE, "--replace").stderr
    replaced, kept = read_cache(tuned)
    assert kept == second
    times = {(candidate["provider"], candidate["timing"]["time_us"]) for candidate in replaced["candidates"]}
    assert times == {("cpu-direct", 2), ("cpu-im2col", 2)}


def test_damage_in_an_input_is_reported_and_left_there(user):
    (user.folder / "torn.jsonl").write_text(HEADER + '{"problem":"n1')
    assert "torn.jsonl:2: damaged" in user.run("cache", "merge", "torn.jsonl", "-o", "out.jsonl").stderr
    assert user.files()["torn.jsonl"].endswith(b"n1")
    assert read_cache(user, "out.jsonl") == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{CACHE} absent.jsonl -o out.jsonl", "absent.jsonl: no such cache"),
        (f"{CACHE} model.csv -o out.jsonl", "model.csv: not a convtune cache"),
        (f"{CACHE} -o model.csv", "model.csv: not a convtune cache"),
        (f"{CACHE} -o -", "file's name"),
        (CACHE, "--output"),
    ],
)
def test_a_mistake_changes_nothing(tuned, words, cause):
    before = tuned.files()
    assert cause in tuned.error("cache", "merge", *words.split(), status=2)
    assert tuned.files() == before
