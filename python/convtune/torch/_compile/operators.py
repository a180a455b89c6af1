"""The operators that the pass puts into a graph. Their kernels are C++, in native/torch_operators.hh.

`run` returns the output and any statistics. Where the output is a slice, it returns the whole wider tensor, whose other
channels are then for `run_into` to write. Neither is differentiable: autograd has had its turn by then.
"""

import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from convtune._library import Plan
from convtune._loader import load_native
from convtune.torch._compile import explanation, plans, unfused
from convtune.torch._compile.call import IMAGES, Call, Size, channels_last_strides, sum_dtype
from convtune.torch._plans import allows_tf32, wants_determinism

ROLES = ["x", "w", "y", "bias", "residual", "scale", "input_scale", "input_shift", "output"]  # as the kernels count
NO_LAUNCH, FAILED = -1, -2
ARGUMENTS = "Tensor[] inputs, SymInt[] sizes, str call"
LIBRARY = torch.library.Library("convtune", "FRAGMENT")
LIBRARY.define(f"run({ARGUMENTS}) -> Tensor[]", tags=[torch.Tag.needs_exact_strides])
LIBRARY.define(f"run_into(Tensor(a!) output, {ARGUMENTS}) -> ()", tags=[torch.Tag.needs_exact_strides])
LIBRARY.define(f"run_checked({ARGUMENTS}) -> Tensor[]")
run = torch.ops.convtune.run.default
run_into = torch.ops.convtune.run_into.default

_LAUNCHES: dict[tuple[str, Plan, int], int] = {}  # by the call and its number of inputs. It keeps their plans alive
_errors = threading.local()
_flags: object = None


@functools.cache
def native() -> Any:
    load_native()
    from convtune import _native

    _native.implement_operators()
    return _native


def watched(graph: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo does not recompile for cuDNN's flags, and the kernels cannot ask for them, so each graph looks first."""
    forget_calls = native().forget_calls
    forget_calls()  # compiling may have renewed plans

    def call(*arguments: Any) -> Any:
        global _flags
        flags = allows_tf32(torch.float32, 0), wants_determinism(), torch._C._get_cudnn_enabled()
        if flags != _flags:
            forget_calls()
            _flags = flags
        try:
            return graph(*arguments)
        except RuntimeError:
            if error := vars(_errors).pop("latest", None):
                raise error from None
            raise

    return call


def _empty_results(inputs: Sequence[Tensor], sizes: Sequence[Size], text: str) -> list[Tensor]:
    call, like = Call.of(text), inputs[0]
    shape = call.output_shape(like.shape, sizes)
    statistics = call.statistics_shape(shape)
    shape[1] = call.wide_channels or shape[1]
    output = like.new_empty_strided(shape, channels_last_strides(shape))
    return [output, like.new_empty(statistics, dtype=sum_dtype(like.dtype))] if statistics else [output]


def _wide_channels(tensor: Tensor, may_be_slice: bool) -> int | None:
    """Those of the channels-last tensor that it is, or is a slice of. None if there is no such tensor."""
    outer = [axis for axis in (0, *range(2, tensor.dim())) if tensor.shape[axis] > 1]
    wide = tensor.stride(outer[-1]) if outer and may_be_slice else tensor.shape[1]
    strides = zip(tensor.shape, tensor.stride(), channels_last_strides(tensor.shape, wide), strict=True)
    fits = wide >= tensor.shape[1] and all(size == 1 or stride == wanted for size, stride, wanted in strides)
    return wide if fits else None


def _readable(role: str, tensor: Tensor) -> Tensor:
    if tensor.dim() < 3:
        return tensor.contiguous()
    if _wide_channels(tensor, role in IMAGES) is not None:
        return tensor
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def _run(inputs: Sequence[Tensor], sizes: Sequence[int], text: str) -> tuple[list[Tensor], int]:
    """Returns the results, and the number of a launch that would repeat the call, or NO_LAUNCH."""
    call, like, device = Call.of(text), inputs[0], inputs[0].get_device()
    roles, shape = call.roles(), call.output_shape(like.shape, sizes)
    operands = {role: _readable(role, tensor) for role, tensor in zip(roles, inputs, strict=False)}
    results = _empty_results(inputs, sizes, text) if len(inputs) == len(roles) else []
    output = (results[0] if results else inputs[-1]).narrow(1, call.first_channel, shape[1])
    statistics = results[1] if len(results) > 1 else None
    wide = {role: _wide_channels(operands[role], True) or 0 for role in IMAGES if role in operands}
    problem = call.problem(operands["x"].shape if "x" in operands else shape, like.dtype, device, wide)
    plan = plans.plan_for(call, problem, device) if math.prod(shape) > 0 else None
    if plan is None:
        explanation.count((text, problem, "pytorch"))
        unfused.run(call, operands, output, statistics)
        return results, NO_LAUNCH
    plan.run(**operands, output=output, statistics=statistics)
    if any(tensor is not given for tensor, given in zip(operands.values(), inputs, strict=False)):
        explanation.count((text, plan.problem, "copied"))
        return results, NO_LAUNCH
    if (key := (text, plan, len(inputs))) not in _LAUNCHES:
        numbers = [ROLES.index(role) for role in [*roles, "output"][: len(inputs)]]
        offset_bytes = call.first_channel * like.element_size()
        _LAUNCHES[key] = native().add_launch(plan._native, numbers, offset_bytes, call.backwards)
    explanation.count((text, plan.problem, plan.source), _LAUNCHES[key])
    return results, _LAUNCHES[key]


def _run_checked(inputs: Sequence[Tensor], sizes: Sequence[int], text: str) -> list[Tensor]:
    try:
        results, launch = _run(inputs, sizes, text)
    except BaseException as error:  # PyTorch's C interface would keep neither its type nor its message
        _errors.latest = error
        results, launch = [], FAILED
    native().set_checked_launch(launch)
    return results


for _device in ("CPU", "CUDA"):
    LIBRARY.impl("run_checked", _run_checked, _device)
torch.library.register_fake(run, _empty_results, lib=LIBRARY)
torch.library.register_fake(run_into, lambda *_: None, lib=LIBRARY)
