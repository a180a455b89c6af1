"""The report's page and the comparison's, in headless Chromium or Google Chrome. Without one, these skip themselves.

`scripts/setup --checks` installs Debian's chromium. On Ubuntu, where that package is a snap, install Google Chrome.
"""

import itertools
import shlex
import shutil

import pytest
from made_up import HOSTILE_NAMES, PEAK_TFLOPS, hostile_rows, layer_rows, sweep_rows, unsolved_rows, write_results
from playwright.sync_api import sync_playwright
from programs import ENDLESS, QUICK, ROOT, column, winners

# Labels of one plot that overlap or leave the screen, and a page that scrolls sideways.
LAYOUT_FAULTS = """() => {
  const width = document.documentElement.clientWidth;
  const faults = document.documentElement.scrollWidth > width ? ["the page scrolls sideways"] : [];
  for (const plot of document.querySelectorAll("svg.plot")) {
    const labels = [...plot.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
    labels.forEach(([text, a], i) => {
      if (a.left < 0 || a.right > width) faults.push(`${text} is cut off`);
      for (const [other, b] of labels.slice(0, i))
        if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
          faults.push(`${text} on ${other}`);
    });
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None or program.startswith("/snap/"):
        pytest.skip("no browser: install Debian's chromium or Google Chrome. A snap cannot read the tests' files")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, user):
    """Runs a command with --html and opens its page, which must raise no error and fetch nothing."""
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    path = user.folder / "page.html"
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def open_page(*arguments):
        user.run(*arguments, "--html", path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert faults == []


def listed(page):
    return page.locator(".layer:visible th button").all_inner_texts()


def test_the_recorded_results_are_ranked_sorted_filtered_and_opened(show, user):
    file = ROOT / "results" / "core_fp16_nhwc.csv"
    rows = user.rows(file)
    tuned_us = {row["name"]: int(row["count"]) * float(row["time_us"]) for row in winners(rows)}
    untuned_us = {row["name"]: int(row["count"]) * float(row["time_us"]) for row in rows if "heuristic" in row["roles"]}
    page = show("report", file, "--note", "Recorded")
    assert page.inner_text("[role=note]") == "Recorded"
    assert f"by {1 - sum(tuned_us.values()) / sum(untuned_us.values()):.0%}," in page.inner_text(".headline")
    assert listed(page)[:5] == sorted(tuned_us, key=lambda name: tuned_us[name] - untuned_us[name])[:5]
    page.get_by_role("button", name="Share of time").click()
    assert listed(page)[0] == max(tuned_us, key=tuned_us.get)
    page.fill("[name=words]", "VGG16")
    assert sorted(listed(page)) == sorted(name for name in tuned_us if "vgg16" in name)

    name = winners(rows)[-1]["name"]
    point = page.locator(f".roofline [data-layer='{len(tuned_us) - 1}'] use").last
    point.scroll_into_view_if_needed()
    point.hover()
    assert page.inner_text(".tooltip:visible").startswith(name)
    point.click()
    assert listed(page) == [name]
    assert winners(rows)[-1]["config"] in page.inner_text(".opened .command")


def test_the_command_shown_measures_that_candidate_again(tuned, show):
    page = show("report", "results.csv")
    page.locator(".layer", has_text="block").click()
    row = page.locator(".candidate", has_text="cpu-im2col").first
    row.get_by_role("button", name="Command").click()
    _, *words = shlex.split(page.inner_text(".candidates .command code"))
    tuned.run(*words, "--csv", "again.csv")
    assert column(tuned.rows("again.csv"), "provider", "config", "h") == [
        ("cpu-im2col", row.locator("code").inner_text(), "6")
    ]
    assert "no gain over it to state" in page.inner_text(".verdict")


def test_a_layer_that_the_budget_did_not_reach_is_not_called_invalid(tuned, show):
    page = show("tune", "model.csv", ENDLESS, *QUICK, "--time-budget", "0.3s")
    assert page.locator(".layer .alarm").all_inner_texts() == ["No time within --time-budget"]
    assert "No time within --time-budget for 1 layer" in page.inner_text("body")
    assert "no valid candidate" not in page.inner_text("body").lower()


def test_hostile_text_stays_text(show, user):
    rows = [row | {"config": row["name"], "reason": row["name"], "notes": row["name"]} for row in hostile_rows()]
    write_results(user.folder / "a.csv", rows)
    page = show("report", "a.csv", "--title", HOSTILE_NAMES[0])
    assert page.title().startswith(HOSTILE_NAMES[0])
    assert sorted(listed(page)) == sorted(HOSTILE_NAMES)
    page.eval_on_selector_all(".layer", "rows => rows.forEach((row) => row.click())")
    commands = page.locator(".command code").all_inner_texts()
    assert [shlex.split(command)[-2:] for command in commands] == [["--config", name] for name in listed(page)]
    assert page.evaluate("[window.hacked, document.images.length, document.scripts.length]") == [None, 0, 2]

    write_results(user.folder / "b.csv", hostile_rows(2)[:10] + hostile_rows()[10:])
    page = show("compare", "a.csv", "b.csv")
    names = "cells => cells.map((cell) => cell.firstChild.data).sort()"
    assert page.eval_on_selector_all("tbody th:visible", names) == sorted(HOSTILE_NAMES)
    page.select_option("[name=verdict]", "slower")
    assert page.eval_on_selector_all("tbody th:visible", names) == sorted(HOSTILE_NAMES[:2])
    assert page.evaluate("[window.hacked, document.images.length, document.scripts.length]") == [None, 0, 1]
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_a_mixed_file_fits_narrow_and_wide_screens_in_both_schemes(show, user):
    rows = sweep_rows(n=[1, 16, 256], c=[3, 64, 127, 128, 1024, 16384])
    rows += sweep_rows(dtype=PEAK_TFLOPS, layout=["nhwc", "nchw"], name=["a_long.name" * 9])
    rows += layer_rows(d=8, t=3, **{"pass": "wgrad"}) + layer_rows(epilogue="bias+relu")
    rows += unsolved_rows(name="hopeless", gpu="Second GPU")
    page = show("report", write_results(user.folder / "mixed.csv", rows))
    page.locator(".layer").first.click()
    page.locator("summary").first.click()
    assert "an output is NaN" in page.inner_text(".opened")
    assert page.locator(".opened .plot .mark").count() == 4
    for title in ["Time along input channels", "Winners by data type and layout", "c=128 is", "as fast as fp32 nchw"]:
        assert title in page.inner_text(".device")
    backgrounds = set()
    for width, scheme in zip([360, 880, 1400], itertools.cycle(["light", "dark"])):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(LAYOUT_FAULTS) == [], width
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2

    page.get_by_role("button", name="Second GPU").click()
    assert page.inner_text(".headline:visible") == "No layer has a valid candidate."
    page.locator(".advice:visible button").click()
    assert "an output is NaN" in page.inner_text(".opened:visible")
    assert "NaN" not in page.inner_text(".device:visible").replace("is NaN", "")


def test_5000_problems_list_few_rows_and_any_can_be_found(show, user):
    rows = winners([row for row in sweep_rows(n=range(1, 51), c=range(1, 101)) if "roles" in row])
    page = show("report", write_results(user.folder / "large.csv", rows))
    assert page.inner_text(".tally").startswith("5000 layers")
    assert page.locator(".layer").count() < 50
    assert page.evaluate("document.querySelectorAll('.roofline [data-layer]').length") == 5000
    page.fill("[name=words]", "n37c73h")
    assert listed(page) == ["n37c73h28w28_k64r3s3_fp16_nhwc"]
