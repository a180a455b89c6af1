import csv
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "scoreboard.py"
DENSE = {"name": "dense", "n": 32, "c": 64, "h": 56, "w": 56, "k": 64, "r": 3, "s": 3}
POINTWISE = {**DENSE, "name": "pointwise", "r": 1, "s": 1}


def result(layer, provider, time_us, **changes):
    variant = {"dtype": "fp16", "layout": "nhwc", "pass": "fwd", "epilogue": "none", "l2": "cold"}
    outcome = {"provider": provider, "time_us": time_us, "status": "ok", "stage": "final", "gpu": "NVIDIA H100"}
    return {**layer, **variant, **outcome, **changes}


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def score(tmp_path, rows, *options):
    command = [sys.executable, SCRIPT, write_csv(tmp_path / "results.csv", rows), *options]
    return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)


def figures(run, kind):
    """Layers, speed-up, layers won, cuDNN over its baseline, and the worst speed-up with its layer."""
    return next(line.split()[3:] for line in run.stdout.splitlines() if line.split()[2] == kind)


def test_speedup_is_the_geometric_mean_over_layers(tmp_path):
    rows = [result(DENSE, "cudnn-graph", 80), result(DENSE, "cudnn-legacy", 90), result(DENSE, "hopper", 10)]
    rows += [result(POINTWISE, "cudnn-graph", 10), result(POINTWISE, "tiled", 20)]
    run = score(tmp_path, rows)
    assert run.returncode == 0
    assert figures(run, "dense") == ["1", "8.00", "1", "-", "8.00", "dense"]
    assert figures(run, "all") == ["2", "2.00", "1", "-", "0.50", "pointwise"]


def test_only_our_verified_finalists_count(tmp_path):
    rows = [result(DENSE, "cudnn-graph", 30), result(DENSE, "tiled", 20), result(DENSE, "im2col", 1)]
    rows += [result(DENSE, "hopper", 1, status="wrong"), result(DENSE, "hopper", 1, stage="screen")]
    assert figures(score(tmp_path, rows), "all")[1] == "1.50"


def test_relaid_cudnn_is_neither_ours_nor_the_yardstick(tmp_path):
    rows = [result(DENSE, "cudnn-graph", 40), result(DENSE, "cudnn-relaid", 10), result(DENSE, "tiled", 20)]
    rows += [result(POINTWISE, "cudnn-graph", 40), result(POINTWISE, "tiled", 20)]
    run = score(tmp_path, rows)
    assert run.stdout.split()[:4] == ["layers", "speed-up", "+relaid", "won"]
    assert figures(run, "dense")[:4] == ["1", "2.00", "0.50", "1"]
    assert figures(run, "all")[:4] == ["2", "2.00", "1.00", "2"]


def test_steps_and_slices_keep_layers_apart(tmp_path):
    plain = {**DENSE, "prologue": "none", "y_channels": "", "constant_filter": "false"}
    changes = [{}, {"prologue": "silu"}, {"y_channels": 96}, {"y_channels": 128}, {"constant_filter": "true"}]
    lines = score(tmp_path, [result(plain | change, "cudnn-graph", 10) for change in changes]).stdout.splitlines()
    classes = [line.partition(" all ") for line in lines if " all " in line]
    assert {variant.strip(): rest.split()[0] for variant, _, rest in classes} == {
        "fp16 nhwc": "1",
        "fp16 nhwc const": "1",
        "fp16 nhwc pre:silu": "1",
        "fp16 nhwc y-slice": "2",
    }


def test_cudnn_is_held_to_the_recorded_baseline_on_an_h100_alone(tmp_path):
    layer = {**POINTWISE, "name": "resnet50_n1.01"}  # recorded at 3.16 us
    assert figures(score(tmp_path, [result(layer, "cudnn-graph", 6.32)]), "all")[3] == "2.00"
    assert figures(score(tmp_path, [result(layer, "cudnn-graph", 6.32, gpu="NVIDIA A100")]), "all")[3] == "-"


def test_a_layer_of_the_suite_that_was_not_measured_fails(tmp_path):
    suite = write_csv(tmp_path / "suite.csv", [DENSE, POINTWISE])
    run = score(tmp_path, [result(DENSE, "cudnn-graph", 10)], "--suite", suite)
    assert run.returncode == 1
    assert "1 layers are missing, first pointwise fp16 nhwc" in run.stdout


def test_passes_and_ranks_are_classes_of_their_own(tmp_path):
    flat = {**DENSE, "d": 1, "t": 1, "stride_h": 1}
    layers = [
        (flat, "fwd"),
        (flat | {"d": 8, "t": 3}, "fwd"),
        (flat | {"h": 1, "r": 1}, "wgrad"),
        (flat, "dgrad"),
        (flat | {"stride_h": 2}, "dgrad"),
    ]
    rows = [
        result(layer, provider, 10, **{"pass": own}) for layer, own in layers for provider in ("cudnn-graph", "tiled")
    ]
    lines = score(tmp_path, rows).stdout.splitlines()
    classes = {line.partition(" all ")[0].removeprefix("fp16 nhwc").strip() for line in lines if " all " in line}
    assert classes == {"", "3-D", "1-D wgrad", "dgrad", "strided dgrad"}


def test_a_suite_that_states_its_passes_needs_each_of_them(tmp_path):
    suite = write_csv(
        tmp_path / "suite.csv", [DENSE | {"pass": "dgrad"}, DENSE | {"pass": "wgrad"}, POINTWISE | {"pass": "fwd"}]
    )
    layers = [(DENSE, "dgrad"), (POINTWISE, "fwd"), (DENSE, "wgrad")]
    rows = [result(layer, "cudnn-graph", 10, **{"pass": own}) for layer, own in layers]
    assert score(tmp_path, rows, "--suite", suite).returncode == 0
    assert "1 layers are missing, first dense wgrad" in score(tmp_path, rows[:2], "--suite", suite).stdout


def test_an_output_type_is_a_class_of_its_own_that_a_suite_can_ask_for(tmp_path):
    rows = [
        result(DENSE, provider, time_us, dtype="fp8", output_dtype=output)
        for output, ours_us in (("", 10), ("bf16", 20))
        for provider, time_us in (("cudnn-graph", 40), ("hopper", ours_us))
    ]
    suite = write_csv(tmp_path / "suite.csv", [DENSE | {"dtype": "fp8", "output_dtype": "bf16"}])
    run = score(tmp_path, rows, "--suite", suite)
    lines = [line.partition(" all ") for line in run.stdout.splitlines() if " all " in line]
    speedups = {variant.strip(): rest.split()[1] for variant, _, rest in lines}
    assert (run.returncode, speedups) == (0, {"fp8 nhwc": "4.00", "fp8 nhwc out:bf16": "2.00"})
    assert "first dense fp8 out:bf16" in score(tmp_path, rows[:2], "--suite", suite).stdout
