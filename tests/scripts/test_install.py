import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CONVTUNE_BIN", ROOT / "build/bin")).resolve().parent
CONSUMER = ROOT / "tests/runtime/consumer"
BINARIES = [
    "bin/convtune",
    "bin/convtune-gbench",
    "lib/libconvtune.so",
    "lib/convtune/mindspore/libconvtune_mindspore.so",
]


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


@pytest.mark.parametrize("program", BINARIES)
def test_programs_find_their_libraries_outside_the_checkout(prefix, program):
    libraries = output_of("ldd", prefix / program)
    assert "libcudnn.so.9" in libraries
    assert "not found" not in libraries
    assert f"{ROOT}/" not in libraries


@pytest.mark.parametrize("program", BINARIES)
def test_ld_library_path_can_still_choose_another_cudnn(prefix, program):
    assert "(RPATH)" not in output_of("readelf", "--dynamic", prefix / program)


def test_configs_docs_and_licence_are_installed(prefix):
    assert list((prefix / "share/convtune/configs").rglob("*.toml"))
    assert (prefix / "share/doc/convtune/docs/building.md").is_file()
    assert "Apache License" in (prefix / "share/doc/convtune/LICENSE").read_text()


def test_the_library_exports_its_header_and_nothing_else(prefix):
    library = prefix / "lib/libconvtune.so"
    declared = re.findall(
        r"^CONVTUNE_API .*?(convtune_\w+)\(", (prefix / "include/convtune/convtune.h").read_text(), re.M
    )
    symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert {symbol.split("@")[0] for symbol in symbols} - {"CONVTUNE_1", "CONVTUNE_3"} == set(declared)
    assert "soname: [libconvtune.so.1]" in output_of("readelf", "--dynamic", library)


def test_a_cmake_project_finds_the_package(prefix, tmp_path):
    output_of("cmake", "-S", CONSUMER, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    for program in ("from_c", "from_cpp"):
        assert output_of(tmp_path / program).startswith("21 32 43: ")


@pytest.mark.skipif(shutil.which("pkg-config") is None, reason="pkg-config is not installed")
def test_a_c_program_built_with_pkg_config_runs_from_a_tuned_bundle(prefix, tmp_path):
    flags = output_of("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/convtune.pc").split()
    output_of("cc", CONSUMER / "consumer.c", *flags, f"-Wl,-rpath,{prefix}/lib", cwd=tmp_path)
    convtune = prefix / "bin/convtune"
    output_of(convtune, "tune", "n1c1h1w4_k1r1s2_fp32", "--device", "cpu", "--effort", "quick", cwd=tmp_path)
    output_of(convtune, "cache", "export", "-o", "tuned.bundle", cwd=tmp_path)
    assert output_of("./a.out", "tuned.bundle", cwd=tmp_path) == "21 32 43: tuned on this problem, with a cold L2\n"
