"""Opens and fills a cache for a device of PyTorch's: a GPU's number, or -1 for the CPU."""

from collections.abc import Sequence
from typing import get_args

import torch

from convtune import _command
from convtune._command import Effort, StrPath
from convtune._errors import InputError, MachineError
from convtune._library import Cache, Limits
from convtune._loader import cuda_major


def check_effort(effort: str) -> None:
    if effort not in get_args(Effort):
        raise InputError(f"effort is {effort!r}: use one of {', '.join(get_args(Effort))}")


def open_cache(path: StrPath | None, device: int) -> Cache:
    if device >= 0 and not str(torch.version.cuda).startswith(f"{cuda_major()}."):
        raise MachineError(
            f"PyTorch is for CUDA {torch.version.cuda} and convtune for CUDA {cuda_major()}, and they must share "
            "one cuDNN: install both for the same release (for convtune, set CONVTUNE_CUDA)"
        )
    return Cache(path, "cpu" if device < 0 else device)


def tune_lacking(
    cache: Cache, path: StrPath, problems: Sequence[str], limits: Limits, effort: Effort, verbose: bool
) -> bool:
    """Returns whether any lacked a fresh entry. `cache` does not see what is added to `path`."""
    lacking = [text for text in dict.fromkeys(problems) if _is_lacking(cache, text, limits)]
    if not lacking:
        return False
    if cache.device != "cpu":
        torch.cuda.synchronize(cache.device)
        torch.cuda.empty_cache()
    with _command.declared_idle():
        _command.tune(
            lacking,
            path,
            device=cache.device,
            effort=effort,
            objective=limits["objective"],
            max_workspace_bytes=limits["max_workspace_bytes"],
            deterministic=limits["deterministic"],
            verbose=verbose,
        )
    return True


def _is_lacking(cache: Cache, text: str, limits: Limits) -> bool:
    try:
        return cache.lookup(text, **limits).entry != "fresh"
    except InputError:
        return False  # beyond what convtune takes, which the report will say
