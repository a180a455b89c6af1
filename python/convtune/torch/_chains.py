"""Finds conv -> batch norm -> add -> activation in a graph, and puts one call in the place of each."""

import operator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx, nn
from torch.nn import functional

from convtune.torch._layers import CONVOLUTIONS, TRANSPOSED, Fused

NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
IDLE_IN_EVAL = (nn.Identity, nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
POOLS = (nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d, nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d)
WRITE_NOTHING = (*CONVOLUTIONS, *TRANSPOSED, *NORMS, *IDLE_IN_EVAL, *POOLS)
# Whether each writes into its first operand.
ADDS = {operator.add: False, torch.add: False, "add": False, operator.iadd: True, "add_": True}
ACTIVATIONS = {
    **dict.fromkeys([nn.ReLU, functional.relu, functional.relu_, torch.relu, torch.relu_, "relu", "relu_"], "relu"),
    **dict.fromkeys([nn.ReLU6, nn.Hardtanh, functional.relu6], "relu6"),
    **dict.fromkeys([nn.SiLU, functional.silu], "silu"),
    **dict.fromkeys([nn.GELU, functional.gelu], "gelu"),
}


def is_untouched(module: nn.Module) -> bool:
    """Whether calling it runs its class's forward in eval mode, and nothing else."""
    patched = vars(module).get("forward", vars(module).get("_conv_forward"))
    if patched is not None and not getattr(patched, "__module__", "").startswith("convtune.torch."):
        return False
    has_hooks = module._forward_hooks or module._forward_pre_hooks
    return not (module.training or has_hooks) and type(module).__call__ is nn.Module.__call__


def _module(node: fx.Node | None, kinds: tuple[type, ...]) -> Any:
    """The module that the node calls on one tensor, if it is exactly of one of those classes."""
    module = node.meta.get("callee") if node is not None and len(node.args) == 1 and not node.kwargs else None
    return module if type(module) in kinds and is_untouched(module) else None


def _activation(node: fx.Node) -> str | None:
    if module := _module(node, (nn.ReLU, nn.ReLU6, nn.Hardtanh, nn.SiLU, nn.GELU)):
        exact = getattr(module, "approximate", "none") == "none"
        bounds = getattr(module, "min_val", 0), getattr(module, "max_val", 6)
        return ACTIVATIONS[type(module)] if exact and bounds == (0, 6) else None
    plain = all(key == "inplace" or (key, value) == ("approximate", "none") for key, value in node.kwargs.items())
    is_call = node.op in ("call_function", "call_method") and len(node.args) == 1
    return ACTIVATIONS.get(node.target) if is_call and plain else None


@dataclass
class Chain:
    nodes: list[fx.Node]  # the convolution's, and then each one's only user
    norm: nn.Module | None = None
    add: fx.Node | None = None
    activation: str = "none"
    passed: list[fx.Node] = field(default_factory=list)  # others, which now run before the convolution

    def following(self) -> list[fx.Node]:
        """The next step that does something, after the idle ones before it. Empty if a value is used twice."""
        nodes = self.nodes[-1:]
        while len(nodes[-1].users) == 1:
            nodes.append(next(iter(nodes[-1].users)))
            if not _module(nodes[-1], IDLE_IN_EVAL):
                return nodes[1:]
        return []

    def take_norm(self, conv: nn.Module) -> None:
        steps = self.following()
        norm = _module(steps[-1], (NORMS[len(conv.kernel_size) - 1], nn.SyncBatchNorm)) if steps else None
        if norm and norm.running_var is not None and norm.running_var.shape == (conv.out_channels,):
            self.nodes, self.norm = self.nodes + steps, norm

    def take_add(self, claimed: set[fx.Node]) -> None:
        steps = self.following()
        add = steps[-1] if steps else None
        if add is None or add in claimed or add.op == "call_module" or add.target not in ADDS or add.kwargs:
            return
        nodes = self.nodes + steps
        others = [arg for arg in add.args if arg is not nodes[-2]]
        if len(add.args) != 2 or len(others) != 1 or not isinstance(others[0], fx.Node):
            return
        if ADDS[add.target] and add.args[0] is others[0]:
            return
        # The convolution moves down to the sum, so nothing on the way may write into its input.
        order = list(add.graph.nodes)
        passed = [node for node in order[order.index(nodes[0]) : order.index(add)] if node not in nodes]
        if all(_module(node, WRITE_NOTHING) and not getattr(node.meta["callee"], "inplace", False) for node in passed):
            self.nodes, self.add, self.passed = nodes, add, passed

    def take_activation(self) -> None:
        if (steps := self.following()) and (name := _activation(steps[-1])):
            self.nodes, self.activation = self.nodes + steps, name


def find_chains(graph: fx.Graph) -> list[Chain]:
    chains: list[Chain] = []
    claimed: set[fx.Node] = set()
    # A forward that handles a module's tensors itself may change them unseen, through `.data`.
    handled = {node.target.rpartition(".")[0] for node in graph.nodes if node.op == "get_attr"}
    for node in reversed(graph.nodes):  # of two convolutions that are added, the later takes the sum
        if not (conv := _module(node, CONVOLUTIONS + TRANSPOSED)):
            continue
        chain = Chain([node])
        chain.take_norm(conv)
        if not conv.transposed:
            chain.take_add(claimed)
            chain.take_activation()
        if len(chain.nodes) > 1 and not any(
            step.op == "call_module" and step.target in handled for step in chain.nodes
        ):
            chains.append(chain)
            claimed.update(chain.nodes)
    return chains[::-1]


def fuse(graph: fx.Graph, chain: Chain) -> Fused:
    first, last, add = chain.nodes[0], chain.nodes[-1], chain.add
    args, function, swapped = first.args, None, False
    if add is not None:
        swapped = add.args[0] not in chain.nodes
        args, function = (*args, add.args[0 if swapped else 1]), operator.iadd if ADDS[add.target] else operator.add
    fused = Fused(first.meta["callee"], chain.norm, function, swapped, chain.activation)
    with graph.inserting_before(add or first):
        node = graph.call_function(Fused.__call__, args)
    node.meta["callee"] = fused
    last.replace_all_uses_with(node)
    for replaced in reversed(chain.nodes):
        graph.erase_node(replaced)
    return fused
