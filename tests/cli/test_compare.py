from xml.etree import ElementTree

import pytest
from made_up import HOSTILE_NAMES, hostile_rows, layer_rows, sweep_rows, unsolved_rows, write_results
from markdown_it import MarkdownIt


def compare(user, old, new, *arguments, **options):
    write_results(user.folder / "old.csv", old)
    write_results(user.folder / "new.csv", new)
    return user.run("compare", "old.csv", "new.csv", *arguments, **options)


def model_rows(*slowdowns):
    return [row for i, slowdown in enumerate(slowdowns) for row in layer_rows(slowdown, name=f"conv{i}", n=1 + i)]


def test_the_text_ranks_what_changed_and_names_what_is_missing(user):
    text = compare(user, model_rows(1, 1, 1, 1), model_rows(0.5, 1, 1.1)).stdout
    rows = [line.split() for line in text.splitlines() if line.startswith("  conv")]
    assert [(row[0], row[6], row[9]) for row in rows] == [("conv2", "+10%", "slower"), ("conv0", "-50%", "faster")]
    for part in ["1 slower, 1 faster, 1 same", "only in the old run: conv3", "In total, the new run is faster"]:
        assert part in text
    assert "conv1" in user.run("compare", "old.csv", "new.csv", "--all").stdout


@pytest.mark.parametrize(
    ("new", "status", "message"),
    [
        (model_rows(0.1, 1.06), 1, "the worst is conv1"),
        (model_rows(1.04, 1.04), 0, ""),
        (model_rows(1) + unsolved_rows(name="conv1", n=2), 1, "the worst is conv1"),
        (model_rows(1), 0, "lacks 1 problem"),
        ([row | {"time_low_us": 0.1} for row in model_rows(1, 1.5)], 0, "measure again"),
    ],
)
def test_fail_above_fails_on_one_clear_regression(user, new, status, message):
    run = compare(user, model_rows(1, 1), new, "--fail-above", "5%", status=status)
    assert message in run.stderr
    assert bool(message) == bool(run.stderr)


def test_a_role_shows_a_change_that_the_winner_hides(user):
    old, slow = model_rows(1), model_rows(2)
    new = [after if "heuristic" in before.get("roles", "") else before for before, after in zip(old, slow, strict=True)]
    compare(user, old, new, "--fail-above", "5%")
    assert "+100%" in compare(user, old, new, "--fail-above", "5%", "--role", "heuristic", status=1).stdout


def test_a_long_ranking_keeps_both_ends(user):
    old = sweep_rows(n=range(1, 61))
    new = [row for n in range(1, 61) for row in layer_rows(2, n=n)]
    text = compare(user, old, new).stdout
    assert text.index("n60c64") < text.index("...") < text.index("n1c64") < text.index("20 not listed")


def test_names_stay_text_in_markdown(user):
    markdown = compare(user, hostile_rows(), hostile_rows(2), "--markdown", "-").stdout
    page = ElementTree.fromstring(f"<body>{MarkdownIt().enable('table').render(markdown)}</body>")
    assert {element.tag for element in page.iter()} == {
        "body",
        "p",
        "strong",
        "ul",
        "li",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert sorted("".join(row[0].itertext()) for row in page.find("table/tbody")) == sorted(HOSTILE_NAMES)
    user.run("compare", "old.csv", "new.csv", "--markdown", "out.md")
    assert (user.folder / "out.md").read_text() == markdown


@pytest.mark.parametrize(
    ("new", "arguments", "word"),
    [
        *((model_rows(1), ["--fail-above", text], "such as 5%") for text in ["0.05", "-1%", "nan%", "%", ""]),
        (model_rows(1), ["--role", "get_v7"], "see --role"),
        (model_rows(1), ["--role", "best"], "cudnn_best"),
        (model_rows(1), ["--markdown", "old.csv"], "overwrite"),
        (layer_rows(n=99), [], "share no problem"),
        (layer_rows(n=1, gpu="A") + layer_rows(n=1, gpu="B"), [], "a file of its own"),
    ],
)
def test_what_cannot_be_compared_is_an_error(user, new, arguments, word):
    run = compare(user, model_rows(1), new, *arguments, status=2)
    assert word in run.stderr
    assert run.stdout == ""
