"""The stages that need the Python package. They take it from the checkout, so nothing has to be installed."""

import itertools
import os
import sys
from pathlib import Path

from gpu_checks.checker import ROOT, Checker, Command, Finished


def python_tests(check: Checker, file: str, claim: str, *arguments: str, **environment: str) -> Finished:
    """A skip is a failure. The package's tests compile its extension module into python-native, beside the programs."""
    path = ROOT / "tests" / file
    command: Command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments, path]
    environment |= {"CONVTUNE_BIN": str(check.programs), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = check.run(path.stem, command, 560, **environment)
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


def benchmark(check: Checker, name: str, script: str, flags: list[str], limit_s: float) -> None:
    """Its workers import the package too, so that is put together in one folder, as an installation would be."""
    package = Path(check.scratch.name, "convtune")
    if not package.exists():
        python_tests(check, "python/test_arrays.py", "the extension module builds, and runs NumPy arrays")
        package.mkdir()
        for part in [*(ROOT / "python/convtune").iterdir(), *(check.programs.parent / "python-native").iterdir()]:
            (package / part.name).symlink_to(part)
    command: Command = [sys.executable, ROOT / "scripts" / script, f"--effort={'quick' if check.quick else 'normal'}"]
    folders = os.pathsep.join(filter(None, [check.scratch.name, os.environ.get("PYTHONPATH")]))
    done = check.run(name, [*command, *flags], limit_s, PYTHONPATH=folders)
    check.quote(done, r"^\w+,\w+,[\w+]+,\w+,.*")
    check.expect_verdicts(done, name)


def models(check: Checker) -> None:
    """eleven models at two sizes, on the torch.compile backend and on Inductor alone. It resumes its caches"""
    some = ["--models", "yolo", "hifigan", "--one-size"] if check.quick else []
    benchmark(check, "models", "bench_models.py", [f"--cache={check.work / 'models.jsonl'}", "--verbose", *some], 7200)


def optimize(check: Checker) -> None:
    """ResNet-50, MobileNetV2 and a vocoder, under convtune.torch.optimize. It resumes its cache"""
    cases = [("resnet50", 32)] if check.quick else itertools.product(("resnet50", "mobilenet_v2"), (32, 1))
    for model, batch in (*cases, ("hifigan", 1)):
        flags = [f"--cache={check.work / 'optimize.jsonl'}", f"--models={model}", f"--batches={batch}"]
        benchmark(check, f"{model}_n{batch}", "bench_optimize.py", flags, 560)
