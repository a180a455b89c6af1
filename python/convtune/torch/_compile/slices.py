"""Which outputs go straight into a concatenation, and which inputs are read where they lie in a wider tensor."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from torch import fx

from convtune.torch._compile.nodes import (
    aten,
    channel_view,
    dtype_of,
    fixed,
    is_view,
    leaves_graph,
    reached,
    readers_of,
    shape_of,
    tensor_of,
)
from convtune.torch._compile.sites import FORWARD

ALIGNMENT_BYTES = 16  # with less, the library would copy the slice


@dataclass(frozen=True)
class Place:
    whole: fx.Node
    first_channel: int
    copied: Sequence[tuple[fx.Node, int]]  # the pieces of the whole that no convolution writes, and where they go
    start: fx.Node | None = None  # an output that has those pieces in their places already, and is written over


def _channels(node: fx.Node) -> int:
    return fixed(shape_of(node)[1]) or 0


def is_aligned(node: fx.Node, *channels: int) -> bool:
    return all(count * tensor_of(node).element_size() % ALIGNMENT_BYTES == 0 for count in channels)


def _pieces(cat: fx.Node) -> list[tuple[fx.Node, int]]:
    """Each with its first channel. Empty unless they are joined along the channels, whose counts are fixed."""
    pieces, rank = cat.args[0], len(shape_of(cat))
    if rank < 3 or (*cat.args, cat.kwargs.get("dim", 0))[1] % rank != 1:
        return []
    if not all(len(shape_of(x)) == rank and dtype_of(x) == dtype_of(cat) and _channels(x) > 0 for x in pieces):
        return []
    return list(zip(pieces, itertools.accumulate(map(_channels, pieces), initial=0), strict=False))


def _wholes(pieces: Sequence[tuple[fx.Node, int]]) -> dict[fx.Node, int]:
    """The tensors that they hold once and in one stretch, be it as the pieces of a split, with their first channels."""
    starts: defaultdict[fx.Node, set[int]] = defaultdict(set)
    counts: Counter[fx.Node] = Counter()
    for piece, position in pieces:
        base, first = channel_view(piece)
        starts[base].add(position - first)
        counts[base] += _channels(piece)
    return {
        base: min(firsts) for base, firsts in starts.items() if len(firsts) == 1 and counts[base] == _channels(base)
    }


def _holder(cat: fx.Node, pieces: Sequence[tuple[fx.Node, int]]) -> fx.Node | None:
    """A tensor as wide as the cat, of which those pieces are the same channels."""
    views = {(base, position - first) for piece, position in pieces for base, first in [channel_view(piece)]}
    base, shift = views.pop() if len(views) == 1 else (None, 0)
    return base if base is not None and shift == 0 and _channels(base) == _channels(cat) else None


def _may_overwrite(base: fx.Node, cat: fx.Node, parts: Collection[fx.Node], outputs: Collection[fx.Node]) -> bool:
    """Whether it is an output that only the cat needs by the time that the first of the parts is written."""
    order = {node: index for index, node in enumerate(cat.graph.nodes)}
    readers = [reader for reader in readers_of(base) if reader is not cat and not is_view(reader)]
    # Inductor would copy it for a later reader, but not for the very call that writes.
    sources = reached(parts, lambda node: node.all_input_nodes if node in parts or node not in outputs else ())
    is_done = all(order[node] < order[part] for node in [base, *readers] for part in parts)
    return base in outputs and is_done and base not in sources


def places(graph: fx.Graph, outputs: Collection[fx.Node]) -> dict[fx.Node, Place]:
    """For those of the outputs that can be written into a concatenation."""
    found: dict[fx.Node, Place] = {}
    for cat in graph.find_nodes(op="call_function", target=aten.cat.default):
        pieces = _pieces(cat)
        parts = {
            part: first
            for part, first in _wholes(pieces).items()
            if part in outputs and part not in found and _channels(part) < _channels(cat)
            if is_aligned(cat, _channels(cat), first)
            if not any(map(leaves_graph, readers_of(part)))  # what leaves must have memory of its own
        }
        others = [(piece, first) for piece, first in pieces if channel_view(piece)[0] not in parts]
        # Inductor need not store a concatenation at all if only its own kernels read it.
        if not others or all(user.target is FORWARD for user in cat.users):
            start = _holder(cat, others)
            if start is None or start in found or not _may_overwrite(start, cat, parts, outputs):
                start = None
            found |= {part: Place(cat, first, () if start else others, start) for part, first in parts.items()}
    return found


def wide_channels(node: fx.Node, outputs: Collection[fx.Node], placed: Mapping[fx.Node, Place]) -> int:
    """Those of the tensor that an input will be a slice of. 0 if it is to be packed."""
    base, first = channel_view(node)
    if base in placed:
        base = placed[base].whole
    elif base not in outputs and all(place.whole is not base for place in placed.values()):
        return 0
    is_slice = _channels(base) > _channels(node) and is_aligned(node, first, _channels(base))
    return _channels(base) if is_slice else 0
