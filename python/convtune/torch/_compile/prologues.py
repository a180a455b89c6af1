"""What a convolution can absorb of the operators that lead up to it."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from convtune._costs import Before
from convtune.torch._compile import activations, affine, upsampling
from convtune.torch._compile.affine import Term
from convtune.torch._compile.call import channels_last_strides
from convtune.torch._compile.nodes import (
    RESHAPES,
    aten,
    bare,
    channel_view,
    dtype_of,
    is_number,
    is_working_dtype,
    same,
    same_shape,
    shape_of,
    tensor_of,
)
from convtune.torch._compile.sites import Site

Results = Mapping[fx.Node, fx.Node]  # the end of each epilogue, by where its values come from


@dataclass(frozen=True)
class Prologue:
    source: fx.Node  # which the call reads
    nodes: frozenset[fx.Node] = frozenset()  # that it has no more need for
    terms: tuple[Term, ...] = ()
    later_steps: tuple[str, ...] = ()  # the activation and the upsampling
    padding: tuple[int, ...] = ()  # as constant_pad_nd takes it: before and after each axis, from the last

    def steps(self) -> list[str]:
        kind = "imageaffine" if any(term.per_image for term in self.terms) else "affine"
        return [kind] * bool(self.terms) + list(self.later_steps)


def stored(node: fx.Node, dtype: torch.dtype, results: Results) -> fx.Node:
    """The earliest tensor of that type with the node's values, or else the node."""
    origin = bare(node, dtype)
    origin = results.get(origin, origin)
    return origin if dtype_of(origin) == dtype else node


def _zero_padding(node: fx.Node) -> tuple[int, ...] | None:
    if node.target is not aten.constant_pad_nd.default or node.kwargs:
        return None
    padding, value = node.args[1], (*node.args, 0)[2]
    spatial = 2 * (len(shape_of(node)) - 2)
    if (
        not all(is_number(x) and x >= 0 for x in padding)
        or any(padding[spatial:])
        or not is_number(value)
        or value != 0
    ):
        return None
    return (*padding, *[0] * spatial)[:spatial]


def _chain(site: Site, results: Results) -> Iterator[Prologue]:
    """Backwards from the convolution. Not every source is of its type and shape."""
    dtype, is_forward = site.dtype, site.call.pass_ == "fwd"
    prologue = Prologue(site.inputs[0])

    def top() -> fx.Node | None:
        node = bare(prologue.source, dtype)
        return None if node in results or not is_working_dtype(node, dtype) else node

    def past(source: fx.Node, passed: set[fx.Node], **changes: Any) -> Prologue:
        bare(prologue.source, dtype, passed)
        return dataclasses.replace(prologue, source=source, nodes=prologue.nodes | passed, **changes)

    yield prologue
    if is_forward and (node := top()) and (padding := _zero_padding(node)):
        yield (prologue := past(node.args[0], {node}, padding=padding))
    if is_forward and (node := top()) and (step := upsampling.ending_at(node)):
        yield (prologue := past(node.args[0], {node}, later_steps=(step,)))
    if (node := top()) and (found := activations.ending_at(node, dtype)) and found.source:
        yield (prologue := past(found.source, found.nodes, later_steps=(found.step, *prologue.later_steps)))
    image = shape_of(prologue.source)
    while node := top():
        if node.target in RESHAPES:
            prologue = past(node.args[0], {node})
        elif ways := affine.split(node, image, dtype):
            prologue = past(ways[0][0], {node}, terms=(ways[0][1], *prologue.terms))
        else:
            return
        if prologue.terms and same_shape(shape_of(prologue.source), image):
            yield prologue


def _is_in_memory(node: fx.Node, results: Results) -> bool:
    """And channels-last, with nothing left for the compiler to do."""
    base = channel_view(node)[0]
    if base.op != "placeholder":
        parts = base.args[0] if base.target is aten.cat.default else [base]
        return all(results.get(bare(part, dtype_of(node))) is not None for part in parts)
    axes = zip(shape_of(base), tensor_of(base).stride(), channels_last_strides(shape_of(base)), strict=True)
    return all(same(size, 1) or same(stride, wanted) for size, stride, wanted in axes)


def _folded_axes(site: Site, prologue: Prologue) -> int:
    """Those along which the `folded` detour can spare the upsampling."""
    if max(*site.call.stride, *site.call.dilation) > 1:
        return 0
    return sum(len(step.removeprefix("up2")) for step in prologue.later_steps if step.startswith("up2"))


def choices(site: Site, results: Results) -> list[tuple[Prologue, Before]]:
    """From the least absorbed to the most."""
    costed = []
    for prologue in _chain(site, results) if site.call.pass_ != "wgrad" else [Prologue(site.inputs[0])]:
        source = stored(prologue.source, site.dtype, results)
        if dtype_of(source) != site.dtype:
            continue
        # What a norm reads for its statistics is no pass of its own.
        computed = [node for node in prologue.nodes if bare(node, site.dtype).target not in RESHAPES]
        computed = [node for node in computed if bare(node, site.dtype) is not bare(source, site.dtype)]
        readers = {user for node in computed for user in node.users} - prologue.nodes - {site.node}
        is_ready = all(term.is_constant() for term in prologue.terms) or any(x.per_image for x in prologue.terms)
        folded_axes = _folded_axes(site, prologue)
        before = Before(
            has_steps=len(prologue.steps()) > (folded_axes > 0),
            folded_axes=folded_axes,
            computes_vectors=not is_ready,
            leaves_a_pass=not _is_in_memory(source, results),
            # A gradient's other pass reads the same input.
            repeats_a_pass=bool(readers) or (bool(computed) and site.like is not None and len(site.node.users) > 1),
        )
        costed.append((dataclasses.replace(prologue, source=source), before))
    return costed
