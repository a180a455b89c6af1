"""A traced forward as a list of calls. Unlike a GraphModule, it is copied and pickled with its modules."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import fx, nn


class Slot:
    """Stands for an input, or for an earlier call's result."""

    def __init__(self, index: int) -> None:
        self.index = index


def call_method(name: str, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(value, name)(*args, **kwargs)


def _mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, (tuple, list)):
        items = [_mapped(item, kind, change) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, dict):
        return {key: _mapped(item, kind, change) for key, item in value.items()}
    if isinstance(value, slice):
        return slice(*_mapped((value.start, value.stop, value.step), kind, change))
    return value


class Program:
    def __init__(self, graph: fx.Graph, root: nn.Module) -> None:
        """A node with `meta["callee"]` calls that instead of its target."""
        nodes = list(graph.nodes)
        slots = {node: Slot(index) for index, node in enumerate(nodes)}
        last_user = {used: node for node in nodes for used in node.all_input_nodes}
        self.steps: list[tuple[Any, Any, Any, list[int]]] = []
        for node in nodes[1:-1]:
            args, kwargs = _mapped((node.args, node.kwargs), fx.Node, slots.__getitem__)
            callee = node.meta.get("callee", node.target)
            if node.op == "call_method":
                callee, args = call_method, (node.target, *args)
            elif node.op == "get_attr":
                owner, _, name = node.target.rpartition(".")
                callee, args = getattr, (root.get_submodule(owner), name)
            spent = [slots[used].index for used in node.all_input_nodes if last_user[used] is node]
            self.steps.append((callee, args, kwargs, spent))
        self.result = _mapped(nodes[-1].args[0], fx.Node, slots.__getitem__)

    def run(self, inputs: Sequence[Any]) -> Any:
        values: list[Any] = [inputs]

        def read(slot: Slot) -> Any:
            return values[slot.index]

        for callee, args, kwargs, spent in self.steps:
            given = [values[arg.index] if isinstance(arg, Slot) else _mapped(arg, Slot, read) for arg in args]
            values.append(callee(*given, **_mapped(kwargs, Slot, read)) if kwargs else callee(*given))
            for index in spent:
                values[index] = None
        return _mapped(self.result, Slot, read)
