"""The stages that build another project's program on this machine, from an exported header or an installed package."""

import os
import re
from pathlib import Path

from gpu_checks.checker import ROOT, Checker
from gpu_checks.pytorch import python_tests


def nvidia_settings(check: Checker) -> dict[str, str]:
    """Where cmake/Nvidia.cmake should look: at what scripts/setup chose, or else first at the tuner's own cuDNN."""
    record = ROOT / ".deps" / "nvidia-roots"
    roots = record.read_text().replace("\n", ";") if record.exists() else ""
    settings = {"CONVTUNE_NVIDIA_ROOTS": os.environ.get("CONVTUNE_NVIDIA_ROOTS", roots)}
    if loaded := re.search(r"=> (.*)/libcudnn\.so", check.run("ldd", ["ldd", check.convtune], 10).output):
        settings["CUDNN_HOME"] = str(Path(loaded[1]).parent)
    return settings


def header(check: Checker) -> None:
    """the exported header's choices, in a program that links only cuDNN"""
    claim = "the header's legacy and graph choices for 3 problems run in their workspace, and match a plain loop"
    done = python_tests(check, "cli/test_cache_header_gpu.py", claim, "--capture=no", **nvidia_settings(check))
    check.quote(done, r"\dx\d fp\d+ \w+, (?:legacy|graph): .*: within \S+$")


def lenet(check: Checker) -> None:
    """examples/lenet, built against the installed package, against PyTorch"""
    prefix = check.programs.parent
    if (prefix / "cmake_install.cmake").exists():  # a build, and not what scripts/gpu-pack makes
        build, prefix = prefix, Path(check.scratch.name) / "prefix"
        check.run("install", ["cmake", "--install", build, "--prefix", prefix], 120)
    settings = nvidia_settings(check) | {"CONVTUNE_PREFIX": str(prefix)}
    claim = "LeNet on the GPU gives PyTorch's predictions in fp32 and fp16"
    done = python_tests(check, "integrations/test_lenet.py", claim, "--capture=no", "-k", "Gpu", **settings)
    check.quote(done, r"\w+ fp\d+: \d+ of \d+ right; probabilities within \S+$")
