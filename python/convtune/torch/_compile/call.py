"""What a graph says of one call of our operators. Only the batch and the image's size are left to its tensors."""

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from convtune._command import Objective
from convtune._library import Limits
from convtune._problem import problem
from convtune.torch._plans import DTYPES, Pass, allows_tf32, wants_determinism

Size = Any  # a number, or a symbolic one
IMAGES = ("x", "y", "residual")


@dataclass(frozen=True)
class Call:
    """The geometry is the forward pass's, as in a problem."""

    name: str
    pass_: Pass
    filter_shape: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    padding_end: Sequence[int]
    dilation: Sequence[int]
    groups: int
    output_padding: Sequence[int] = ()  # of a transposed convolution. A gradient's sizes come with the call instead
    prologue: Sequence[str] = ()
    epilogue: Sequence[str] = ()
    wide_channels: int = 0  # of the tensor that the output is a slice of, if any
    first_channel: int = 0
    cache: str = ""
    objective: Objective = "device"
    max_workspace_bytes: int | None = None
    backwards: bool = False  # it takes the last pixels first

    def text(self) -> str:
        return json.dumps(dataclasses.astuple(self), separators=(",", ":"))

    @staticmethod
    @functools.cache
    def of(text: str) -> "Call":
        return Call(*json.loads(text))

    def limits(self) -> Limits:
        return {
            "objective": self.objective,
            "max_workspace_bytes": self.max_workspace_bytes,
            "deterministic": wants_determinism(),
        }

    def roles(self) -> list[str]:
        """The inputs, by their names in `Plan.run`. The first is the pass's own."""
        roles = {"fwd": ["x", "w"], "dgrad": ["y", "w"], "wgrad": ["y", "x"]}[self.pass_]
        roles += [step for step in ("scale", "bias", "residual") if step in self.epilogue]
        return roles + ["input_scale", "input_shift"] * any(step.endswith("affine") for step in self.prologue)

    def upsampling(self) -> list[int]:
        axes = next((step.removeprefix("up2") for step in self.prologue if step.startswith("up2")), "")
        return [2 if axis in axes else 1 for axis in "dhw"[-len(self.stride) :]]

    def output_shape(self, input_shape: Sequence[Size], sizes: Sequence[Size]) -> list[Size]:
        if self.pass_ == "wgrad":
            return list(self.filter_shape)
        axes = zip(self.filter_shape[2:], self.dilation, self.padding, self.padding_end, strict=True)
        lost = [step * (taps - 1) + 1 - before - after for taps, step, before, after in axes]
        if self.pass_ == "fwd":
            axes = zip(input_shape[2:], self.upsampling(), lost, self.stride, strict=True)
            return [input_shape[0], self.filter_shape[0], *[(n * up - less) // step + 1 for n, up, less, step in axes]]
        if self.output_padding:
            axes = zip(input_shape[2:], self.stride, lost, self.output_padding, strict=True)
            sizes = [(n - 1) * step + less + more for n, step, less, more in axes]
        return [input_shape[0], self.filter_shape[1] * self.groups, *sizes]

    def statistics_shape(self, output_shape: Sequence[Size]) -> list[Size]:
        """Empty if there are none."""
        if "imagestats" in self.epilogue:
            return [2, *output_shape[:2]]
        return [2, output_shape[1]] if "stats" in self.epilogue else []

    def problem(self, x_shape: Sequence[int], dtype: torch.dtype, device: int, wide: Mapping[str, int]) -> str:
        """Under PyTorch's present flags. `wide` has the channels of what each input is a slice of, or 0."""
        wide = {**wide, "y" if self.pass_ == "fwd" else "x": self.wide_channels} if self.wide_channels else wide
        return problem(
            x_shape,
            self.filter_shape,
            stride=self.stride,
            padding=self.padding,
            padding_end=None if self.padding_end == self.padding else self.padding_end,
            dilation=self.dilation,
            groups=self.groups,
            dtype="tf32" if allows_tf32(dtype, device) else DTYPES[dtype],
            layout="nhwc",
            pass_=self.pass_,
            prologue="+".join(self.prologue) or "none",
            epilogue="+".join(self.epilogue) or "none",
            x_channels=wide.get("x") or None,
            y_channels=wide.get("y") or None,
            residual_channels=wide.get("residual") or None,
        )


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    """That of scales, shifts and statistics."""
    return torch.promote_types(dtype, torch.float32)


def channels_last_strides(shape: Sequence[Size], wide_channels: int = 0) -> list[Size]:
    """At any rank, though PyTorch has no name for it in 1-D."""
    strides = [wide_channels or shape[1]]
    for size in reversed(shape[2:]):
        strides.insert(0, strides[0] * size)
    return [strides[0], 1, *strides[1:]]
