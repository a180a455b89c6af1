"""A batch norm folded into copies of its convolution's weights, which follow the modules' own tensors."""

import weakref
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from convtune.torch._launch import Launch
from convtune.torch._memo import Memo

# By the id of a folded weight. A compiled graph runs no Python but the operator's, which looks here.
FOLDS: "weakref.WeakValueDictionary[int, Fold]" = weakref.WeakValueDictionary()


def refresh_if_folded(weight: Tensor) -> None:
    if fold := FOLDS.get(id(weight)):
        fold.refresh()


def _after_step(*_: object) -> None:
    """PyTorch does not count the writes of a fused optimizer."""
    for fold in list(FOLDS.values()):
        if any(source.grad is not None for source in fold._sources if source.is_leaf):
            fold._stamp = None


register_optimizer_step_post_hook(_after_step)


def folded(conv: nn.Module, norm: nn.Module) -> tuple[Tensor, Tensor]:
    """The weight and the bias, in at least fp32."""
    weight = conv.weight.to(torch.promote_types(conv.weight.dtype, torch.float32))
    scale, shift = (norm.running_var.to(weight) + norm.eps).rsqrt(), -norm.running_mean.to(weight)
    if norm.weight is not None:
        scale = scale * norm.weight.to(weight)
    bias = (shift if conv.bias is None else shift + conv.bias.to(weight)) * scale
    if norm.bias is not None:
        bias = bias + norm.bias.to(weight)
    taps = [1] * (weight.dim() - 2)
    if conv.transposed:  # the weight is (inputs, outputs of one group, *taps)
        return (weight.unflatten(0, (conv.groups, -1)) * scale.view(conv.groups, 1, -1, *taps)).flatten(0, 1), bias
    return weight * scale.view(-1, 1, *taps), bias


class Fold:
    """The copies are rewritten in place, so that the graphs that hold them see the change."""

    def __init__(self, conv: nn.Module, norm: nn.Module) -> None:
        self.conv, self.norm = conv, norm
        self.copies: dict[tuple[torch.dtype, bool, int], tuple[Tensor, Tensor]] = {}
        self.overflows = False  # fp16 may hold a weight, but not that weight times the norm's scale
        # The copies that each call took, and its launch unless PyTorch ran it. It holds only while `is_current`.
        self.memo: Memo[tuple[Launch | None, Tensor, Tensor]] = Memo()
        self._stamp: list[object] | None = None
        self._sources: list[Tensor] = []  # held, so that no other tensor gets their ids

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stamp": None, "_sources": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, memo=Memo())  # an earlier release pickled none
        FOLDS.update({id(weight): self for weight, _ in self.copies.values()})

    def weights(self, dtype: torch.dtype, layout: torch.memory_format, device: int) -> tuple[Tensor, Tensor] | None:
        """They may be stale until `refresh`. While compiling there are only the copies that exist."""
        if torch.compiler.is_exporting() and not self.overflows:  # the program has a state dict of its own to follow
            weight, bias = folded(self.conv, self.norm)
            return weight.to(dtype, memory_format=layout), bias.to(dtype)
        key = (dtype, layout != torch.contiguous_format, device)
        if key not in self.copies and not torch.compiler.is_compiling():
            with torch.inference_mode(False), torch.no_grad():
                weight, bias = folded(self.conv, self.norm)
                weight = torch.empty_like(weight, dtype=dtype, memory_format=layout).copy_(weight)
                # torch.compile's CUDA graphs would copy any other tensor at each call.
                copies = nn.Parameter(weight, requires_grad=False), nn.Parameter(bias.to(dtype), requires_grad=False)
            FOLDS[id(copies[0])], self.copies[key], self._stamp = self, copies, None
            self.refresh()
        if self.overflows or key not in self.copies or self.copies[key][0].shape != self.conv.weight.shape:
            return None
        return self.copies[key]

    def applies(self) -> bool:
        variance, conv = self.norm.running_var, self.conv
        channels = conv.weight.shape[1] * conv.groups if conv.transposed else conv.weight.shape[0]
        return variance is not None and variance.shape[0] == channels

    def _present_sources(self) -> list[Tensor | None]:
        """All that `folded` reads, be it a parameter, a buffer or a plain attribute."""
        conv, norm = self.conv, self.norm
        return [conv.weight, conv.bias, norm.weight, norm.bias, norm.running_mean, norm.running_var]

    def _stamp_of(self, sources: list[Tensor | None]) -> list[object] | None:
        try:
            # With the storage itself: an allocator gives a freed one's address to the next.
            stamps = [t if t is None else (id(t), t._version, t.data_ptr(), t.untyped_storage()) for t in sources]
            return [self.norm.eps, *stamps]
        except RuntimeError:  # made in inference mode, where writes are not counted
            return None

    def is_current(self) -> bool:
        """Whether no tensor was replaced, or written in a way that PyTorch counts."""
        return self._stamp is not None and self._stamp == self._stamp_of(self._present_sources())

    def refresh(self) -> None:
        if self.is_current():
            return
        self.memo.clear()
        sources = self._present_sources()
        stamp = self._stamp_of(sources)
        device = self.conv.weight.get_device()
        with torch.inference_mode(False), torch.no_grad():
            weight, bias = folded(self.conv, self.norm)
            for key, (weight_copy, bias_copy) in list(self.copies.items()):
                if key[2] == device == weight_copy.get_device() and weight_copy.shape == weight.shape:
                    weight_copy.copy_(weight)
                    bias_copy.copy_(bias)
                else:
                    FOLDS.pop(id(self.copies.pop(key)[0]), None)
        only_recorded = device >= 0 and torch.cuda.is_current_stream_capturing()
        if not only_recorded:
            halves = [copy for key, copies in self.copies.items() if key[0] == torch.float16 for copy in copies]
            self.overflows = any(copy.isinf().any() for copy in halves)
            if device >= 0 and stamp is not None:  # the next call may come on another stream
                torch.cuda.current_stream(device).synchronize()
        self._stamp, self._sources = None if only_recorded else stamp, [t for t in sources if t is not None]

    def follow_modules(self) -> None:
        """Folds again on `eval()` and `load_state_dict()`: a CUDA graph's replay runs no Python at all."""
        self._earlier_train = vars(self.conv).get("train")  # another fold's, if the convolution is shared
        self.conv.train = self.on_train
        for module in (self.conv, self.norm):
            module.register_load_state_dict_post_hook(self.on_load)
        self.on_load()

    def on_train(self, mode: bool = True) -> nn.Module:
        self._stamp = None
        if not mode:
            self.on_load()
        return self._earlier_train(mode) if self._earlier_train else type(self.conv).train(self.conv, mode)

    def on_load(self, *_: object) -> None:
        self._stamp = None
        if self.copies and not self.conv.weight.is_meta and self.applies():
            self.refresh()
