"""The stages for fp8, int8 and folded upsampling."""

import math
from collections import defaultdict

import scoreboard
from gpu_checks.checker import ROOT, Checker, Row, write_rows
from gpu_checks.correctness import GPU_TEST_FOLDERS, run_gpu_tests
from gpu_checks.tuning import suite_file, tune

UPSAMPLED = ("sdvae.03", "sdvae.04", "wan.03", "wan.04")
Times = dict[str, float]  # by the layer's name, and infinite where there is no valid plan


def is_wide(layer: Row) -> bool:
    is_3x3 = layer["r"] == layer["s"] == "3"
    return layer["pass"] == "fwd" and is_3x3 and min(int(layer["c"]), int(layer["k"])) >= 128


def measure(check: Checker, name: str, layers: list[Row], *options: str) -> list[Row]:
    suite = check.work / f"{name}.csv"
    write_rows(suite, layers)
    return tune(check, suite, *options, verb="bench").rows


def best_times(layers: list[Row], results: list[Row], *, cudnn: bool, column: str = "time_us") -> Times:
    """Of all the calls of each layer."""
    by_name = defaultdict(list)
    for row in results:
        by_name[row["name"]].append(row)
    return {x["name"]: int(x["count"]) * scoreboard.fastest(by_name[x["name"]], cudnn, column) for x in layers}


def speedup_over(check: Checker, what: str, theirs: Times, ours: Times, *, by_total: bool) -> float | None:
    """Over the layers for which cuDNN has a plan; None if there is none. One that we lack makes it 0."""
    names = [name for name, time_us in theirs.items() if math.isfinite(time_us)]
    if lacking := [name for name in theirs if name not in names]:
        check.say(f"      {what}: cuDNN has no plan for {len(lacking)} of {len(theirs)} layers: {', '.join(lacking)}")
    if not names:
        return None
    if by_total:
        return sum(theirs[name] for name in names) / sum(ours[name] for name in names)
    return scoreboard.geomean([theirs[name] / ours[name] for name in names])


def expect_over(check: Checker, what: str, theirs: Times, ours: Times, target: float, *, by_total: bool) -> None:
    if (speedup := speedup_over(check, what, theirs, ours, by_total=by_total)) is None:
        check.expect(False, f"{what}: there is nothing to compare with")
    else:
        check.expect(speedup >= target, f"{what}: {speedup:.3f} times as fast, of {target:.2f} asked")


def wide_layers(check: Checker) -> None:
    layers = list(filter(is_wide, scoreboard.read_rows(suite_file(check, "generative"))))
    sixteen = measure(check, "generative_wide_16", layers, "--providers=cudnn", "--sustained=2s")
    fp8 = measure(check, "generative_wide_fp8", [layer | {"dtype": "fp8"} for layer in layers], "--sustained=2s")
    ours = best_times(layers, fp8, cudnn=False)
    what = "wide layers in fp8, against cuDNN's best in"
    expect_over(check, f"{what} 16 bits", best_times(layers, sixteen, cudnn=True), ours, 1.60, by_total=True)
    expect_over(check, f"{what} fp8", best_times(layers, fp8, cudnn=True), ours, 1.00, by_total=True)

    what += " 16 bits, under 2 s of continuous load"
    theirs = best_times(layers, sixteen, cudnn=True, column="sustained_us")
    ours = best_times(layers, fp8, cudnn=False, column="sustained_us")
    speedup = speedup_over(check, what, theirs, ours, by_total=True)
    check.expect(bool(speedup), f"{what}: {speedup or 0:.3f} times as fast, with no target")


def resnet(check: Checker, dtype: str) -> None:
    layers = [
        layer | {"name": f"{layer['name']} n={batch}", "n": batch, "dtype": dtype, "epilogue": "bias+relu"}
        for batch in ("1", "32")
        for layer in scoreboard.read_rows(suite_file(check, "resnet50_n32"))
    ]
    results = measure(check, f"resnet50_{dtype}", layers)
    theirs, ours = (best_times(layers, results, cudnn=cudnn) for cudnn in (True, False))
    expect_over(check, f"ResNet-50 in {dtype}, against cuDNN's best", theirs, ours, 1.25, by_total=False)


def eight(check: Checker) -> None:
    """the 8-bit tests, and the wide layers of `generative` in fp8, also under load"""
    lacking = run_gpu_tests(check, "*Gpu*EightBit*")
    check.expect(len(lacking) < len(GPU_TEST_FOLDERS), "the test programs have 8-bit tests")
    wide_layers(check)


def resnet8(check: Checker) -> None:
    """ResNet-50 at batches 1 and 32, in int8 and fp8"""
    for dtype in ("int8", "fp8"):
        resnet(check, dtype)


def folded(check: Checker) -> None:
    """four layers of two decoders from their half-size inputs, against upsampling and then cuDNN"""
    suite = scoreboard.read_rows(ROOT / "configs" / "suites" / "generative.csv")
    layers = [layer | {"prologue": "up2hw"} for layer in suite if layer["name"] in UPSAMPLED]
    results = measure(check, "generative_folded", layers)
    theirs, ours = (best_times(layers, results, cudnn=cudnn) for cudnn in (True, False))
    for name in UPSAMPLED:
        expect_over(check, f"{name}, against cuDNN's best", {name: theirs[name]}, ours, 2.00, by_total=True)
