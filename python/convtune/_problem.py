"""Problems' texts from arrays' shapes."""

import operator
import re
from collections.abc import Sequence
from typing import Literal

from convtune._errors import InputError

PerAxis = int | Sequence[int]


def _per_axis(name: str, value: PerAxis, rank: int, usual: int) -> str:
    values = list(value) if isinstance(value, Sequence) else [value]
    if len(values) not in (1, rank):
        raise InputError(f"{name} has {len(values)} numbers: give one, or one for each of the {rank} axes")
    values = [usual, *values] if rank == 1 else values
    return "x".join(str(operator.index(number)) for number in values)


def _upsampled(x_shape: Sequence[int], prologue: str) -> Sequence[int]:
    """The shape that the filter meets."""
    if not (step := re.search(r"up2([dhw]+)", prologue)):
        return x_shape
    axes = "dhw"[2 - len(x_shape) :]
    if not set(step[1]) <= set(axes):
        raise InputError(f"the prologue has {step[0]}, and x has only the axes {axes}: use up2{axes}")
    return [
        *x_shape[:2],
        *(size * 2 if axis in step[1] else size for axis, size in zip(axes, x_shape[2:], strict=True)),
    ]


def problem(
    x_shape: Sequence[int],
    w_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    padding_end: PerAxis | None = None,
    dilation: PerAxis = 1,
    groups: int = 1,
    dtype: str = "fp16",
    layout: str = "nhwc",
    pass_: Literal["fwd", "dgrad", "wgrad"] = "fwd",
    epilogue: str = "none",
    prologue: str = "none",
    x_channels: int | None = None,
    y_channels: int | None = None,
    residual_channels: int | None = None,
    constant_filter: bool = False,
    output_dtype: str | None = None,
) -> str:
    """The text for x, (n, c, *sizes), and w, (k, c / groups, *taps), whatever the layout or the pass.

    `x_shape` is the array's, before any upsampling. `x_channels` and its like are those of the wider array that an
    operand is a slice of. `output_dtype` gives an fp8 or int8 layer a wider output.
    """
    rank = len(x_shape) - 2
    if not 1 <= rank <= 3 or len(w_shape) != len(x_shape):
        raise InputError(f"x has shape {tuple(x_shape)} and w {tuple(w_shape)}: both need 3, 4 or 5 dimensions")
    if w_shape[1] * groups != x_shape[1]:
        raise InputError(f"x has {x_shape[1]} channels, and w is for {w_shape[1]} in each of {groups} group(s)")

    def sizes(letters: str, shape: Sequence[int]) -> str:
        numbers = [1, shape[2]] if rank == 1 else shape[2:]
        return "".join(f"{letter}{number}" for letter, number in zip(letters[-len(numbers) :], numbers, strict=True))

    parts = [
        f"n{x_shape[0]}c{x_shape[1]}{sizes('dhw', _upsampled(x_shape, prologue))}",
        f"k{w_shape[0]}{sizes('trs', w_shape)}",
    ]
    for part, name, value, usual in [
        ("pad", "padding", padding, 0),
        ("padend", "padding_end", padding_end, 0),
        ("stride", "stride", stride, 1),
        ("dil", "dilation", dilation, 1),
    ]:
        if value is None:
            continue
        text = _per_axis(name, value, rank, usual)
        distinct = set(text.split("x"))
        if distinct != {str(usual)} or part == "padend":
            parts.append(part + (distinct.pop() if len(distinct) == 1 else text))
    parts += [f"g{groups}"] * (groups != 1) + [dtype, layout]
    parts += [f"out:{output_dtype}"] * (output_dtype not in (None, dtype)) + [pass_] * (pass_ != "fwd")
    parts += [f"pre:{prologue}"] * (prologue != "none") + [epilogue] * (epilogue != "none")
    for part, wider, own in [
        ("xof", x_channels, x_shape[1]),
        ("yof", y_channels, w_shape[0]),
        ("residualof", residual_channels, x_shape[1] if pass_ == "dgrad" else w_shape[0]),
    ]:
        if wider is not None and wider != own:
            parts.append(f"{part}{operator.index(wider)}")
    return "_".join(parts + ["const"] * bool(constant_filter))
