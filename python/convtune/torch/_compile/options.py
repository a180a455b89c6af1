"""The `options` of torch.compile."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from convtune._command import DEFAULT_CACHE, Effort, Objective
from convtune._errors import InputError
from convtune._library import options_of
from convtune.torch._tuning import check_effort


@dataclass(frozen=True)
class Options:
    cache: str = DEFAULT_CACHE
    tune: bool = True
    force: bool = False
    effort: Effort = "normal"
    objective: Objective = "device"
    max_workspace_bytes: int | None = None
    verbose: bool = True


def parse(mode: str | None, given: Mapping[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Ours, and the changes to Inductor's configuration."""
    names = [field.name for field in dataclasses.fields(Options)]
    ours = {name: value for name, value in given.items() if name in names}
    theirs = {name.replace("-", "_"): value for name, value in given.items() if name not in names}
    if unknown := theirs.keys() - torch._inductor.config.get_config_copy().keys():
        raise InputError(f"unknown option {min(unknown)!r}: use {', '.join(names)}, or one of Inductor's")
    if theirs.get("freezing") and not torch._inductor.config.freezing:
        raise InputError(
            "the option 'freezing' comes too late, and would freeze nothing: "
            "set torch._inductor.config.freezing = True, or TORCHINDUCTOR_FREEZING=1"
        )
    for name in ("tune", "force", "verbose"):
        if not isinstance(ours.get(name, False), bool):
            raise InputError(f"{name} is {ours[name]!r}: give True or False")
    cache = ours.pop("cache", DEFAULT_CACHE)
    if not isinstance(cache, str | os.PathLike) or not os.fspath(cache):
        raise InputError(f"cache is {cache!r}: give a file's name")
    options = Options(cache=str(Path(cache).absolute()), **ours)
    check_effort(options.effort)
    options_of({"objective": options.objective, "max_workspace_bytes": options.max_workspace_bytes})
    if not (options.tune or options.force or Path(cache).exists()):
        raise InputError(f"{cache}: there is no such cache, and tune=False forbids making one")
    return options, (torch._inductor.list_mode_options(mode) if mode else {}) | theirs
