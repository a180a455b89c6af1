"""Keeps chains of convolutions channels-last, and keeps that from whatever could tell."""

import functools
import operator
from collections import Counter
from collections.abc import Collection, Mapping

import torch
from torch import fx
from torch._inductor.fx_passes.post_grad import noop_registry
from torch._prims_common import is_non_overlapping_and_dense_or_false

from convtune.torch._compile.call import Call, channels_last_strides
from convtune.torch._compile.nodes import (
    PIN,
    add_node,
    aten,
    dtype_of,
    has_dynamic_shapes,
    is_view,
    leaves_graph,
    prims,
    reached,
    readers_of,
    same_shape,
    shape_of,
    tensor_of,
)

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


def _base(node: fx.Node) -> fx.Node:
    while is_view(node) or node.target is PIN:
        node = node.args[0]
    return node


def _returned(graph: fx.Graph) -> list[fx.Node]:
    """The outputs whose strides are to be pinned.

    Those that only the backward pass sees may change, unless it would then fix the sizes. Freezing has pinned each by
    itself, which is enough unless they share memory.
    """
    output = graph.output_node()
    nodes = output.all_input_nodes
    if not has_dynamic_shapes(graph):
        nodes = [output.args[0][index] for index in output.meta.get("user_visible_output_idxs", ())]
    sharers = Counter(map(_base, nodes))
    return [node for node in nodes if node.target is not PIN or sharers[_base(node)] > 1]


def exposed(graph: fx.Graph, outputs: Collection[fx.Node]) -> list[fx.Node]:
    """The tensors whose strides may change with those outputs', and which an operator or the caller may depend on.

    They are never views: those must go on sharing their base's memory, and autograd may make them anew from it.
    """
    affected = set(reached(outputs, lambda node: node.users))
    read = [x for node in graph.nodes if _reads_strides(node) for x in node.all_input_nodes if x.target is not PIN]
    bases = dict.fromkeys(map(_base, read + _returned(graph)))
    return [base for base in bases if base in affected and tensor_of(base) is not None and _has_order(tensor_of(base))]


def _has_order(tensor: torch.Tensor) -> bool:
    """Whether its strides come down to an order of several axes, which is all that Inductor can pin."""
    return bool(tensor.dim() > 1 and is_non_overlapping_and_dense_or_false(tensor))


def pin_strides(graph: fx.Graph, node: fx.Node) -> None:
    """For those of its users that lead out of the graph, or to an operator which depends on them."""

    def can_tell(user: fx.Node) -> bool:
        readers = [user, *readers_of(user) * is_view(user)]
        return any(_reads_strides(reader) or leaves_graph(reader) for reader in readers)

    users = list(filter(can_tell, node.users))
    with graph.inserting_after(node):
        pinned = graph.call_function(PIN, (node, tensor_of(node).stride()))
    pinned.meta["val"] = tensor_of(node)
    for user in users:
        user.replace_input_with(node, pinned)


def _original(node: fx.Node) -> fx.Node:
    """What it would share memory with, were Inductor to drop every copy that it may."""
    base = _base(node)
    for source in reversed(base.all_input_nodes) if base.target in noop_registry else ():
        if dtype_of(source) == dtype_of(base) and same_shape(shape_of(source), shape_of(base)):
            return _original(source)
    return base


def keep_copies(graph: fx.Graph) -> None:
    """Inductor keeps an output that copies another output or an input, but cannot see that through a pin."""
    outputs = graph.output_node().all_input_nodes
    originals = {_base(node): _original(node) for node in [*outputs, *graph.find_nodes(op="placeholder")]}
    sharers = Counter(originals.values())
    pinned = {_original(node) for node in graph.find_nodes(op="call_function", target=PIN)}
    for base, original in originals.items():
        if original is not base and original in pinned and sharers[original] > 1:
            with graph.inserting_after(base):
                copy = add_node(graph, prims.rev.default, base, [])  # along no axis: a copy that Inductor never drops
            base.replace_all_uses_with(copy, functools.partial(operator.is_not, copy))


def pin_across_passes(joint: fx.Graph) -> None:
    """The forward pass cannot see that the backward one reads a saved tensor's strides, nor that one what they were.

    Custom operators need no pin here: Inductor keeps the strides that they were traced with.
    """
    convolutions = joint.find_nodes(op="call_function", target=aten.convolution.default)
    affected = set(reached(convolutions, lambda node: node.users))
    for base in dict.fromkeys(_base(node.args[0]) for node in joint.nodes if node.target in READ_STRIDES):
        if base in affected and _has_order(tensor_of(base)):
            pin_strides(joint, base)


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
