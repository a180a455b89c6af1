"""Files that the first release wrote, and files that it must refuse whole. Never edit what is in released/."""

import json
import shutil
from pathlib import Path

import pytest
from caches import HEADER, read_cache
from programs import CACHE, CPU, QUICK, TINY, column, rows_of

RELEASED = Path(__file__).parent / "released"
SECOND_HEADER = HEADER.replace("1", "2")
STEPPED = "n1c4h4w4_k4r1s1_fp32_nhwc_pre:affine+silu+up2hw_bias+leakyrelu0.1+residual+stats_yof8_const"


@pytest.fixture
def owner(user, first_tune):
    """Has the release's files, with the cache as if it had been tuned on this processor."""
    shutil.copytree(RELEASED, user.folder, dirs_exist_ok=True)
    here = json.loads((first_tune[0] / CACHE).read_text().splitlines()[1])["environment"]
    there = '"gpu":"cpu: AMD EPYC","multiprocessors":2,'
    device = f'"gpu":{json.dumps(here["gpu"])},"multiprocessors":{here["multiprocessors"]},'
    (user.folder / CACHE).write_text((RELEASED / "cache.jsonl").read_text().replace(there, device))
    return user


def test_its_cache_answers_tune_and_stays_as_it_is(owner):
    before = owner.files()[CACHE]
    run = owner.run("tune", "model.csv", *CPU, "--csv", "again.csv")
    assert "Measured 0 layers" in run.stderr
    assert "warning" not in run.stderr
    assert owner.files()[CACHE] == before
    old, new = ((owner.folder / name).read_text().splitlines()[0] for name in ("results.csv", "again.csv"))
    assert new.startswith(old + ",")
    assert set(column(owner.rows("again.csv"), "format")) == {"1"}


def test_its_cache_merges_and_exports_whole(owner):
    owner.run("cache", "merge", "cache.jsonl", "cache.jsonl", "-o", "merged.jsonl")
    assert owner.files()["merged.jsonl"] == owner.files()["cache.jsonl"]
    exported = json.loads(owner.run("cache", "export", "cache.jsonl").stdout)
    assert exported["version"] == 1
    assert [entry["problem"]["text"] for entry in exported["entries"]] == column(
        read_cache(owner, "cache.jsonl"), "problem"
    )
    rows = rows_of(owner.run("cache", "export", "cache.jsonl", "--format", "csv").stdout)
    kept = ("name", "epilogue", "pass", "provider", "config", "status", "time_us", "roles")
    assert set(column(rows, "name")) == {"stem", "block", "volume"}
    assert set(column(rows, *kept)) <= set(column(owner.rows("results.csv"), *kept))


def test_its_results_are_reported_compared_and_read_as_problems(owner):
    report = owner.run("report", "results.csv", "--html", "report.html")
    assert "Summary of 3 layers (10 calls)" in report.stdout
    assert report.stderr.count("note") + report.stderr.count("warning") == 0
    assert "on 3 problems" in owner.run("compare", "results.csv", "cache.jsonl").stdout
    assert owner.run("shapes", "results.csv").stdout == owner.run("shapes", "model.csv").stdout


def test_files_state_version_2_only_while_they_hold_what_it_could_not_read(owner):
    def header(name=CACHE):
        return (owner.folder / name).read_text().splitlines(keepends=True)[0]

    owner.run("tune", TINY, *QUICK)
    assert header() == HEADER
    before = owner.files()[CACHE]
    owner.run("tune", TINY, STEPPED, *QUICK, "--csv", "new.csv")
    assert header() == SECOND_HEADER
    assert set(column(owner.rows("new.csv"), "name", "format")) == {(TINY, "1"), (STEPPED, "2")}
    assert "Measured 0 layers" in owner.run("tune", "model.csv", "new.csv", *QUICK).stderr
    owner.run("cache", "export", "-o", "new.bundle")
    assert SECOND_HEADER.encode() in owner.files()["new.bundle"]
    owner.run("cache", "prune", "--keep", "model.csv", "--keep", TINY)
    assert owner.files()[CACHE] == before
    assert header(f"{CACHE}.pruned") == SECOND_HEADER
    owner.run("cache", "merge", f"{CACHE}.pruned", "-o", CACHE)
    assert header() == SECOND_HEADER
    assert not list(owner.folder.glob("*.damaged"))
