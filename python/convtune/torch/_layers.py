"""What stands in for a convolution module, alone or with the steps that follow it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from convtune.torch import _ops
from convtune.torch._folding import Fold
from convtune.torch._launch import Launch
from convtune.torch._memo import PLAIN, Memo, key_of
from convtune.torch._modes import autocast_dtype, is_transformed, is_unobserved
from convtune.torch._plans import DTYPES, Call, Geometry, epilogue_text, is_untuned_size, per_axis, problem_text

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def is_plain(value: Any) -> bool:
    if type(value) not in PLAIN and not (torch.compiler.is_compiling() and isinstance(value, Tensor)):
        return False
    return bool(value.layout == torch.strided and not value.is_nested and (value.is_cuda or value.is_cpu))


def _is_channels_last(tensor: Tensor) -> bool:
    """As PyTorch guesses it from the strides, where a size of 1 may make both formats fit."""
    strides = tensor.stride()
    return bool(len(strides) > 3 and strides[1] == 1 and strides[0] > 1 and strides[-1] >= tensor.shape[1])


def uses_channels_last(x: Tensor, weight: Tensor) -> bool:
    """The format of PyTorch's own output, on which a later `view` may rely."""
    if x.dtype == torch.float64 and (x.is_cuda or x.dim() == 5):
        return False
    return _is_channels_last(x) or _is_channels_last(weight)


def working_dtype(x: Any, weight: Tensor) -> torch.dtype | None:
    """The type that PyTorch would convolve in, or None if the call is not for us, as a mistaken one is not."""
    if not (is_plain(x) and is_plain(weight)) or x.dim() != weight.dim() or x.numel() == 0 or is_transformed():
        return None
    if x.dtype not in DTYPES or weight.dtype not in DTYPES or x.device != weight.device:
        return None
    autocast = autocast_dtype("cuda" if x.is_cuda else "cpu")
    if autocast is not None and torch.float64 not in (x.dtype, weight.dtype):
        return autocast
    return x.dtype if x.dtype == weight.dtype else None


def _exceeds_stride(output_padding: int | Sequence[int], stride: int | Sequence[int]) -> bool:
    """Such a transposed convolution is no convolution's gradient."""
    return any(more >= step for more, step in zip(per_axis(output_padding, 3), per_axis(stride, 3), strict=False))


def _forward_call(x: Tensor, weight: Tensor, bias: Tensor | None, residual: Any, activation: str) -> Call:
    epilogue = epilogue_text(bias is not None, residual is not None, activation)
    return Call("fwd", x.shape, weight.shape, x.dtype, x.get_device(), epilogue)


def _with_gradients(call: Call, x: Tensor, weight: Tensor) -> list[Call]:
    calls = [call]
    if torch.is_grad_enabled() and x.requires_grad:
        calls.append(call._replace(pass_="dgrad" if call.pass_ == "fwd" else "fwd", epilogue="none"))
    if torch.is_grad_enabled() and weight.requires_grad:
        calls.append(call._replace(pass_="wgrad", epilogue="none"))
    return calls


