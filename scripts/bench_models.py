#!/usr/bin/env python3
"""Times whole models under torch.compile, with Inductor alone and with convtune's backend, checked against fp32.

Each model has a process. They compile at once; then the problems are tuned, and the models timed, one at a time. At a
second size, convtune runs both from a cache tuned there and from the first size's. The caches are resumed.

It needs the installed package, PyTorch, torchvision, timm and diffusers. It exits with 1 if a result is wrong or a
target is missed. `--device cpu` only shows that the script runs: on shrunken models in fp32, and with no targets.
"""

import argparse
import contextlib
import multiprocessing
import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

import convtune
from model_bench.cases import CASES
from model_bench.contest import Outcome, Settings, take_step
from model_bench.verdicts import verdicts


class Crew:
    """A model that fails is reported, and leaves the others to go on."""

    def __init__(self, names: list[str], settings: Settings, stack: contextlib.ExitStack) -> None:
        context = multiprocessing.get_context("spawn")
        self.pools = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in names}
        self.settings, self.has_failed = settings, False

    def take(self, step: str, names: list[str] | None = None) -> dict[str, Any]:
        """At once, for those models or for all."""
        futures = {name: self.pools[name].submit(take_step, name, self.settings, step) for name in names or self.pools}
        for name, future in futures.items():
            if error := future.exception():
                traceback.print_exception(error)
                print(f"MISSED: {name}: it runs ({step}: {error!r:.200})", file=sys.stderr)
                self.pools.pop(name).shutdown()
                self.has_failed = True
        return {name: future.result() for name, future in futures.items() if name in self.pools}


def judge(name: str, outcomes: list[Outcome]) -> bool:
    """Prints the times, and returns whether every target is met."""
    all_met = True
    for size, outcome in zip(("first", "second"), outcomes, strict=False):
        for (runner, mode), time_us in outcome.times_us.items():
            gain, error = outcome.times_us["compile", mode] / time_us, outcome.errors[runner, mode]
            print(f"{name},{size},{runner},{mode},{time_us:.1f},{gain:.3f},{error:.2e}", flush=True)
        target = CASES[name].target if size == "first" else None
        for claim, is_met in verdicts(outcome.times_us, outcome.errors, target).items():
            print(f"{'met' if is_met else 'MISSED'}: {name} at its {size} size: {claim}", file=sys.stderr)
            all_met &= is_met
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--cache", type=Path, default="models.jsonl", help="the second size's gets -second in its name")
    parser.add_argument("--effort", choices=["quick", "normal", "exhaustive"], default="normal")
    parser.add_argument("--providers", help="tune only these, separated by commas")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--one-size", action="store_true", help="leave out the second size, and its targets")
    parser.add_argument("--verbose", action="store_true", help="show the tuning, and what becomes of each layer")
    arguments = parser.parse_args()
    on_gpu, names = arguments.device == "cuda", list(dict.fromkeys(arguments.models))
    if on_gpu and not torch.cuda.is_available():
        parser.exit(3, "PyTorch sees no GPU\n")
    machine = torch.cuda.get_device_name() if on_gpu else "CPU"
    print(f"{machine}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}", file=sys.stderr)
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(max(1, 2 * len(os.sched_getaffinity(0)) // len(names))))
    caches = (arguments.cache, arguments.cache.with_stem(f"{arguments.cache.stem}-second"))[: 2 - arguments.one_size]
    flags = [f"--providers={arguments.providers}"] if arguments.providers else []

    with contextlib.ExitStack() as stack:
        crew = Crew(names, Settings(on_gpu, caches), stack)
        surveys = crew.take("survey").values()
        for size, cache in enumerate(caches):
            problems = dict.fromkeys(problem for survey in surveys for problem in survey[size])
            how = {"effort": arguments.effort, "flags": flags, "verbose": arguments.verbose}
            convtune.tune(problems, cache, device=0 if on_gpu else "cpu", **how)
        crew.take("compile")
        print("model,size,runner,mode,time_us,over_compile,error")
        met = []
        for name in list(crew.pools):
            if measured := crew.take("measure", [name]):
                outcomes, explanation = measured[name]
                met.append(judge(name, outcomes))
                print(f"{name}: {explanation if arguments.verbose else explanation.splitlines()[-1]}", file=sys.stderr)
                crew.pools.pop(name).shutdown()  # all the models' graphs would not fit the card together
    return 0 if all(met) and not crew.has_failed else 1


if __name__ == "__main__":
    sys.exit(main())
