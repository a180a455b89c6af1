"""A module whose forward has been traced and fused, and which goes back to its own code when that no longer holds."""

import copy
import operator
from collections.abc import Hashable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as all_modules

from convtune.torch._chains import NORMS, find_chains, fuse
from convtune.torch._layers import CONVOLUTIONS, TRANSPOSED
from convtune.torch._memo import Memo
from convtune.torch._modes import is_transformed, modes
from convtune.torch._program import Program
from convtune.torch._tracing import Trace

FORWARDS = ("forward", "_conv_forward")
PATCHED = (*FORWARDS, "train")
NOT_THE_USERS = {*vars(nn.Module()), *PATCHED, "convtune_layers", "_compiled_call_impl"}


def attributes(module: nn.Module) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name not in NOT_THE_USERS}


def _is_the_forwards(name: str) -> bool:
    """As opposed to what PyTorch reads of every module."""
    return name == "training" or not (name in NOT_THE_USERS or hasattr(nn.Module, name))


def _is_constant(value: object) -> bool:
    if type(value) in (tuple, list, torch.Size):
        return isinstance(value, Iterable) and all(map(_is_constant, value))
    return value is None or type(value) in (bool, int, float, str)


def _shapes(args: tuple[Any, ...]) -> Hashable:
    return tuple(arg.shape if type(arg) is Tensor and not arg.is_nested else None for arg in args)


class Region:
    def __init__(self, module: nn.Module, trace: Trace) -> None:
        chains = find_chains(trace.graph)
        relied_on = [node.meta.get("callee") for chain in chains for node in chain.nodes + chain.passed]
        self.module, self.count, self.modes = module, trace.root.count, modes()
        self.traced = [module, *trace.inlined]
        # As in `next(self.parameters()).dtype`, which the graph holds as a constant.
        self.listed = [owner for owner, name in trace.reads if name in ("parameters", "buffers")]
        called = set(trace.entered)
        above = [
            inner for inner in module.modules() if any(not called.isdisjoint(c.modules()) for c in inner.children())
        ]
        self.bypassed = list(dict.fromkeys([*trace.inlined, *filter(None, relied_on)]))
        reads = [(owner, name) for owner, name in trace.reads if _is_the_forwards(name)]
        for step in self.bypassed:  # an activation's bounds, say, which only the fusing read
            if type(step) not in (*CONVOLUTIONS, *TRANSPOSED, *NORMS):
                reads += [(step, name) for name, value in attributes(step).items() if _is_constant(value)]
        self.reads = list(dict.fromkeys(reads))
        self.holders = [*self.traced, *self.bypassed, *above]
        self.layers = [fuse(trace.graph, chain) for chain in chains]
        self.program = Program(trace.graph, trace.root)
        self.untuned: Memo[None] = Memo()  # the inputs' shapes for which the module's own code runs
        self.forget()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, untuned=Memo())  # an earlier release pickled none

    def install(self) -> None:
        self.module.forward = self.forward

    def forget(self) -> None:
        self.constants: list[tuple[nn.Module, str, Any]] = []
        self.objects: list[tuple[nn.Module, str, Any]] = []
        self.overrides: list[tuple[nn.Module, str, Any]] = []  # of methods, by the instance
        self.kinds: list[Any] = []
        self.present: list[tuple[nn.Module, str]] = []  # parameters and buffers, which the program reads itself
        self.children: list[tuple[nn.Module, list[nn.Module]]] = []
        self.tensors: list[tuple[nn.Module, str, torch.dtype, torch.device]] = []

    def remember(self) -> None:
        """Notes what the trace took for granted. A fused layer reads its convolution and its norm at each call."""
        self.overrides = [(module, name, vars(module).get(name)) for module in self.bypassed for name in FORWARDS]
        self.kinds = [type(module) for module in self.bypassed]
        owners = dict.fromkeys(self.holders)
        for module, name in self.reads:
            of_class = getattr(type(module), name, None)
            if isinstance(of_class, property):  # what it read is among the others
                continue
            value = getattr(module, name, ...)
            if isinstance(value, nn.Module):
                owners |= {module: None, value: None}
            elif value is ... or _is_constant(value):
                self.constants.append((module, name, copy.deepcopy(value)))
            elif callable(of_class):
                self.overrides.append((module, name, vars(module).get(name)))
            elif name in module._parameters or name in module._buffers:
                self.present.append((module, name))
            else:
                self.objects.append((module, name, value))
        self.children = [(module, list(module._modules.values())) for module in owners]
        for module in {inner for outer in self.listed for inner in outer.modules()}:
            held = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
            self.tensors += [(module, name, tensor.dtype, tensor.device) for name, tensor in held]

    def holds(self, args: tuple[Any, ...]) -> bool:
        if self.module.training or modes() != self.modes or is_transformed() or len(args) != self.count:
            return False
        if all_modules._global_forward_hooks or all_modules._global_forward_pre_hooks:
            return False
        for arg in args:
            if not isinstance(arg, Tensor):
                return False
        return self._has_same_modules() and self._has_same_attributes()

    def _has_same_modules(self) -> bool:
        for module, kind in zip(self.bypassed, self.kinds, strict=True):
            if type(module) is not kind or module.training or module._forward_hooks or module._forward_pre_hooks:
                return False
        for module, children in self.children:
            now = module._modules
            if len(now) != len(children) or (children and not all(map(operator.is_, now.values(), children))):
                return False
        return True

    def _has_same_attributes(self) -> bool:
        for module, name, value in self.constants:
            now = getattr(module, name, ...)
            if type(now) is not type(value) or now != value:
                return False
        for module, name, value in self.objects:
            if getattr(module, name, None) is not value:
                return False
        for module, name in self.present:
            if getattr(module, name, None) is None:
                return False
        for module, name, dtype, device in self.tensors:
            now = getattr(module, name, None)
            if now is None or now.dtype != dtype or now.device != device:
                return False
        for module, name, value in () if torch.compiler.is_compiling() else self.overrides:
            if module.__dict__.get(name) is not value:
                return False
        return True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        is_eager = not torch.compiler.is_compiling()
        is_untuned = is_eager and self.untuned and _shapes(args) in self.untuned
        if kwargs or is_untuned or not self.holds(args):
            return type(self.module).forward(self.module, *args, **kwargs)
        result = self.program.run(args)
        # Where nothing is folded or fused, the module's own code is quicker than the program.
        if is_eager and self.layers and all(layer.was_untuned for layer in self.layers):
            self.untuned.keep(_shapes(args), None)
        return result
