"""Keeps chains of convolutions channels-last, and keeps that from whatever could tell."""

import operator
from collections.abc import Collection, Mapping

import torch
from torch import fx

from convtune.torch._compile.call import Call, channels_last_strides
from convtune.torch._compile.nodes import PIN, aten, is_view, reached, readers_of, tensor_of

READ_STRIDES = (
    aten.as_strided.default,
    aten.as_strided_copy.default,
    aten.as_strided_scatter.default,
    aten.resize.default,
    aten.resize_as.default,
    aten.sym_stride.int,
    aten.sym_storage_offset.default,
    aten.view.dtype,
    aten.view_as_complex.default,
)


def _reads_strides(node: fx.Node) -> bool:
    if isinstance(node.target, torch._ops.OpOverload):
        return node.target in READ_STRIDES or node.target.namespace not in ("aten", "prims")
    return isinstance(node.target, torch._ops.HigherOrderOperator)


def exposed(graph: fx.Graph, outputs: Collection[fx.Node]) -> list[fx.Node]:
    """The tensors whose strides may change with those outputs', and which an operator may depend on."""
    affected = set(reached(outputs, lambda node: node.users))
    found = []
    for node in graph.nodes:
        for tensor in node.all_input_nodes if node in affected and _reads_strides(node) else ():
            while is_view(tensor):
                tensor = tensor.args[0]
            if tensor in affected and tensor_of(tensor) is not None:
                found.append(tensor)
    return list(dict.fromkeys(found))


def pin_strides(graph: fx.Graph, node: fx.Node) -> None:
    """For those of its users that lead to an operator which depends on them."""
    users = [user for user in node.users if any(map(_reads_strides, [user, *readers_of(user) * is_view(user)]))]
    with graph.inserting_after(node):
        pinned = graph.call_function(PIN, (node, tensor_of(node).stride()))
    pinned.meta["val"] = tensor_of(node)
    for user in users:
        user.replace_input_with(node, pinned)


def channels_last(graph: fx.Graph, node: fx.Node, rank: int) -> fx.Node:
    """A copy that freezing can make once."""
    moved = graph.call_function(aten.permute.default, (node, [0, *range(2, rank), 1]))
    packed = graph.call_function(aten.clone.default, (moved,), {"memory_format": torch.contiguous_format})
    return graph.call_function(aten.permute.default, (packed, [0, rank - 1, *range(1, rank - 1)]))


def ask_for_channels_last(node: fx.Node, wide_channels: Mapping[str, int]) -> None:
    """Inductor gives an operator the strides that it believes eager mode would, and has the producers write them."""

    def wanted(role: str, operand: fx.Node) -> torch.Tensor:
        tensor = tensor_of(operand)
        with fake_mode:
            if tensor.dim() < 3:
                return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
            strides = channels_last_strides(tensor.shape, wide_channels.get(role, 0))
            return torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=tensor.device)

    fake_mode = torch._guards.detect_fake_mode([tensor_of(user) for user in node.users])
    arguments, keywords = fx.node.map_arg((node.args, node.kwargs), lambda x: x.meta["val"])
    inputs, _, text = operator.itemgetter("inputs", "sizes", "call")(node.kwargs) if node.kwargs else node.args
    fakes = type(inputs)(wanted(role, operand) for role, operand in zip(Call.of(text).roles(), inputs, strict=True))
    if node.kwargs:
        node.meta["eager_input_vals"] = arguments, type(node.kwargs)({**keywords, "inputs": fakes})
    else:
        node.meta["eager_input_vals"] = (fakes, *arguments[1:]), {}
