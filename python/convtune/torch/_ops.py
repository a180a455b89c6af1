"""The operators `torch.ops.convtune.conv`, `conv_dgrad` and `conv_wgrad`.

Each one's gradients are the other two, so they differentiate to any order. They take inputs with any strides, and
their outputs' strides follow `channels_last` alone. A call that has no plan runs on PyTorch's own kernels.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from convtune._errors import InputError
from convtune._library import Plan
from convtune.torch._folding import refresh_if_folded
from convtune.torch._launch import Launch, is_packed, run_checked
from convtune.torch._memo import Memo, call_key
from convtune.torch._plans import Call, Geometry, epilogue_text, per_axis, plan_for

ACTIVATIONS = {
    "none": lambda y: y,
    "relu": functional.relu,
    "relu6": functional.relu6,
    "silu": functional.silu,
    "gelu": functional.gelu,
}
GEOMETRY = "int[] stride, int[] padding, int[] dilation, int groups, bool channels_last, str settings"
LIBRARY = torch.library.Library("convtune", "DEF")
LIBRARY.define(f"conv(Tensor x, Tensor w, Tensor? bias, Tensor? residual, str activation, {GEOMETRY}) -> Tensor")
LIBRARY.define(f"conv_dgrad(Tensor y, Tensor w, SymInt[] sizes, {GEOMETRY}) -> Tensor")
LIBRARY.define(f"conv_wgrad(Tensor y, Tensor x, SymInt[] taps, {GEOMETRY}) -> Tensor")
conv = torch.ops.convtune.conv.default
conv_dgrad = torch.ops.convtune.conv_dgrad.default
conv_wgrad = torch.ops.convtune.conv_wgrad.default
LAUNCHES: Memo[Launch] = Memo()  # of the forward operator, which compiled graphs and training call


def memory_format(dimensions: int, channels_last: bool) -> torch.memory_format:
    if not channels_last:
        return torch.contiguous_format
    if dimensions not in (4, 5):
        raise InputError("channels_last is only for 2-D and 3-D convolutions, as in PyTorch")
    return torch.channels_last if dimensions == 4 else torch.channels_last_3d


def output_shape(x_shape: Sequence[int], w_shape: Sequence[int], geometry: Geometry) -> tuple[int, ...]:
    rank = len(x_shape) - 2
    strides, pads, dilations = (per_axis(values, rank) for values in geometry[:3])
    axes = zip(x_shape[2:], w_shape[2:], strides, pads, dilations, strict=True)
    sizes = [(size + 2 * pad - dilation * (taps - 1) - 1) // stride + 1 for size, taps, stride, pad, dilation in axes]
    return (x_shape[0], w_shape[0], *sizes)


def _empty(like: Tensor, shape: Sequence[int], geometry: Geometry) -> Tensor:
    layout = memory_format(len(shape), geometry.channels_last)
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)


def _laid_out(result: Tensor, geometry: Geometry) -> Tensor:
    layout = memory_format(result.dim(), geometry.channels_last)
    # PyTorch's 1-D result is a view, which autograd would not let the next layer write into.
    return result.to(memory_format=layout).contiguous(memory_format=layout).detach()


def _run(plan: Plan, geometry: Geometry, output: Tensor, *inputs: Tensor | None) -> Tensor:
    """`inputs` are x, w, y, the bias and the residual."""
    return run_checked(plan, memory_format(output.dim(), geometry.channels_last), output, *inputs)


def _forward_plan(
    x: Tensor, w: Tensor, bias: Tensor | None, residual: Tensor | None, activation: str, geometry: Geometry
) -> Plan | None:
    epilogue = epilogue_text(bias is not None, residual is not None, activation)
    return plan_for(Call("fwd", x.shape, w.shape, x.dtype, x.get_device(), epilogue), geometry)


def run_conv(x: Tensor, w: Tensor, bias: Tensor | None, residual: Tensor | None, activation: str, *rest: Any) -> Tensor:
    geometry = Geometry(*rest)
    if activation not in ACTIVATIONS:
        raise InputError(f"activation is {activation!r}: use one of {', '.join(ACTIVATIONS)}")
    if plan := _forward_plan(x, w, bias, residual, activation, geometry):
        output = _empty(x, output_shape(x.shape, w.shape, geometry), geometry)
        return _run(plan, geometry, output, x, w, None, bias, residual)
    with torch._C._DisableAutocast():
        y = torch.convolution(x, w, bias, *geometry[:3], False, [0] * (x.dim() - 2), geometry.groups)
        return _laid_out(ACTIVATIONS[activation](y if residual is None else y.add_(residual)), geometry)


def _run_conv(
    x: Tensor, w: Tensor, bias: Tensor | None, residual: Tensor | None, activation: str, *rest: Any
) -> Tensor:
    refresh_if_folded(w)
    stride, padding, dilation, groups, channels_last, settings = rest
    attributes = activation, tuple(stride), tuple(padding), tuple(dilation), groups, channels_last, settings
    key = call_key(attributes, settings, x, w, bias, residual)
    if launch := LAUNCHES.get(key):
        return launch.run(x, w, bias, residual)
    y = run_conv(x, w, bias, residual, activation, *rest)
    if key is not None and (launch := launch_of(y, x, w, bias, residual, activation, Geometry(*rest))):
        LAUNCHES.keep(key, launch, layers=64)
    return y


def launch_of(
    output: Tensor,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    activation: str,
    geometry: Geometry,
) -> Launch | None:
    """What repeats the call of `run_conv` that gave `output`, unless that needed a cast or a copy, or had no plan."""
    layout = memory_format(output.dim(), geometry.channels_last)
    if not all(t is None or (t.dtype == output.dtype and is_packed(t, layout)) for t in (x, w, bias, residual)):
        return None
    plan = _forward_plan(x, w, bias, residual, activation, geometry)
    return Launch(plan, output) if plan else None


def _pytorch_gradient(y: Tensor, x: Tensor, w: Tensor, geometry: Geometry, wanted: int) -> Tensor:
    mask = [wanted == 0, wanted == 1, False]
    unpadded = [0] * (x.dim() - 2)
    gradients = torch.ops.aten.convolution_backward(
        y, x, w, None, *geometry[:3], False, unpadded, geometry.groups, mask
    )
    return _laid_out(gradients[wanted], geometry)


def _fake_dgrad(y: Tensor, w: Tensor, sizes: Sequence[int], *rest: Any) -> Tensor:
    geometry = Geometry(*rest)
    return _empty(y, (y.shape[0], w.shape[1] * geometry.groups, *sizes), geometry)


def _fake_wgrad(y: Tensor, x: Tensor, taps: Sequence[int], *rest: Any) -> Tensor:
    geometry = Geometry(*rest)
    return _empty(y, (y.shape[1], x.shape[1] // geometry.groups, *taps), geometry)


def _fake_conv(x: Tensor, w: Tensor, *rest: Any) -> Tensor:
    geometry = Geometry(*rest[3:])
    return _empty(x, output_shape(x.shape, w.shape, geometry), geometry)


def _run_dgrad(y: Tensor, w: Tensor, sizes: Sequence[int], *rest: Any) -> Tensor:
    geometry, x = Geometry(*rest), _fake_dgrad(y, w, sizes, *rest)
    refresh_if_folded(w)
    plan = plan_for(Call("dgrad", x.shape, w.shape, y.dtype, y.get_device()), geometry)
    return _run(plan, geometry, x, None, w, y, None, None) if plan else _pytorch_gradient(y, x, w, geometry, 0)


def _run_wgrad(y: Tensor, x: Tensor, taps: Sequence[int], *rest: Any) -> Tensor:
    geometry, w = Geometry(*rest), _fake_wgrad(y, x, taps, *rest)
    plan = plan_for(Call("wgrad", x.shape, w.shape, y.dtype, y.get_device()), geometry)
    return _run(plan, geometry, w, x, None, y, None, None) if plan else _pytorch_gradient(y, x, w, geometry, 1)


def _save_conv(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.activation, ctx.geometry = inputs[4], inputs[5:]
    ctx.save_for_backward(*inputs[: 2 if ctx.activation == "none" else 4])


def _conv_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, w = ctx.saved_tensors[:2]
    if ctx.activation != "none":
        before = conv(*ctx.saved_tensors, "none", *ctx.geometry)
        gradient = {
            "relu": lambda: torch.ops.aten.threshold_backward(gradient, before, 0),
            "relu6": lambda: torch.ops.aten.hardtanh_backward(gradient, before, 0, 6),
            "silu": lambda: gradient * before.sigmoid() * (1 + before * (1 - before.sigmoid())),
            "gelu": lambda: torch.ops.aten.gelu_backward(gradient, before),
        }[ctx.activation]()
    needed = ctx.needs_input_grad
    return (
        conv_dgrad(gradient, w, x.shape[2:], *ctx.geometry) if needed[0] else None,
        conv_wgrad(gradient, x, w.shape[2:], *ctx.geometry) if needed[1] else None,
        gradient.sum([0, *range(2, x.dim())]) if needed[2] else None,
        gradient if needed[3] else None,
        *[None] * 7,
    )


def _save_operands(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.geometry = inputs[3:]
    ctx.save_for_backward(*inputs[:2])


def _dgrad_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    y, w = ctx.saved_tensors
    return (
        conv(gradient, w, None, None, "none", *ctx.geometry) if ctx.needs_input_grad[0] else None,
        conv_wgrad(y, gradient, w.shape[2:], *ctx.geometry) if ctx.needs_input_grad[1] else None,
        *[None] * 7,
    )


def _wgrad_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    y, x = ctx.saved_tensors
    return (
        conv(x, gradient, None, None, "none", *ctx.geometry) if ctx.needs_input_grad[0] else None,
        conv_dgrad(y, gradient, x.shape[2:], *ctx.geometry) if ctx.needs_input_grad[1] else None,
        *[None] * 7,
    )


def _register(operator: Any, run: Any, fake: Any, save: Any, backward: Any) -> None:
    for device in ("CPU", "CUDA"):
        LIBRARY.impl(operator, run, device)
    torch.library.register_fake(operator, fake, lib=LIBRARY)
    torch.library.register_autograd(operator, backward, setup_context=save, lib=LIBRARY)


_register(conv, _run_conv, _fake_conv, _save_conv, _conv_backward)
_register(conv_dgrad, _run_dgrad, _fake_dgrad, _save_operands, _dgrad_backward)
_register(conv_wgrad, _run_wgrad, _fake_wgrad, _save_operands, _wgrad_backward)
