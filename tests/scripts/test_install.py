import os
import subprocess
import tempfile
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[2] / "build"


def output_of(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    return subprocess.run(command, env=environment, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def prefix():
    # pytest keeps its own temporary folders, and this one may hold a gigabyte of NVIDIA's libraries.
    with tempfile.TemporaryDirectory() as folder:
        output_of("cmake", "--install", BUILD, "--prefix", folder)
        yield Path(folder)


def test_the_installed_program_runs_with_its_suites(prefix):
    header, *layers = output_of(prefix / "bin/convtune", "shapes", "lenet", cwd=prefix).splitlines()
    assert {"n", "c", "h", "w", "k", "r", "s"} <= set(header.split(","))
    assert len(layers) == 2


@pytest.mark.parametrize("program", ["convtune", "convtune-gbench"])
def test_programs_find_their_libraries_outside_the_checkout(prefix, program):
    libraries = output_of("ldd", prefix / "bin" / program)
    assert "libcudnn.so.9" in libraries
    assert "not found" not in libraries
    assert f"{BUILD.parent}/" not in libraries


@pytest.mark.parametrize("program", ["convtune", "convtune-gbench"])
def test_ld_library_path_can_still_choose_another_cudnn(prefix, program):
    assert "(RPATH)" not in output_of("readelf", "--dynamic", prefix / "bin" / program)


def test_configs_docs_and_licence_are_installed(prefix):
    assert list((prefix / "share/convtune/configs").rglob("*.toml"))
    assert (prefix / "share/doc/convtune/docs/building.md").is_file()
    assert "Apache License" in (prefix / "share/doc/convtune/LICENSE").read_text()
