"""libconvtune's figures, and its outputs, from bundles."""

from pathlib import Path

import scoreboard
from gpu_checks.checker import Checker, write_rows
from gpu_checks.tuning import Tuned, fused_suite, suite_file, tune


def bundle_of(check: Checker, tuned: Tuned) -> Path:
    bundle = tuned.cache.with_suffix(".bundle")
    done = check.run(f"{bundle.stem}_bundle", [check.convtune, "cache", "export", tuned.cache, "-o", bundle], 120)
    check.expect(done.status == 0, "the cache is exported as a bundle")
    return bundle


def benchmark(check: Checker, name: str, suite: Path, *arguments: Path | str) -> None:
    check.expect_verdicts(check.run(name, [check.programs / "library-benchmark", "0", suite, *arguments], 300), name)


def library(check: Checker) -> None:
    """ResNet-50 from a bundle: start, host time, outputs and untuned batches. It resumes the caches in work/"""
    suite = suite_file(check, "resnet50_n32")
    bundles = [
        bundle_of(check, tune(check, suite, record=False, resume=True, name=name, batch=batches))
        for name, batches in (("library_tuned", "1,8,32,128"), ("library_direct", "3,20,48,100"))
    ]
    benchmark(check, "library", suite, *bundles)


def sizes(check: Checker) -> None:
    """ResNet-50 and HiFi-GAN's forward layers, tuned at one size, at three others. It resumes the caches in work/"""
    vocoder = check.work / "hifigan_forward.csv"
    write_rows(vocoder, [row for row in scoreboard.read_rows(suite_file(check, "hifigan")) if row["pass"] == "fwd"])
    # A share of the size stays right for a part of a suite, which may lack the largest image.
    images = "85.7%,114%,140%" if check.quick else "192,256,288x352"
    for suite, others in ((suite_file(check, "resnet50_n32"), images), (vocoder, "60%,93%,170%")):
        tuned = tune(check, suite, record=False, resume=True, name=f"{suite.stem}_one_size")
        direct = tune(check, suite, record=False, resume=True, name=f"{suite.stem}_other_sizes", size=others)
        benchmark(check, f"{suite.stem}_sizes", suite, bundle_of(check, tuned), bundle_of(check, direct), others)


def bundles(check: Checker) -> None:
    """host time and outputs of our kernels from a bundle, on the core suite and on fused ResNet-50"""
    for suite in (suite_file(check, "core"), fused_suite(check)):
        name = f"bundled_{suite.stem}"
        tuned = tune(check, suite, record=False, in_house=True, name=name, effort="quick")
        benchmark(check, f"{name}_runs", suite, bundle_of(check, tuned))
