"""Stored times are set far from the real ones, so that no verdict depends on the machine's load."""

import pytest
from caches import GPU_ENTRY, made_stale, read_cache, timed_as, winner_in, write_cache
from programs import CACHE, CPU, QUICK


@pytest.fixture
def entries(tuned):
    return [timed_as(entry, 1e7) for entry in read_cache(tuned)]


def test_good_entries_pass_and_nothing_is_written(tuned, entries):
    write_cache(tuned, [*entries, GPU_ENTRY])
    before = tuned.files()
    run = tuned.run("cache", "check", *CPU)
    assert "Checked 2 entries: 2 ok." in run.stdout
    assert "left out 1 entry of other devices" in run.stderr
    assert tuned.files() == before


def test_a_slower_entry_fails_unless_it_is_tolerated(user):
    user.run("tune", "n1c8h16w16_k8r3s3", *QUICK)
    write_cache(user, [timed_as(read_cache(user)[0], 0.01)])
    assert "1 slower" in user.run("cache", "check", *CPU, status=1).stdout
    user.run("cache", "check", *CPU, "--tolerance", "1e12")


def test_a_stale_entry_and_one_that_cannot_run_fail(tuned, entries):
    winner_in(entries[1])["config"] = "nonsense"
    write_cache(tuned, [made_stale(entries[0], "cpu-direct"), entries[1]])
    text = tuned.run("cache", "check", *CPU, status=1).stdout
    assert "1 stale, 1 failed" in text
    assert "cpu-direct is stale" in text
    assert "nonsense: unsupported" in text


def test_damage_or_nothing_to_check_does_not_pass(tuned, entries):
    write_cache(tuned, [entries[0], {"problem": "lost"}])
    assert f"{CACHE}:3: damaged" in tuned.run("cache", "check", *CPU, status=1).stderr
    write_cache(tuned, [GPU_ENTRY])
    assert "nothing to check" in tuned.error("cache", "check", *CPU, status=1)
