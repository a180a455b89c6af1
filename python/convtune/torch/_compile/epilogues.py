"""What a convolution can absorb of the operators that follow it."""

import dataclasses
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from torch import fx

from convtune._costs import After
from convtune.torch._compile import activations, affine, statistics
from convtune.torch._compile.affine import ADD, Term
from convtune.torch._compile.nodes import (
    aten,
    bare,
    dtype_of,
    leaves_graph,
    passes_on,
    readers_of,
    same_shape,
    shape_of,
)
from convtune.torch._compile.sites import BACKWARD, FORWARD, Site

READ_STORED_TENSORS = (FORWARD, BACKWARD, aten.mm.default, aten.addmm.default, aten.bmm.default, aten.cat.default)


@dataclass(frozen=True)
class Epilogue:
    end: fx.Node  # whose value the call gives
    nodes: frozenset[fx.Node]  # all that it replaces
    terms: tuple[Term, ...] = ()
    residual: fx.Node | None = None
    later_steps: tuple[str, ...] = ()  # the residual and the activation, in their order
    moments: statistics.Moments | None = None
    leaves_bias: bool = False  # then the call does not give `end`, but the sums without the convolution's own bias

    def steps(self) -> list[str]:
        scales = [term.scales() for term in self.terms]
        steps = ["scale"] * any(scales) + ["bias"] * (not all(scales)) + list(self.later_steps)
        return [*steps, self.moments.step] if self.moments else steps


def _extended(epilogue: Epilogue, site: Site) -> Epilogue | None:
    """By one more step, or one more conversion."""
    end, dtype, steps = epilogue.end, site.dtype, epilogue.later_steps

    def to(node: fx.Node, passed: Collection[fx.Node] = (), **changes: Any) -> Epilogue:
        return dataclasses.replace(epilogue, end=node, nodes=epilogue.nodes | {node, *passed}, **changes)

    if steps in ((), ("residual",)) and (activation := activations.starting_at(end, dtype)):
        return to(activation.end, activation.nodes, later_steps=(*steps, activation.step))
    if len(end.users) != 1:
        return None
    [user] = end.users
    if passes_on(user, dtype):
        return to(user)
    for main, term in affine.split(user, shape_of(site.output), dtype) if not steps else ():
        if main is end and term.operand is not end and not term.per_image:
            return to(user, terms=(*epilogue.terms, term))
    if user.target is ADD and not user.kwargs and "residual" not in steps:
        other = user.args[user.args[0] is end]
        # In y + relu(y), the call would need its own result.
        is_apart = isinstance(other, fx.Node) and other not in epilogue.nodes
        if is_apart and dtype in (dtype_of(other), dtype_of(bare(other, dtype))):
            fits = same_shape(shape_of(other), shape_of(end))
            return to(user, residual=other, later_steps=(*steps, "residual")) if fits else None
    return None


def _chain(site: Site, claimed: Collection[fx.Node]) -> Iterator[Epilogue]:
    start = Epilogue(site.output, frozenset([site.output]))
    if site.bias is not None:
        yield dataclasses.replace(start, leaves_bias=True)
    epilogue: Epilogue | None = dataclasses.replace(start, terms=(Term(ADD, site.bias),)) if site.bias else start
    while epilogue is not None and epilogue.nodes.isdisjoint(claimed):
        is_closed = all(user in epilogue.nodes for node in epilogue.nodes - {epilogue.end} for user in node.users)
        if is_closed and dtype_of(epilogue.end) == site.dtype:
            yield epilogue
        epilogue = _extended(epilogue, site) if site.call.pass_ != "wgrad" else None


def choices(site: Site, claimed: Collection[fx.Node]) -> list[tuple[Epilogue, After]]:
    """From the least absorbed to the most. `claimed` is what later convolutions have absorbed."""
    epilogues = list(_chain(site, claimed))
    longest = epilogues[-1]
    moments = statistics.taken_of(longest.end, site.dtype) if site.call.pass_ != "wgrad" else None
    readers = readers_of(longest.end)
    is_stored = any(leaves_graph(user) or user.target in READ_STORED_TENSORS or user in claimed for user in readers)

    def costed(epilogue: Epilogue) -> tuple[Epilogue, After]:
        terms = epilogue.terms[site.bias is not None :]
        return epilogue, After(
            computes_vectors=bool(terms) and not all(term.is_constant() for term in epilogue.terms),
            leaves_a_pass=is_stored and (epilogue.terms, epilogue.later_steps) != (longest.terms, longest.later_steps),
            takes_statistics=epilogue.moments is not None,
            leaves_statistics=moments is not None and epilogue.moments is None,
        )

    return [*map(costed, epilogues + [dataclasses.replace(longest, moments=moments)] * (moments is not None))]
