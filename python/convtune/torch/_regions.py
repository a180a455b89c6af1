"""A module whose forward has been traced and fused, and which goes back to its own code when that no longer holds."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as all_modules

from convtune.torch._chains import NORMS, find_chains, fuse
from convtune.torch._layers import CONVOLUTIONS, TRANSPOSED, is_transformed
from convtune.torch._program import Program
from convtune.torch._tracing import Trace, modes

PATCHED = ("forward", "_conv_forward", "train")
NOT_THE_USERS = {*vars(nn.Module()), *PATCHED, "convtune_layers", "_compiled_call_impl"}


def attributes(module: nn.Module) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name not in NOT_THE_USERS}


def _is_constant(value: object) -> bool:
    if type(value) in (tuple, list):
        return isinstance(value, Iterable) and all(map(_is_constant, value))
    return value is None or type(value) in (bool, int, float, str)


class Region:
    def __init__(self, module: nn.Module, trace: Trace) -> None:
        chains = find_chains(trace.graph)
        relied_on = [node.meta.get("callee") for chain in chains for node in chain.nodes + chain.passed]
        self.module, self.count, self.modes = module, trace.root.count, modes()
        self.traced = [module, *trace.inlined]
        self.watched = [module, *trace.entered]
        self.bypassed = list(dict.fromkeys([*trace.inlined, *filter(None, relied_on)]))
        self.layers = [fuse(trace.graph, chain) for chain in chains]
        self.program = Program(trace.graph, trace.root)
        self.forget()

    def install(self) -> None:
        self.module.forward = self.forward

    def forget(self) -> None:
        self.constants: list[tuple[nn.Module, str, Any]] = []
        self.objects: list[tuple[nn.Module, str, Any]] = []
        self.children: list[tuple[nn.Module, list[nn.Module]]] = []

    def remember(self) -> None:
        """Notes what the trace took for granted. A fused layer reads its convolution and its norm at each call."""
        self.objects = [(module, "forward", vars(module).get("forward")) for module in self.bypassed]
        self.children = [(module, list(module._modules.values())) for module in {*self.traced, *self.bypassed}]
        for module in self.watched:
            absent = {name: None for name, value in (module._parameters | module._buffers).items() if value is None}
            for name, value in (
                {} if type(module) in (*CONVOLUTIONS, *TRANSPOSED, *NORMS) else attributes(module) | absent
            ).items():
                if _is_constant(value):
                    self.constants.append((module, name, value.copy() if isinstance(value, list) else value))
                else:
                    self.objects.append((module, name, value))

    def holds(self, args: tuple[Any, ...]) -> bool:
        if self.module.training or modes() != self.modes or is_transformed() or len(args) != self.count:
            return False
        if all_modules._global_forward_hooks or all_modules._global_forward_pre_hooks:
            return False
        for arg in args:
            if not isinstance(arg, Tensor):
                return False
        for module in self.bypassed:
            if module.training or module._forward_hooks or module._forward_pre_hooks:
                return False
        for module, name, value in self.constants:
            now = getattr(module, name, ...)
            if type(now) is not type(value) or now != value:
                return False
        for module, children in self.children:
            if len(module._modules) != len(children):
                return False
            for child, expected in zip(module._modules.values(), children, strict=True):
                if child is not expected:
                    return False
        return torch.compiler.is_compiling() or all(vars(owner).get(name) is was for owner, name, was in self.objects)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or not self.holds(args):
            return type(self.module).forward(self.module, *args, **kwargs)
        return self.program.run(args)
