"""Finds activations, which reach the pass taken apart into simpler operators.

How they come apart differs between PyTorch's releases, so the patterns are traced through its own decompositions.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, fx
from torch._inductor.decomposition import select_decomp_table
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

from convtune.torch._compile.nodes import aten, bare, is_number, is_working_dtype, onwards, passes_on
from convtune.torch._compile.unfused import ACTIVATIONS, LEAKY_RELU

ANY_SLOPE = 0.123456789
LARGEST_SLOPE = 16
FARTHEST_END = 32  # in nodes from the source. A long chain of pointwise operators is not searched to its end
FORMS: list[tuple[str, Callable[[Tensor], Tensor]]] = [
    *ACTIVATIONS.items(),
    (LEAKY_RELU, lambda x: functional.leaky_relu(x, ANY_SLOPE)),
    ("relu", lambda x: x.clamp(min=0)),
    ("silu", lambda x: x * x.sigmoid()),
    ("hardswish", lambda x: x * functional.hardsigmoid(x)),
]


@dataclass
class Activation:
    step: str  # as a problem spells it
    end: fx.Node
    source: fx.Node | None = None
    nodes: set[fx.Node] = field(default_factory=set)


@functools.cache
def _patterns() -> list[tuple[str, fx.Node]]:
    """The largest first, so that a SiLU is not taken for the sigmoid in it."""

    def traced(form: Callable[[Tensor], Tensor]) -> fx.Graph:
        return make_fx(lambda x: form(x), select_decomp_table())(
            torch.zeros(2, dtype=torch.float32, device="cpu")
        ).graph

    with unset_fake_temporarily(), torch._guards.tracing(None), torch._C._DisableAutocast():
        graphs = [(step, traced(form)) for step, form in FORMS]
    graphs.sort(key=lambda named: -len(named[1].nodes))
    return [(step, bare(graph.output_node().args[0], torch.float32)) for step, graph in graphs]


@functools.cache
def _targets() -> set[Any]:
    return {node.target for _, end in _patterns() for node in end.graph.nodes if node.op == "call_function"}


def _matches(pattern: Any, node: Any, dtype: torch.dtype, found: Activation) -> bool:
    if pattern == ANY_SLOPE and is_number(node) and abs(node) <= LARGEST_SLOPE:
        found.step += repr(float(node))
        return True
    if not (isinstance(pattern, fx.Node) and isinstance(node, fx.Node)):
        return bool(pattern == node)
    pattern, node = bare(pattern, torch.float32), bare(node, dtype, found.nodes)
    if pattern.meta["val"].is_floating_point() and not is_working_dtype(node, dtype):
        return False
    if pattern.op == "placeholder":
        found.source = found.source or node
        return found.source is node
    if (node.target, len(node.args), node.kwargs) != (pattern.target, len(pattern.args), pattern.kwargs):
        return False
    found.nodes.add(node)
    commutes = node.target in (aten.mul.Tensor, aten.add.Tensor)
    for arguments in [node.args, node.args[::-1]][: 1 + commutes]:
        attempt = Activation(found.step, found.end, found.source, set(found.nodes))
        if all(_matches(*pair, dtype, attempt) for pair in zip(pattern.args, arguments, strict=True)):
            vars(found).update(vars(attempt))
            return True
    return False


def ending_at(node: fx.Node, dtype: torch.dtype) -> Activation | None:
    for step, pattern in _patterns():
        if pattern.target is node.target and _matches(pattern, node, dtype, found := Activation(step, node)):
            return found
    return None


def starting_at(node: fx.Node, dtype: torch.dtype) -> Activation | None:
    """The largest one that takes the node's values."""
    source = bare(node, dtype)

    def is_within(user: fx.Node) -> bool:
        return passes_on(user, dtype) or user.target in _targets()

    ends = [ending_at(end, dtype) for end in onwards(node, is_within)[1:FARTHEST_END]]
    return max((x for x in ends if x and x.source is source), key=lambda x: len(x.nodes), default=None)
