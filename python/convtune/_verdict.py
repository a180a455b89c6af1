"""Whether a tuned choice beats what PyTorch would run. It needs no PyTorch, so that it is tested everywhere."""

from convtune._library import Record

MARGIN = 1.03  # two runs of the tuner agree about this well


def objection(record: Record, *, on_cpu: bool, saves_a_pass: bool, benchmark: bool, eager: bool) -> str | None:
    """Why the problem is better left to PyTorch, or None.

    PyTorch runs cuDNN's first suggestion, or at best cuDNN's best with `benchmark`. With a bias, a residual or an
    activation it then passes over the output again, which is among the candidates that the choice has beaten.
    """
    if record.time_us == 0:
        return f"the cache's entry is {record.entry.replace('_', ' ')}"
    if on_cpu:
        return "convtune's CPU loops are only for tests"
    theirs = record.cudnn_time_us if benchmark else record.heuristic_time_us or record.cudnn_time_us
    if saves_a_pass or theirs == 0:
        return None
    ours = record.time_us
    if eager:
        ours, theirs = max(ours, record.host_us), max(theirs, record.cudnn_host_us)
    return None if ours * MARGIN <= theirs else f"no faster: {ours:.1f} us against cuDNN's {theirs:.1f} us"