class Swap:
    """One convolution module's calls, through the operators."""

    def __init__(self, conv: nn.Module, settings: str = "") -> None:
        self.conv, self.settings = conv, settings
        self.seen: dict[tuple[str, int], None] | None = None  # problems and their devices, during a survey
        self.memo: Memo[Launch] = Memo()
        self.untuned: Memo[None] = Memo()  # the inputs' shapes that go straight to PyTorch, which is never wrong

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, memo=Memo(), untuned=Memo())  # an earlier release pickled none

    def install(self) -> None:
        """On the instance, so that the module keeps its class, its hooks and what a subclass does to its weight."""
        if self.conv.transposed:
            self.conv.forward = self.transposed_forward
        else:
            self.conv._conv_forward = self.conv_forward

    def is_untuned(self, x: Any) -> bool:
        if torch.compiler.is_dynamo_compiling() or not self.untuned:
            return False
        return type(x) is Tensor and not x.is_nested and x.shape in self.untuned

    def note_if_untuned(self, x: Tensor, weight: Tensor, call: Call, geometry: Geometry) -> bool:
        """After a call. Going through the operators again would only add to PyTorch's time."""
        if torch.compiler.is_compiling():
            return False
        if not all(is_untuned_size(each, geometry) for each in _with_gradients(call, x, weight)):
            return False
        self.untuned.keep(x.shape, None)
        return True

    def conv_forward(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.is_untuned(x):
            return type(self.conv)._conv_forward(self.conv, x, weight, bias)
        key = key_of(self.conv, self.settings, x, weight, bias, None)
        if key is not None and (launch := self.memo.get(key)):
            return launch.run(x, weight, bias, None)
        if (dtype := working_dtype(x, weight)) is None:
            return self.on_pytorch(x, weight, bias)
        prepared, geometry = self.prepare(x, weight, dtype)
        operands = prepared, weight, bias, None, "none", geometry
        y = self.convolve(*operands)
        if key is not None and prepared is x and (launch := _ops.launch_of(y, *operands)):
            self.memo.keep(key, launch)
        else:
            self.note_if_untuned(x, weight, _forward_call(prepared, weight, bias, None, "none"), geometry)
        return y

    def transposed_forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        conv = self.conv
        if output_size is None and self.is_untuned(input):
            return type(conv).forward(conv, input)
        weight = conv.weight
        if (dtype := working_dtype(input, weight)) is None or conv.padding_mode != "zeros":
            return type(conv).forward(conv, input, output_size)
        x, geometry = self.prepare(input, weight, dtype)
        axes = conv.stride, conv.padding, conv.kernel_size, x.dim() - 2, conv.dilation
        y = self.spread(x, weight, conv.bias, conv._output_padding(x, output_size, *axes), geometry)
        if output_size is None:
            self.note_if_untuned(input, weight, Call("dgrad", y.shape, weight.shape, x.dtype, x.get_device()), geometry)
        return y

    def on_pytorch(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        conv = self.conv
        if conv.transposed:
            axes = conv.stride, conv.padding, conv.dilation
            return torch.convolution(x, weight, bias, *axes, True, conv.output_padding, conv.groups)
        return type(conv)._conv_forward(conv, x, weight, bias)

    def prepare(self, x: Tensor, weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, Geometry]:
        """Casts x, and adds the padding that PyTorch too would add beforehand."""
        conv = self.conv
        padding = conv.padding
        if conv.padding_mode != "zeros":
            x, padding = (
                functional.pad(x, conv._reversed_padding_repeated_twice, conv.padding_mode),
                [0] * (x.dim() - 2),
            )
        elif isinstance(padding, str):
            spans = [step * (taps - 1) for step, taps in zip(conv.dilation, weight.shape[2:], strict=True)]
            padding = [span // 2 if padding == "same" else 0 for span in spans]
            if conv.padding == "same" and any(span % 2 for span in spans):
                x = functional.pad(x, [end for span in reversed(spans) for end in (0, span % 2)])
        axes = [per_axis(values, x.dim() - 2) for values in (conv.stride, padding, conv.dilation)]
        channels_last = uses_channels_last(x, weight)
        geometry = Geometry(axes[0], axes[1], axes[2], conv.groups, channels_last, self.settings)
        return x if x.dtype == dtype else x.to(dtype), geometry

    def convolve(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        residual: Tensor | None,
        activation: str,
        geometry: Geometry,
    ) -> Tensor:
        if self.seen is not None:
            self._note(_forward_call(x, weight, bias, residual, activation), geometry, x, weight)
        if weight.dtype != x.dtype:
            weight = weight.to(x.dtype)
        if bias is not None and bias.dtype != x.dtype:
            bias = bias.to(x.dtype)
        run = _ops.run_conv if is_unobserved() else _ops.conv
        return run(x, weight, bias, residual, activation, *geometry)

    def spread(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, extra: Sequence[int], geometry: Geometry
    ) -> Tensor:
        """A transposed convolution is the input's gradient of the one that it transposes."""
        extra = per_axis(extra, x.dim() - 2)
        axes = list(zip(x.shape[2:], weight.shape[2:], extra, *geometry[:3], strict=True))
        sizes = [
            (size - 1) * stride - 2 * pad + step * (taps - 1) + more + 1 for size, taps, more, stride, pad, step in axes
        ]
        if x.shape[1] != weight.shape[0] or any(size < 1 for size in sizes) or _exceeds_stride(extra, geometry.stride):
            return torch.convolution(x, weight, bias, *geometry[:3], True, extra, geometry.groups)
        if self.seen is not None:
            shape = (x.shape[0], weight.shape[1] * geometry.groups, *sizes)
            self._note(Call("dgrad", shape, weight.shape, x.dtype, x.get_device()), geometry, x, weight)
        y = _ops.conv_dgrad(x, weight.to(x.dtype), sizes, *geometry)
        return y if bias is None else y.add_(bias.to(x.dtype).view(-1, *[1] * len(sizes)))

    def _note(self, call: Call, geometry: Geometry, x: Tensor, weight: Tensor) -> None:
        assert self.seen is not None
        calls = _with_gradients(call, x, weight)
        self.seen.update(dict.fromkeys((problem_text(each, geometry), call.device) for each in calls))


class Fused:
    """activation(norm(conv(x)) + residual), without gradients. Whatever does not fit at a call runs step by step."""

    was_untuned = False  # whether its latest eager call had no plan, and nothing to fold

    def __init__(
        self, conv: nn.Module, norm: nn.Module | None, add: Callable[..., Any] | None, swapped: bool, activation: str
    ) -> None:
        self.swap = Swap(conv)
        self.fold = None if norm is None else Fold(conv, norm)
        self.add, self.residual_first, self.activation = add, swapped, activation
        self.on_convtune = True

    def __call__(self, x: Any, residual: Any = None) -> Any:
        swap, fold = self.swap, self.fold
        weight, bias = swap.conv.weight, swap.conv.bias
        if fold is None and not torch.compiler.is_compiling():
            self.was_untuned = is_untuned = not self.on_convtune or swap.is_untuned(x)
            if is_untuned and self.on_convtune:
                return self._finish(swap.on_pytorch(x, weight, bias), residual)
        key = key_of(swap.conv, swap.settings, x, weight, bias, residual)
        if key is not None and fold is None and (launch := swap.memo.get(key)):
            return launch.run(x, weight, bias, residual)
        if key is not None and fold is not None and (known := fold.memo.get(key)) and fold.is_current():
            launch, weight, bias = known
            if launch is None:
                return self._finish(swap.on_pytorch(x, weight, bias), residual)
            return launch.run(x, weight, bias, residual)
        return self._decide(key, x, weight, bias, residual)

    def _decide(self, key: Hashable, x: Any, weight: Tensor, bias: Tensor | None, residual: Any) -> Any:
        swap, conv, fold = self.swap, self.swap.conv, self.fold
        dtype = working_dtype(x, weight)
        if dtype is None or (not self.on_convtune and (fold is None or torch.compiler.is_compiling())):
            return self._unfused(x, residual)
        padded, geometry = swap.prepare(x, weight, dtype) if self.on_convtune else (x, None)
        if fold is not None:
            if not fold.applies() or (conv.transposed and _exceeds_stride(conv.output_padding, conv.stride)):
                return self._unfused(x, residual)
            # Padding may change the input's format, and the copy's must not overrule that.
            lead = padded if geometry or conv.padding_mode == "zeros" else weight
            layout = _ops.memory_format(x.dim(), uses_channels_last(lead, weight))
            if not torch.compiler.is_compiling():
                fold.refresh()
            if (copies := fold.weights(dtype, layout, x.get_device())) is None:
                return self._unfused(x, residual)
            weight, bias = copies
        if geometry is None:
            if key is not None and not conv.transposed:
                self._remember(key, None, weight, bias)
            return self._finish(swap.on_pytorch(x, weight, bias), residual)
        if conv.transposed:
            return self._finish(swap.spread(padded, weight, bias, conv.output_padding, geometry), residual)
        if self.add is not None and not self._fits(residual, padded, weight, geometry):
            return self._finish(swap.convolve(padded, weight, bias, None, "none", geometry), residual)
        operands = padded, weight, bias, residual, self.activation, geometry
        y = swap.convolve(*operands)
        if key is not None and padded is x and (launch := _ops.launch_of(y, *operands)):
            self._remember(key, launch, weight, bias)
        elif key is not None and swap.note_if_untuned(x, weight, _forward_call(*operands[:5]), geometry):
            self._remember(key, None, weight, bias)
        return y

    def _remember(self, key: Hashable, launch: Launch | None, weight: Tensor, bias: Tensor | None) -> None:
        if self.fold is not None:
            self.fold.memo.keep(key, (launch, weight, bias))
        elif launch is not None:
            self.swap.memo.keep(key, launch)

    @staticmethod
    def _fits(residual: Any, x: Tensor, weight: Tensor, geometry: Geometry) -> bool:
        """Any other would be broadcast, or would change the sum's type or strides."""
        return bool(
            is_plain(residual)
            and (residual.dtype, residual.device) == (x.dtype, x.device)
            and residual.shape == _ops.output_shape(x.shape, weight.shape, geometry)
            and residual.is_contiguous(memory_format=_ops.memory_format(x.dim(), geometry.channels_last))
        )

    def _unfused(self, x: Any, residual: Any) -> Any:
        y = self.swap.conv(x)
        return self._finish(y if self.fold is None else self.fold.norm(y), residual)

    def _finish(self, y: Tensor, residual: Any) -> Any:
        if self.add is not None:
            y = self.add(residual, y) if self.residual_first else self.add(y, residual)
        return _ops.ACTIVATIONS[self.activation](y)
