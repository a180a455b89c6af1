"""What `optimize` did."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Layer:
    """One problem of one convolution module. In training each pass has its own."""

    name: str
    problem: str  # empty if the module made no call that convtune can take
    folds_norm: bool
    provider: str | None  # None where PyTorch runs it
    note: str  # the times, or why it was left to PyTorch


def report_text(layers: Sequence[Layer], notes: Sequence[str]) -> str:
    rows = [("layer", "problem", "batch norm", "runs on", "")]
    rows += [(x.name, x.problem, "folded" * x.folds_norm, x.provider or "PyTorch", x.note) for x in layers]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if layers else []
    names, taken = {layer.name for layer in layers}, {layer.name for layer in layers if layer.provider}
    folded = {layer.name for layer in layers if layer.folds_norm}
    summary = f"convtune runs {len(taken)} of {len(names)} convolution modules. Batch norms folded: {len(folded)}."
    return "\n".join([*lines, summary, *notes])
