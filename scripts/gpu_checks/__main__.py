"""Runs everything that needs a GPU, and writes the files for results/.

Build first, with scripts/test build, or with scripts/gpu-pack for another machine. A failed stage does not stop the
others. The stages are:
"""

import argparse
import shutil
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from gpu_checks import cheaper_products, consumers, correctness, passes, pytorch, runtime, speed, unattended, workflows
from gpu_checks.checker import ROOT, Checker

STAGES: dict[str, Callable[[Checker], None]] = {
    stage.__name__: stage
    for stage in (
        correctness.doctor,
        correctness.tests,
        correctness.memcheck,
        correctness.racecheck,
        correctness.synccheck,
        pytorch.reference,
        correctness.errors,
        correctness.gbench,
        speed.core,
        speed.deepbench,
        speed.deepbench16,
        speed.bf16,
        speed.types,
        speed.fused,
        speed.steps,
        speed.odd,
        passes.training,
        passes.generative,
        passes.cliffs,
        passes.narrow,
        passes.slow,
        cheaper_products.eight,
        cheaper_products.resnet8,
        cheaper_products.folded,
        workflows.capture,
        workflows.hard,
        workflows.quick,
        workflows.exhaustive,
        workflows.versions,
        workflows.repeat,
        unattended.limits,
        unattended.resume,
        runtime.library,
        runtime.sizes,
        runtime.bundles,
        consumers.header,
        consumers.lenet,
        pytorch.package,
        pytorch.models,
        pytorch.optimize,
    )
}

NEEDS = """Some stages need more:
  memcheck, racecheck, synccheck  compute-sanitizer
  reference, capture              PyTorch, torchvision and pytest
  package, optimize, models       those, CuPy, onnx, nanobind, Python's headers and a C++ compiler
  models                          timm and diffusers too
  header                          pytest, CMake, Ninja, a C++ compiler, and the headers of CUDA and cuDNN
  lenet                           those, PyTorch and scikit-learn
  quick, exhaustive, repeat       the file that `core` leaves in the same --out
  versions                        --other-cudnn

library, sizes, models and optimize resume the caches that they find in --out's work/: delete them to tune afresh."""


def main() -> int:
    listed = "\n".join(f"  {name:12} {stage.__doc__}" for name, stage in STAGES.items())
    parser = argparse.ArgumentParser(
        "scripts/gpu-check",
        description=f"{__doc__}\n{listed}",
        epilog=NEEDS,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="default: all")
    parser.add_argument("--quick", action="store_true", help="every eighth layer, and fewer random problems")
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin", help="the built programs (build/bin)")
    parser.add_argument("--out", type=Path, default=ROOT / "out" / "gpu-check", help="for the files (out/gpu-check)")
    parser.add_argument("--append", action="store_true", help="add to the gpu-check.txt that is there")
    parser.add_argument(
        "--other-cudnn", type=Path, metavar="FOLDER", help="another version's libraries, for `versions`"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"unknown stage {min(unknown)}: use {', '.join(STAGES)}")
    if not shutil.which(arguments.bin / "convtune"):
        parser.error(f"{arguments.bin} holds no convtune: run scripts/test build first")

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the running program is killed too
    checker = Checker(arguments.bin.resolve(), arguments.out.resolve(), arguments.quick, arguments.other_cudnn)
    if not arguments.append:
        checker.record.unlink(missing_ok=True)
    for name in arguments.stages or STAGES:
        checker.say(f"== {name}{' (quick)' if arguments.quick else ''}")
        started = time.monotonic()
        try:
            STAGES[name](checker)
        except (OSError, LookupError, ValueError, ZeroDivisionError) as error:
            checker.expect(False, f"the stage could not finish: {error!r}")
        checker.say(f"({time.monotonic() - started:.0f} s)\n")
    print(f"{checker.failures} checks failed. The files for results/ are in {checker.out}, and the logs in its work/.")
    return 1 if checker.failures else 0


if __name__ == "__main__":
    sys.exit(main())
