"""What a convolution should take over from the compiler, by the cost of all that then runs beside its products.

It needs no PyTorch, so that it is tested everywhere. The rates are round figures for an H100. Only their ratios matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from convtune._library import Record
from convtune._verdict import MARGIN

LAUNCH_US = 2.0  # a kernel with next to nothing to do, and the gap after it
BYTES_PER_US = 3e6
FLOPS_PER_US = 6e8
STATISTICS_SHARE = 0.2  # of a layer's time, where its own kernel takes them


@dataclass(frozen=True)
class Work:
    input_bytes: int
    output_bytes: int
    flops: int

    def time_us(self) -> float:
        return LAUNCH_US + max((self.input_bytes + self.output_bytes) / BYTES_PER_US, self.flops / FLOPS_PER_US)


@dataclass(frozen=True)
class Before:
    """One way to begin: with so much of what leads up to the convolution."""

    has_steps: bool = False  # other than padding and folded upsampling. No kernel fuses them: they are our pass
    folded_axes: int = 0  # whose upsampling goes into the filter, which leaves every pass the small image
    computes_vectors: bool = False  # its scale and shift need a kernel of their own in each call
    leaves_a_pass: bool = False  # the compiler must compute or transpose what it starts from
    repeats_a_pass: bool = False  # something else needs a value that it absorbs


@dataclass(frozen=True)
class After:
    """One way to end: with so much of what follows the convolution."""

    computes_vectors: bool = False
    leaves_a_pass: bool = False  # the remaining steps have no kernel of the compiler's to join
    takes_statistics: bool = False
    leaves_statistics: bool = False


def _pass_us(moved_bytes: int) -> float:
    return LAUNCH_US + moved_bytes / BYTES_PER_US


def cost_us(work: Work, choice: Before | After) -> float:
    vectors_us = LAUNCH_US * choice.computes_vectors
    if isinstance(choice, Before):
        passes = choice.has_steps + choice.leaves_a_pass + choice.repeats_a_pass
        return vectors_us + passes * _pass_us(2 * work.input_bytes >> choice.folded_axes)
    # An epilogue is free. Statistics come in parts, which a second kernel joins. The tuner tries them fused and apart.
    apart_us = _pass_us(work.output_bytes)
    ours_us = min(apart_us, STATISTICS_SHARE * work.time_us())
    statistics_us = choice.takes_statistics * (ours_us + LAUNCH_US) + choice.leaves_statistics * (apart_us + LAUNCH_US)
    return vectors_us + choice.leaves_a_pass * _pass_us(2 * work.output_bytes) + statistics_us


def cheapest(work: Work, choices: Sequence[Before | After]) -> int:
    """The choices absorb more and more. A tie goes to the later, which the tuner may fuse and the host calls once."""
    return min(reversed(range(len(choices))), key=lambda index: round(cost_us(work, choices[index]), 6))


def objection(record: Record, *, saved_us: float, eager: bool) -> str | None:
    """Why a measured layer is better left to the compiler, or None. `saved_us` is what its steps cost there.

    The compiler runs cuDNN's first suggestion. A tie is taken, since that keeps the chain channels-last.
    """
    ours, theirs = record.time_us, record.heuristic_time_us or record.cudnn_time_us
    if theirs == 0:
        return None
    theirs += saved_us
    if eager:
        ours, theirs = max(ours, record.host_us), max(theirs, record.cudnn_host_us)
    return None if ours <= theirs * MARGIN else f"slower: {ours:.1f} us against {theirs:.1f} us with cuDNN"
