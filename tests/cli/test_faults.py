"""A run beside a full disk, another run, or another user's files."""

import os
import resource
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from caches import read_cache
from programs import BIN, CACHE, ENDLESS, OTHER, QUICK, TINY, User, winners

NOBODY = 65534


def test_lost_messages_change_nothing_else(user):
    with Path("/dev/full").open("w") as full:
        user.run("shapes", "nosuch", status=2, stderr=full)
        assert "Summary of 2 layers" in user.run("tune", TINY, OTHER, *QUICK, stderr=full).stdout
    user.run("bench", TINY, OTHER, *QUICK, "--csv", "results.csv", preexec_fn=lambda: os.close(2))
    assert len(winners(user.rows("results.csv"))) == 2
    assert "Measured" not in (user.folder / "results.csv").read_text()


def test_a_closed_pipe_for_messages_changes_nothing_else(user):
    reading, writing = os.pipe()
    os.close(reading)
    assert "Summary of 2 layers" in user.run("tune", TINY, OTHER, *QUICK, stderr=writing).stdout
    os.close(writing)


def test_a_run_writes_its_files_before_it_reports_its_lost_output(user):
    files = ("--csv", "results.csv", "--html", "report.html")
    with Path("/dev/full").open("w") as full:
        run = user.run("tune", TINY, OTHER, *QUICK, *files, status=3, stdout=full)
    assert "standard output: cannot write" in run.stderr
    assert len(winners(user.rows("results.csv"))) == len(read_cache(user)) == 2
    assert OTHER in (user.folder / "report.html").read_text()


def test_a_closed_output_harms_no_measurement(user):
    run = user.run("bench", TINY, OTHER, *QUICK, "--csv", "results.csv", status=2, preexec_fn=lambda: os.close(1))
    assert "standard output: cannot write" in run.stderr
    assert len(winners(user.rows("results.csv"))) == 2


def test_a_second_run_may_not_write_the_same_results(user):
    results = user.folder / "results.csv"
    with user.start("bench", TINY, ENDLESS, *QUICK, "--csv", results) as first:
        try:
            while not (results.exists() and "winner" in results.read_text()):
                assert first.poll() is None
                time.sleep(0.02)
            assert "another run is writing it" in user.error("bench", OTHER, *QUICK, "--csv", results, status=2)
        finally:
            first.kill()
    assert [row["name"] for row in winners(user.rows(results))] == [TINY]
    user.run("bench", OTHER, *QUICK, "--csv", results)
    assert [row["name"] for row in winners(user.rows(results))] == [OTHER]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
def test_a_cache_that_cannot_be_replaced_is_left_unsorted(kernel_cache):
    if not all(folder.stat().st_mode & 1 for folder in BIN.parents):
        pytest.skip("another user cannot reach the programs")
    user = User(Path(tempfile.mkdtemp()), kernel_cache)  # pytest's own folders are closed to others
    try:
        user.run("tune", OTHER, *QUICK)
        user.folder.chmod(0o1777)
        (user.folder / CACHE).chmod(0o666)
        run = user.run("tune", TINY, *QUICK, "--html", "report.html", user=NOBODY)
        assert "left unsorted" in run.stderr
        assert "Summary of 1 layer" in run.stdout
        assert (user.folder / "report.html").exists()
        assert [entry["problem"] for entry in read_cache(user)] == [OTHER, TINY]

        newer = f"{TINY}_const", f"{OTHER}_const"  # which need the next format
        assert "left unsorted" in user.run("tune", *newer, *QUICK, user=NOBODY).stderr
        assert user.run("cache", "list", CACHE).stdout.count("_const") == 2
        assert (user.folder / CACHE).read_text().count("convtune-cache") == 2
        assert "not permitted" in user.error("cache", "prune", "--keep", TINY, status=2, user=NOBODY)
        assert not (user.folder / f"{CACHE}.pruned").exists()
        (user.folder / "theirs.html").touch()
        (user.folder / "theirs.html").chmod(0o666)
        assert "not permitted" in user.error("bench", TINY, *QUICK, "--html", "theirs.html", status=2, user=NOBODY)
    finally:
        shutil.rmtree(user.folder)


def test_a_huge_file_that_is_no_cache_is_refused_by_its_start(user):
    with (user.folder / "weights").open("w") as file:
        file.truncate(64 << 30)  # sparse, and beyond the limit below

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (32 << 30, 32 << 30))

    assert "not a convtune cache" in user.error("cache", "list", "weights", status=2, preexec_fn=limit_memory)
