#!/usr/bin/env python3
"""Times torchvision's models in fp16 channels-last, with and without convtune.torch.optimize, checked against fp32.

The model `hifigan` is a vocoder, which runs eagerly at the length that it was tuned for and at another.

It needs the installed package, PyTorch and torchvision. It exits with 1 if an output is wrong or a target is missed.
`--device cpu` only shows that the script runs: in fp32, with every layer forced onto convtune, and with no targets.
"""

import argparse
import contextlib
import copy
import functools
import sys
from typing import Any

import torch
import torchvision
from torch._dynamo.utils import counters
from torch._inductor import config as inductor

import convtune.torch
from model_bench.cases import CASES
from model_bench.measuring import Key, Run, calibrated, captured, median_times_us

OVER_COMPILE = 1.25  # the target under CUDA graphs


def feature_map(model: Any, x: Any) -> Any:
    """The last one. Pooling would hide a fault in a few pixels."""
    trunk = [child for child in model.children() if any(isinstance(m, torch.nn.Conv2d) for m in child.modules())]
    maps = []
    with trunk[-1].register_forward_hook(lambda _module, _inputs, output: maps.append(output.float())):
        model(x)
    return maps[0]


def allowed_error(pytorchs: float) -> float:
    """Rounding to fp16 costs PyTorch an error too. The cap keeps a model that amplifies it from excusing anything."""
    return min(max(3 * pytorchs, 1e-3), 0.05)


def optimized(model: Any, x: Any, arguments: argparse.Namespace, fuse: bool = True) -> Any:
    options = {"effort": arguments.effort, "verbose": arguments.verbose, "force": arguments.device == "cpu"}
    with contextlib.redirect_stdout(sys.stderr):
        return convtune.torch.optimize(model, x, arguments.cache, fuse=fuse, **options)


def contestants(model: Any, x: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    swapped, fused = (optimized(model, x, arguments, fuse) for fuse in (False, True))
    return {"pytorch": model, "swapped": swapped, "convtune": fused}


def judge(name: str, batch: int, runs: dict[Key, Run], expected: Any, verdicts: dict[str, bool]) -> bool:
    """Prints the times, and returns whether every target is met."""
    on_gpu = expected.is_cuda
    errors = {key: float((run().float() - expected).norm() / expected.norm()) for key, run in runs.items()}
    times = median_times_us(runs, 20 if on_gpu else 1, torch.cuda.synchronize if on_gpu else lambda: None)
    for (label, mode), time_us in times.items():
        figures = f"{time_us:.1f},{times['pytorch', mode] / time_us:.3f},{errors[label, mode]:.2e}"
        print(f"{name},{batch},{label},{mode},{figures}", flush=True)

    allowed = allowed_error(errors["pytorch", "eager"])
    verdicts[f"every output is within {allowed:.1e} of fp32"] = all(error <= allowed for error in errors.values())
    if on_gpu:
        slowest = max(times["convtune", "eager"], times["swapped", "eager"])
        verdicts["eager is no slower than PyTorch, swapped or fused"] = slowest <= times["pytorch", "eager"]
    if ("compile", "graph") in times:
        gain = times["compile", "graph"] / times["convtune", "graph"]
        verdicts[f"at least {OVER_COMPILE} times torch.compile in a graph ({gain:.2f})"] = gain >= OVER_COMPILE
    for target, is_met in verdicts.items():
        print(f"{'met' if is_met else 'MISSED'}: {name} at batch {batch}: {target}", file=sys.stderr)
    return all(verdicts.values())


class Contest:
    """One model at one batch, and the ways to run it."""

    def __init__(self, name: str, batch: int, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.on_gpu = arguments.device == "cuda"
        dtype = torch.float16 if self.on_gpu else torch.float32
        torch.manual_seed(0)
        x = torch.randn(batch, 3, arguments.size, arguments.size, device=arguments.device).to(dtype)
        exact = calibrated(torchvision.models.get_model(name).to(x.device), x)
        self.expected = exact(x.float())
        self.model = copy.deepcopy(exact).to(dtype=dtype, memory_format=torch.channels_last)
        self.x = x.contiguous(memory_format=torch.channels_last)
        self.runs: dict[Key, Run] = {}
        self.verdicts: dict[str, bool] = {}
        modules = contestants(self.model, self.x, arguments)
        for label, module in modules.items():
            self.enter(label, module)

        right = feature_map(exact, x.float())
        theirs, *ours = (
            float(((feature_map(module, self.x) - right).norm(dim=1) / right.norm(dim=1)).max())
            for module in modules.values()
        )
        claim = f"every pixel of the last feature map is within {max(ours):.1e} of fp32 (PyTorch: {theirs:.1e})"
        self.verdicts[claim] = max(ours) <= allowed_error(theirs)

    def enter(self, label: str, module: Any) -> None:
        self.runs[label, "eager"] = run = functools.partial(module, self.x)
        for _ in range(3 if self.on_gpu else 1):
            run()
        if self.on_gpu:
            self.runs[label, "graph"] = captured(run)

    def enter_compiled(self) -> None:
        torch.compiler.reset()
        counters.clear()
        self.enter("compile", torch.compile(copy.deepcopy(self.model)))
        self.verdicts["torch.compile folds the batch norms"] = counters["inductor"]["binary_folding"] > 0
        self.enter("convtune+compile", torch.compile(optimized(self.model, self.x, self.arguments)))


def measure_vocoder(batch: int, arguments: argparse.Namespace) -> bool:
    case, on_gpu = CASES["hifigan"], arguments.device == "cuda"
    dtype = case.dtype if on_gpu else torch.float32
    torch.manual_seed(0)
    exact = case.make(not on_gpu).to(arguments.device).eval()
    shapes = case.sizes if on_gpu else case.shrunk_sizes
    tuned, untuned = (torch.randn(batch, *shape[1:], device=arguments.device).to(dtype) for shape in shapes)
    modules = contestants(copy.deepcopy(exact).to(dtype), tuned, arguments)
    met = []
    for name, x in (("hifigan", tuned), ("hifigan_untuned", untuned)):
        runs: dict[Key, Run] = {(label, "eager"): functools.partial(module, x) for label, module in modules.items()}
        met.append(judge(name, batch, runs, exact(x.float()), {}))
    return all(met)


def measure(name: str, batch: int, arguments: argparse.Namespace) -> bool:
    if name == "hifigan":
        return measure_vocoder(batch, arguments)
    contest = Contest(name, batch, arguments)
    if not arguments.no_compile:
        contest.enter_compiled()
    return judge(name, batch, contest.runs, contest.expected, contest.verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["resnet50", "mobilenet_v2"])
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--size", type=int, default=224, help="the images' height and width")
    parser.add_argument("--cache", default="convtune-cache.jsonl")
    parser.add_argument("--effort", choices=["quick", "normal", "exhaustive"], default="normal")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, and its target")
    parser.add_argument("--verbose", action="store_true", help="show the tuning, and what becomes of each layer")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.exit(3, "PyTorch sees no GPU\n")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    inductor.freezing = True  # as an option of torch.compile it comes too late for the tracer, and freezes nothing
    machine = torch.cuda.get_device_name() if arguments.device == "cuda" else "CPU"
    print(f"{machine}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}", file=sys.stderr)
    print("model,batch,runner,mode,time_us,over_pytorch,error")
    with torch.no_grad():
        met = [measure(name, batch, arguments) for name in arguments.models for batch in arguments.batches]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
