"""Questions about the nodes of an ATen graph. None of them adds a guard on a dynamic size."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
import torch._inductor.inductor_prims
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch.fx.experimental.symbolic_shapes import statically_known_true

from convtune.torch._compile.call import Size, sum_dtype

aten, prims = torch.ops.aten, torch.ops.prims
CONVERT = prims.convert_element_type.default
PIN = prims.inductor_force_stride_order.default
RESHAPES = (aten.view.default, aten.reshape.default, aten._unsafe_view.default)
SPLITS = (aten.split.Tensor, aten.split_with_sizes.default)


def tensor_of(node: Any) -> Any:
    """The fake tensor that stands for its value, or None."""
    value = node.meta.get("val") if isinstance(node, fx.Node) else None
    return value if isinstance(value, torch.Tensor) else None


def shape_of(node: fx.Node) -> Sequence[Size]:
    return tuple(tensor_of(node).shape)


def dtype_of(node: Any) -> torch.dtype | None:
    return None if tensor_of(node) is None else tensor_of(node).dtype


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def same(a: Size, b: Size) -> bool:
    return bool(statically_known_true(a == b))


def same_shape(a: Sequence[Size], b: Sequence[Size]) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def fixed(size: Size) -> int | None:
    """None if it may change from call to call."""
    if isinstance(size, int):
        return size
    return int(size.node.expr) if isinstance(size, torch.SymInt) and size.node.expr.is_number else None


def example(size: Size) -> int:
    """Its value in the call that is being compiled, or 0 if that depends on data."""
    return size if isinstance(size, int) else int(size.node.hint or 0)


def has_dynamic_shapes(graph: fx.Graph) -> bool:
    tensors = (tensor_of(node) for node in graph.nodes)
    return any(fixed(size) is None for tensor in tensors if tensor is not None for size in tensor.shape)


def is_working_dtype(node: Any, dtype: torch.dtype) -> bool:
    """Whether the steps of a problem of that type are at least as precise as the node, and no less than it asks."""
    return dtype_of(node) in (dtype, sum_dtype(dtype))


def passes_on(node: fx.Node, dtype: torch.dtype) -> bool:
    """Whether it only copies its first argument, or converts it between a problem's type and that of its sums."""
    by_one = node.target in (aten.mul.Tensor, aten.div.Tensor) and is_number(node.args[1]) and node.args[1] == 1
    if not (by_one or node.target in (CONVERT, aten.clone.default, aten.alias.default)):
        return False
    return is_working_dtype(node, dtype) and is_working_dtype(node.args[0], dtype)


def bare(node: fx.Node, dtype: torch.dtype, passed: set[fx.Node] | None = None) -> fx.Node:
    """Where its values come from. `passed` gets the nodes on the way."""
    while passes_on(node, dtype):
        if passed is not None:
            passed.add(node)
        node = node.args[0]
    return node


def is_view(node: fx.Node) -> bool:
    """Of its first argument."""
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


def channel_view(node: fx.Node) -> tuple[fx.Node, int]:
    """The tensor that it is some neighbouring channels of, which may be itself, and the first of those."""
    first = None
    if node.target is operator.getitem and (split := node.args[0]).target in SPLITS:
        whole, axis = split.args[0], (*split.args, 0)[2]
        earlier = [fixed(part.shape[1]) for part in split.meta["val"][: node.args[1] + 1] if part.dim() > 1]
        if node.args[1] >= 0 and None not in earlier:
            first = sum(filter(None, earlier[:-1]))
    elif node.target is aten.slice.Tensor and len(node.args) > 3 and len(shape_of(node)) > 1:
        whole, axis, start, end, step = (*node.args, 1)[:5]
        channels = fixed(shape_of(whole)[1])
        if step == 1 and channels and not any(isinstance(bound, fx.Node) for bound in (start, end)):
            first = slice(start, end).indices(channels)[0]
    if first is None or node.kwargs or axis % len(shape_of(whole)) != 1:
        return node, 0
    base, offset = channel_view(whole)
    return base, offset + first


def reached(starts: Iterable[fx.Node], following: Callable[[fx.Node], Iterable[fx.Node]]) -> Iterator[fx.Node]:
    """Those, and all that `following` leads to from them, each once and the nearest first."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for node in queue:
        yield node
        fresh = [other for other in dict.fromkeys(following(node)) if other not in seen]
        seen.update(fresh)
        queue += fresh


def onwards(node: fx.Node, accepts: Callable[[fx.Node], bool]) -> list[fx.Node]:
    """The node, its users that are accepted, theirs, and so on."""
    return list(reached([node], lambda other: filter(accepts, other.users)))


def readers_of(node: fx.Node) -> list[fx.Node]:
    """Its users, and those of its views."""
    return [user for view in onwards(node, is_view) for user in view.users]


def leaves_graph(reader: fx.Node) -> bool:
    """Freezing pins the strides of each output first."""
    return bool(reader.op == "output" or reader.target is PIN)


def channel_views(node: fx.Node) -> dict[fx.Node, int]:
    """The node and all slices of its channels, each with its first."""
    views = {view: channel_view(view) for view in onwards(node, is_view)}
    return {view: first for view, (base, first) in views.items() if base is node}


def size_node(graph: fx.Graph, node: fx.Node, axis: int) -> fx.Node | int:
    """For an argument of a new node."""
    size = fixed(shape_of(node)[axis])
    return graph.call_function(aten.sym_size.int, (node, axis)) if size is None else size


def add_node(graph: fx.Graph, target: Any, *arguments: Any, **keywords: Any) -> fx.Node:
    """With its fake value."""
    node = graph.call_function(target, arguments, keywords)
    values, named = fx.node.map_arg((arguments, keywords), lambda x: x.meta["val"])
    with torch._guards.detect_fake_mode(values), enable_python_dispatcher():
        node.meta["val"] = target(*values, **named)
    return node
