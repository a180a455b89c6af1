"""A C program of API version 2 with today's library: as it was compiled, and compiled again."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LIB = Path(os.environ.get("CONVTUNE_BIN", ROOT / "build/bin")).resolve().parent / "lib"
VERSION2 = ROOT / "tests/runtime/version2"
RESULT = "0 4 16 in 12 bytes"
FIRST_TEXT = "n1c1h1w4_k1r1s2_fp32_nhwc_bias+residual+relu"
NEWER_PARTS = ["tanh", "leakyrelu0.1", "scale", "stats", "relu+residual", "dgrad_residual", "pre:relu", "yof3", "const"]
NEWER_TEXTS = [f"n1c1h2w2_k1r1s1_fp16_nhwc_{part}" for part in NEWER_PARTS]


def lines_from(headers, folder, *arguments):
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{headers}", f"-Wl,-rpath,{LIB}"]
    subprocess.run(["cc", *flags, VERSION2 / "caller.c", LIB / "libconvtune.so.1"], cwd=folder, check=True)
    run = subprocess.run([folder / "a.out", *arguments], stdout=subprocess.PIPE, text=True, check=True)
    return run.stdout.splitlines()


@pytest.mark.parametrize("cache", ["cpu.jsonl", "cpu.bundle", "t4.bundle"])
def test_it_runs_and_is_refused_the_problems_that_it_cannot_know(tmp_path, cache):
    result, *refusals = lines_from(VERSION2, tmp_path, VERSION2 / cache, *NEWER_TEXTS)
    assert result == RESULT
    for text, refusal in zip(NEWER_TEXTS, refusals, strict=True):
        assert refusal.startswith(f"1 {FIRST_TEXT} {text}: ")
        assert "rebuild it" in refusal


def test_it_compiles_against_todays_header_and_then_knows_them(tmp_path):
    lines = lines_from(ROOT / "include", tmp_path, VERSION2 / "cpu.jsonl", *NEWER_TEXTS)
    assert lines == [RESULT, *(f"0 {text} " for text in NEWER_TEXTS)]
