"""Which outputs go straight into a concatenation, and which inputs are read where they lie in a wider tensor."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from torch import fx

from convtune.torch._compile.nodes import (
    aten,
    channel_view,
    dtype_of,
    fixed,
    leaves_graph,
    readers_of,
    shape_of,
    tensor_of,
)

ALIGNMENT_BYTES = 16  # with less, the library would copy the slice


@dataclass(frozen=True)
class Place:
    whole: fx.Node
    first_channel: int


def _channels(node: fx.Node) -> int:
    return fixed(shape_of(node)[1]) or 0


def _is_aligned(node: fx.Node, *channels: int) -> bool:
    return all(count * tensor_of(node).element_size() % ALIGNMENT_BYTES == 0 for count in channels)


def _parts(cat: fx.Node) -> dict[fx.Node, int]:
    """Whole tensors and their first channels, with a split's pieces put together again. Empty if some are not whole."""
    parts: dict[fx.Node, int] = {}
    position = 0
    for piece in cat.args[0]:
        if len(shape_of(piece)) != len(shape_of(cat)) or dtype_of(piece) != dtype_of(cat):
            return {}
        base, first = channel_view(piece)
        if parts.setdefault(base, position - first) != position - first:
            return {}
        position += _channels(piece)
    starts = [*parts.values(), position]
    is_whole = starts[0] == 0 and all(starts[i] + _channels(base) == starts[i + 1] for i, base in enumerate(parts))
    return parts if is_whole and position == _channels(cat) else {}


def places(graph: fx.Graph, outputs: Collection[fx.Node]) -> dict[fx.Node, Place]:
    """For the concatenations that are made of those outputs alone."""
    found: dict[fx.Node, Place] = {}
    for cat in graph.find_nodes(op="call_function", target=aten.cat.default):
        if len(shape_of(cat)) < 3 or (*cat.args, cat.kwargs.get("dim", 0))[1] % len(shape_of(cat)) != 1:
            continue
        parts = _parts(cat)
        if len(parts) < 2 or not all(part in outputs and part not in found for part in parts):
            continue
        # What leaves the graph must have memory of its own.
        escapes = any(leaves_graph(reader) for part in parts for reader in readers_of(part))
        if not escapes and _is_aligned(cat, _channels(cat), *parts.values()):
            found |= {part: Place(cat, first) for part, first in parts.items()}
    return found


def wide_channels(node: fx.Node, outputs: Collection[fx.Node], placed: Mapping[fx.Node, Place]) -> int:
    """Those of the tensor that an input will be a slice of. 0 if it is to be packed."""
    base, first = channel_view(node)
    if base in placed:
        base = placed[base].whole
    elif base not in outputs and all(place.whole is not base for place in placed.values()):
        return 0
    is_slice = _channels(base) > _channels(node) and _is_aligned(node, first, _channels(base))
    return _channels(base) if is_slice else 0
