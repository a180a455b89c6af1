"""The recorded results must open in every later version."""

import csv
from pathlib import Path

RESULTS = Path(__file__).parents[2] / "results"


def test_every_recorded_file_opens_whole(user):
    files = sorted(RESULTS.glob("*.csv"))
    assert files
    for file in files:
        with file.open(newline="") as text:
            layers = sum("winner" in row["roles"] for row in csv.DictReader(text))
        assert f"Summary of {layers} layers" in user.run("report", str(file)).stdout
