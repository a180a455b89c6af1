"""One model and the ways to run it, in a process of its own. The benchmark calls its steps in their order."""

import contextlib
import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch._dynamo import lookup_backend
from torch._inductor import config as inductor

import convtune.torch
from convtune.torch._compile import explanation
from model_bench.cases import CASES
from model_bench.measuring import Key, Run, calibrated, captured, median_times_us


@dataclass(frozen=True)
class Settings:
    on_gpu: bool
    caches: tuple[Path, ...]  # one for each size that is measured


@dataclass(frozen=True)
class Outcome:
    """At one size."""

    times_us: dict[Key, float]
    errors: dict[Key, float]


class _CompiledError(Exception):
    """Ends a first call before it runs anything, since cuDNN and Triton then choose their kernels by timing them."""


def _stopping_once(backend: Any, arguments: dict[str, Any]) -> Any:
    def compile_(module: Any, inputs: Any) -> Any:
        compiled, stops = backend(module, inputs, **arguments), [_CompiledError()]

        def run(*tensors: Any) -> Any:
            if stops:
                raise stops.pop()
            return compiled(*tensors)

        return run

    return compile_


def _flat(result: Any) -> Any:
    return torch.cat([tensor.float().flatten() for tensor in (result if isinstance(result, tuple) else [result])])


class Contest:
    def __init__(self, name: str, settings: Settings) -> None:
        self.case, self.settings, on_gpu = CASES[name], settings, settings.on_gpu
        torch.manual_seed(0)
        torch.set_grad_enabled(self.case.trains)
        torch.backends.cudnn.allow_tf32 = False
        torch._functorch.config.force_non_lazy_backward_lowering = True
        inductor.freezing = not self.case.trains
        torch._dynamo.config.recompile_limit = 64  # each runner at each size counts
        if on_gpu:
            torch.cuda.set_stream(torch.cuda.Stream())  # a backward pass is captured only on the stream of its warm-up
        else:
            inductor.cpp.weight_prepack = False  # once on in a process, it takes the convolutions from the backend
        device, self.dtype = ("cuda", self.case.dtype) if on_gpu else ("cpu", torch.float32)
        shapes = (self.case.sizes if on_gpu else self.case.shrunk_sizes)[: len(settings.caches)]
        self.inputs = [torch.randn(shape, device=device).to(self.dtype).float() for shape in shapes]
        model = self.case.make(not on_gpu).to(device)
        self.exact = model.train() if self.case.trains else calibrated(model, self.inputs[0])
        self.runs: list[dict[str, Run]] = [{} for _ in shapes]

    def _run(self, model: Any, x: Any, dtype: Any) -> Run:
        """A forward pass, or a training step's gradients."""
        if not self.case.trains:
            return lambda: model(x)
        labels = torch.arange(len(x), device=x.device)

        def step() -> Any:
            with torch.autocast(x.device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False):
                loss = torch.nn.functional.cross_entropy(model(x), labels)
            return torch.autograd.grad(loss, list(model.parameters()))

        return step

    def _compiled(self, size: int, backend: Any, **arguments: Any) -> Run:
        def laid_out(tensor: Any) -> Any:
            formats = {4: torch.channels_last, 5: torch.channels_last_3d}
            stored = tensor if self.case.trains else tensor.to(self.dtype)
            return stored.contiguous(memory_format=formats.get(tensor.dim(), torch.contiguous_format))

        model = copy.deepcopy(self.exact).to(torch.float32 if self.case.trains else self.dtype)
        for module in model.modules():
            if isinstance(module, torch.nn.Conv2d | torch.nn.Conv3d | torch.nn.ConvTranspose2d):
                module.weight.data = laid_out(module.weight.data)
        compiled = torch.compile(model, backend=_stopping_once(backend, arguments), dynamic=False, fullgraph=True)
        run = self._run(compiled, laid_out(self.inputs[size]), self.dtype)
        with contextlib.suppress(_CompiledError):
            run()
        return run

    def _on_convtune(self, size: int, cache: Path, force: bool) -> Run:
        options = {"cache": cache, "tune": False, "force": force or not self.settings.on_gpu, "verbose": False}
        return self._compiled(size, convtune.torch.backend, options=options)

    def survey(self) -> list[list[str]]:
        """Returns each size's problems, and leaves in Inductor's cache the graphs that tuning them will give."""
        problems = []
        for size, cache in enumerate(self.settings.caches):
            self.runs[size]["compile"] = self._compiled(size, lookup_backend("inductor"))
            explanation.clear()
            self._on_convtune(size, cache, True)
            problems.append([layer.problem for layer in convtune.torch.explain().convolutions if layer.problem])
        return problems

    def compile(self) -> None:
        explanation.clear()
        for size, cache in enumerate(self.settings.caches):
            self.runs[size]["convtune"] = self._on_convtune(size, cache, False)
            if size > 0:
                self.runs[size]["untuned"] = self._on_convtune(size, self.settings.caches[0], False)

    def measure(self) -> tuple[list[Outcome], str]:
        """With what became of each layer. It needs the GPU to itself."""
        outcomes = []
        for x, compiled in zip(self.inputs, self.runs, strict=True):
            expected = _flat(self._run(self.exact, x, torch.float32)())
            torch.backends.cudnn.benchmark = True
            outcomes.append(self._measure(compiled, expected))
            torch.backends.cudnn.benchmark = False
        return outcomes, str(convtune.torch.explain())

    def _measure(self, compiled: dict[str, Run], expected: Any) -> Outcome:
        on_gpu = self.settings.on_gpu
        for run in [*compiled.values()] * (2 if on_gpu else 0):
            run()
        runs = {(label, "eager"): run for label, run in compiled.items()}
        if on_gpu:
            runs |= {(label, "graph"): captured(run, torch.cuda.current_stream()) for label, run in compiled.items()}
        errors = {key: float((_flat(run()) - expected).norm() / expected.norm()) for key, run in runs.items()}
        times = median_times_us(runs, 10 if on_gpu else 1, torch.cuda.synchronize if on_gpu else lambda: None)
        return Outcome(times, errors)


_CONTESTS: dict[str, Contest] = {}


def take_step(name: str, settings: Settings, step: str) -> Any:
    if name not in _CONTESTS:
        _CONTESTS[name] = Contest(name, settings)
    return getattr(_CONTESTS[name], step)()
