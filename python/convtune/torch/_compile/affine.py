"""Sums and products with values for each channel, or each image and channel, which add up to one scale and one shift.

That is what a batch norm, a bias, a layer scale, a gate, or the second half of a group norm comes to.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._inductor.freezing_utils import has_frozen_params

from convtune.torch._compile.call import Size
from convtune.torch._compile.nodes import (
    CONVERT,
    aten,
    fixed,
    is_number,
    is_view,
    is_working_dtype,
    reached,
    same,
    same_shape,
    shape_of,
    tensor_of,
)

MUL, DIV, ADD, SUB = aten.mul.Tensor, aten.div.Tensor, aten.add.Tensor, aten.sub.Tensor


@dataclass(frozen=True)
class Term:
    operation: Any
    operand: fx.Node | float
    expansion: Sequence[int] | None = None  # after which the operand has a row of channels, for one image or for each
    per_image: bool = False

    def scales(self) -> bool:
        return self.operation in (MUL, DIV)

    def is_constant(self) -> bool:
        return not isinstance(self.operand, fx.Node) or self.operand.op == "get_attr"


def leading_axes(shape: Sequence[Size], image: Sequence[Size]) -> int | None:
    """How many axes of a reshaped image hold its batch and its channels. None if they share one with its pixels."""
    pixels = math.prod(image[2:])
    counts = [2] if same_shape(shape, image) else range(len(shape), 0, -1)
    return next((count for count in counts if same(math.prod(shape[count:]), pixels)), None)


def _is_computed(operand: fx.Node) -> bool:
    """From images, as opposed to parameters."""

    def is_simple(node: fx.Node) -> bool:
        is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
        return is_pointwise or is_view(node) or node.target in (CONVERT, aten.repeat.default)

    origins = reached([operand], lambda node: node.all_input_nodes if is_simple(node) else ())
    return any(node.op == "call_function" and tensor_of(node) is not None and not is_simple(node) for node in origins)


def _term(node: fx.Node, operand: Any, image: Sequence[Size]) -> Term | None:
    if is_number(operand):
        return Term(node.target, float(operand))
    shape = shape_of(node)
    if tensor_of(operand) is None or tensor_of(operand).device != tensor_of(node).device:
        return None
    sizes = [1] * (len(shape) - len(shape_of(operand))) + list(shape_of(operand))
    leading = leading_axes(shape, image)
    if leading is None or not all(same(size, 1) for size in sizes[leading:]):
        return None
    is_shared = same(shape[0], image[0]) and same(sizes[0], 1) and leading > 1
    # A batch of one takes the form that a larger one would, so that their plans can be lent.
    per_image = not is_shared or (same(image[0], 1) and _is_computed(operand))
    expansion: list[int] = []
    for axis, (size, whole) in enumerate(zip(sizes, shape, strict=True)):
        stays = axis >= leading or same(size, whole) or (axis == 0 and is_shared)
        if (wanted := -1 if stays else fixed(whole)) is None:
            return None
        expansion.append(1 if stays and same(size, 1) else wanted)
    return Term(node.target, operand, expansion, per_image)


def split(node: fx.Node, image: Sequence[Size], dtype: torch.dtype) -> list[tuple[fx.Node, Term]]:
    """The ways in which the node is a term applied to an image of that shape, or to a reshaping of one."""
    if node.target not in (MUL, DIV, ADD, SUB) or node.kwargs or not is_working_dtype(node, dtype):
        return []
    ways = []
    for main, operand in [node.args, node.args[::-1]][: 1 + (node.target in (MUL, ADD))]:
        fits = is_working_dtype(main, dtype) and same_shape(shape_of(main), shape_of(node))
        if fits and (term := _term(node, operand, image)):
            ways.append((main, term))
    return ways


def fold(graph: fx.Graph, terms: Sequence[Term], channels: int, dtype: torch.dtype, device: torch.device) -> Any:
    """Adds the nodes for the scale and the shift, of shape (1 or n, channels). Each is None if the terms have none."""
    scale = shift = None
    for term in terms:
        if isinstance(term.operand, fx.Node):
            row = graph.call_function(CONVERT, (term.operand, dtype))
            if term.expansion is not None:
                row = graph.call_function(aten.expand.default, (row, term.expansion))
            row = graph.call_function(aten.reshape.default, (row, [-1, channels]))
        else:
            row = filled(graph, term.operand, [1, channels], dtype, device)
        if term.scales():
            scale = graph.call_function(term.operation, (scale or filled(graph, 1, [1, channels], dtype, device), row))
            shift = shift and graph.call_function(term.operation, (shift, row))
        elif shift is not None:
            shift = graph.call_function(term.operation, (shift, row))
        else:
            shift = row if term.operation is ADD else graph.call_function(aten.neg.default, (row,))
    return scale, shift


def filled(graph: fx.Graph, value: float, shape: Sequence[Size], dtype: torch.dtype, device: torch.device) -> fx.Node:
    """A constant where the graph may have one. Freezing folds neither `full` nor what is computed from it."""
    module = graph.owning_module
    if not has_frozen_params(module) or any(isinstance(size, fx.Node) for size in shape):
        return graph.call_function(aten.full.default, (shape, value), {"dtype": dtype, "device": device})
    name = f"_convtune_constant{len(module._buffers)}"
    with torch.utils._python_dispatch._disable_current_modes():
        module.register_buffer(name, torch.full(shape, value, dtype=dtype, device=device))
    return graph.get_attr(name)
