"""Puts our operators into a graph. What they replace is left without users, and so removed."""

import operator
from collections.abc import Mapping, Sequence

import torch
from torch import fx

from convtune.torch._compile import affine, layouts, operators, statistics
from convtune.torch._compile.call import sum_dtype
from convtune.torch._compile.fusions import Fusion
from convtune.torch._compile.nodes import CONVERT, aten, channel_views, example, shape_of, size_node, tensor_of
from convtune.torch._compile.sites import BACKWARD


def _epilogue_vectors(graph: fx.Graph, fusion: Fusion) -> dict[str, fx.Node]:
    site, terms = fusion.site, fusion.epilogue.terms
    if site.bias is not None and len(terms) == 1:
        return {"bias": site.bias}
    channels, device = example(shape_of(site.output)[1]), tensor_of(site.output).device
    scale, shift = affine.fold(graph, terms, channels, sum_dtype(site.dtype), device)
    rows = {"scale": scale, "bias": shift and graph.call_function(CONVERT, (shift, site.dtype))}
    return {role: graph.call_function(aten.reshape.default, (row, [channels])) for role, row in rows.items() if row}


def _prologue_vectors(graph: fx.Graph, fusion: Fusion) -> dict[str, fx.Node]:
    source, per_image = fusion.prologue.source, "imageaffine" in fusion.call.prologue
    channels, kind = example(shape_of(source)[1]), (sum_dtype(fusion.site.dtype), tensor_of(source).device)
    shape = [size_node(graph, source, 0), channels] if per_image else [channels]
    shaping = aten.expand.default if per_image else aten.reshape.default
    rows = affine.fold(graph, fusion.prologue.terms, channels, *kind)
    return {
        role: graph.call_function(shaping, (row, shape)) if row else affine.filled(graph, neutral, shape, *kind)
        for role, row, neutral in zip(("input_scale", "input_shift"), rows, (1, 0), strict=True)
    }


def _add_call(graph: fx.Graph, fusion: Fusion, wide: fx.Node | None) -> tuple[fx.Node, fx.Node]:
    """Returns the call, and its output or else the wider tensor with that in it."""
    site, call = fusion.site, fusion.call
    rank = len(call.filter_shape)
    operands = {**fusion.operands, **_epilogue_vectors(graph, fusion)}
    if fusion.prologue.terms:
        operands |= _prologue_vectors(graph, fusion)
    if "w" in operands and operands["w"].op == "get_attr":
        operands["w"] = layouts.channels_last(graph, operands["w"], rank)
    needs_sizes = site.like is not None and call.pass_ == "dgrad"
    sizes = [size_node(graph, site.like, axis) for axis in range(2, rank) if needs_sizes]
    arguments = {"inputs": [operands[role] for role in call.roles()], "sizes": sizes, "call": call.text()}
    if wide is None:
        node = graph.call_function(operators.run, tuple(arguments.values()))
    else:
        # The graph must stay free of side effects. Inductor turns this into a write in place at the very end.
        functional = torch.ops.higher_order.auto_functionalized
        node = graph.call_function(functional, (operators.run_into,), {"output": wide, **arguments})
    output = graph.call_function(operator.getitem, (node, 0 if wide is None else 1))
    if fusion.epilogue.leaves_bias:
        bias = graph.call_function(aten.reshape.default, (site.bias, [-1] + [1] * (rank - 2)))
        output = graph.call_function(aten.add.Tensor, (output, bias))
    return node, output


def _read_from_wide(graph: fx.Graph, parts: Sequence[Fusion], versions: Sequence[fx.Node]) -> None:
    """Each reader gets a slice of the latest version. One of an earlier version would force a copy of it all."""
    order = {node: index for index, node in enumerate(graph.nodes)}
    for part in parts:
        for view, offset in channel_views(part.epilogue.end).items():
            first = part.call.first_channel + offset
            for reader in list(view.users):
                latest = [version for version in versions if order[version] < order[reader]][-1]
                with graph.inserting_before(reader):
                    bounds = first, first + example(shape_of(view)[1])
                    reader.replace_input_with(view, graph.call_function(aten.slice.Tensor, (latest, 1, *bounds)))


def _drop_replaced_gradients(graph: fx.Graph, fusions: Sequence[Fusion]) -> None:
    """From the operators that gave them, which may have others left to give."""
    ranks = {fusion.site.node: len(fusion.call.filter_shape) for fusion in fusions}
    for node in filter(ranks.get, graph.find_nodes(op="call_function", target=BACKWARD)):
        wanted = {user.args[1]: user for user in node.users if user.target is operator.getitem and user.users}
        if wanted.keys() == {2}:
            with graph.inserting_before(node):
                axes = [0, *range(2, ranks[node])]
                wanted[2].replace_all_uses_with(graph.call_function(aten.sum.dim_IntList, (node.args[0], axes)))
        else:
            node.update_arg(10, [index in wanted for index in range(3)])


def apply(graph: fx.Graph, fusions: Sequence[Fusion]) -> dict[fx.Node, Mapping[str, int]]:
    """Returns the calls, each with the channels of what its inputs are slices of. Their metadata is yet to be made."""
    for node in layouts.exposed(graph, [fusion.epilogue.end for fusion in fusions]):
        layouts.pin_strides(graph, node)
    order = {node: index for index, node in enumerate(graph.nodes)}
    calls: dict[Fusion, fx.Node] = {}
    outputs: dict[Fusion, fx.Node] = {}
    parts: dict[fx.Node, list[Fusion]] = {}  # of each concatenation, as they are written
    # Until all calls are in, their operands are still the old nodes.
    for fusion in sorted(fusions, key=lambda fusion: order[fusion.epilogue.end]):
        earlier = parts.setdefault(fusion.place.whole, []) if fusion.place else []
        wide = outputs[earlier[-1]] if earlier else fusion.place.start if fusion.place else None
        with graph.inserting_before(fusion.epilogue.end):
            calls[fusion], outputs[fusion] = _add_call(graph, fusion, wide)
        earlier.append(fusion)
    for fusion, call in calls.items():
        if fusion.epilogue.moments:
            statistics.replace(graph, fusion.epilogue.moments, call)
    versions = {whole: [outputs[fusion] for fusion in written] for whole, written in parts.items()}
    for whole, written in parts.items():
        for piece, first in written[0].place.copied if written[0].place else ():
            with graph.inserting_before(whole):
                arguments = versions[whole][-1], piece, 1, first, first + example(shape_of(piece)[1])
                versions[whole].append(graph.call_function(aten.slice_scatter.default, arguments))
    for whole, written in parts.items():
        _read_from_wide(graph, written, versions[whole])
        whole.replace_all_uses_with(versions[whole][-1])
    for fusion, output in outputs.items():
        if fusion.place is None:
            fusion.epilogue.end.replace_all_uses_with(output)
    graph.eliminate_dead_code()
    _drop_replaced_gradients(graph, fusions)
    graph.eliminate_dead_code()
    return {node: fusion.wide_channels for fusion, node in calls.items() if node.users}
