"""The caches that compiled graphs read, and the plans that they run on."""

from pathlib import Path

import torch

from convtune._errors import InputError, NoPlanError
from convtune._library import Cache, Plan
from convtune.torch._compile.call import Call
from convtune.torch._tuning import open_cache

_CACHES: dict[tuple[str, int], tuple[object, Cache]] = {}
_PLANS: dict[object, Plan | None] = {}


def latest_cache(path: str, device: int) -> Cache:
    """It reads the file again if that has changed. One that is not there is empty."""
    status = Path(path).stat() if Path(path).exists() else None
    stamp = status and (status.st_ino, status.st_size, status.st_mtime_ns)
    if (path, device) not in _CACHES or _CACHES[path, device][0] != stamp:
        _CACHES[path, device] = stamp, open_cache(path if status else None, device)
    return _CACHES[path, device][1]


def _key(call: Call, problem: str, device: int) -> object:
    return call.cache, device, problem, *call.limits().values()


def keep(call: Call, problem: str, device: int, plan: Plan) -> None:
    _PLANS[_key(call, problem, device)] = plan


def plan_for(call: Call, problem: str, device: int) -> Plan | None:
    """For a call, which never reads a cache again and never tunes."""
    if device >= 0 and not torch.backends.cudnn.enabled:
        return None
    key = _key(call, problem, device)
    if key not in _PLANS:
        if device >= 0 and torch.cuda.is_current_stream_capturing():
            return None  # planning allocates and loads kernels, which would end the capture
        known = _CACHES.get((call.cache, device))
        cache = known[1] if known else latest_cache(call.cache, device)
        try:
            _PLANS[key] = cache.plan(problem, **call.limits())
        except (InputError, NoPlanError):
            _PLANS[key] = None
    return _PLANS[key]
