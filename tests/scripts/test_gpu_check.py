"""scripts/gpu-check against a stand-in for convtune, which answers every `tune` with the recorded results."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
STAND_IN = """#!{python}
import csv, os, sys
if "doctor" in sys.argv or "tune" in sys.argv:
    print("libraries:" + os.environ["LD_LIBRARY_PATH"])
if "--csv" in sys.argv:
    rows = list(csv.DictReader(open("{recorded}")))
    for row in rows:
        if row["time_us"] and not row["provider"].startswith("cudnn"):
            row["time_us"] = float(row["time_us"]) * {factor}
    with open(sys.argv[sys.argv.index("--csv") + 1], "w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
"""


def gpu_check(folder, *stages, factor=1):
    program = folder / "convtune"
    recorded = ROOT / "results" / "core_fp16_nhwc.csv"
    program.write_text(STAND_IN.format(python=sys.executable, recorded=recorded, factor=factor))
    program.chmod(0o755)
    command = [ROOT / "scripts" / "gpu-check", "--bin", folder, "--out", folder / "out", *stages]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.stderr == ""
    return run, [line for line in run.stdout.splitlines() if line.startswith("FAIL")]


@pytest.mark.parametrize(("factor", "failures"), [(0.1, 0), (10, 9)])
def test_every_class_is_held_to_its_target(tmp_path, factor, failures):
    run, failed = gpu_check(tmp_path, "core", factor=factor)
    speed = [line for line in failed if "asked" in line]
    assert len(speed) == failures, failed
    assert run.returncode == bool(failed)
    with (tmp_path / "out" / "core_fp16_nhwc.csv").open() as file:
        assert {row["stage"] for row in csv.DictReader(file)} == {"final"}


def test_a_second_run_is_compared_with_the_first(tmp_path):
    gpu_check(tmp_path, "core")
    _, failed = gpu_check(tmp_path, "repeat", factor=1.1)
    (message,) = failed
    assert "agree within 3%" in message


def test_the_fused_suite_has_its_epilogue_and_is_not_overwritten_by_the_results(tmp_path):
    _, failed = gpu_check(tmp_path, "fused")
    assert not [line for line in failed if "could not finish" in line]
    with (tmp_path / "out" / "work" / "resnet50_n32_fused.csv").open() as file:
        assert [row["epilogue"] for row in csv.DictReader(file)] == ["bias+residual+relu"] * 23


@pytest.mark.parametrize(("stage", "factor"), [("quick", 1.1), ("exhaustive", 0.9)])
def test_the_efforts_are_held_to_the_recorded_normal_one(tmp_path, stage, factor):
    gpu_check(tmp_path, "core")
    assert gpu_check(tmp_path, stage)[1] == []
    (message,) = gpu_check(tmp_path, stage, factor=factor)[1]
    assert "winners take" in message


def test_only_the_first_run_of_versions_has_the_other_cudnn(tmp_path):
    gpu_check(tmp_path, "versions", "--other-cudnn", "/other/cudnn")
    old, new = ((tmp_path / "out" / "work" / f"{name}_cudnn.log").read_text() for name in ("other", "usual"))
    assert old.startswith("libraries:/other/cudnn:")
    assert new.startswith("libraries:") and "/other/cudnn" not in new


def test_a_stage_that_cannot_finish_fails_and_the_next_still_runs(tmp_path):
    run, failed = gpu_check(tmp_path, "repeat", "tests")
    assert run.returncode == 1
    assert "could not finish" in failed[0]
    assert "test-tuner is there" in failed[-1]


def test_python_tests_that_skip_themselves_fail_their_stage(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    run, failed = gpu_check(tmp_path, "package")
    assert (run.returncode, len(failed)) == (1, 1)
    assert "skipped" in (tmp_path / "out" / "work" / "test_gpu.log").read_text()


@pytest.mark.parametrize(("callers", "before"), [("", ""), ("/other/cudnn", "/other/cudnn:")])
def test_packed_libraries_are_found_after_the_callers(tmp_path, monkeypatch, callers, before):
    monkeypatch.setenv("LD_LIBRARY_PATH", callers)
    (tmp_path / "bin").mkdir()
    run, _ = gpu_check(tmp_path / "bin", "doctor")
    assert f"libraries:{before}{tmp_path / 'lib'}" in run.stdout.splitlines()


@pytest.mark.parametrize(
    ("script", "failure"),
    [
        ("echo 'met: quick'", None),
        ("echo 'met: quick'; echo 'MISSED: small'; exit 1", "small"),
        ("echo 'met: quick'; exit 2", "ends well"),
        ("true", "ends well"),
    ],
)
@pytest.mark.parametrize(("stage", "runs"), [("library", 1), ("bundles", 2)])
def test_a_benchmarks_verdicts_are_the_stages(tmp_path, stage, runs, script, failure):
    (tmp_path / "library-benchmark").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "library-benchmark").chmod(0o755)
    _, failed = gpu_check(tmp_path, stage)
    assert [failure in line for line in failed] == [True] * runs * (failure is not None)


@pytest.mark.parametrize(
    ("stage", "summary", "passes"),
    [
        ("racecheck", "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)", True),
        ("racecheck", "RACECHECK SUMMARY: 2 hazards displayed (0 errors, 2 warnings)", False),
        ("synccheck", "ERROR SUMMARY: 0 errors", True),
        ("synccheck", "ERROR SUMMARY: 10 errors", False),
        ("memcheck", "Target application returned an error", False),
    ],
)
def test_a_sanitizer_must_say_that_it_found_nothing(tmp_path, monkeypatch, stage, summary, passes):
    (tmp_path / "compute-sanitizer").write_text(f"#!/bin/sh\necho '========= {summary}'\n")
    (tmp_path / "compute-sanitizer").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    _, failed = gpu_check(tmp_path, stage)
    assert any(f"{stage} reports" in line for line in failed) != passes
    assert any("ends well" in line for line in failed), "no test ran"
