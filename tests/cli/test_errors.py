import pytest
from programs import CACHE, CPU, QUICK, TINY, column, winners

IMPOSSIBLE = "n1c4h2w2_k4r3s3"
FORWARD_ONLY = ("--providers", "cpu-im2col")
HUGE = "n4096c4096h1024w1024_k64r1s1_fp16_nhwc"
MISTAKES = {
    "impossible shape": (["tune", IMPOSSIBLE, *CPU], 2, [IMPOSSIBLE, "h is only 2"]),
    "missing file": (["tune", "absent.csv", *CPU], 2, ["absent.csv", "no such file"]),
    "missing GPU": (["tune", TINY], 3, ["no usable GPU", "--device cpu"]),
    "unknown provider": (["tune", TINY, *CPU, "--providers", "fft"], 2, ["'fft'", "cpu-direct"]),
    "unknown effort": (["tune", TINY, *CPU, "--effort", "deep"], 2, ["deep", "exhaustive"]),
    "unknown flag": (["tune", TINY, *CPU, "--fast"], 2, ["--fast"]),
    "config without its provider": (["bench", TINY, *CPU, "--config", "loops"], 2, ["--providers"]),
    "bad size": (["tune", TINY, *CPU, "--max-workspace", "1 pint"], 2, ["--max-workspace", "256MiB"]),
    "empty size": (["tune", TINY, *CPU, "--max-workspace", ""], 2, ["--max-workspace", "''"]),
    "no time": (["tune", TINY, *CPU, "--time-budget", "0"], 2, ["--time-budget", "10m"]),
    "bad error": (["tune", TINY, *CPU, "--max-error", "nan"], 2, ["--max-error", "'nan'"]),
    "unknown denied provider": (["tune", TINY, *CPU, "--deny", "fft"], 2, ["--deny", "'fft'", "cpu-direct"]),
    "all denied": (["tune", TINY, *CPU, "--deny", "cpu"], 2, ["--deny", "no provider"]),
    "unknown objective": (["tune", TINY, *CPU, "--objective", "host"], 2, ["host", "eager"]),
    "one GPU twice": (["tune", TINY, "--device", "0,0"], 2, ["GPU 0 twice"]),
    "all of no GPUs": (["tune", TINY, "--device", "all"], 3, ["no usable GPU"]),
    "shard counted from 1": (["tune", TINY, *CPU, "--shard", "2/2"], 2, ["from 0 to 1"]),
    "not a cache": (["tune", TINY, *CPU, "--cache", "model.csv"], 2, ["model.csv", "cache"]),
}


@pytest.mark.parametrize(("arguments", "status", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gives_one_line_and_changes_no_file(tuned, arguments, status, words):
    before = tuned.files()
    message = tuned.error(*arguments, "--csv", "results.csv", status=status)
    assert all(word in message for word in words), message
    assert tuned.files().items() >= before.items()


def test_a_tensor_too_large_gives_one_line_and_keeps_the_cache(tuned):
    before = tuned.files()
    message = tuned.error("tune", HUGE, *CPU, status=3)
    assert all(word in message for word in [HUGE, "32.5 TiB", "smaller batch"]), message
    assert tuned.files() == before


def test_a_bad_row_is_named_by_file_and_line(user):
    (user.folder / "layers.csv").write_text("n,c,h,w,k,r,s,groups\n1,64,8,8,64,3,3,1\n1,64,8,8,66,3,3,3\n")
    assert "layers.csv:3: groups (3) does not divide c (64)" in user.error("bench", "layers.csv", *CPU, status=2)


@pytest.mark.parametrize(
    ("command", "word"),
    [("", "name a command"), ("shapes", "no input"), ("cache list", CACHE), ("report absent.csv", "absent.csv")],
)
def test_nothing_to_work_on_is_bad_usage(user, command, word):
    assert word in user.error(*command.split(), status=2)
    assert user.files() == {}


@pytest.mark.parametrize(
    "command",
    [
        "bench model.csv --device cpu --csv ./model.csv",
        f"tune model.csv --device cpu --csv {CACHE}",
        "bench model.csv --device cpu --html model.csv",
        "bench model.csv --device cpu --html out --csv ./out",
        f"cache export -o {CACHE}",
        "report results.csv --svg results.csv",
        "bench --device cpu --csv model.csv results.csv",
        "bench model.csv --device cpu --csv other-cache",
        "report results.csv --html other-cache",
        "report results.csv --html out --svg ./out",
        "compare results.csv results.csv --markdown other-cache",
        "capture -o other-cache -- true",
        "capture -o results.csv -- true",
        "capture -o train.py -- python train.py",
    ],
)
def test_an_output_never_replaces_an_input(tuned, command):
    (tuned.folder / "other-cache").write_bytes(tuned.files()[CACHE])
    (tuned.folder / "train.py").write_text("pass")
    before = tuned.files()
    assert "overwrite" in tuned.error(*command.split(), status=2)
    assert tuned.files() == before


def test_an_unwritable_csv_shows_before_any_measuring(user):
    assert "absent" in user.error("bench", TINY, *CPU, "--csv", "absent/results.csv", status=2)


def test_a_layer_that_no_provider_takes_fails_the_run_but_the_others_finish(user):
    run = user.run("tune", f"{TINY}_dgrad", TINY, *QUICK, *FORWARD_ONLY, "--csv", "results.csv", status=1)
    assert f"convtune: {TINY}_dgrad: no candidate is valid" in run.stderr
    rows = user.rows("results.csv")
    assert column(winners(rows), "name") == [TINY]
    assert [row["reason"] for row in rows if row["status"] == "unsupported"] == ["takes only the forward pass"]
    _, entry = (user.folder / CACHE).read_text().splitlines()
    assert f'"{TINY}"' in entry


def test_the_run_goes_on_after_a_tensor_too_large_and_the_highest_status_wins(user):
    user.run("bench", HUGE, TINY, f"{TINY}_dgrad", *QUICK, *FORWARD_ONLY, "--csv", "results.csv", status=3)
    rows = user.rows("results.csv")
    assert column(winners(rows), "name") == [TINY]
    assert {row["status"] for row in rows if row["name"] == HUGE} == {"over_limit"}
