"""capture, with a stand-in for a program that uses cuDNN."""

import json
import sys

import pytest
from programs import LOGGING_PROGRAM, column

CAPTURE = ("capture", "-o", "shapes.csv", "--", sys.executable)


@pytest.fixture
def capture(user):
    def run(code, *arguments, **options):
        (user.folder / "train.py").write_text(LOGGING_PROGRAM + code)
        return user.run(*CAPTURE, "train.py", *arguments, **options)

    return run


def test_it_counts_the_calls_of_the_program_and_its_children(user, capture):
    (user.folder / "tmp").mkdir()
    user.environment["TMPDIR"] = str(user.folder / "tmp")
    # More than a pipe holds, and then a process that opens the log anew.
    run = capture("for _ in range(500): convolve(2)\nif os.fork() == 0: convolve(3)\nelse: os.wait()")
    assert column(user.rows("shapes.csv"), "name", "count") == [
        ("n2c1h1w1_k1r1s1_fp16_nhwc", "500"),
        ("n3c1h1w1_k1r1s1_fp16_nhwc", "1"),
    ]
    assert "wrote 2 problems to shapes.csv" in run.stderr
    assert user.run("shapes", "shapes.csv").stdout == (user.folder / "shapes.csv").read_text()
    assert not list((user.folder / "tmp").iterdir())


@pytest.mark.parametrize("arguments", [[], ["-o", "--help", "[1,2]", "", "--", "tune", "a b", "++"]])
def test_the_program_keeps_its_arguments_and_streams(capture, arguments):
    run = capture("convolve(1); import json; print(json.dumps([input(), *sys.argv[1:]]))", *arguments, text="typed\n")
    assert json.loads(run.stdout) == ["typed", *arguments]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("sys.exit(7)", "exited with status 7"),
        ("os.kill(os.getppid(), 2); os.kill(os.getpid(), 15)", "ended by signal 15"),
        ("os.kill(os.getppid(), 15); import time; time.sleep(100)", "ended by signal 15"),
    ],
)
def test_a_program_that_fails_or_is_interrupted_still_gives_its_problems(user, capture, ending, message):
    assert message in capture(f"convolve(1); {ending}", status=1).stderr
    assert len(user.rows("shapes.csv")) == 1


def test_a_signal_ends_the_wait_for_a_process_that_keeps_the_log_open(user, capture):
    code = """
convolve(1)
capture, (ended, running) = os.getppid(), os.pipe()
log = os.open(os.environ["CUDNN_LOGDEST_DBG"], os.O_WRONLY)
if os.fork() == 0:
    import select
    os.close(running)
    os.read(ended, 1)
    os.kill(capture, 15)
    waiting = select.poll()
    waiting.register(log, 0)  # until the log has no reader
    waiting.poll()
"""
    assert "wrote 1 problem" in capture(code + "else: os._exit(1)", status=1).stderr


def test_a_damaged_call_is_noted(user, capture):
    assert "skipped a call" in capture("convolve('x'); convolve(1)").stderr
    assert len(user.rows("shapes.csv")) == 1


def test_no_convolution_leaves_the_old_file(user, capture):
    (user.folder / "shapes.csv").write_text("old")
    assert "may have bypassed cuDNN" in capture("", status=2).stderr
    assert (user.folder / "shapes.csv").read_text() == "old"


def test_mistakes_are_found_before_the_program_runs(user):
    assert "cannot run it" in user.error("capture", "-o", "shapes.csv", "--", "./absent", status=2)
    assert "absent/shapes.csv" in user.error("capture", "-o", "absent/shapes.csv", "--", "echo", "ran", status=2)
    assert "put -- before" in user.error("capture", "-o", "shapes.csv", "echo", "ran", status=2)
