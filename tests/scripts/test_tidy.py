"""scripts/tidy.py on a small project that is laid out, and built, as convtune is."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(sample LANGUAGES CXX)
include("{ROOT}/cmake/Folders.cmake")
add_subdirectory(part)
"""
CLEAN = {
    "CMakeLists.txt": "convtune_folder(SOURCES one.cpp two.cpp)\n",
    "one.hpp": "#pragma once\nint one();\n",
    "one.cpp": '#include "part/one.hpp"\nint one() { return 1; }\n',
    "two.cpp": "int two() { return 2; }\n",
}

pytestmark = pytest.mark.skipif(not shutil.which("clang-tidy-19"), reason="clang-tidy-19 is not installed")


@pytest.fixture(scope="module")
def tidy(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    part = project / "part"

    def write(files):
        shutil.rmtree(part, ignore_errors=True)
        part.mkdir()
        for name, text in files.items():
            (part / name).write_text(text)

    def run(additions):
        write({name: CLEAN.get(name, "") + additions.get(name, "") for name in CLEAN | additions})
        command = [sys.executable, ROOT / "scripts/tidy.py", "--build", project / "build", *part.glob("*.?pp")]
        return subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)

    write(CLEAN)
    (project / "CMakeLists.txt").write_text(PROJECT)
    shutil.copy(ROOT / "CMakePresets.json", project)
    subprocess.run(["cmake", "--preset", "check"], cwd=project, check=True)
    return run


def test_clean_code_passes_as_one_unit(tidy):
    run = tidy({})
    assert run.returncode == 0
    assert [line.split(" (")[0] for line in run.stdout.splitlines()] == ["tidy-product: ok"]


@pytest.mark.parametrize(
    ("file", "fault", "check"),
    [
        ("two.cpp", "int* none() { return 0; }\n", "modernize-use-nullptr"),
        ("two.cpp", "void idle() { int unused = 0; }\n", "clang-diagnostic-unused-variable"),
        ("one.hpp", "int BadName();\n", "readability-identifier-naming"),
        ("one.hpp", "constexpr int limit = 1;\n", "readability-identifier-naming"),
    ],
)
def test_a_fault_in_an_included_file_is_reported(tidy, file, fault, check):
    run = tidy({file: fault})
    assert run.returncode == 1
    assert any(f"part/{file}:" in line and check in line for line in run.stdout.splitlines())


@pytest.mark.parametrize("file", ["orphan.cpp", "orphan.hpp"])
def test_a_file_that_no_unit_includes_fails(tidy, file):
    run = tidy({file: "int orphan();\n"})
    assert run.returncode == 1
    assert f"part/{file}: no target compiles or includes it" in run.stdout
