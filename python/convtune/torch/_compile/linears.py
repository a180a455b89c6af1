"""A linear layer over an image's last axis is a 1x1 convolution, which can absorb the steps that cuBLAS leaves apart.

The rest of the pass expects channels on axis 1. So the layer and the pointwise operators after it are rewritten on
permuted views, which cost nothing.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from convtune.torch._compile.nodes import CONVERT, RESHAPES, add_node, aten, fixed, same_shape, shape_of, tensor_of

WAS_LINEAR = "convtune_was_linear"  # a key of a convolution's metadata
RANKS = (4, 5)


def _first_order(rank: int) -> list[int]:
    return [0, rank - 1, *range(1, rank - 1)]


def _last_order(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


class _Lifter:
    def __init__(self, graph: fx.Graph) -> None:
        self.graph = graph
        self.twins: dict[fx.Node, fx.Node] = {}  # with channels first, by their views with channels last

    def channels_first(self, node: fx.Node, rank: int) -> fx.Node:
        if node in self.twins and len(shape_of(node)) == rank:
            return self.twins[node]
        if tensor_of(node) is None or not shape_of(node):
            return node
        while len(shape_of(node)) < rank:
            node = add_node(self.graph, aten.unsqueeze.default, node, 0)
        return add_node(self.graph, aten.permute.default, node, _first_order(rank))

    def replace(self, node: fx.Node, twin: fx.Node) -> None:
        view = add_node(self.graph, aten.permute.default, twin, _last_order(len(shape_of(twin))))
        self.twins[view] = twin
        node.replace_all_uses_with(view)

    def lift_linear(self, result: fx.Node, product: fx.Node) -> None:
        *bias, rows, matrix = product.args
        rank, graph = len(shape_of(result)), self.graph
        weight = add_node(graph, aten.permute.default, matrix, [1, 0])
        if not tensor_of(weight).is_contiguous():
            weight = add_node(graph, aten.clone.default, weight, memory_format=torch.contiguous_format)
        ones, zeros = [1] * (rank - 2), [0] * (rank - 2)
        weight = add_node(graph, aten.reshape.default, weight, [*map(fixed, shape_of(weight)), *ones])
        operands = self.channels_first(rows.args[0], rank), weight, bias[0] if bias else None
        twin = graph.call_function(aten.convolution.default, (*operands, ones, zeros, ones, False, zeros, 1))
        twin.meta = product.meta | {WAS_LINEAR: True, "val": tensor_of(result).permute(_first_order(rank))}
        twin.meta.pop("tensor_meta", None)
        self.replace(result, twin)

    def lift_user(self, node: fx.Node) -> None:
        rank = len(shape_of(node))
        if node.target is aten.permute.default:
            if [axis % rank for axis in node.args[1]] == _first_order(rank):
                node.replace_all_uses_with(self.twins[node.args[0]])
        elif node.target is aten.clone.default:
            if same_shape(tensor_of(node).stride(), tensor_of(node.args[0]).stride()):
                self.replace(node, add_node(self.graph, node.target, self.twins[node.args[0]]))
        elif rank in RANKS and (node.target is CONVERT or torch.Tag.pointwise in getattr(node.target, "tags", ())):
            arguments, keywords = fx.node.map_arg((node.args, node.kwargs), lambda x: self.channels_first(x, rank))
            self.replace(node, add_node(self.graph, node.target, *arguments, **keywords))


def _product_behind(result: fx.Node) -> fx.Node | None:
    """If the node is the result of a linear layer on an image."""
    product = result.args[0] if result.target in RESHAPES else None
    if product is None or product.target not in (aten.addmm.default, aten.mm.default) or product.kwargs:
        return None
    *bias, rows, matrix = product.args
    if len(product.users) > 1 or rows.target not in RESHAPES or len(shape_of(result)) not in RANKS:
        return None
    pixels, (channels, filters) = shape_of(result)[:-1], shape_of(matrix)
    shapes = [(rows.args[0], (*pixels, channels)), (result, (*pixels, filters)), *[(x, (filters,)) for x in bias]]
    if None in map(fixed, (channels, filters)) or not all(same_shape(shape_of(x), shape) for x, shape in shapes):
        return None
    # In fp32, a convolution would follow cuDNN's TF32 flag, and round where a linear layer does not.
    return product if tensor_of(result).is_cpu or tensor_of(result).element_size() == 2 else None


def lift(graph: fx.Graph, may_take: Callable[[torch.Tensor], bool]) -> bool:
    """Returns whether there was any such layer."""
    lifter = _Lifter(graph)
    for node in list(graph.nodes):
        with graph.inserting_before(node):
            if tensor_of(node) is None:
                continue
            if (product := _product_behind(node)) and may_take(tensor_of(node)):
                lifter.lift_linear(node, product)
            elif any(x in lifter.twins for x in node.all_input_nodes):
                lifter.lift_user(node)
    if lifter.twins:
        graph.eliminate_dead_code()
    return bool(lifter.twins)


def _matrix_behind(weight: fx.Node) -> fx.Node:
    """The one that `lift_linear` made that filter from."""
    transposed = weight.args[0]
    return (transposed.args[0] if transposed.target is aten.clone.default else transposed).args[0]


def restore(graph: fx.Graph) -> None:
    """Gives back to cuBLAS those that convtune has not taken. By now their inputs may have no fake values."""

    def add(target: Any, *arguments: Any) -> fx.Node:
        return graph.call_function(target, arguments)

    for node in [node for node in graph.nodes if WAS_LINEAR in node.meta]:
        x, weight, bias = node.args[:3]
        (batch, filters, *pixels), rank = shape_of(node), len(shape_of(node))
        with graph.inserting_before(node):
            image = add(aten.permute.default, x, _last_order(rank))
            factors = add(aten.reshape.default, image, [-1, fixed(shape_of(weight)[1])]), _matrix_behind(weight)
            product = add(aten.addmm.default, bias, *factors) if bias else add(aten.mm.default, *factors)
            sizes = [
                add(aten.sym_size.int, image, axis) if fixed(size) is None else fixed(size)
                for axis, size in enumerate([batch, *pixels])
            ]
            result = add(aten.reshape.default, product, [*sizes, fixed(filters)])
            node.replace_all_uses_with(add(aten.permute.default, result, _first_order(rank)))
        graph.erase_node(node)
    graph.eliminate_dead_code()
