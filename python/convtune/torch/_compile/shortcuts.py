"""The sum of two 1x1 convolutions is one convolution of their concatenated inputs, as in a ResNet's projections.

That spares the writing and reading of a residual, and costs at most a copy of the smaller inputs. The filters are
joined too, so they must be frozen.
"""

from collections.abc import Callable

import torch
from torch import fx

from convtune.torch._compile.nodes import add_node, aten, example, fixed, same_shape, shape_of, tensor_of
from convtune.torch._compile.slices import is_aligned
from convtune.torch._plans import per_axis


def _is_frozen_pointwise(node: object) -> bool:
    if not isinstance(node, fx.Node) or node.target is not aten.convolution.default or len(node.users) > 1:
        return False
    x, weight, bias, _, padding, _, transposed, _, groups = node.args
    if transposed or groups != 1 or any(padding) or any(one.op != "get_attr" for one in (weight, bias) if one):
        return False
    channels = fixed(shape_of(x)[1])
    return bool(channels and is_aligned(x, channels) and set(shape_of(weight)[2:]) == {1})


def _is_worth_joining(total: fx.Node) -> bool:
    """By the channels alone, so that every size has the same problems to borrow plans from."""
    copied = [node for node in total.args if max(node.args[3]) > 1] or [max(total.args, key=_channels)]
    return example(shape_of(total)[1]) > sum(map(_channels, copied))


def _channels(convolution: fx.Node) -> int:
    return example(shape_of(convolution.args[0])[1])


def _pixels_read(graph: fx.Graph, convolution: fx.Node) -> fx.Node:
    x, strides = convolution.args[0], convolution.args[3]
    for axis, stride in enumerate(per_axis(strides, len(shape_of(x)) - 2), 2):
        if stride > 1:
            x = add_node(graph, aten.slice.Tensor, x, axis, 0, torch.iinfo(torch.int64).max, stride)
    return x


def _joined(graph: fx.Graph, first: fx.Node, second: fx.Node) -> fx.Node:
    x = add_node(graph, aten.cat.default, [_pixels_read(graph, node) for node in (first, second)], 1)
    weight = add_node(graph, aten.cat.default, [first.args[1], second.args[1]], 1)
    biases = [node.args[2] for node in (first, second) if node.args[2]]
    bias = add_node(graph, aten.add.Tensor, *biases) if len(biases) == 2 else next(iter(biases), None)
    ones, zeros = ([number] * (len(shape_of(x)) - 2) for number in (1, 0))
    return graph.call_function(aten.convolution.default, (x, weight, bias, ones, zeros, ones, False, zeros, 1))


def join(graph: fx.Graph, may_take: Callable[[torch.Tensor], bool]) -> bool:
    """Returns whether there was any such sum."""
    has_joined = False
    for total in graph.find_nodes(op="call_function", target=aten.add.Tensor):
        if total.kwargs or not all(map(_is_frozen_pointwise, total.args)) or total.args[0] is total.args[1]:
            continue
        first, second = total.args
        is_alike = same_shape(shape_of(first), shape_of(second)) and tensor_of(first).dtype == tensor_of(second).dtype
        if is_alike and may_take(tensor_of(total)) and _is_worth_joining(total):
            with graph.inserting_before(total):
                joined = _joined(graph, first, second)
            joined.meta = first.meta | {"val": tensor_of(total)}
            total.replace_all_uses_with(joined)
            has_joined = True
    if has_joined:
        graph.eliminate_dead_code()
    return has_joined
