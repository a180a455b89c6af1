"""What `optimize` did."""

from collections.abc import Sequence
from dataclasses import dataclass

from convtune._library import Plan


@dataclass(frozen=True)
class Layer:
    """One problem of one convolution module. In training each pass has its own."""

    name: str
    problem: str  # empty if the module made no call that convtune can take
    folds_norm: bool
    provider: str | None  # None where PyTorch runs it
    note: str  # the times, or why it was left to PyTorch


def plan_note(plan: Plan) -> str:
    if plan.source != "tuned":
        return plan.notes
    record = plan.record
    return f"{record.time_us:.1f} us" + f", cuDNN's best {record.cudnn_time_us:.1f} us" * (record.cudnn_time_us > 0)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first row is the heading, and is no table by itself."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if len(rows) > 1 else []


def report_text(layers: Sequence[Layer], notes: Sequence[str]) -> str:
    rows = [("layer", "problem", "batch norm", "runs on", "")]
    rows += [(x.name, x.problem, "folded" * x.folds_norm, x.provider or "PyTorch", x.note) for x in layers]
    names, taken = {layer.name for layer in layers}, {layer.name for layer in layers if layer.provider}
    folded = {layer.name for layer in layers if layer.folds_norm}
    summary = f"convtune runs {len(taken)} of {len(names)} convolution modules. Batch norms folded: {len(folded)}."
    return "\n".join([*table(rows), summary, *notes])
