"""The stages that follow a user's job from end to end."""

import os
import sys

import scoreboard
from gpu_checks.checker import Checker, write_rows
from gpu_checks.tuning import core_record, own_kernel_caches, suite_file, time_ratios, tune, winners

TRAINING_STEP = """
import torch, torchvision
model = torchvision.models.resnet50().cuda().half().to(memory_format=torch.channels_last)
images = torch.randn(32, 3, 224, 224).cuda().half().to(memory_format=torch.channels_last)
model(images).float().sum().backward()
torch.cuda.synchronize()
"""


def capture(check: Checker) -> None:
    """capture one training step of torchvision's ResNet-50, and tune it"""
    shapes = check.work / "captured.csv"
    done = check.run(
        "capture", [check.convtune, "capture", "-o", shapes, "--", sys.executable, "-c", TRAINING_STEP], 200
    )
    rows = scoreboard.read_rows(shapes)
    calls = sum(int(row["count"]) for row in rows)
    check.expect(
        (done.status, len(rows), calls) == (0, 68, 158),
        f"capture finds {len(rows)} problems of 68, in {calls} calls of 158",
    )
    if check.quick:
        write_rows(shapes, rows[2::8])
    tune(check, shapes, effort="quick")


def hard(check: Checker) -> None:
    """the hard cases, each to a verified winner"""
    tuned = tune(check, suite_file(check, "hard_cases"), effort="quick")
    for name, row in winners(tuned.rows).items():
        check.say(f"      {name}: {row['provider']} {row['config']}, {row['time_us']} us, {row['verified']}")


def quick(check: Checker) -> None:
    """after `core`, with the same --out: ResNet-50 at quick effort"""
    normal = core_record(check)
    tuned = tune(
        check,
        suite_file(check, "resnet50_n32"),
        record=False,
        environment=own_kernel_caches(check, "quick"),
        effort="quick",
    )
    check.expect(
        tuned.run.seconds <= 15, f"from an empty kernel cache it takes {tuned.run.seconds:.1f} s, of 15 allowed"
    )
    loss = scoreboard.geomean(time_ratios(tuned.rows, normal))
    check.expect(loss <= 1.05, f"its winners take {loss:.3f} of the time of normal effort's, of 1.05 allowed")


def exhaustive(check: Checker) -> None:
    """after `core`, with the same --out: our kernels at exhaustive effort, on every eighth layer"""
    normal = core_record(check)
    sample = check.work / "core_sample.csv"
    write_rows(sample, scoreboard.read_rows(suite_file(check, "core"))[5::8])
    tuned = tune(check, sample, record=False, in_house=True, effort="exhaustive")
    loss = 1 / scoreboard.geomean(time_ratios(tuned.rows, normal))
    check.expect(loss <= 1.02, f"normal effort's winners take {loss:.3f} of exhaustive effort's time, of 1.02 allowed")


def versions(check: Checker) -> None:
    """cuDNN on ResNet-50, against the version in --other-cudnn: `compare`, and `cache check` of a stale cache"""
    if check.other_cudnn is None:
        check.expect(False, "SKIPPED: no --other-cudnn is given")
        return
    suite = suite_file(check, "resnet50_n32")
    other_first = {"LD_LIBRARY_PATH": f"{check.other_cudnn}{os.pathsep}{check.environment['LD_LIBRARY_PATH']}"}
    old, new = (
        tune(check, suite, record=False, name=name, environment=environment, providers="cudnn", effort="quick")
        for name, environment in (("other_cudnn", other_first), ("usual_cudnn", {}))
    )
    check.expect(old.rows[0]["cudnn"] != new.rows[0]["cudnn"], f"cuDNN {old.rows[0]['cudnn']}, {new.rows[0]['cudnn']}")
    done = check.run("compare", [check.convtune, "compare", old.finalists, new.finalists], 60)
    check.say("\n" + done.output.replace(f"{old.finalists.parent}/", ""))
    check.expect(done.status == 0, "compare matches the two runs")
    done = check.run("stale", [check.convtune, "cache", "check", old.cache], 60)
    check.expect(done.status == 1 and "stale" in done.output, "cache check finds the other version's cache stale")


def repeat(check: Checker) -> None:
    """after `core`, with the same --out: tune it again into an empty cache, and once more into that cache"""
    first = core_record(check)
    second = tune(
        check,
        suite_file(check, "core"),
        record=False,
        name="core_repeated",
        environment=own_kernel_caches(check, "core"),
    )
    ratios = time_ratios(second.rows, first)
    agreeing = sum(abs(ratio - 1) <= 0.03 for ratio in ratios)
    check.expect(
        agreeing >= 0.95 * len(ratios),
        f"{agreeing} of {len(ratios)} winners' times agree within 3%, of 95% asked; "
        f"the ratios run from {min(ratios):.3f} to {max(ratios):.3f}",
    )
    results = check.work / "retuned.csv"
    done = check.run("retuned", [*second.command, "--retune", "--csv", results], 300, **second.environment)
    before, after = (
        {name: (row["provider"], row["config"]) for name, row in winners(rows).items()}
        for rows in (second.rows, scoreboard.read_rows(results))
    )
    changed = sum(after[name] != choice for name, choice in before.items())
    check.expect(
        done.status == 0 and changed <= 0.05 * len(before),
        f"tuning again changes {changed} of {len(before)} choices, of 5% allowed",
    )
