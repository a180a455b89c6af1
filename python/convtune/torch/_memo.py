"""What a layer's eager calls came to, so that a like call need not work it out again."""

from collections.abc import Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from convtune.torch._launch import lacks_memory
from convtune.torch._modes import autocast_dtype, is_transformed, is_unobserved
from convtune.torch._plans import CHOOSERS, allows_tf32, wants_determinism

MOST_ENTRIES = 64
PLAIN = (Tensor, nn.Parameter)
Outcome = TypeVar("Outcome")


class Memo(dict[Hashable, Outcome]):
    """By `call_key`. Plans cannot be copied or pickled, so a copy starts empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()

    def keep(self, key: Hashable, outcome: Outcome, layers: int = 1) -> None:
        """`layers` is how many may share the memo."""
        if len(self) >= layers * MOST_ENTRIES:
            self.clear()
        self[key] = outcome


def _form(tensor: Any) -> Hashable:
    """All of a tensor but its address and its values."""
    if type(tensor) not in PLAIN or lacks_memory(tensor) or tensor._is_zerotensor():
        raise TypeError
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device, tensor.layout, tensor.is_neg()


def call_key(attributes: Hashable, settings: str, x: Any, weight: Any, bias: Any, residual: Any) -> Hashable:
    """All that decides a call with these attributes, or None if it must be decided afresh.

    A remembered launch checks nothing of its operands, so what is missing here gives wrong answers.
    """
    try:
        operands = (
            _form(x),
            _form(weight),
            None if bias is None else _form(bias),
            None if residual is None else _form(residual),
        )
        hash(attributes)
    except (TypeError, RuntimeError):  # a list may change in place, and a sparse or nested tensor has no strides
        return None
    device = x.get_device()
    return (
        operands,
        attributes,
        CHOOSERS.get((settings, device)),
        autocast_dtype("cpu" if device < 0 else "cuda"),
        allows_tf32(x.dtype, device),
        wants_determinism(),
        torch._C._get_cudnn_enabled(),
    )


def key_of(conv: nn.Module, settings: str, x: Any, weight: Any, bias: Any, residual: Any) -> Hashable:
    """The same for a module's call, which may skip the dispatcher only if nothing would notice."""
    if not is_unobserved() or is_transformed():
        return None
    attributes = conv.stride, conv.padding, conv.dilation, conv.groups, conv.padding_mode
    return call_key(attributes, settings, x, weight, bias, residual)
