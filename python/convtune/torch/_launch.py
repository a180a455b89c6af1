"""Hands PyTorch's tensors to a plan: with every check, or by address where like ones have passed those before."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from convtune._errors import InputError
from convtune._library import Plan


def _workspace_bytes(plan: Plan, device: int, address_bits: int) -> int:
    # On a GPU, PyTorch aligns the workspace to more than any plan needs.
    is_aligned = device >= 0 and address_bits % plan.alignment_bytes == 0
    return int(plan.aligned_workspace_bytes if is_aligned else plan.workspace_bytes)


def _stream(device: int) -> int:
    return 0 if device < 0 else int(torch._C._cuda_getCurrentRawStream(device))


def is_packed(tensor: Tensor, layout: torch.memory_format) -> bool:
    """Whether a plan can read it where it lies. The layout does not apply to a bias."""
    is_dense = tensor.is_contiguous(memory_format=layout) if tensor.dim() > 1 else tensor.is_contiguous()
    return bool(is_dense and not tensor.is_neg())


def lacks_memory(tensor: Tensor) -> bool:
    """A wrapper left over from a transform, or a view into storage that was freed, whose address is not null."""
    return not torch._C._has_storage(tensor) or (tensor.storage_offset() > 0 and tensor.untyped_storage().nbytes() == 0)


def run_checked(plan: Plan, layout: torch.memory_format, output: Tensor, *inputs: Tensor | None) -> Tensor:
    """`inputs` are x, w, y, the bias and the residual."""
    arrays: list[Any] = []
    address_bits, device = output.data_ptr(), output.get_device()
    for tensor in inputs:
        if tensor is not None:
            if tensor.storage_offset() > 0 and lacks_memory(tensor):
                raise InputError("an operand is a view of storage that has been freed")
            if tensor._is_zerotensor():  # autograd's stand-in for zeros, which has no memory
                tensor = torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
            tensor = tensor.contiguous(memory_format=layout) if tensor.dim() == output.dim() else tensor.contiguous()
            tensor = tensor.resolve_neg()  # DLPack would drop the sign
            address_bits |= tensor.data_ptr()
        arrays.append(None if tensor is None else to_dlpack(tensor))
    size = _workspace_bytes(plan, device, address_bits)
    arrays += [to_dlpack(output), to_dlpack(output.new_empty(size, dtype=torch.uint8)) if size else None]
    arrays.append(_stream(device))
    plan._native.run(*arrays)
    return output


class Launch:
    """Repeats a forward `run_checked` that copied nothing, on operands of the same shapes, strides, type and device."""

    def __init__(self, plan: Plan, output: Tensor) -> None:
        self.plan, self.device = plan, output.get_device()
        self.shape, self.strides = tuple(output.shape), output.stride()

    def run(self, x: Tensor, w: Tensor, bias: Tensor | None, residual: Tensor | None) -> Tensor:
        output = x.new_empty_strided(self.shape, self.strides)
        x_at, w_at, output_at = x.data_ptr(), w.data_ptr(), output.data_ptr()
        bias_at = 0 if bias is None else bias.data_ptr()
        residual_at = 0 if residual is None else residual.data_ptr()
        size = _workspace_bytes(self.plan, self.device, x_at | w_at | bias_at | residual_at | output_at)
        workspace = x.new_empty(size, dtype=torch.uint8) if size else None
        workspace_at = 0 if workspace is None else workspace.data_ptr()
        self.plan._native.run_at(x_at, w_at, bias_at, residual_at, output_at, workspace_at, size, _stream(self.device))
        return output
