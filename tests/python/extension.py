"""Compiles the package's extension module against the ordinary build."""

import fcntl
import itertools
import json
import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CONVTUNE_BIN", ROOT / "build" / "bin")).resolve().parent
LIBRARY = BUILD / "lib/libconvtune.so.1"


def linked_cudart():
    """Its path, and its major release."""
    linked = subprocess.run(["ldd", LIBRARY], capture_output=True, text=True, check=True).stdout
    path, major = re.search(r"=> (.*libcudart\.so\.(\d+))", linked).groups()
    return Path(path), major


def cuda_includes(cudart):
    """Those of the build. What scripts/gpu-pack copies has no record of them, and takes those beside the runtime."""
    record = BUILD / "compile_commands.json"
    if not record.exists():
        return [cudart.parents[1] / "include"]
    commands = json.loads(record.read_text())
    words = next(shlex.split(entry["command"]) for entry in commands if "convtune_core" in entry["command"])
    return [folder for flag, folder in itertools.pairwise(words) if flag == "-isystem"]


def build_extension(folder):
    """Two runs of pytest may ask at once."""
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        compile_extension(folder)


def compile_extension(folder):
    """Compiles it only if a source is newer, and with optimisation, since the benchmark may use it."""
    nanobind = Path(pytest.importorskip("nanobind").__file__).parent
    headers = Path(sysconfig.get_path("include"))
    if not (headers / "Python.h").exists():
        pytest.skip("the extension module needs Python's headers: install python3-dev")
    cudart, major = linked_cudart()
    if not (folder / "bin").exists():
        (folder / "bin").symlink_to(BUILD / "bin")

    extension = folder / f"_native{sysconfig.get_config_var('EXT_SUFFIX')}"
    sources = [*(ROOT / "python/native").iterdir(), *(ROOT / "include/convtune").iterdir()]
    if extension.exists() and all(source.stat().st_mtime < extension.stat().st_mtime for source in sources):
        return
    (folder / "cuda-major.txt").write_text(major)
    includes = cuda_includes(cudart)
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
    command += [ROOT / "python/native/module.cc", nanobind / "src/nb_combined.cpp", LIBRARY, cudart]
    subprocess.run([*command, f"-Wl,-rpath,{LIBRARY.parent}:{cudart.parent}"], check=True)
