"""What reads a finished run: cache list, cache export, report and the scoreboard."""

import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
from programs import CACHE, ROOT, column, rows_of, winners

SCHEMA = json.loads((ROOT / "docs" / "cache-export.schema.json").read_text())


def test_cache_list_shows_each_winner_and_writes_nothing(tuned):
    before = tuned.files()
    _, *lines = tuned.run("cache", "list").stdout.splitlines()
    by_name = {line.split()[0]: line for line in lines}
    assert by_name.keys() == {"stem", "block"}
    assert "n1c4h6w6_k4r3s3_pad1_fp16_nhwc" in by_name["block"]
    for row in winners(tuned.rows("results.csv")):
        assert row["provider"] in by_name[row["name"]]
    assert tuned.files() == before


def test_the_json_export_follows_the_published_schema(tuned):
    document = json.loads(tuned.run("cache", "export", "--format", "json").stdout)
    jsonschema.validate(document, SCHEMA)
    assert sorted(entry["problem"]["text"] for entry in document["entries"]) == [
        "n1c3h9w9_k4r3s3_fp16_nhwc",
        "n1c4h6w6_k4r3s3_pad1_fp16_nhwc",
    ]
    del document["entries"][0]["candidates"][0]["provider"]
    assert not jsonschema.validators.validator_for(SCHEMA)(SCHEMA).is_valid(document)


def test_the_schema_in_the_binary_is_the_published_one(user):
    assert json.loads(user.run("cache", "export", "--format", "schema").stdout) == SCHEMA


def test_the_csv_export_is_a_results_file(tuned):
    text = tuned.run("cache", "export", CACHE, "--format", "csv").stdout
    rows, results = rows_of(text), tuned.rows("results.csv")
    assert list(rows[0]) == list(results[0])
    choice = ["name", "provider", "config", "workspace_bytes"]
    assert sorted(column(winners(rows), *choice)) == sorted(column(winners(results), *choice))
    assert "Summary of 2 layers" in tuned.run("report", "-", text=text).stdout
    tuned.run("cache", "export", "--cache", CACHE, "-o", "export.csv")
    assert (tuned.folder / "export.csv").read_text() == text


def test_report_draws_a_well_formed_roofline_whatever_the_names(tuned):
    results = tuned.folder / "results.csv"
    results.write_text(results.read_text().replace("\nstem,", "\n<stem> & co,"))
    assert "2 layers (8 calls)" in tuned.run("report", "results.csv", "--svg", "roofline.svg").stdout
    svg = ElementTree.parse(tuned.folder / "roofline.svg").getroot()
    assert svg.tag == "{http://www.w3.org/2000/svg}svg"
    text = " ".join(svg.itertext())
    for word in ["<stem> & co", "block", tuned.rows("results.csv")[0]["gpu"]]:
        assert word in text


def test_the_scoreboard_reads_real_results(tuned):
    # It compares with cuDNN, so one CPU provider takes that name.
    rows = tuned.rows("results.csv")
    with (tuned.folder / "renamed.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"provider": row["provider"].replace("cpu-direct", "cudnn-legacy")} for row in rows)
    (tuned.folder / "suite.csv").write_text(tuned.run("shapes", "model.csv").stdout)
    command = [sys.executable, ROOT / "scripts" / "scoreboard.py", "renamed.csv", "--suite", "suite.csv"]
    run = subprocess.run(command, cwd=tuned.folder, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")

    def best_us(name, provider):
        wanted = (name, provider, "ok", "final")
        return min(float(r["time_us"]) for r in rows if (r["name"], r["provider"], r["status"], r["stage"]) == wanted)

    stem, block = (best_us(name, "cpu-direct") / best_us(name, "cpu-im2col") for name in ["stem", "block"])
    (overall,) = (line.split() for line in run.stdout.splitlines() if line.split()[2] == "all")
    assert overall[3] == "2"
    assert abs(float(overall[4]) - (stem * block) ** 0.5) < 0.006


def test_an_export_replaces_no_other_cache_and_a_bundle_is_named_as_one(tuned):
    before = (tuned.folder / CACHE).read_bytes()
    (tuned.folder / "other.jsonl").write_bytes(before)
    assert "cache" in tuned.error("cache", "export", "-o", "other.jsonl", status=2)
    assert (tuned.folder / "other.jsonl").read_bytes() == before
    tuned.run("cache", "export", "-o", "model.bundle")
    assert "this is a bundle" in tuned.error("cache", "list", "model.bundle", status=2)
