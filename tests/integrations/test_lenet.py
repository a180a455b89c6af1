"""examples/lenet, built against an installed convtune, against PyTorch. scripts/integrations installs what it needs."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

if "CONVTUNE_PREFIX" not in os.environ:
    pytest.skip("scripts/integrations runs these", allow_module_level=True)
PREFIX = Path(os.environ["CONVTUNE_PREFIX"])


def run(*command, cwd):
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished


def predictions(text):
    """The digits, and the probabilities."""
    rows = np.array([line.split()[1:] for line in text.splitlines()], float)
    return rows[:, 0], rows[:, 1:]


def train(folder):
    # More threads only wait for each other on layers this small.
    python = os.environ.get("CONVTUNE_TORCH_PYTHON", sys.executable)
    run("env", "OMP_NUM_THREADS=2", python, "train.py", "data", cwd=folder)


def build(folder):
    roots = f"-DCONVTUNE_NVIDIA_ROOTS={os.environ.get('CONVTUNE_NVIDIA_ROOTS', '')}"
    settings = ["-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_PREFIX_PATH={PREFIX}", roots]
    run("cmake", "-B", "build", "-G", "Ninja", *settings, cwd=folder)
    run("cmake", "--build", "build", cwd=folder)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return shutil.copytree(PREFIX / "share/convtune/examples/lenet", tmp_path_factory.mktemp("example") / "lenet")


@pytest.fixture(scope="module")
def preparations(example):
    """Training and building, which go on during the tuning."""
    with ThreadPoolExecutor() as pool:
        yield [pool.submit(step, example) for step in (train, build)]


@pytest.fixture(scope="module", params=["cpu", "gpu"], ids=["cpu", "Gpu"])
def device(request, example, preparations):
    """One that the example is ready to run on."""
    flags = ["--dtype", "fp32,fp16", "--device", "0" if request.param == "gpu" else "cpu", "--effort", "quick"]
    command = [PREFIX / "bin/convtune", "tune", "layers.csv", *flags]
    tune = subprocess.run(command, cwd=example, capture_output=True, text=True, check=False)
    for preparation in preparations:
        preparation.result()
    if "no usable GPU" in tune.stderr:
        pytest.skip(tune.stderr.strip())
    assert tune.returncode == 0, tune.stderr
    return request.param


@pytest.mark.parametrize(("dtype", "tolerance"), [("fp32", 1e-5), ("fp16", 1e-2)])
def test_predictions_match_pytorchs(example, device, dtype, tolerance):
    images = sorted((example / "data/images").iterdir())
    ours = run("build/lenet", device, dtype, "convtune-cache.jsonl", "data/weights.bin", *images, cwd=example)
    assert ours.stderr.count("tuned on this problem") == 2, ours.stderr

    digits, probabilities = predictions(ours.stdout)
    their_digits, their_probabilities = predictions((example / "data/pytorch.txt").read_text())
    right = np.sum(digits == [int(image.stem[-1]) for image in images])
    error = np.abs(probabilities - their_probabilities).max()
    print(f"\n{device} {dtype}: {right} of {len(images)} right; probabilities within {error:.2g}")
    np.testing.assert_allclose(probabilities, their_probabilities, rtol=0, atol=tolerance)
    second, first = np.sort(their_probabilities)[:, -2:].T
    assert np.all((digits == their_digits) | (first - second < 2 * tolerance))
    assert right >= 0.95 * len(images)
