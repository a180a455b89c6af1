import itertools

import pytest
from programs import CACHE, CPU, OTHER, QUICK, TINY, column, winners

PROMISED_COLUMNS = """
    name count n c d h w k t r s pad_d pad_h pad_w pad_d_end pad_h_end pad_w_end stride_d stride_h stride_w
    dilation_d dilation_h dilation_w groups dtype layout pass epilogue
    provider config status reason time_us time_low_us time_high_us samples stage l2 host_us workspace_bytes
    deterministic error verified tflops gbps limit_us roles gpu driver cudnn convtune
"""


def test_the_csv_has_the_promised_columns_and_a_verified_winner(user):
    run = user.run("bench", TINY, *CPU, "--csv", "results.csv")
    rows = user.rows("results.csv")
    assert set(PROMISED_COLUMNS.split()) <= rows[0].keys()
    assert set(column(rows, "provider")) == {"cpu-direct", "cpu-im2col"}
    (winner,) = winners(rows)
    assert column([winner], "status", "stage", "verified", "l2") == [("ok", "final", "full", "cold")]
    time_us = float(winner["time_us"])
    assert float(winner["time_low_us"]) <= time_us <= float(winner["time_high_us"])
    finalists = [row for row in rows if (row["status"], row["stage"]) == ("ok", "final")]
    assert time_us <= 1.021 * min(map(float, column(finalists, "time_us")))  # a tie is at most 2% wide
    assert float(winner["tflops"]) == pytest.approx(2 * (4 * 6 * 6) * (4 * 3 * 3) / time_us / 1e6, rel=0.01)
    assert float(winner["gbps"]) == pytest.approx(2 * (4 * 8 * 8 + 4 * 4 * 3 * 3 + 4 * 6 * 6) / time_us / 1e3, rel=0.01)

    title, _, first = run.stdout.splitlines()[:3]
    assert title.startswith(TINY)
    assert first.split()[:2] == [winner["provider"], winner["config"]]
    assert "winner" in first
    assert user.files().keys() == {"results.csv"}


def test_it_neither_reads_nor_writes_the_cache(tuned):
    before = tuned.files()
    assert CACHE in before
    assert "Measured 2 layers" in tuned.run("bench", "model.csv", *QUICK).stderr
    assert tuned.files() == before


def test_all_and_html_list_every_candidate(user):
    run = user.run("bench", "n1c2h20w20_k2r1s1", *CPU, "--all", "--csv", "results.csv", "--html", "report.html")
    page = (user.folder / "report.html").read_text()
    rows = user.rows("results.csv")
    assert len(rows) > 2
    for provider, config in column(rows, "provider", "config"):
        assert any(provider in line and config in line for line in run.stdout.splitlines()), run.stdout
        assert config in page


def test_config_reproduces_a_row(tuned):
    row = [row for row in tuned.rows("results.csv") if (row["provider"], row["status"]) == ("cpu-im2col", "ok")][-1]
    problem = ",".join(row) + "\n" + ",".join(f'"{cell}"' for cell in row.values()) + "\n"
    choice = ["--providers", row["provider"], "--config", row["config"]]
    tuned.run("bench", "-", *CPU, *choice, "--csv", "again.csv", text=problem)
    repeatable = ["name", "provider", "config", "status", "workspace_bytes", "error", "verified"]
    assert column(tuned.rows("again.csv"), *repeatable) == column([row], *repeatable)


def test_config_may_be_repeated(user):
    configs = ["--config", "block=16", "--config", "block=64"]
    user.run("bench", *configs, TINY, *CPU, "--providers", "cpu-im2col", "--csv", "results.csv")
    assert sorted(column(user.rows("results.csv"), "config", "status")) == [("block=16", "ok"), ("block=64", "ok")]


def test_providers_narrows_the_run_and_warm_is_recorded(user):
    run = user.run("bench", TINY, OTHER, *QUICK, "--providers", "cpu-direct", "--warm", "--csv", "results.csv")
    assert column(user.rows("results.csv"), "provider", "l2", "roles") == [("cpu-direct", "warm", "winner")] * 2
    assert "warm L2" in run.stdout


def test_every_type_and_layout_passes_on_an_awkward_shape(user):
    dtypes, layouts = ["fp16", "bf16", "tf32", "fp32", "fp64"], ["nhwc", "nchw"]
    variants = ["--dtype", ",".join(dtypes), "--layout", ",".join(layouts)]
    user.run("bench", "n2c6h7w5_k4r3s2_pad2x1_stride2x1_dil2_g2", *variants, *QUICK, "--csv", "results.csv")
    passed = [row for row in user.rows("results.csv") if (row["status"], row["verified"]) == ("ok", "full")]
    expected = itertools.product(dtypes, layouts, ["cpu-direct", "cpu-im2col"])
    assert set(column(passed, "dtype", "layout", "provider")) == set(expected)


def test_sustained_adds_the_winners_time_under_load(user):
    run = user.run("bench", TINY, *QUICK, "--sustained", "20ms", "--csv", "results.csv")
    (winner,) = winners(user.rows("results.csv"))
    assert float(winner["sustained_us"]) > 0
    assert sum(bool(row["sustained_us"]) for row in user.rows("results.csv")) <= 2  # a tie may go to the second
    assert "sustained" in run.stdout.splitlines()[1]
    for text in (run.stdout, user.run("report", "results.csv").stdout):
        assert "Under continuous load, the winners take" in text
    for value in ("0", "-1s", "long", ""):
        assert "--sustained takes a time above zero" in user.error("bench", TINY, *CPU, "--sustained", value, status=2)
