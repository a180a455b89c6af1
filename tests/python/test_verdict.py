from dataclasses import replace

import pytest

from convtune import Record
from convtune._verdict import objection

TIE = Record("fresh", True, 1, time_us=10, host_us=2, cudnn_time_us=10.2, cudnn_host_us=12, heuristic_time_us=10.2)


@pytest.mark.parametrize(
    ("record", "situation", "expected"),
    [
        (TIE, {}, "no faster: 10.0 us against cuDNN's 10.2 us"),
        (TIE, {"saves_a_pass": True}, None),
        (TIE, {"eager": True}, None),
        (replace(TIE, time_us=5), {}, None),
        (replace(TIE, time_us=5, host_us=20), {"eager": True}, "no faster: 20.0 us against cuDNN's 12.0 us"),
        (replace(TIE, time_us=5), {"on_cpu": True}, "convtune's CPU loops are only for tests"),
        (replace(TIE, heuristic_time_us=50), {}, None),
        (replace(TIE, heuristic_time_us=50), {"benchmark": True}, "no faster: 10.0 us against cuDNN's 10.2 us"),
        (replace(TIE, heuristic_time_us=0), {}, "no faster: 10.0 us against cuDNN's 10.2 us"),
        (replace(TIE, heuristic_time_us=0, cudnn_time_us=0), {}, None),
        (replace(TIE, entry="stale", time_us=0), {"saves_a_pass": True}, "the cache's entry is stale"),
    ],
)
def test_what_is_left_to_pytorch(record, situation, expected):
    usual = dict.fromkeys(["on_cpu", "saves_a_pass", "benchmark", "eager"], False)
    assert objection(record, **usual | situation) == expected
