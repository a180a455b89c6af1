"""The stage `eight`, with the real convtune on the CPU device behind a stand-in that plays the GPU's providers."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("CONVTUNE_BIN", ROOT / "build" / "bin")).resolve()
# It shrinks the layers, and gives each winner's row to cuDNN and to `hopper`, with made-up times.
STAND_IN = """#!{python}
import csv, subprocess, sys

def write(path, rows):
    with open(path, "w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)

verb, suite, *flags, results = sys.argv[1:]
layers = list(csv.DictReader(open(suite)))
write(results + ".in", [x | dict(n=1, c=2, k=1 + i, d=x.get("t", 1), h=7, w=7) for i, x in enumerate(layers)])
flags = [flag.replace("=2s", "=1ms").replace("=cudnn", "=cpu") for flag in flags]
subprocess.run(["{convtune}", verb, results + ".in", "--device=cpu", "--effort=quick", *flags, results], check=True)
rows = []
for row in csv.DictReader(open(results)):
    if "winner" not in row["roles"]:
        continue
    times = {times}[row["dtype"].replace("bf", "fp")]
    for provider, time_us in zip(["cudnn-graph", "hopper"], times):
        if time_us and (provider, row["dtype"], row["name"]) != ("cudnn-graph", "fp8", "wan.02"):
            loaded_us = row["sustained_us"] and time_us + 10
            rows.append(row | dict(provider=provider, time_us=time_us, sustained_us=loaded_us))
write(results, rows)
"""
GOOGLE_TEST = """#!/bin/sh
case "$*" in
  *EightBit*list_tests) printf 'GpuEightBits.\\n  AreExact\\n' ;;
  *) echo '{"testsuites": [{"testsuite": [{"classname": "GpuEightBits", "name": "AreExact",
       "result": "COMPLETED"}]}]}' >"${2#*json:}" ;;
esac
"""


def rehearse(folder, times, programs):
    convtune = STAND_IN.format(python=sys.executable, convtune=BIN / "convtune", times=times)
    for name, text in {"convtune": convtune, **programs}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    command = [ROOT / "scripts" / "gpu-check", "--quick", "--bin", folder, "--out", folder / "out", "eight", "resnet8"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.stderr == ""
    return run.stdout, [line for line in run.stdout.splitlines() if line.startswith("FAIL")]


def test_each_figure_is_reported_and_a_layer_that_cudnn_lacks_is_named(tmp_path):
    times = {"fp16": (20, None), "fp8": (13, 10), "int8": (14, 10)}
    output, failed = rehearse(tmp_path, times, {"test-providers": GOOGLE_TEST})
    assert failed == []
    for part in [
        "pass  GpuEightBits.AreExact",
        "in 16 bits: 2.000 times as fast, of 1.60 asked",
        "in fp8: cuDNN has no plan for 1 of 3 layers: wan.02",
        "in fp8: 1.300 times as fast, of 1.00 asked",
        "continuous load: 1.500 times as fast",
        "ResNet-50 in int8, against cuDNN's best: 1.400 times as fast, of 1.25 asked",
        "ResNet-50 in fp8, against cuDNN's best: 1.300 times",
    ]:
        assert part in output


def test_a_missed_target_fails_and_so_does_what_could_not_be_measured(tmp_path):
    _, failed = rehearse(tmp_path, {"fp16": (15, None), "fp8": (None, 10), "int8": (14, None)}, {})
    causes = ["have 8-bit tests", "16 bits: 1.500", "fp8: there is nothing", "best: 0.000", "there is nothing"]
    assert len(failed) == len(causes), failed
    assert all(cause in line for cause, line in zip(causes, failed, strict=True)), failed
