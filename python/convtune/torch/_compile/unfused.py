"""A call, step by step on PyTorch's own kernels, for when it has no plan."""

import functools
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from convtune.torch._compile.call import Call, sum_dtype

LEAKY_RELU = "leakyrelu"  # and then its slope
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "relu6": functional.relu6,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelutanh": functools.partial(functional.gelu, approximate="tanh"),
    "hardsigmoid": functional.hardsigmoid,
    "hardswish": functional.hardswish,
}


def _after_steps(call: Call, steps: Sequence[str], image: Tensor, operands: Mapping[str, Tensor]) -> Tensor:
    def spread(role: str) -> Tensor:
        return operands[role].reshape(*operands[role].shape, *[1] * len(call.stride))

    value = image.to(sum_dtype(image.dtype)) if steps else image
    for step in steps:
        if step.endswith("affine"):
            value = value * spread("input_scale") + spread("input_shift")
        elif step.startswith("up2"):
            value = functional.interpolate(value, scale_factor=tuple(map(float, call.upsampling())))
        elif step == "scale":
            value = value * spread(step)
        elif step in ("bias", "residual"):
            value = value + (spread(step) if step == "bias" else operands[step])
        elif step.startswith(LEAKY_RELU):
            value = functional.leaky_relu(value, float(step.removeprefix(LEAKY_RELU)))
        elif not step.endswith("stats"):
            value = ACTIVATIONS[step](value)
    return value.to(image.dtype)


def _convolved(call: Call, image: Tensor, operands: Mapping[str, Tensor], shape: Sequence[int]) -> Tensor:
    none = [0] * len(call.stride)
    if call.pass_ == "fwd":
        ends = [end for pair in zip(call.padding[::-1], call.padding_end[::-1], strict=True) for end in pair]
        is_even = call.padding == call.padding_end
        image, padding = (image, call.padding) if is_even else (functional.pad(image, ends), none)
        return torch.convolution(
            image, operands["w"], None, call.stride, padding, call.dilation, False, none, call.groups
        )
    x, w = (operands[role] if role in operands else image.new_empty(shape) for role in ("x", "w"))
    mask = [call.pass_ == "dgrad", call.pass_ == "wgrad", False]
    geometry = call.stride, call.padding, call.dilation, False, none, call.groups
    return torch.ops.aten.convolution_backward(image, x, w, None, *geometry, mask)[mask.index(True)]


def run(call: Call, operands: Mapping[str, Tensor], output: Tensor, statistics: Tensor | None) -> None:
    with torch._C._DisableAutocast(), torch.no_grad():
        image = _after_steps(call, call.prologue, operands[call.roles()[0]], operands)
        output.copy_(_after_steps(call, call.epilogue, _convolved(call, image, operands, output.shape), operands))
        if statistics is not None:
            axes = [0] * ("stats" in call.epilogue) + list(range(2, output.dim()))
            statistics[1], statistics[0] = torch.var_mean(output.to(statistics.dtype), axes, correction=0)
