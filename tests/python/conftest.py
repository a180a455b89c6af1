"""Gives the tests the package's native part: the installed one, or else one made for them from the ordinary build."""

import functools
import importlib.util

import pytest
from extension import BUILD, build_extension

import convtune


@pytest.fixture(scope="session")
def native(tmp_path_factory):
    if importlib.util.find_spec("convtune._native") is None:
        folder = BUILD / "python-native"
        build_extension(folder)
        convtune.__path__.append(str(folder))
        importlib.invalidate_caches()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONVTUNE_KERNEL_CACHE", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture
def optimize(native, tmp_path):
    """Forces every layer onto the CPU device, on an empty cache unless it is to tune."""
    import torch

    import convtune.torch

    torch.manual_seed(0)
    torch.compiler.reset()
    cache = tmp_path / "cache.jsonl"
    convtune.tune("n1c1h1w1_k1r1s1", cache, device="cpu", effort="quick", verbose=False)
    return functools.partial(
        convtune.torch.optimize, cache=cache, tune=False, force=True, verbose=False, effort="quick"
    )


@pytest.fixture
def runs(native, monkeypatch):
    """The problems that libconvtune has really run for PyTorch."""
    from convtune.torch import _launch, _ops

    problems, run, repeat = [], _ops._run, _launch.Launch.run
    monkeypatch.setattr(_ops, "_run", lambda plan, *rest: (problems.append(plan.problem), run(plan, *rest))[1])
    monkeypatch.setattr(
        _launch.Launch, "run", lambda self, *rest: (problems.append(self.plan.problem), repeat(self, *rest))[1]
    )
    return problems
