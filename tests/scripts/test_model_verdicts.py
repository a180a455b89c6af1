"""How scripts/bench_models.py judges a model."""

import runpy
from pathlib import Path

import pytest

verdicts = runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts/model_bench/verdicts.py"))["verdicts"]
TIMES = {
    (runner, mode): time_us
    for runner, times_us in {"compile": (300, 200), "convtune": (250, 100), "untuned": (280, 110)}.items()
    for mode, time_us in zip(("eager", "graph"), times_us, strict=True)
}
ERRORS = dict.fromkeys(TIMES, 0.01)


@pytest.mark.parametrize(
    ("times", "errors", "missed"),
    [
        ({}, {}, []),
        ({("compile", "graph"): 140}, {}, ["at least 1.50 times torch.compile in a graph (1.40)"]),
        ({("untuned", "graph"): 113}, {}, ["untuned, at most 1.12 of its tuned time (1.13)"]),
        ({("untuned", "eager"): 330}, {}, ["without a graph, no slower than torch.compile (1.10 of its time)"]),
        ({}, {("untuned", "graph"): 0.03}, ["every result is within 2.0e-02 of fp32"]),
        ({}, {("convtune", "graph"): float("nan")}, ["every result is within 2.0e-02 of fp32"]),
        ({}, dict.fromkeys(TIMES, 0.5), ["every result is within 2.5e-01 of fp32"]),
    ],
)
def test_each_target_can_be_missed(times, errors, missed):
    found = verdicts(TIMES | times, ERRORS | errors, 1.5)
    assert (len(found), [claim for claim, is_met in found.items() if not is_met]) == (4, missed)
