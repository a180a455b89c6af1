"""The stages for gradients, three dimensions, and the layers on which cuDNN is at its worst."""

import scoreboard
from gpu_checks.checker import Checker, write_rows
from gpu_checks.speed import expect_no_layer_under, expect_speedup
from gpu_checks.tuning import own_kernel_caches, score, suite_file, tune, winners

NEAR_THE_LIMIT = ("cliffs.depthwise_nchw", "cliffs.pointwise_odd_plane")
FEW_FILTERS = {"n": "32", "c": "128", "h": "56", "w": "56", "k": "32", "r": "3", "s": "3", "pad": "1"}
ONE_LARGE_FILTER = {
    "name": "one_large_filter",
    "n": "100",
    "c": "1",
    "h": "530",
    "w": "1430",
    "k": "1",
    "r": "30",
    "s": "30",
    "dtype": "tf32",
    "layout": "nchw",
}


def training(check: Checker) -> None:
    """both gradients of 40 layers, in bf16 NHWC, from an empty kernel cache"""
    tuned = tune(check, suite_file(check, "training"), environment=own_kernel_caches(check, "training"))
    layers = score(check, tuned)
    each_s = tuned.run.seconds / len(layers)
    check.expect(each_s <= 2.5, f"a layer takes {each_s:.2f} s to tune, of 2.5 allowed")
    for kind, target in (("strided dgrad", 1.60), ("nhwc dgrad", 1.35), ("wgrad", 1.30)):
        if own := [layer for layer in layers if layer.variant.endswith(kind)]:
            expect_speedup(check, own[0].variant, own, target)
    expect_no_layer_under(check, layers, 0.90)


def generative(check: Checker) -> None:
    """the layers of three decoders and of nnU-Net, by total time"""
    layers = score(check, tune(check, suite_file(check, "generative")))
    for model, target in (("wan", 1.18), ("nnunet", 1.50), ("hunyuan", 1.03)):
        speedup = scoreboard.total_speedup([layer for layer in layers if layer.name.startswith(model)])
        check.expect(speedup >= target, f"{model}: {speedup:.3f} times cuDNN's best, of {target:.2f} asked")
    expect_no_layer_under(check, layers, 0.90)


def cliffs(check: Checker) -> None:
    """shapes from bug reports, on most of which cuDNN takes over four times the limit"""
    for layer in score(check, tune(check, suite_file(check, "cliffs"))):
        expect_speedup(check, layer.name, [layer], 1.0 if layer.name in NEAR_THE_LIMIT else 2.0)


def narrow(check: Checker) -> None:
    """a 3x3 layer with 32 filters, against the measured ceilings"""
    suite = check.work / "narrow.csv"
    write_rows(suite, [FEW_FILTERS])
    tuned = tune(check, suite, record=False)
    ratio = scoreboard.fastest(tuned.rows, cudnn=False) / float(tuned.rows[0]["limit_us"])
    check.expect(ratio <= 2, f"our kernel takes {ratio:.2f} times what the ceilings allow, of 2 allowed")


def slow(check: Checker) -> None:
    """how long each of those and of the hard cases takes to tune from empty caches, at quick effort"""
    suite = check.work / "slow.csv"
    rows = [row for name in ("cliffs", "hard_cases") for row in scoreboard.read_rows(suite_file(check, name))]
    for row in (*rows, ONE_LARGE_FILTER):
        write_rows(suite, [row])
        tuned = tune(
            check,
            suite,
            record=False,
            name=row["name"],
            environment=own_kernel_caches(check, row["name"]),
            effort="quick",
        )
        won = ", ".join(f"{own['provider']} in {own['time_us']} us" for own in winners(tuned.rows).values())
        check.expect(tuned.run.seconds <= 20, f"it takes {tuned.run.seconds:.0f} s, of 20 allowed; the winner is {won}")
