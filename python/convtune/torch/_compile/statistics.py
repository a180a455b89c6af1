"""The means and variances that a batch, instance or group norm takes of a convolution's output."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import fx

from convtune.torch._compile.affine import leading_axes
from convtune.torch._compile.nodes import CONVERT, RESHAPES, aten, dtype_of, fixed, onwards, passes_on, same, shape_of


@dataclass(frozen=True)
class Moments:
    node: fx.Node  # which gives the variance and the mean
    step: str  # as a problem spells it
    shape: Sequence[int]  # that of the node's input, with 1 for the axes that the step has reduced
    axes: Sequence[int]


def _moments(node: fx.Node, image: fx.Node) -> Moments | None:
    if node.target is not aten.var_mean.correction or len(node.args) != 2 or node.kwargs.get("correction") != 0:
        return None
    shape, whole = shape_of(node.args[0]), shape_of(image)
    axes = [axis % len(shape) for axis in node.args[1] or ()]
    leading = leading_axes(shape, whole)
    if leading is None or not axes or any(user.target is not operator.getitem for user in node.users):
        return None
    if not all(axis in axes or same(shape[axis], 1) for axis in range(leading, len(shape))):
        return None
    kept = [fixed(size) or -1 for size in shape[:leading]] + [1] * (len(shape) - leading)
    if leading > 1 and 0 in axes and same(shape[0], whole[0]):
        return Moments(node, "stats", [1, *kept[1:]], axes) if -1 not in kept[1:] else None
    return Moments(node, "imagestats", kept, axes) if kept.count(-1) <= 1 else None


def taken_of(image: fx.Node, dtype: torch.dtype) -> Moments | None:
    copies = onwards(image, lambda user: passes_on(user, dtype) or user.target in RESHAPES)
    return next(filter(None, (_moments(user, image) for copy in copies for user in copy.users)), None)


def replace(graph: fx.Graph, moments: Moments, convolution: fx.Node) -> None:
    """Joins channels into groups. A group's variance is the mean of its channels' plus the variance of their means."""

    def call(target: object, *arguments: object) -> fx.Node:
        return graph.call_function(target, arguments)

    keepdim = moments.node.kwargs.get("keepdim", False)
    with graph.inserting_before(moments.node):
        statistics = call(operator.getitem, convolution, 1)
        means, variances = (
            call(aten.reshape.default, call(aten.select.int, statistics, 0, row), moments.shape) for row in (0, 1)
        )
        distances = call(aten.sub.Tensor, means, _mean(graph, means, moments, True))
        squares = call(aten.add.Tensor, variances, call(aten.mul.Tensor, distances, distances))
        results = [_mean(graph, values, moments, keepdim) for values in (squares, means)]
        for user in list(moments.node.users):
            user.replace_all_uses_with(call(CONVERT, results[user.args[1]], dtype_of(user)))


def _mean(graph: fx.Graph, values: fx.Node, moments: Moments, keepdim: bool) -> fx.Node:
    return graph.call_function(aten.mean.dim, (values, list(moments.axes), keepdim))
