"""MindSpore cells that run a 2-D convolution, and both its gradients, from a convtune cache."""

import ctypes
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mindspore as ms  # type: ignore[import-not-found]
from mindspore import nn, ops
from mindspore.common.initializer import HeUniform, initializer  # type: ignore[import-not-found]

__all__ = ["Conv2d", "Convolution", "last_error"]

_LIBRARY_PATH = Path(__file__).resolve().with_name("libconvtune_mindspore.so")
_library = ctypes.CDLL(str(_LIBRARY_PATH))
_library.convtune_mindspore_last_error.restype = ctypes.c_char_p

_CPU = -1
_PASSES = ("forward", "data_gradient", "filter_gradient")
_Shape = ctypes.c_int64 * 4
_Sizes = int | Sequence[int]


def last_error() -> str:
    """Why an operator last failed. MindSpore itself reports only that one did."""
    return str(_library.convtune_mindspore_last_error().decode(errors="replace"))


def _check(status: int) -> None:
    if status != 0:
        raise ValueError(f"convtune: {last_error()}")


def _spread(name: str, sizes: _Sizes, count: int) -> tuple[int, ...]:
    spread = (sizes,) * count if isinstance(sizes, int) else tuple(sizes)
    if len(spread) != count or not all(isinstance(size, int) for size in spread):
        raise ValueError(f"{name} must be one whole number or {count}, not {sizes!r}")
    return spread


def _device() -> int:
    target = ms.get_context("device_target")
    if target not in ("CPU", "GPU"):
        raise ValueError(f"convtune runs on the CPU and GPU targets, not on {target}")
    return _CPU if target == "CPU" else int(ms.get_context("device_id"))


def _operator(layer: int, which: int, dtype: Any, plans: list[str]) -> Any:
    """MindSpore asks for the outputs' shapes before it runs an operator, and that is when the plan is made."""
    type_name = str(dtype).lower()

    def out_shapes(x: Sequence[int], w: Sequence[int], *_: Sequence[int]) -> tuple[tuple[int, ...], ...]:
        if len(x) != 4 or len(w) != 4 or min(*x, *w) < 1:
            raise ValueError(f"convtune: x and w need four fixed dimensions each, not {x} and {w}")
        y, workspace_bytes, description = _Shape(), ctypes.c_int64(), ctypes.c_char_p()
        results = (y, ctypes.byref(workspace_bytes), ctypes.byref(description))
        arguments = (ctypes.c_int64(layer), which, _Shape(*x), _Shape(*w), type_name.encode())
        _check(_library.convtune_mindspore_plan(*arguments, *results))
        if (text := (description.value or b"").decode(errors="replace")) not in plans:
            plans.append(text)
        return tuple((y[:], x, w)[which]), (max(workspace_bytes.value, 1),)

    def out_types(x: Any, w: Any, *_: Any) -> tuple[Any, Any]:
        if any(given not in (dtype, ms.TensorType(dtype)) for given in (x, w)):
            raise TypeError(f"convtune: the layer was made for {dtype}, and x and w are {x} and {w}")
        return dtype, ms.uint8

    return ops.Custom(f"{_LIBRARY_PATH}:convtune_mindspore_{_PASSES[which]}", out_shapes, out_types, func_type="aot")


class Convolution(nn.Cell):  # type: ignore[misc]
    """`construct(x, w)` in NCHW. The groups follow from the shapes. `padding` is (top, bottom, left, right).

    `plans` gets a line for each plan as it is made: the problem's text, which `convtune tune` takes, and its origin.
    """

    def __init__(
        self,
        cache: str | os.PathLike[str] | None = None,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        dtype: Any = ms.float32,
    ) -> None:
        super().__init__()
        top, bottom, left, right = _spread("padding", padding, 4)
        geometry = f"pad{top}x{left}_padend{bottom}x{right}_stride{{}}x{{}}_dil{{}}x{{}}".format(
            *_spread("stride", stride, 2), *_spread("dilation", dilation, 2)
        )
        path = None if cache is None else os.fsencode(Path(cache).absolute())
        layer = ctypes.c_int64()
        _check(_library.convtune_mindspore_add_layer(path, _device(), geometry.encode(), ctypes.byref(layer)))
        self.plans: list[str] = []
        self.layer = ms.Tensor([0] * layer.value, ms.uint8)
        self.forward_pass, self.data_gradient, self.filter_gradient = (
            _operator(layer.value, which, dtype, self.plans) for which in range(len(_PASSES))
        )

    def construct(self, x: Any, w: Any) -> Any:
        return self.forward_pass(x, w, self.layer)[0]

    def bprop(self, x: Any, w: Any, _y: Any, dy: Any) -> tuple[Any, Any]:
        return self.data_gradient(x, w, self.layer, dy)[0], self.filter_gradient(x, w, self.layer, dy)[0]


class Conv2d(nn.Cell):  # type: ignore[misc]
    """As `nn.Conv2d` with `pad_mode="pad"` and no bias. Its checkpoints are the same."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        *,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        group: int = 1,
        dtype: Any = ms.float32,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        if group < 1 or in_channels % group != 0 or out_channels % group != 0:
            raise ValueError(
                f"group ({group}) must divide in_channels ({in_channels}) and out_channels ({out_channels})"
            )
        shape = (out_channels, in_channels // group, *_spread("kernel_size", kernel_size, 2))
        self.in_channels = in_channels
        self.weight = ms.Parameter(initializer(HeUniform(math.sqrt(5)), shape, dtype), name="weight")
        self.convolution = Convolution(cache, stride, padding, dilation, dtype)

    def construct(self, x: Any) -> Any:
        # Otherwise a multiple of the channels would pass for more groups.
        if x.shape[1] != self.in_channels:
            raise ValueError(f"convtune: x has {x.shape[1]} channels, and the layer takes {self.in_channels}")
        return self.convolution(x, self.weight)
