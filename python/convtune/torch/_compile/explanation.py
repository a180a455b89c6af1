"""What became of each convolution, and how its calls have run."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from convtune.torch._report import table

FALLBACKS = ("heuristic", "copied", "pytorch")


@dataclass(frozen=True)
class Convolution:
    """One pass of one convolution in one compiled graph."""

    name: str  # its module's, or else the graph's own for it
    problem: str  # at the sizes that were compiled, with all that it absorbs. Empty if convtune cannot express it
    provider: str | None  # None where Inductor runs it
    note: str  # the times, or why it was left to Inductor
    # By how they ran: tuned, nearest, or one of FALLBACKS. A CUDA graph's replays are not calls.
    calls: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Explanation:
    convolutions: Sequence[Convolution]
    fallbacks: int  # calls on an unmeasured plan, on copies of their operands, or on PyTorch's kernels

    def __str__(self) -> str:
        rows = [("layer", "problem", "runs on", "calls", "")]
        for x in self.convolutions:
            calls = ", ".join(f"{count} {how}" for how, count in x.calls.items())
            rows.append((x.name, x.problem, x.provider or "Inductor", calls, x.note))
        taken = sum(x.provider is not None for x in self.convolutions)
        summary = f"convtune runs {taken} of {len(rows) - 1} convolutions. Calls that fell back: {self.fallbacks}."
        return "\n".join([*table(rows), summary])


Row = tuple[str, Convolution]  # with its call's text, if it has one
Way = tuple[str, str, str]  # a call's text, its problem, and how it ran
_ROWS: dict[tuple[str, str, str], Row] = {}
_COUNTS: Counter[Way] = Counter()
_LAUNCHES: dict[int, tuple[Way, int]] = {}  # with the repeats from before the counting began


def record(rows: list[Row]) -> list[Row]:
    _ROWS.update({(text, row.name, row.problem): (text, row) for text, row in rows})
    return rows


def _repeats_of(launch: int) -> int:
    from convtune import _native

    return _native.repeats_of(launch)


def count(way: Way, launch: int | None = None) -> None:
    """The kernels count the repeats of a launch themselves."""
    _COUNTS[way] += 1
    if launch is not None and launch not in _LAUNCHES:
        _LAUNCHES[launch] = way, _repeats_of(launch)


def clear() -> None:
    for kept in (_ROWS, _COUNTS, _LAUNCHES):
        kept.clear()


def explain() -> Explanation:
    """Every convolution that the backend has met since the start, or since `torch.compiler.reset()`. Print it."""
    counts, rows = _COUNTS.copy(), list(_ROWS.values())
    for launch, (way, earlier) in list(_LAUNCHES.items()):
        counts[way] += _repeats_of(launch) - earlier
    # Calls at a size that was not compiled go to the layer's latest graph, which is the dynamic one.
    latest = {text: index for index, (text, _) in enumerate(rows)}
    exact = {(text, row.problem): index for index, (text, row) in enumerate(rows)}
    calls: defaultdict[int | None, Counter[str]] = defaultdict(Counter)
    for (text, problem, how), number in counts.items():
        calls[exact.get((text, problem), latest.get(text))][how] += number
    convolutions = [dataclasses.replace(row, calls=dict(calls[index])) for index, (_, row) in enumerate(rows)]
    return Explanation(convolutions, sum(number for (*_, how), number in counts.items() if how in FALLBACKS))
