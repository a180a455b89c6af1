"""The stages that hold our kernels to their targets over cuDNN's best."""

import scoreboard
from gpu_checks.checker import Checker, write_rows
from gpu_checks.tuning import fused_suite, own_kernel_caches, score, suite_file, time_ratios, tune, winners

CORE_TARGETS = {
    "small+pointwise+dense": 1.10,
    "small": 1.60,
    "pointwise": 1.15,
    "dense": 1.15,
    "thin": 2.20,
    "depthwise": 1.50,
    "grouped": 1.50,
    "all": 1.35,
}


def expect_speedup(check: Checker, what: str, layers: list[scoreboard.Layer], target: float) -> None:
    speedup = scoreboard.geomean([layer.speedup for layer in layers])
    check.expect(speedup >= target, f"{what}: {speedup:.3f} times cuDNN's best, of {target:.2f} asked")
    if drift := scoreboard.geomean([layer.cudnn_us / layer.baseline_us for layer in layers if layer.baseline_us]):
        check.expect(drift <= 1.05, f"cuDNN's best takes {drift:.3f} of the baseline's time there, of 1.05 allowed")


def expect_no_layer_under(check: Checker, layers: list[scoreboard.Layer], least: float) -> None:
    worst = min(layers, key=lambda layer: layer.speedup)
    check.expect(worst.speedup >= least, f"the worst layer, {worst.name}: {worst.speedup:.2f}, of {least:.2f} asked")


def core(check: Checker) -> None:
    """tune the core suite in fp16 NHWC from an empty kernel cache, twice; the scoreboard and roofline"""
    tuned = tune(
        check, suite_file(check, "core"), environment=own_kernel_caches(check, "core"), dtype="fp16", layout="nhwc"
    )
    first = tuned.run
    check.expect(first.seconds <= 240, f"from an empty kernel cache it takes {first.seconds:.0f} s, of 240 allowed")
    check.expect(first.peak_gb <= 8, f"its processes' peak memory adds up to {first.peak_gb:.2f} GB, of 8 allowed")
    again = check.run("core-again", tuned.command, 60)
    check.expect(
        again.status == 0 and again.seconds < 2, f"with the full cache it takes {again.seconds:.2f} s, of 2 allowed"
    )

    report = check.run("report", [check.convtune, "report", tuned.finalists, "--svg", check.out / "roofline.svg"], 60)
    check.say("\n" + report.output.replace(str(check.out) + "/", ""))
    plain = check.work / "core-plain.csv"
    write_rows(
        plain, [row for row in tuned.rows if row["provider"].startswith("cudnn") or row["dependent_launch"] != "true"]
    )
    score(check, tuned, "Without our kernels' dependent launch:", plain)
    layers = score(check, tuned)
    check.expect(all(layer.speedup > 0 for layer in layers), "every layer has an ok kernel of ours")
    for (_, kind), group in scoreboard.by_class(layers).items():
        expect_speedup(check, kind, group, CORE_TARGETS[kind])
    expect_no_layer_under(check, layers, 0.90)
    if not any(layer.baseline_us for layer in layers):
        check.say("      cuDNN was not compared with its baseline, which holds only for the H100")


def deepbench(check: Checker) -> None:
    """tune DeepBench training in fp32 NCHW"""
    tuned = tune(check, suite_file(check, "deepbench_training"), dtype="fp32", layout="nchw")
    for numerics in ("winograd", "fft"):
        own = [row for row in tuned.rows if row["numerics"] == numerics]
        ran, verified, won = (
            len({scoreboard.shape_of(row) for row in own if holds(row)})
            for holds in (lambda r: r["time_us"], lambda r: r["status"] == "ok", lambda r: "winner" in r["roles"])
        )
        check.expect(verified > 0, f"{numerics} runs on {ran} layers, is verified on {verified} and wins {won}")
    score(check, tuned)


def scored(check: Checker, suite: str, dtype: str, layout: str) -> list[scoreboard.Layer]:
    return score(check, tune(check, suite_file(check, suite), dtype=dtype, layout=layout))


def deepbench16(check: Checker) -> None:
    """the same suite in fp16 NHWC"""
    expect_speedup(check, "fp16 nhwc", scored(check, "deepbench_training", dtype="fp16", layout="nhwc"), 1.30)


def bf16(check: Checker) -> None:
    """our kernels on ResNet-50, in bf16 against fp16"""
    suite = suite_file(check, "resnet50_n32")
    brain, half = (tune(check, suite, record=False, in_house=True, dtype=dtype).rows for dtype in ("bf16", "fp16"))
    ratio = scoreboard.geomean(time_ratios(brain, half))
    check.expect(ratio <= 1.03, f"bf16 takes {ratio:.3f} of fp16's time, of 1.03 allowed")


def types(check: Checker) -> None:
    """ResNet-50 in fp16 NCHW, in tf32 in both layouts, and in fp32 NCHW"""
    for dtype, layout, target in (
        ("fp16", "nchw", 1.40),
        ("tf32", "nchw", 1.25),
        ("tf32", "nhwc", 1.10),
        ("fp32", "nchw", 1.00),
    ):
        expect_speedup(check, f"{dtype} {layout}", scored(check, "resnet50_n32", dtype=dtype, layout=layout), target)


def fused(check: Checker) -> None:
    """ResNet-50 in fp16 NHWC with bias, residual and ReLU"""
    expect_speedup(check, "fused", score(check, tune(check, fused_suite(check))), 1.15)


def steps(check: Checker) -> None:
    """what each step costs our kernels on ResNet-50 in fp16 NHWC"""
    relu, residual = "bias+relu", "bias+residual+relu"
    costs = (
        ("bias+leakyrelu0.1", relu, 1.03),
        ("bias+silu+residual", residual, 1.03),
        ("slice", relu, 1.03),
        ("bias+relu+stats", relu, 1.10),
    )
    layers = scoreboard.read_rows(suite_file(check, "resnet50_n32"))
    suite = check.work / "resnet50_n32_steps.csv"
    variants = [
        layer
        | {
            "name": f"{layer['name']} {step}",
            "epilogue": relu if step == "slice" else step,
            "y_channels": str(2 * int(layer["k"])) if step == "slice" else "",
        }
        for layer in layers
        for step in (relu, residual, *(step for step, _, _ in costs))
    ]
    write_rows(suite, variants)
    tuned = tune(check, suite, name=suite.stem, providers="hopper,stem")  # no other family wins any of them
    times = {name: float(row["time_us"]) for name, row in winners(tuned.rows).items()}
    for step, base, most in costs:
        ratios = {row["name"]: times[f"{row['name']} {step}"] / times[f"{row['name']} {base}"] for row in layers}
        mean, worst = scoreboard.geomean(list(ratios.values())), max(ratios, key=lambda name: ratios[name])
        claim = f"{step} takes {mean:.3f} of the time of {base}, of {most:.2f} allowed"
        check.expect(mean <= most, f"{claim}; the worst layer, {worst}: {ratios[worst]:.2f}")


def odd(check: Checker) -> None:
    """odd channel counts, filters and batches, in fp16 NHWC"""
    expect_no_layer_under(check, scored(check, "odd_shapes", dtype="fp16", layout="nhwc"), 0.80)
