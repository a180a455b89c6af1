"""Runs the manual's commands: each line of an sh block that starts with convtune or build/bin/convtune."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from caches import GPU_ENTRY, read_cache, write_cache
from programs import BIN, CACHE, LOGGING_PROGRAM, ROOT

WRITERS = {"-o", "--output", "--csv", ">"}


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = re.sub(r"\\\n|(?<=\|)\n", " ", "".join(blocks)).splitlines()
    return [line for line in lines if re.match(r"(build/bin/)?convtune", line)]


PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if commands_of(page)]


@pytest.fixture
def reader(tuned):
    """Has what scripts/run leaves, the programs on the path, and a cache with entries of the CPU and of an H100."""
    (tuned.folder / "build").mkdir()
    (tuned.folder / "out").mkdir()
    (tuned.folder / "build" / "bin").symlink_to(BIN)
    (tuned.folder / "configs").symlink_to(ROOT / "configs")
    shutil.copytree(ROOT / "results", tuned.folder / "results")
    tuned.environment["PATH"] = os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]])
    h100 = {
        "problem": "n1c64h56w56_k64r3s3_pad1_fp16_nhwc",  # a layer of ResNet-50
        "environment": GPU_ENTRY["environment"] | {"gpu": "NVIDIA H100"},
    }
    write_cache(tuned, [*read_cache(tuned), GPU_ENTRY | h100])
    (tuned.folder / "train.py").write_text(LOGGING_PROGRAM + "convolve(1)")
    logging = {"CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": "cudnn.log"}
    subprocess.run([sys.executable, "train.py"], cwd=tuned.folder, env=os.environ | logging, check=True)
    return tuned


def supply_inputs(folder, words):
    """The reader's own files. A results file also serves as a list of problems."""
    for before, word in pairwise(words):
        source = {".csv": "results.csv", ".jsonl": CACHE}.get(Path(word).suffix)
        if source is None or before in WRITERS:
            continue
        shards = int(count[1]) if (count := re.search(r"\*-of-(\d+)", word)) else 1
        for name in {word.replace("*", str(i) if count else "0-of-1") for i in range(shards)}:
            if not (folder / name).exists():
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.copy(folder / source, folder / name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_command_succeeds_or_lacks_only_a_gpu(reader, page):
    for command in commands_of(page):
        words = shlex.split(command, comments=True)
        supply_inputs(reader.folder, words)
        if "jq" in words and shutil.which("jq") is None:
            command = command.partition("|")[0]
        shell = ["bash", "-o", "pipefail", "-c", command]
        run = subprocess.run(
            shell, cwd=reader.folder, env=reader.environment, capture_output=True, text=True, timeout=120, check=False
        )
        # Arguments and inputs are read before the device is looked for. The stand-in cache lacks the manual's models.
        excuse = {3: "no usable GPU", 1: "no fresh choice"}.get(run.returncode)
        assert run.returncode == 0 or (excuse and excuse in run.stderr), f"{command}\n{run.stderr}"


def test_the_commands_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nconvtune a \\\n b |\n jq\nls\nbuild/bin/convtune c\n```\n```text\nconvtune d\n```\n")
    assert [command.split() for command in commands_of(page)] == [
        ["convtune", "a", "b", "|", "jq"],
        ["build/bin/convtune", "c"],
    ]
    assert ROOT / "README.md" in PAGES
