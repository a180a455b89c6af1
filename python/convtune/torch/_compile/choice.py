"""Tunes the problems that a graph's convolutions come to, and drops those not worth taking."""

import torch
from torch import fx

from convtune import _costs
from convtune._errors import InputError, NoPlanError
from convtune._library import Plan
from convtune.torch._compile import order, plans, sizes
from convtune.torch._compile.explanation import Convolution, Row
from convtune.torch._compile.fusions import Fusion, fuse
from convtune.torch._compile.linears import WAS_LINEAR
from convtune.torch._compile.options import Options
from convtune.torch._compile.sites import Site
from convtune.torch._report import plan_note
from convtune.torch._tuning import tune_lacking


def device_objection(device: int, options: Options) -> str | None:
    if device < 0:
        return None if options.force else "convtune's CPU loops are only for tests"
    return None if torch.backends.cudnn.enabled else "cuDNN is disabled"


def _plan(fusion: Fusion, options: Options) -> Plan | str:
    """Or why Inductor is to run it."""
    cache, limits = plans.latest_cache(options.cache, fusion.site.device), fusion.call.limits()
    try:
        plan = cache.plan(fusion.problem(), **limits | {"no_heuristic": not options.force})
    except InputError as error:
        return str(error)
    except NoPlanError:
        return f"the cache's entry is {cache.lookup(fusion.problem(), **limits).entry.replace('_', ' ')}"
    eager = options.objective == "eager"
    return plan if options.force else _costs.objection(plan.record, saved_us=fusion.saved_us, eager=eager) or plan


def choose(graph: fx.Graph, sites: list[Site], options: Options) -> tuple[list[Fusion], list[Row]]:
    """Returns those that convtune takes, and an account of all."""
    rows: dict[Site, Row] = {}
    for site in sites:
        if objection := device_objection(site.device, options):
            rows[site] = "", Convolution(site.call.name, "", None, objection)
    if len(rows) < len(sites):
        sizes.derive_from_inputs(graph)
    # Leaving one changes what its neighbours can absorb, and so their problems.
    while True:
        fusions = order.directed(graph, fuse(graph, [site for site in sites if site not in rows], options))
        if plain := [x.site for x in fusions if WAS_LINEAR in x.site.node.meta and not x.epilogue.later_steps]:
            sites = [site for site in sites if site not in plain]  # nothing would be saved over cuBLAS
            continue
        for device in {fusion.site.device for fusion in fusions} if options.tune else ():
            problems = [fusion.problem() for fusion in fusions if fusion.site.device == device]
            cache = plans.latest_cache(options.cache, device)
            tune_lacking(cache, options.cache, problems, fusions[0].call.limits(), options.effort, options.verbose)
        chosen = [(fusion, _plan(fusion, options)) for fusion in fusions]
        if not (left := [(fusion, why) for fusion, why in chosen if isinstance(why, str)]):
            break
        rows |= {x.site: ("", Convolution(x.call.name, x.problem(), None, why)) for x, why in left}
    for fusion, plan in chosen:
        assert isinstance(plan, Plan)
        plans.keep(fusion.call, fusion.problem(), fusion.site.device, plan)
        rows[fusion.site] = (
            fusion.call.text(),
            Convolution(fusion.call.name, plan.problem, plan.provider, plan_note(plan)),
        )
    return fusions, [rows[site] for site in sites]
