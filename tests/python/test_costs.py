"""What a convolution absorbs, and whether it is taken."""

from dataclasses import replace

import pytest

from convtune import Record
from convtune._costs import After, Before, Work, cheapest, cost_us, objection

WORK = Work(input_bytes=30_000_000, output_bytes=30_000_000, flops=10**10)
STEPS, VECTORS = {"has_steps": True}, {"has_steps": True, "computes_vectors": True}


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        # Our kernels take an epilogue for nothing.
        ([After(), After()], 1),
        # An unfrozen norm's scale and shift are worth a launch only if they save a pass.
        ([After(leaves_a_pass=True), After(computes_vectors=True)], 1),
        ([After(), After(computes_vectors=True)], 0),
        ([After(leaves_statistics=True), After(takes_statistics=True)], 1),
        # A prologue is a pass, so it can replace one of the compiler's but must not add to them.
        ([Before(leaves_a_pass=True), Before(**STEPS)], 1),
        ([Before(leaves_a_pass=True), Before(**VECTORS)], 0),
        ([Before(leaves_a_pass=True), Before(**STEPS, leaves_a_pass=True)], 0),
        ([Before(leaves_a_pass=True), Before(**STEPS, repeats_a_pass=True)], 0),
        ([Before(leaves_a_pass=True), Before(), Before(**STEPS, leaves_a_pass=True)], 1),
        # Two passes over the small image beat one over the upsampled one.
        ([Before(leaves_a_pass=True), Before(**STEPS, leaves_a_pass=True, folded_axes=2)], 1),
    ],
)
def test_the_cheapest_choice(choices, expected):
    assert cheapest(WORK, choices) == expected


def test_statistics_cost_a_fifth_of_a_layer_but_no_more_than_a_pass():
    taken, left = After(takes_statistics=True), After(leaves_statistics=True)
    assert cost_us(WORK, taken) == pytest.approx(2 + 0.2 * 22)
    heavy = replace(WORK, flops=10**12)
    assert cost_us(heavy, taken) == cost_us(heavy, left) == pytest.approx(14)


TIE = Record("fresh", True, 1, time_us=10, host_us=2, cudnn_time_us=10, cudnn_host_us=12, heuristic_time_us=10)


@pytest.mark.parametrize(
    ("record", "saved_us", "eager", "expected"),
    [
        (TIE, 0, False, None),
        (replace(TIE, time_us=14, cudnn_time_us=14), 0, False, "slower: 14.0 us against 10.0 us with cuDNN"),
        (replace(TIE, time_us=14, cudnn_time_us=14), 5, False, None),
        (replace(TIE, time_us=14, heuristic_time_us=20), 0, False, None),
        (replace(TIE, time_us=5, host_us=20), 0, True, "slower: 20.0 us against 12.0 us with cuDNN"),
        (replace(TIE, cudnn_time_us=0, heuristic_time_us=0), 0, False, None),
    ],
)
def test_what_is_left_to_the_compiler(record, saved_us, eager, expected):
    assert objection(record, saved_us=saved_us, eager=eager) == expected
