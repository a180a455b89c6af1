"""In which direction each call goes through its pixels.

Of a large tensor, the L2 holds only the part that was written last. So a call starts where its input's writer ended.
"""

import dataclasses
from collections.abc import Sequence

from torch import fx

from convtune.torch._compile.fusions import Fusion
from convtune.torch._compile.nodes import channel_view


def directed(graph: fx.Graph, fusions: Sequence[Fusion]) -> list[Fusion]:
    """Inductor's kernels go forwards. So does a prologue's, and the library then runs the rest backwards."""
    positions = {node: index for index, node in enumerate(graph.nodes)}
    chosen: set[Fusion] = set()
    written_backwards: dict[fx.Node, bool] = {}
    for fusion in sorted(fusions, key=lambda fusion: positions[fusion.epilogue.end]):
        has_passes = bool(fusion.call.prologue) or fusion.epilogue.moments is not None
        source = channel_view(fusion.prologue.source)[0]
        if fusion.call.pass_ != "wgrad" and (has_passes or not written_backwards.get(source)):
            chosen.add(fusion)
        written_backwards[fusion.epilogue.end] = fusion in chosen
        if fusion.place:
            written_backwards[fusion.place.whole] = fusion in chosen
    return [dataclasses.replace(x, call=dataclasses.replace(x.call, backwards=x in chosen)) for x in fusions]
