"""The state of PyTorch that decides how a call may run."""

from typing import Any

import torch
from torch.autograd import forward_ad


def is_transformed() -> bool:
    """Under vmap, forward-mode differentiation or TorchScript's tracer, which know only PyTorch's own operators."""
    return bool(torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0 or torch.jit.is_tracing())


def is_unobserved() -> bool:
    """Whether nothing would notice a call that skips the dispatcher, and so saves its cost."""
    if torch.compiler.is_compiling() or torch.is_grad_enabled() or torch.autograd._profiler_enabled():
        return False
    return not (torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack())


def autocast_dtype(device: str) -> torch.dtype | None:
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None


def modes() -> tuple[Any, ...]:
    """What a `with` block may change, unseen by a traced graph. Pickled models hold it in this form."""
    return torch.is_grad_enabled(), autocast_dtype("cpu") or False, autocast_dtype("cuda") or False
