"""The installed package's command. scripts/test-python runs these, outside the checkout."""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import pytest

import convtune

PACKAGE = Path(convtune.__file__).parent
pytestmark = pytest.mark.skipif(
    PACKAGE.parent.name != "site-packages", reason="convtune is not installed: scripts/test-python runs these tests"
)


def command(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    program = Path(sys.executable).with_name("convtune")
    return subprocess.run([program, *arguments], env=environment, capture_output=True, text=True, check=False)


def test_the_command_uses_the_wheels_libraries():
    assert f"{PACKAGE.parent}/nvidia/cudnn/lib/libcudnn.so.9" in command("doctor").stdout


def test_the_library_does_too_and_nvrtc_finds_its_builtins():
    convtune.Cache(None, "cpu")
    loaded = Path("/proc/self/maps").read_text().splitlines()
    for name in ("libcudnn.so", "libcudart.so", "libnvrtc.so", "libnvrtc-builtins.so"):
        assert {f"{PACKAGE.parent}/nvidia/" in line for line in loaded if name in line} == {True}


def test_capture_leaves_its_programs_libraries_alone(tmp_path):
    run = command("capture", "-o", tmp_path / "x.csv", "--", "sh", "-c", "echo path=$LD_LIBRARY_PATH.")
    assert "path=." in run.stdout


def test_exit_statuses_pass_through():
    assert (command("--version").returncode, command("shapes", "n0").returncode) == (0, 2)


def test_the_types_are_installed():
    assert (PACKAGE / "py.typed").exists() and (PACKAGE / "_native.pyi").exists()


def test_torch_compile_can_find_the_backend():
    [entry] = importlib.metadata.entry_points(group="torch_dynamo_backends", name="convtune")
    assert entry.value == "convtune.torch:backend"
