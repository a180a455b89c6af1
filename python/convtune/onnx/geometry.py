"""From the attributes of Conv and ConvTranspose to a problem."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx

from convtune.onnx.problems import Axis, IndescribableError, InputError, Problem

DTYPES: dict[int, str] = {
    onnx.TensorProto.FLOAT16: "fp16",
    onnx.TensorProto.BFLOAT16: "bf16",
    onnx.TensorProto.FLOAT: "fp32",
    onnx.TensorProto.DOUBLE: "fp64",
}


def split_padding(axis: Axis, total: int, auto_pad: str) -> Axis:
    """Only SAME_UPPER puts an odd position at the end."""
    total = max(total, 0)
    pad = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return replace(axis, pad=pad, pad_end=total - pad)


def forward_axis(axis: Axis, auto_pad: str) -> Axis:
    if auto_pad.startswith("SAME"):
        outputs = -(-axis.size // axis.stride)
        return split_padding(axis, (outputs - 1) * axis.stride + axis.reach - axis.size, auto_pad)
    if min(axis.pad, axis.pad_end) < 0:
        raise IndescribableError("negative padding")
    if axis.reach > axis.size + axis.pad + axis.pad_end:
        raise InputError(f"its filter spans {axis.reach} positions, more than its input of {axis.size} with padding")
    return axis


def transposed_axis(axis: Axis, auto_pad: str, output_padding: int, output: int | None) -> Axis:
    """The axis of the convolution whose data gradient this is: its input is the transposed one's output."""
    covered = (axis.size - 1) * axis.stride + axis.reach
    if output is None and auto_pad.startswith("SAME"):
        output = min(axis.size * axis.stride, covered + output_padding)  # as ONNX Runtime has it for a short filter
    if output is None:
        output = covered + output_padding - axis.pad - axis.pad_end
    else:
        axis = split_padding(axis, covered + output_padding - output, auto_pad)
    if output < 1:
        raise InputError(f"its output would have {output} positions")
    # Any end padding from `least` up to a stride more gives the same outputs, so it is symmetric where it can be.
    least = covered - output - axis.pad
    if axis.pad < 0 or least + axis.stride <= 0:
        raise IndescribableError("negative padding")
    return replace(axis, size=output, pad_end=axis.pad if least <= axis.pad < least + axis.stride else max(least, 0))


def per_axis(given: Mapping[str, Any], name: str, usual: Sequence[int], least: int | None = None) -> list[int]:
    values = list(given.get(name) or usual)
    if len(values) != len(usual):
        raise InputError(f"{name} has {len(values)} values, not {len(usual)}")
    if least is not None and min(values) < least:
        raise InputError(f"{name} ({values}) must be at least {least}")
    return values


def read_axes(given: Mapping[str, Any], sizes: Sequence[int], taps: Sequence[int], transposed: bool) -> list[Axis]:
    rank = len(sizes)
    auto_pad = given.get("auto_pad", b"").decode(errors="replace") or "NOTSET"
    if auto_pad not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise InputError(f"auto_pad ({auto_pad}) is none of NOTSET, VALID, SAME_UPPER and SAME_LOWER")
    if per_axis(given, "kernel_shape", taps) != list(taps):
        raise InputError(f"kernel_shape ({given['kernel_shape']}) is not that of its weights ({list(taps)})")
    pads = per_axis(given if auto_pad == "NOTSET" else {}, "pads", [0] * 2 * rank)
    strides, dilations = (per_axis(given, name, [1] * rank, least=1) for name in ("strides", "dilations"))
    axes = map(Axis, sizes, taps, pads[:rank], pads[rank:], strides, dilations)
    if not transposed:
        return [forward_axis(axis, auto_pad) for axis in axes]
    outputs = given.get("output_shape", [])[-rank:] or [None] * rank  # some exporters put n and c before the sizes
    extras = per_axis(given, "output_padding", [0] * rank, least=0)
    return [transposed_axis(axis, auto_pad, *rest) for axis, *rest in zip(axes, extras, outputs, strict=True)]


def read_problem(
    given: Mapping[str, Any], x: Sequence[int], w: Sequence[int], element: int, transposed: bool
) -> Problem:
    """Takes a node's attributes, the shapes of its input and weights, and their type."""
    if len(x) != len(w) or len(x) < 3:
        raise InputError(f"its input {list(x)} and weights {list(w)} need the same rank, of at least 3")
    if len(x) > 5:
        raise IndescribableError(f"{len(x) - 2} spatial dimensions")
    if 0 in (*x, *w):
        raise IndescribableError("an empty tensor")
    if element not in DTYPES:
        raise IndescribableError(f"the data type {onnx.TensorProto.DataType.Name(element)}")
    groups = given.get("group", 1)
    c, k = w[1] * groups, w[0]
    if groups < 1 or k % groups != 0 or x[1] != (k if transposed else c):
        raise InputError(f"its weights {list(w)} with group {groups} do not fit its input's {x[1]} channels")
    axes = [Axis(), Axis(), *read_axes(given, x[2:], w[2:], transposed)][-3:]
    return Problem(x[0], c, k, groups, tuple(axes), DTYPES[element], "nchw", "dgrad" if transposed else "fwd")
