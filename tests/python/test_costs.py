"""What a convolution absorbs, and whether it is taken."""

from dataclasses import replace

import pytest

from convtune import Record
from convtune._costs import After, Before, Work, cheapest, cost_us, has_own_kernel, objection

OURS = Work(input_bytes=30_000_000, output_bytes=30_000_000, flops=10**10, has_own_kernel=True)
CUDNNS = replace(OURS, has_own_kernel=False)
STEPS, VECTORS = {"has_steps": True}, {"has_steps": True, "computes_vectors": True}


@pytest.mark.parametrize(
    ("work", "choices", "expected"),
    [
        # Our kernels take an epilogue for nothing, and cuDNN's only where the compiler would need a pass for it.
        (OURS, [After(), After(**STEPS)], 1),
        (CUDNNS, [After(), After(**STEPS)], 0),
        (CUDNNS, [After(leaves_a_pass=True), After(**STEPS)], 1),
        # An unfrozen norm's scale and shift are worth a launch only if they save a pass.
        (OURS, [After(leaves_a_pass=True), After(**VECTORS)], 1),
        (OURS, [After(), After(**VECTORS)], 0),
        (OURS, [After(leaves_statistics=True), After(takes_statistics=True)], 1),
        (CUDNNS, [After(leaves_statistics=True), After(**STEPS, takes_statistics=True)], 0),
        # A prologue is a pass, so it can replace one of the compiler's but must not add to them.
        (OURS, [Before(leaves_a_pass=True), Before(**STEPS)], 1),
        (OURS, [Before(leaves_a_pass=True), Before(**VECTORS)], 0),
        (OURS, [Before(leaves_a_pass=True), Before(**STEPS, leaves_a_pass=True)], 0),
        (OURS, [Before(leaves_a_pass=True), Before(**STEPS, repeats_a_pass=True)], 0),
        (OURS, [Before(leaves_a_pass=True), Before(), Before(**STEPS, leaves_a_pass=True)], 1),
    ],
)
def test_the_cheapest_choice(work, choices, expected):
    assert cheapest(work, choices) == expected


def test_statistics_cost_a_fifth_of_a_layer_but_no_more_than_a_pass():
    taken, left = After(takes_statistics=True), After(leaves_statistics=True)
    assert cost_us(OURS, taken) == pytest.approx(2 + 0.2 * 22)
    heavy = replace(OURS, flops=10**12)
    assert cost_us(heavy, taken) == cost_us(heavy, left) == pytest.approx(14)


def test_which_passes_our_kernels_serve():
    served = [("fwd", [2]), ("fwd", [2, 2]), ("dgrad", [1, 1])]
    others = [("fwd", [1, 1, 1]), ("dgrad", [1, 2]), ("wgrad", [1, 1])]
    assert [has_own_kernel(*case) for case in served + others] == [True] * 3 + [False] * 3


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
