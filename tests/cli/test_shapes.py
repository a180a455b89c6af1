import gzip
import itertools
import json
import re

from programs import MODEL, OTHER, ROOT, TINY, column, rows_of

SWEEPS = {"batch": 18, "channels": 17, "filter_size": 14, "types_and_layouts": 20}


def test_flags_give_every_combination_of_their_lists_and_ranges(user):
    run = user.run("shapes", "--n", "1,8", "--c", "16:64:x2", "--h", "8:24:8", "--k", "c", "--r", 5, "--pad", "same")
    rows = rows_of(run.stdout)
    expected = itertools.product(["1", "8"], ["16", "32", "64"], ["8", "16", "24"])
    assert sorted(column(rows, "n", "c", "h")) == sorted(expected)
    assert column(rows, "k", "w") == column(rows, "c", "h")
    assert set(column(rows, "s", "pad_h", "pad_w_end", "dtype", "layout")) == {("5", "2", "2", "fp16", "nhwc")}
    assert run.stderr == ""


def test_dtype_fills_what_is_open_and_batch_overrides(user):
    rows = rows_of(user.run("shapes", "n1c4h8w8_k4r3s3", OTHER, "--dtype", "bf16,fp64", "--batch", 5).stdout)
    assert column(rows, "n", "c", "dtype") == [("5", "4", "bf16"), ("5", "4", "fp64"), ("5", "3", "fp32")]


def test_shipped_sweeps_expand_and_skip_nothing(user):
    paths = list((ROOT / "configs" / "sweeps").glob("*.toml"))
    assert {path.stem for path in paths} == SWEEPS.keys()
    run = user.run("shapes", *paths)
    assert sum(map(int, column(rows_of(run.stdout), "count"))) == sum(SWEEPS.values())  # equal problems merge
    assert "skipped" not in run.stderr


def test_impossible_combinations_are_skipped_and_counted(user):
    (user.folder / "sweep.toml").write_text("c = [4, 6]\nh = [2, 8]\nk = 12\nr = 3\ngroups = [1, 3]\n")
    run = user.run("shapes", "sweep.toml")
    assert sorted(column(rows_of(run.stdout), "c", "h", "groups")) == [
        ("4", "8", "1"),
        ("6", "8", "1"),
        ("6", "8", "3"),
    ]
    assert "sweep.toml: skipped 5 impossible combinations" in run.stderr


def test_every_listed_suite_is_built_in_and_equals_its_file(user):
    listed = dict(re.findall(r"^(\w+) +(\d+) problems", user.run("shapes", "--list-suites").stdout, re.MULTILINE))
    files = {path.stem: path for path in (ROOT / "configs" / "suites").glob("*.csv")}
    assert listed.keys() == files.keys()
    assert (listed["core"], listed["resnet50_n32"]) == ("112", "23")
    assert user.run("shapes", *files).stdout == user.run("shapes", *files.values()).stdout


def test_lenet_has_its_two_layers(user):
    rows = rows_of(user.run("shapes", "lenet").stdout)
    assert column(rows, "c", "k", "r", "h") == [("1", "20", "5", "28"), ("20", "50", "5", "12")]


def test_the_output_reads_back_from_standard_input_unchanged(user):
    first = user.run("shapes", "-", f"{TINY}_dgrad", "n2c12d9h8w7_k6t1r3s5_stride2_g3_bias+relu", text=MODEL).stdout
    assert column(rows_of(first), "name", "count")[:2] == [("stem", "1"), ("block", "7")]
    assert len(rows_of(first)) == 4
    assert user.run("shapes", "-", text=first).stdout == first


def test_results_serve_as_an_input(tuned):
    assert tuned.run("shapes", "results.csv").stdout == tuned.run("shapes", "model.csv").stdout


def test_a_gzipped_file_gives_what_the_plain_one_does(user):
    call = {
        "Input Dims": [[2, 4, 9, 9], [6, 4, 3, 3], *[[]] * 7],
        "Input type": ["c10::Half", "c10::Half", *[""] * 7],
        "Concrete Inputs": ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"],
    }
    events = [{"ph": "X", "cat": "cpu_op", "name": "aten::convolution", "ts": i, "args": call} for i in range(9000)]
    for text, count in [(json.dumps({"traceEvents": events}), "9000"), (f"{TINY}\n" * 3, "3")]:
        data = text.encode()
        packed = gzip.compress(data[:50]) + gzip.compress(data[50:])
        (user.folder / "plain").write_bytes(data)
        (user.folder / "packed.gz").write_bytes(packed)
        output = user.run("shapes", "packed.gz").stdout
        assert output == user.run("shapes", "plain").stdout
        assert column(rows_of(output), "count") == [count]
        for damaged in (packed[:-12], packed[:-8] + bytes(8)):
            (user.folder / "packed.gz").write_bytes(damaged)
            assert "packed.gz: cannot read: its compressed data is damaged" in user.error(
                "shapes", "packed.gz", status=2
            )
