"""The stages that need the Python package. They take it from the checkout, so nothing has to be installed."""

import itertools
import sys

from gpu_checks.checker import ROOT, Checker, Command, Finished

BENCHMARK = """
import runpy, sys
sys.path.insert(0, "python")
import convtune
convtune.__path__.append(sys.argv.pop(1))
runpy.run_path("scripts/bench_models.py", run_name="__main__")
"""


def python_tests(check: Checker, file: str, claim: str, *arguments: str, **environment: str) -> Finished:
    """A skip is a failure. The package's tests compile its extension module into python-native, beside the programs."""
    path = ROOT / "tests" / file
    command: Command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments, path]
    environment |= {"CONVTUNE_BIN": str(check.programs), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = check.run(path.stem, command, 300, **environment)
    check.expect(done.status == 0 and "skipped" not in done.output, claim)
    return done


def reference(check: Checker) -> None:
    """the fp64 reference against PyTorch"""
    python_tests(
        check,
        "bench/test_reference.py",
        "the reference, on the GPU and on the CPU, is within 1e-13 of PyTorch in float64 on 300 random problems",
    )


def package(check: Checker) -> None:
    """the Python package's tests of CUDA graphs, streams, TF32 and CuPy"""
    python_tests(check, "python/test_gpu.py", "the Python package passes its GPU tests")


def models(check: Checker) -> None:
    """ResNet-50 and MobileNetV2 at batches 1 and 32, against PyTorch and torch.compile. It resumes its cache"""
    python_tests(check, "python/test_arrays.py", "the extension module builds, and runs NumPy arrays")
    command: Command = [sys.executable, "-c", BENCHMARK, check.programs.parent / "python-native"]
    flags = [f"--cache={check.work / 'models.jsonl'}", f"--effort={'quick' if check.quick else 'normal'}"]
    cases = [("resnet50", 32)] if check.quick else itertools.product(("resnet50", "mobilenet_v2"), (32, 1))
    for model, batch in cases:
        done = check.run(f"{model}_n{batch}", [*command, *flags, f"--models={model}", f"--batches={batch}"], 560)
        check.quote(done, rf"^(?:model|{model}),.*")
        check.expect_verdicts(done, f"{model}_n{batch}")
