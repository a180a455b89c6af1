"""Learns what a model does from running a throwaway copy of it."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from convtune.torch._chains import find_chains, is_untouched
from convtune.torch._layers import CONVOLUTIONS, TRANSPOSED, Swap
from convtune.torch._regions import PATCHED, Region, attributes
from convtune.torch._tracing import Trace, UntraceableError


def copy_of(model: nn.Module) -> nn.Module:
    """A deep copy, less what an earlier `optimize` put in."""
    # deepcopy refuses a tensor that has a history, such as the weight that `weight_norm` leaves in a module.
    held = pytree.tree_leaves([attributes(module) for module in model.modules()])
    result = copy.deepcopy(model, {id(t): t.detach().clone() for t in held if isinstance(t, Tensor) and not t.is_leaf})
    for module in result.modules():
        for patches, names in [(vars(module), PATCHED), (hooks := module._load_state_dict_post_hooks, list(hooks))]:
            for name in names:
                if getattr(patches.get(name), "__module__", "").startswith("convtune.torch."):
                    del patches[name]
    return result


def _can_swap(module: nn.Module) -> bool:
    method = "forward" if isinstance(module, TRANSPOSED) else "_conv_forward"
    own = [getattr(kind, method) for kind in CONVOLUTIONS + TRANSPOSED if isinstance(module, kind)]
    return getattr(type(module), method, None) in own and method not in vars(module)


def _state(value: Any, depth: int = 3) -> Any:
    """Equal before and after, unless something was assigned, here or a few containers down."""
    if isinstance(value, bool | int | float | str):
        return repr(value)
    if depth == 0 or isinstance(value, nn.Module | Tensor | type):
        return _Same(value)
    if isinstance(value, dict):
        return [(key, _state(item, depth - 1)) for key, item in value.items()]
    if isinstance(value, list | tuple | set):
        return [_state(item, depth - 1) for item in value]
    return _Same(value), _state(getattr(value, "__dict__", ""), depth)


class _Same:
    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.value is other.value


class Survey:
    def __init__(self, model: nn.Module, example: tuple[tuple[Any, ...], dict[str, Any]], fuse: bool) -> None:
        self.model, self.example = copy_of(model), example
        self.names = {module: name or type(module).__name__ for name, module in self.model.named_modules()}
        self.swaps = {module: Swap(module) for module in self.names if _can_swap(module)}
        self.regions: list[Region] = []
        self.untraced: dict[nn.Module, str] = {}  # and why
        self._inputs: dict[nn.Module, list[Tensor] | None] = {}
        self._traces: dict[nn.Module, Trace | None] = {}
        for swap in self.swaps.values():
            swap.install()

        devices = {tensor.get_device() for tensor in model.parameters() if tensor.is_cuda}
        with torch.random.fork_rng(devices), torch.set_grad_enabled(model.training):
            with self._watching() if fuse and not model.training else contextlib.nullcontext():
                # What each module is asked for when nothing is fused, and below when all is.
                self.unfused_problems = self._run(list(self.swaps.values()))
            self._find_regions()
            self.layers = [layer for region in self.regions for layer in region.layers]
            for region in self.regions:
                region.install()
            for region in self.regions:
                region.remember()
            everything = [*self.swaps.values(), *[layer.swap for layer in self.layers]]
            self.problems = self._run(everything) if self.regions else self.unfused_problems

    def _run(self, swaps: list[Swap]) -> dict[Swap, list[tuple[str, int]]]:
        def fresh(tensor: Tensor) -> Tensor:  # the model may write into its input
            return tensor.detach().clone().requires_grad_(tensor.requires_grad).clone()

        for swap in swaps:
            swap.seen = {}
        args, kwargs = pytree.tree_map_only(Tensor, fresh, self.example)
        self.model(*args, **kwargs)
        problems = {swap: list(swap.seen or ()) for swap in swaps}
        for swap in swaps:
            swap.seen = None
        return problems

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        """Keeps the inputs of each module that might be traced, and rules out those that change something."""

        def keep(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            if module not in self._inputs:
                fits = not kwargs and all(isinstance(arg, Tensor) for arg in args)
                self._inputs[module] = [arg.clone() for arg in args] if fits else None

        def states() -> dict[nn.Module, Any]:
            return {module: _state([attributes(module), module._buffers, module.training], 4) for module in self.names}

        before = states()
        containers = [module for module in self.names if _is_container(module)]
        handles = [module.register_forward_pre_hook(keep, with_kwargs=True) for module in containers]
        yield
        for handle in handles:
            handle.remove()
        changed = {module for module, state in states().items() if state != before[module]}
        for module in self._inputs:
            if not changed.isdisjoint(module.modules()):
                self.untraced[module] = "it, or a module in it, changes its attributes"

    def _trace(self, module: nn.Module) -> Trace | None:
        """With every module in it traced through, if that one can be."""
        if module not in self._traces:
            self._traces[module] = None
            inputs = self._inputs.get(module)
            if module in self._inputs and inputs is None:
                self.untraced.setdefault(module, "it takes keywords, or something other than tensors")
            if (
                inputs is not None
                and module not in self.untraced
                and not module.training
                and "forward" not in vars(module)
            ):
                inlined = self._inlinable(module)
                try:
                    self._traces[module] = Trace(module, len(inputs), inlined)
                except UntraceableError as error:
                    self.untraced[module] = str(error)
        return self._traces[module]

    def _inlinable(self, module: nn.Module) -> set[nn.Module]:
        return {
            inner for inner in module.modules() if inner is not module and is_untouched(inner) and self._trace(inner)
        }

    def _find_regions(self) -> None:
        """Each is as small as its chains allow, so that as much as possible of the model's own code still runs."""
        covered: set[nn.Module] = set()
        for module in self.names:
            if module in covered or not (whole := self._trace(module)):
                continue
            chains = [chain.nodes + chain.passed for chain in find_chains(whole.graph)]
            calls = [{node.meta["child_call"] for node in nodes} for nodes in chains]
            spanning = [chain for chain in calls if len(chain) > 1]
            involved = {inner for chain in spanning for call in chain if call for inner in call[0].modules()}
            if spanning and (region := self._region(module, self._inlinable(module) & involved)):
                self.regions.append(region)
                covered.update(region.traced)

    def _region(self, module: nn.Module, inlined: set[nn.Module]) -> Region | None:
        inputs = self._inputs[module] or []
        try:
            trace = Trace(module, len(inputs), inlined)
            trace.check(inputs)
        except UntraceableError as error:
            self.untraced[module] = str(error)
            return None
        return Region(module, trace)


def _is_container(module: nn.Module) -> bool:
    is_pytorchs = type(module).__module__.startswith(("torch.nn", "torch.ao")) and not isinstance(module, nn.Sequential)
    return not is_pytorchs and not isinstance(module, CONVOLUTIONS + TRANSPOSED)
