"""Surveys a model, tunes what the cache lacks, and puts the outcome into a copy of it."""

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from torch import nn

from convtune._command import DEFAULT_CACHE, Effort, Objective, StrPath
from convtune._errors import InputError
from convtune._library import Limits, Plan, options_of
from convtune.torch._layers import CONVOLUTIONS, TRANSPOSED, Swap
from convtune.torch._plans import CHOOSERS, Chooser, settings_text
from convtune.torch._report import Layer, plan_note, report_text
from convtune.torch._survey import Survey, copy_of
from convtune.torch._tuning import check_effort, tune_lacking

Model = TypeVar("Model", bound=nn.Module)
Problems = Iterable[tuple[str, int]]  # texts, and the devices that they run on


def optimize(
    model: Model,
    example_input: Any,
    cache: StrPath = DEFAULT_CACHE,
    *,
    example_kwargs: Mapping[str, Any] | None = None,
    tune: bool = True,
    fuse: bool = True,
    force: bool = False,
    effort: Effort = "normal",
    objective: Objective = "device",
    max_workspace_bytes: int | None = None,
    verbose: bool = True,
) -> Model:
    """Returns a copy of `model`, of the same class and with the same state dict, whose convolutions run from `cache`.

    `example_input` is the model's argument, or a tuple of them. The problems are those of that call, in the model's
    present mode and under the present autocast: with their gradients in training, and fused in eval mode. `force`
    takes every layer, faster or not. The copy's `convtune_layers` lists what `verbose` prints.
    """
    _check(model, effort)
    if not tune and not Path(cache).exists():
        raise InputError(f"{cache}: there is no such cache, and tune=False forbids making one")
    limits: Limits = {"objective": objective, "max_workspace_bytes": max_workspace_bytes}
    options_of(limits)
    path = Path(cache).absolute()
    settings = settings_text(str(path), limits, force)
    args = example_input if type(example_input) is tuple else (example_input,)
    with torch.inference_mode(False):
        survey = Survey(model, (args, dict(example_kwargs or {})), fuse)
        result = copy_of(model)

    wanted = dict.fromkeys(problem for problems in survey.problems.values() for problem in problems)
    for device in {device for _, device in wanted}:
        chooser = Chooser(settings, device, empty=not path.exists())
        texts = [text for text, at in wanted if at == device]
        if tune and tune_lacking(chooser.cache, path, texts, chooser.limits(), effort, verbose):
            chooser = Chooser(settings, device)
        if earlier := CHOOSERS.get((settings, device)):
            chooser.inherit(earlier, texts)
        CHOOSERS[settings, device] = chooser

    with torch.inference_mode(False):
        _install(survey, result, settings)
    result.convtune_layers = _layers(survey, settings)
    if verbose:
        print(report_text(result.convtune_layers, _notes(survey)))
    return cast(Model, result)


def _check(model: Any, effort: str) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"model is a {type(model).__name__}: give a torch.nn.Module")
    check_effort(effort)
    wrappers = (torch.jit.ScriptModule, nn.DataParallel, nn.parallel.DistributedDataParallel)
    if any(
        isinstance(module, wrappers[1:]) or hasattr(module, "_orig_mod") for module in model.modules()
    ) or isinstance(model, wrappers):
        raise InputError("model is compiled, scripted or data-parallel: optimize the plain module, and then wrap that")
    if any(nn.parameter.is_lazy(parameter) or parameter.is_meta for parameter in model.parameters()):
        raise InputError("model has lazy or meta parameters: run it once, or load its weights, first")


def _takes_any(settings: str, problems: Problems) -> bool:
    return any(isinstance(CHOOSERS[settings, device].choose(text), Plan) for text, device in problems)


def _install(survey: Survey, result: nn.Module, settings: str) -> None:
    by_name = dict(result.named_modules())
    twins = {id(module): by_name[name] for name, module in survey.model.named_modules() if name in by_name}
    for conv, swap in survey.swaps.items():
        if _takes_any(settings, survey.unfused_problems[swap]):
            Swap(twins[id(conv)], settings).install()
    for layer in survey.layers:
        layer.swap.settings = settings
        layer.on_convtune = _takes_any(settings, survey.problems[layer.swap])
    useful = [region for region in survey.regions if any(layer.on_convtune or layer.fold for layer in region.layers)]
    for region in useful:
        region.forget()
    regions = copy.deepcopy(useful, twins)
    for region in regions:
        region.install()
    for region in regions:
        region.remember()
        for layer in region.layers:
            if layer.fold:
                layer.fold.follow_modules()


def _layer(name: str, text: str, folds_norm: bool, choice: Plan | str) -> Layer:
    if isinstance(choice, str):
        return Layer(name, text, folds_norm, None, choice)
    return Layer(name, text, folds_norm, choice.provider, plan_note(choice))


def _layers(survey: Survey, settings: str) -> tuple[Layer, ...]:
    folding = {layer.swap for layer in survey.layers if layer.fold}
    layers: list[Layer] = []
    for module, name in survey.names.items():
        if not isinstance(module, CONVOLUTIONS + TRANSPOSED):
            continue
        own = [
            _layer(name, text, swap in folding, CHOOSERS[settings, device].choose(text))
            for swap, problems in survey.problems.items()
            if swap.conv is module
            for text, device in problems
        ]
        why = (
            "the example made no call of it that convtune can take"
            if module in survey.swaps
            else "it has its own forward"
        )
        layers += own or [Layer(name, "", False, None, why)]
    return tuple(dict.fromkeys(layers))


def _notes(survey: Survey) -> list[str]:
    names: dict[str, list[str]] = {}
    for module, reason in survey.untraced.items():
        if any(inner in survey.swaps for inner in module.modules()):
            names.setdefault(reason, []).append(survey.names[module])
    notes = []
    # As where `eval()` was called on a model, which was then put into a new wrapper.
    if survey.model.training and survey.swaps and not any(conv.training for conv in survey.swaps):
        notes.append(
            f"{type(survey.model).__name__} is in training mode, though all its convolutions are in eval mode. "
            "So gradients are tuned, and nothing is fused: for inference, call eval() on it first."
        )
    for reason, some in names.items():
        more = f" and {len(some) - 3} more" * (len(some) > 3)
        notes.append(f"Nothing is fused in the forward of {', '.join(some[:3])}{more}: {reason}")
    return notes + ["Layers are fused in eval mode, under torch.no_grad() or torch.inference_mode()."] * bool(
        survey.regions
    )
