"""What the benchmarks of whole models share."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

ROUNDS = 15
Run = Callable[[], Any]
Key = tuple[str, str]  # a runner, and whether it runs eagerly or in a graph


def calibrated(model: Any, x: Any) -> Any:
    """In eval mode, with the statistics of a real batch, so that values stay in range and a wrong fold shows."""
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        torch.nn.init.uniform_(norm.weight, 0.25, 0.75)
        torch.nn.init.uniform_(norm.bias, 0, 1)
        norm.momentum = None
    if norms:
        with torch.no_grad():
            model.train()(torch.randn(16, *x.shape[1:], device=x.device))
    return model.eval()


def captured(run: Run, stream: Any = None) -> Run:
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        output = run()

    def replay() -> Any:
        graph.replay()
        return output

    for tensor in output if isinstance(output, tuple) else [output]:
        tensor.fill_(torch.nan)
    return replay


def median_times_us(runs: dict[Key, Run], calls: int, wait: Run) -> dict[Key, float]:
    """Wall-clock time a call. The contestants take turns, since a GPU's clock drifts under load."""
    samples: dict[Key, list[float]] = {key: [] for key in runs}
    for _ in range(ROUNDS if calls > 1 else 1):
        for key, run in runs.items():
            wait()
            started = time.perf_counter()
            for _ in range(calls):
                run()
            wait()
            samples[key].append((time.perf_counter() - started) / calls * 1e6)
    return {key: statistics.median(times) for key, times in samples.items()}
