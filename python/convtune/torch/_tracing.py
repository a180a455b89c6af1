"""Traces one module's forward with torch.fx, and refuses wherever the graph would not do all that the code does.

That is a forward that branches on a tensor or its shape, takes anything but positional tensors, keeps state, draws
random numbers in Python or NumPy, or switches autocast or a module's mode.
"""

import contextlib
import gc
import operator
import pickle
import random
import sys
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from convtune.torch._modes import modes
from convtune.torch._program import Program

IN_PLACE = ["iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "imatmul", "iand", "ior", "ixor"]


class UntraceableError(Exception):
    pass


def _backend_flags() -> tuple[Any, ...]:
    cudnn = torch.backends.cudnn
    return cudnn.enabled, cudnn.deterministic, cudnn.conv.fp32_precision, torch.are_deterministic_algorithms_enabled()


def _dice() -> tuple[object, bytes]:
    numpy = sys.modules.get("numpy")
    return random.getstate(), pickle.dumps(numpy and numpy.random.get_state())


@contextlib.contextmanager
def _noting(reads: dict[tuple[int, str], None]) -> Iterator[None]:
    """Notes each attribute that is asked of any module, by the module's id, even one that it lacks."""

    def read(module: nn.Module, name: str) -> Any:
        if not name.startswith("__"):
            reads[id(module), name] = None
        return object.__getattribute__(module, name)

    nn.Module.__getattribute__ = read
    try:
        yield
    finally:
        del nn.Module.__getattribute__


class _Proxy(fx.Proxy):
    """fx's own records `a += b` as `a + b`, which is wrong if `a` has another name too."""

    def __setattr__(self, name: str, value: object) -> None:
        if name not in ("tracer", "node"):
            raise UntraceableError(f"it assigns to a tensor's {name}")
        super().__setattr__(name, value)


def _recorder(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda proxy, other: proxy.tracer.create_proxy("call_function", function, (proxy, other), {})


for _name in IN_PLACE:
    setattr(_Proxy, f"__{_name}__", _recorder(getattr(operator, _name)))


class _Root(nn.Module):
    def __init__(self, module: nn.Module, count: int) -> None:
        super().__init__()
        self.module, self.count = module, count

    def forward(self, inputs: Sequence[Tensor]) -> Any:
        return self.module.forward(*[inputs[index] for index in range(self.count)])


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def __init__(self, inlined: Collection[nn.Module]) -> None:
        super().__init__()
        self.inlined = inlined
        self.entered: list[nn.Module] = []
        self.calls: list[tuple[nn.Module, object]] = []  # the stack, with a token for each call
        self.proxies: list[weakref.ref[_Proxy]] = []
        self.context = modes(), _backend_flags()

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return module not in self.inlined

    def proxy(self, node: fx.Node) -> _Proxy:
        proxy = _Proxy(node, self)
        self.proxies.append(weakref.ref(proxy))
        return proxy

    def call_module(self, module: nn.Module, *rest: Any) -> Any:
        self.entered.append(module)
        self.calls.append((module, object()))
        try:
            return super().call_module(module, *rest)
        finally:
            self.calls.pop()

    def create_node(self, *args: Any, **kwargs: Any) -> fx.Node:
        if (modes(), _backend_flags()) != self.context:
            raise UntraceableError("it changes autocast, gradients or cuDNN's flags")
        node = super().create_node(*args, **kwargs)
        if node.op == "get_attr" and not node.target.startswith("module."):
            raise UntraceableError("it uses a tensor that no module holds")
        node.meta["child_call"] = self.calls[0] if self.calls else None
        if node.op == "call_module":
            node.meta["callee"] = self.calls[-1][0]
        return node


class _Operations(TorchDispatchMode):
    """Lists what runs on real tensors."""

    def __init__(self, *, refuse: bool = False) -> None:
        super().__init__()
        self.refuse = refuse
        self.log: list[str] = []

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.refuse:
            raise UntraceableError("it makes or changes a tensor that does not come from its inputs")
        self.log.append(f"{function}{pytree.tree_map_only(Tensor, lambda t: (t.shape, t.dtype), (args, kwargs))}")
        return function(*args, **kwargs or {})


class Trace:
    """Raises UntraceableError."""

    def __init__(self, module: nn.Module, count: int, inlined: Collection[nn.Module]) -> None:
        self.root = _Root(module, count)
        tracer, dice = _Tracer(inlined), _dice()
        reads: dict[tuple[int, str], None] = {}
        try:
            with _Operations(refuse=True), _noting(reads):
                self.graph = tracer.trace(self.root)
        except Exception as error:
            raise UntraceableError(str(error).partition("\n")[0] or type(error).__name__) from None
        self.entered = list(dict.fromkeys(tracer.entered))
        self.inlined = [module for module in self.entered if module in inlined]
        inside = {id(inner): inner for inner in module.modules()}
        self.reads = [(inside[owner], name) for owner, name in reads if owner in inside]
        if any(name in ("train", "eval") for _, name in self.reads):
            raise UntraceableError("it switches a module's mode")
        if _dice() != dice:
            raise UntraceableError("it draws random numbers in Python")
        proxies = tracer.proxies
        del tracer
        gc.collect(1)
        if any(proxy() is not None for proxy in proxies):
            gc.collect()
        if any(proxy() is not None for proxy in proxies):
            raise UntraceableError("it keeps a tensor for later")

    def check(self, inputs: Sequence[Tensor]) -> None:
        """Both must run the same operations: code can tell a proxy from a tensor, and then take another way."""
        outcomes = []
        for run in (lambda given: self.root.module.forward(*given), Program(self.graph, self.root).run):
            given = [tensor.clone() for tensor in inputs]
            try:
                with torch.random.fork_rng({t.get_device() for t in inputs if t.is_cuda}), _Operations() as operations:
                    outcomes.append((pytree.tree_structure(run(given)), operations.log))
            except Exception as error:
                raise UntraceableError(f"its graph does not run: {error!r}") from None
        if outcomes[0] != outcomes[1]:
            raise UntraceableError("its graph does not do what its code does")
