"""Decides what each convolution absorbs."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from torch import fx

from convtune import _costs
from convtune.torch._compile import epilogues, layouts, prologues, slices
from convtune.torch._compile.call import IMAGES, Call
from convtune.torch._compile.nodes import bare, example, fixed, shape_of
from convtune.torch._compile.options import Options
from convtune.torch._compile.sites import Site

Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class Fusion:
    """A convolution with all that it absorbs."""

    site: Site
    call: Call
    prologue: prologues.Prologue
    epilogue: epilogues.Epilogue
    operands: Mapping[str, fx.Node]  # by role, except for the scales and shifts, which are yet to be computed
    wide_channels: Mapping[str, int]
    place: slices.Place | None
    saved_us: float

    def problem(self) -> str:
        x = self.operands.get("x", self.site.output)
        return self.call.problem([*map(example, shape_of(x))], self.site.dtype, self.site.device, self.wide_channels)


def _call(site: Site, prologue: prologues.Prologue, epilogue: epilogues.Epilogue, options: Options) -> Call:
    more = prologue.padding[::-1] or [0] * 2 * len(site.call.stride)
    return dataclasses.replace(
        site.call,
        padding=[own + extra for own, extra in zip(site.call.padding, more[1::2], strict=True)],
        padding_end=[own + extra for own, extra in zip(site.call.padding, more[::2], strict=True)],
        prologue=prologue.steps(),
        epilogue=epilogue.steps(),
        cache=options.cache,
        objective=options.objective,
        max_workspace_bytes=options.max_workspace_bytes,
    )


def fuse(graph: fx.Graph, sites: Sequence[Site], options: Options) -> list[Fusion]:
    """Epilogues come first, since they are free. Of two convolutions that are added, the later takes the sum."""
    claimed: set[fx.Node] = set()
    endings: dict[Site, tuple[epilogues.Epilogue, float]] = {}
    for site in reversed(sites):
        endings[site] = _cheapest(site, epilogues.choices(site, claimed))
        claimed |= endings[site][0].nodes
    given = {site: end for site, (end, _) in endings.items() if not end.leaves_bias and site.call.pass_ != "wgrad"}
    results = {bare(epilogue.end, site.dtype): epilogue.end for site, epilogue in given.items()}
    outputs = set(results.values())
    movable = {epilogue.end for epilogue in given.values() if epilogue.moments is None}
    placed = slices.places(graph, movable.difference(layouts.exposed(graph, outputs)))

    fusions = []
    for site in sites:
        epilogue, saved_after_us = endings[site]
        prologue, saved_before_us = _cheapest(site, prologues.choices(site, results))
        call = _call(site, prologue, epilogue, options)
        if place := placed.get(epilogue.end):
            wide = fixed(shape_of(place.whole)[1]) or 0
            call = dataclasses.replace(call, wide_channels=wide, first_channel=place.first_channel)
        inputs = prologue.source, prologues.stored(site.inputs[1], site.dtype, results)
        operands = dict(zip(call.roles(), inputs, strict=False))
        if epilogue.residual is not None:
            operands["residual"] = prologues.stored(epilogue.residual, site.dtype, results)
        wides = {role: slices.wide_channels(operands[role], outputs, placed) for role in IMAGES if role in operands}
        fusions.append(Fusion(site, call, prologue, epilogue, operands, wides, place, saved_before_us + saved_after_us))
    return fusions


def _cheapest(site: Site, choices: Sequence[tuple[Part, _costs.Before | _costs.After]]) -> tuple[Part, float]:
    """With what it saves over absorbing nothing."""
    work, costs = site.work(), [cost for _, cost in choices]
    best = _costs.cheapest(work, costs)
    return choices[best][0], _costs.cost_us(work, costs[0]) - _costs.cost_us(work, costs[best])
