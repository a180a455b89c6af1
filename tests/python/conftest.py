"""Gives the tests the package's native part: the installed one, or else one made for them from the ordinary build."""

import functools
import importlib.util
import itertools
import json
import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest

import convtune

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CONVTUNE_BIN", ROOT / "build" / "bin")).resolve().parent


def cuda_includes(cudart):
    """Those of the build. What scripts/gpu-pack copies has no record of them, and takes those beside the runtime."""
    record = BUILD / "compile_commands.json"
    if not record.exists():
        return [cudart.parents[1] / "include"]
    commands = json.loads(record.read_text())
    words = next(shlex.split(entry["command"]) for entry in commands if "convtune_core" in entry["command"])
    return [folder for flag, folder in itertools.pairwise(words) if flag == "-isystem"]


def build_extension(folder):
    """Compiles it only if a source is newer, and with optimisation, since the benchmark may use it."""
    nanobind = Path(pytest.importorskip("nanobind").__file__).parent
    headers = Path(sysconfig.get_path("include"))
    if not (headers / "Python.h").exists():
        pytest.skip("the extension module needs Python's headers: install python3-dev")
    library = BUILD / "lib/libconvtune.so.1"
    linked = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    cudart, major = re.search(r"=> (.*libcudart\.so\.(\d+))", linked).groups()
    folder.mkdir(exist_ok=True)
    (folder / "cuda-major.txt").write_text(major)
    if not (folder / "bin").exists():
        (folder / "bin").symlink_to(BUILD / "bin")

    extension = folder / f"_native{sysconfig.get_config_var('EXT_SUFFIX')}"
    sources = [*(ROOT / "python/native").iterdir(), *(ROOT / "include/convtune").iterdir()]
    if extension.exists() and all(source.stat().st_mtime < extension.stat().st_mtime for source in sources):
        return
    includes = cuda_includes(Path(cudart))
    includes += [headers, nanobind / "include", nanobind / "ext/robin_map/include", ROOT / "include"]
    command = [
        "c++",
        "-std=c++20",
        "-O2",
        "-fno-strict-aliasing",
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        "-o",
        extension,
    ]
    command += [f"-isystem{folder}" for folder in includes]
    command += [ROOT / "python/native/module.cc", nanobind / "src/nb_combined.cpp", library, cudart]
    subprocess.run([*command, f"-Wl,-rpath,{library.parent}:{Path(cudart).parent}"], check=True)


@pytest.fixture(scope="session")
def native(tmp_path_factory):
    if importlib.util.find_spec("convtune._native") is None:
        folder = BUILD / "python-native"
        build_extension(folder)
        convtune.__path__.append(str(folder))
        importlib.invalidate_caches()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONVTUNE_KERNEL_CACHE", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture
def optimize(native, tmp_path):
    """Forces every layer onto the CPU device, on an empty cache unless it is to tune."""
    import torch

    import convtune.torch

    torch.manual_seed(0)
    torch.compiler.reset()
    cache = tmp_path / "cache.jsonl"
    convtune.tune("n1c1h1w1_k1r1s1", cache, device="cpu", effort="quick", verbose=False)
    return functools.partial(
        convtune.torch.optimize, cache=cache, tune=False, force=True, verbose=False, effort="quick"
    )


@pytest.fixture
def runs(native, monkeypatch):
    """The problems that libconvtune has really run for PyTorch."""
    from convtune.torch import _launch, _ops

    problems, run, repeat = [], _ops._run, _launch.Launch.run
    monkeypatch.setattr(_ops, "_run", lambda plan, *rest: (problems.append(plan.problem), run(plan, *rest))[1])
    monkeypatch.setattr(
        _launch.Launch, "run", lambda self, *rest: (problems.append(self.plan.problem), repeat(self, *rest))[1]
    )
    return problems
