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


@pytest.fixture
def compile_fully(native, tmp_path):
    """torch.compile with the backend, which takes every layer onto the CPU device, and tunes only if it is told to."""
    import torch

    import convtune.torch

    def compile_(model, *, dynamic=False, **options):
        usual = {"cache": tmp_path / "cache.jsonl", "tune": False, "force": True, "verbose": False, "effort": "quick"}
        backend = convtune.torch.backend
        return torch.compile(model, backend=backend, options=usual | options, dynamic=dynamic, fullgraph=True)

    torch.manual_seed(0)
    torch.compiler.reset()
    convtune.torch.backend.reset()
    return compile_


@pytest.fixture
def compile_graphs(compile_fully, monkeypatch):
    """The same without Inductor's code generation, which takes seconds. `graphs` has what Inductor would have got."""
    from backend_checks import Interpreted

    compile_fully.graphs = []

    def interpret(module, _inputs, **_):
        compile_fully.graphs.append(module.graph)
        return Interpreted(module)

    monkeypatch.setattr("torch._inductor.compile_fx.compile_fx_inner", interpret)
    return compile_fully


@pytest.fixture
def set_precision():
    """That of cuDNN's convolutions in fp32, for one test."""
    import torch

    before = torch.backends.cudnn.conv.fp32_precision
    yield functools.partial(setattr, torch.backends.cudnn.conv, "fp32_precision")
    torch.backends.cudnn.conv.fp32_precision = before
