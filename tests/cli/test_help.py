"""Help, its examples, and doctor."""

import re
import shlex
import subprocess
import sys

import pytest
from programs import BIN, CACHE, LOGGING_PROGRAM, ROOT, TINY, column, winners


def commands_under(*names):
    """A command and all those that its help lists."""
    yield " ".join(names)
    text = subprocess.run([BIN / names[0], *names[1:], "--help"], capture_output=True, text=True, check=True).stdout
    listed = re.search(r"^subcommands:\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL | re.IGNORECASE)
    for name in re.findall(r"^  (\w+)", listed[1] if listed else "", re.MULTILINE):
        yield from commands_under(*names, name)


def commands_in(example):
    """The words of each of our commands in a line of shell, without its variables and redirections."""
    for part in example.split(" | "):
        words = shlex.split(part.partition(" > ")[0])
        words = words[1:] if "=" in words[0] else words
        if words[0].startswith("convtune"):
            yield words


@pytest.mark.parametrize("command", [*commands_under("convtune"), "convtune-gbench"])
def test_help_has_examples_that_work_and_flags_that_are_documented(tuned, command):
    program, *names = command.split()
    text = tuned.run(*names, "--help", program=program).stdout
    examples = [line.strip() for line in text.partition("Examples:\n")[2].partition("\n\n")[0].splitlines()]
    assert any(example.startswith(command) for example in examples), text

    reference = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for flag in re.findall(r"^ +(?:-\w, *)?(--[a-z-]+)", text.partition("Examples:")[0], re.MULTILINE):
        assert re.search(rf"`{flag}[` ]", reference), f"docs/ lacks {flag}"

    files = tuned.files()
    sources = {"layers.csv": "model.csv", "h100.csv": "results.csv", "a100.csv": "results.csv", "h100.jsonl": CACHE}
    for name, source in sources.items():
        (tuned.folder / name).write_bytes(files[source])
    (tuned.folder / "train.py").write_text(LOGGING_PROGRAM + "convolve(1)")
    for example in examples:
        example = example.replace("-- python ", f"-- {shlex.quote(sys.executable)} ")
        example = example.replace("bench lenet ", f"bench {TINY} ")  # LeNet takes seconds, and tune's example runs it
        piped = ""
        for program, *words in commands_in(example):
            measures = program == "convtune-gbench" or words[0] in ("bench", "tune", "doctor")
            measures |= words[:2] == ["cache", "check"]
            if measures and "cpu" not in words and "--help" not in words:
                # Arguments and inputs are read before the device is looked for.
                assert "no usable GPU" in tuned.run(*words, program=program, status=3).stderr
            else:
                piped = tuned.run(*words, program=program, text=piped).stdout
                assert piped or "-o" in words


def test_the_version_is_the_one_in_the_results(tuned):
    (version,) = set(column(winners(tuned.rows("results.csv")), "convtune"))
    assert tuned.run("--version").stdout == f"convtune {version}\n"


def test_doctor_shows_the_libraries_and_says_that_there_is_no_gpu(user, kernel_cache):
    run = user.run("doctor", status=3)
    for name, file in [("CUDA runtime", "cudart"), ("NVRTC", "nvrtc"), ("cuBLAS", "cublas"), ("cuDNN", "cudnn")]:
        assert re.search(rf"^{name} +\d+\.[\d.]+ +\S.*lib{file}\.so", run.stdout, re.MULTILINE), run.stdout
    assert re.search(r"^driver ", run.stdout, re.MULTILINE)
    assert str(kernel_cache) in run.stdout
    (message,) = run.stderr.splitlines()
    assert "no usable GPU" in message
