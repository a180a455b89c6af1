import pytest
from caches import GPU_ENTRY, made_stale, read_cache, winner_in, write_cache
from programs import CACHE, TINY, column


@pytest.fixture
def mixed(tuned):
    """Of two entries for the CPU, one is stale and the other's winner is. There is a GPU's too."""
    first, second = read_cache(tuned)
    write_cache(tuned, [made_stale(first), made_stale(second, winner_in(second)["provider"]), GPU_ENTRY])
    return tuned


def test_only_what_is_stale_goes_and_a_gpus_only_on_request(mixed):
    _, second, _ = read_cache(mixed)
    run = mixed.run("cache", "prune")
    assert "Removed 1 of 3 entries. Trimmed the stale part of 1 entry." in run.stdout
    assert "this machine has no GPU" in run.stderr
    trimmed, gpu = read_cache(mixed)
    assert gpu == GPU_ENTRY
    assert column(trimmed["searched"], "name") == [winner_in(trimmed)["provider"]] != [winner_in(second)["provider"]]
    assert "cudnn-legacy is stale" in mixed.run("cache", "prune", "--stale").stdout
    assert read_cache(mixed) == [trimmed]
    mixed.run("cache", "prune", "--keep", TINY, "--allow-empty")
    assert column(read_cache(mixed, f"{CACHE}.pruned")[1]["searched"], "name") == column(second["searched"], "name")


def test_a_dry_run_shows_the_same_and_changes_nothing(mixed):
    before = mixed.files()
    dry = mixed.run("cache", "prune", "--stale", "--dry-run").stdout
    assert mixed.files() == before
    assert mixed.run("cache", "prune", "--stale").stdout.startswith(dry[: dry.index("Would remove 2 of 3")])


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("--keep-gpu example", [2]),
        ("--keep-device cpu", [0, 1]),
        ("--keep-device cpu --keep-gpu example", [0, 1, 2]),
        ("--keep model.csv", [0, 1]),
        (f"--keep {TINY} --keep n4c64h56w56_k64r3s3_pad1 --batch 1", [2]),
    ],
)
def test_other_gpus_and_problems_go_and_merge_brings_them_back(mixed, flags, kept):
    before = read_cache(mixed)
    mixed.run("cache", "prune", CACHE, *flags.split())
    assert read_cache(mixed) == [before[i] for i in kept]
    if len(kept) < 3:
        mixed.run("cache", "merge", f"{CACHE}.pruned", "-o", CACHE)
    assert read_cache(mixed) == before


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (f"--keep {TINY}", 2, "--allow-empty"),
        ("--keep-gpu A100", 2, "Example GPU"),
        ("--keep-device 0", 3, "no usable GPU"),
        ("--dtype fp32", 2, "--keep"),
    ],
)
def test_a_mistake_removes_nothing(mixed, flags, status, cause):
    before = mixed.files()
    assert cause in mixed.error("cache", "prune", *flags.split(), status=status)
    assert mixed.files() == before


def test_a_cache_is_emptied_on_request_and_its_damage_kept_aside(tuned):
    with (tuned.folder / CACHE).open("a") as file:
        file.write("<<<<<<< HEAD\n")
    assert "Removed 2 of 2" in tuned.run("cache", "prune", "--keep", TINY, "--allow-empty").stdout
    assert read_cache(tuned) == []
    assert tuned.files()[f"{CACHE}.damaged"] == b"<<<<<<< HEAD\n"
