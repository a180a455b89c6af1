"""What must be done to a graph before freezing folds it, or autograd splits it into its two passes."""

from collections.abc import Sequence
from typing import Any

from torch import fx
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass

from convtune.torch._compile import layouts
from convtune.torch._compile.nodes import aten


def _shield_transposed(graph: fx.Graph) -> None:
    """Keeps Inductor's freezing from folding a scale into a transposed convolution, which takes it as a step instead.

    It multiplies the filter along its first axis, which there is the input's channels. Where those are as many as the
    output's, the result is silently wrong, in PyTorch 2.11 and 2.16 alike.
    """
    for node in graph.find_nodes(op="call_function", target=aten.convolution.default):
        if node.args[6]:
            users = list(node.users)
            with graph.inserting_after(node):
                shield = graph.call_function(aten.alias.default, (node,))
            shield.meta["val"] = node.meta["val"]
            for user in users:
                user.replace_input_with(node, shield)


class JointPass(CustomGraphPass):
    """For `joint_custom_post_pass`. It first runs what was there: nothing, a pass, or a list of them."""

    def __init__(self, earlier: Any) -> None:
        self.earlier = list(earlier) if isinstance(earlier, Sequence) else [earlier] * (earlier is not None)

    def __call__(self, graph: fx.Graph) -> None:
        for earlier in self.earlier:
            earlier(graph)
        if config.freezing:
            _shield_transposed(graph)
        if any(node.name.startswith("tangents") for node in graph.find_nodes(op="placeholder")):
            layouts.pin_across_passes(graph)

    def uuid(self) -> Any:
        """None turns Inductor's cache off, as an earlier pass without one would have."""
        keys = [earlier.uuid() if isinstance(earlier, CustomGraphPass) else None for earlier in self.earlier]
        return None if None in keys else ("convtune", *keys)
