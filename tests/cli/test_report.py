"""What report reads and writes, as far as that shows without a browser."""

import csv
from xml.etree import ElementTree

import pytest
from made_up import HOSTILE_NAMES, sweep_rows, write_results
from programs import CACHE, QUICK, column, rows_of, winners


def test_a_layer_given_twice_counts_once(tuned):
    twice = tuned.run("report", "results.csv", "results.csv")
    assert twice.stdout == tuned.run("report", "results.csv").stdout
    assert "2 repeated layers" in twice.stderr


def test_a_cache_is_read_as_its_export_is(tuned):
    before = tuned.files()
    run = tuned.run("report", CACHE)
    assert "Summary of 2 layers" in run.stdout
    assert "each layer counts once" in run.stderr
    assert tuned.run("report", "-", text=before[CACHE].decode()).stdout == run.stdout
    assert "on 2 problems" in tuned.run("compare", CACHE, "results.csv").stdout
    assert tuned.files() == before
    assert "--format csv" in tuned.error("report", "-", text=tuned.run("cache", "export").stdout, status=2)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("--html model.csv", "overwrite a list of problems"),
        ("--html new.csv", ".html file"),
        ("--html results.csv", "overwrite"),
        ("--html out --svg out", "overwrite"),
        ("--html absent/report.html", "absent"),
        ("--title x", "--html"),
    ],
)
def test_a_bad_output_is_refused_and_nothing_is_written(tuned, arguments, word):
    before = tuned.files()
    assert word in tuned.error("report", "results.csv", *arguments.split(), status=2)
    assert tuned.files() == before


def test_the_svg_has_the_roofline_and_the_sweeps(user):
    write_results(user.folder / "sweep.csv", sweep_rows(n=[1, 2, 4], c=[32, 64]))
    user.run("report", "sweep.csv", "--svg", "plots.svg")
    svg = ElementTree.parse(user.folder / "plots.svg").getroot()
    assert [text.text for text in svg.iter() if text.get("class") == "heading"] == [
        "Made-up GPU",
        "Time along batch",
        "Winners by batch and input channels",
        "Time along batch",
    ]


def test_names_are_no_formulas_in_our_csv_and_read_back_unchanged(user):
    names = [*HOSTILE_NAMES, "+1", "-2+3", "@SUM(A1)", "a,b;c", "#x", "größe"]
    with (user.folder / "model.csv").open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            [["name", *"nchwkrs"], *([name, 1, 1 + i, 2, 2, 1, 1, 1] for i, name in enumerate(names))]
        )
    user.run("bench", "model.csv", *QUICK, "--providers", "cpu-direct", "--csv", "results.csv")
    rows = user.rows("results.csv")
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]
    assert column(winners(rows), "name") == ["'" + name if name[0] in "=+-@" else name for name in names]
    assert column(rows_of(user.run("shapes", "results.csv").stdout), "name") == column(winners(rows), "name")
    user.run("report", "results.csv", "--svg", "plots.svg")
    titles = ElementTree.parse(user.folder / "plots.svg").iter("{http://www.w3.org/2000/svg}title")
    assert [title.text.splitlines()[0] for title in titles][: len(names)] == names


def test_missing_shards_and_rows_taken_for_comments_are_named(tuned):
    text = (tuned.folder / "results.csv").read_text().replace("\nstem,", "\n#1,")
    (tuned.folder / "r.shard-1-of-2.csv").write_text(text)
    notes = tuned.run("report", "r.shard-1-of-2.csv").stderr
    assert "1 of 2 shards missing: r.shard-0-of-2.csv" in notes
    assert "r.shard-1-of-2.csv:2: skipped a row that opens with #" in notes
    assert "skipped a row that opens with #" in tuned.run("shapes", "r.shard-1-of-2.csv").stderr
