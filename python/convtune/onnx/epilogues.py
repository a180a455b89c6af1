"""Finds the nodes after a convolution that a runtime could fuse into it."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import onnx

from convtune.onnx.graphs import WalkedGraph, all_graphs
from convtune.onnx.nodes import Opsets, attributes, evaluate, operator, subgraphs
from convtune.onnx.tensors import Array

# Exporters spell an activation in many ways, GELU as five nodes in any of several orders. So the nodes are run on
# these values, and known by what they give.
PROBE = np.array([-1e4, -7, -2.7, -1, -0.3, 0, 0.3, 1, 2.7, 5.9, 7, 1e4], np.float32)
ACTIVATIONS = {
    "relu": np.maximum(PROBE, 0),
    "relu6": np.clip(PROBE, 0, 6),
    "silu": PROBE * (1 + np.tanh(PROBE / 2)) / 2,
    "gelu": np.array([x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in PROBE]),
    "gelutanh": PROBE * (1 + np.tanh(math.sqrt(2 / math.pi) * (PROBE + 0.044715 * PROBE**3))) / 2,
    "hardsigmoid": np.clip(PROBE / 6 + 0.5, 0, 1),
    "hardswish": PROBE * np.clip(PROBE / 6 + 0.5, 0, 1),
    "sigmoid": (1 + np.tanh(PROBE / 2)) / 2,
    "tanh": np.tanh(PROBE),
}
LARGEST_SLOPE = 16
PROBE_TOLERANCE = 1e-4  # above the effect of constants in fp16, and below the error of GELU's tanh approximation
ELEMENTWISE = {
    *("Add", "Clip", "Div", "Erf", "Identity", "Max", "Min", "Mul", "Pow"),
    *("Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "PRelu", "Relu", "Sigmoid", "Swish", "Tanh"),
}
ESCAPES = -1  # stands among a tensor's readers for the graph's outputs


@dataclass
class Chain:
    end: str  # the tensor that the fused nodes give
    bias: bool
    residual: str = ""  # the tensor, if there is one
    scaled: bool = False  # by a constant for each channel, which goes into the weights or into their scales


class Fuser:
    """Serves one graph, and gives each of its nodes to at most one convolution."""

    def __init__(self, here: WalkedGraph, opsets: Opsets) -> None:
        self.here = here
        self.opsets = opsets
        self.taken: set[int] = set()
        self.readers: defaultdict[str, set[int]] = defaultdict(set)
        for info in here.graph.output:
            self.readers[info.name].add(ESCAPES)
        for index, node in enumerate(here.graph.node):
            inner = [graph for body in subgraphs(node).values() for graph in all_graphs(body)]
            names = [name for graph in inner for user in graph.node for name in user.input]
            for name in (*node.input, *names, *(info.name for graph in inner for info in graph.output)):
                if operator(node) not in ("Shape", "Size"):  # these need no stored tensor
                    self.readers[name].add(index)

    def epilogue(self, convolution: onnx.NodeProto) -> str:
        return "+".join(self.extend(Chain(convolution.output[0], bias=any(convolution.input[2:3])))) or "none"

    def extend(self, chain: Chain) -> list[str]:
        """Moves the chain's end past all that it can fuse, and returns its steps."""
        while (index := self.sole_reader(chain.end)) is not None:
            if not self.absorb(self.here.graph.node[index], chain):
                break
            self.taken.add(index)
            chain.end = self.here.graph.node[index].output[0]
        steps = ["bias"] * chain.bias + ["residual"] * bool(chain.residual)
        if activated := self.activation(chain.end):
            name, chain.end = activated
            steps += [name] + ["residual"] * (not chain.residual and self.take_last_residual(chain))
        return steps

    def sole_reader(self, tensor: str) -> int | None:
        readers = self.readers[tensor]
        return min(readers) if len(readers) == 1 and not readers & (self.taken | {ESCAPES}) else None

    def take_last_residual(self, chain: Chain) -> bool:
        last = Chain(chain.end, bias=False)
        index = self.sole_reader(chain.end)
        if index is None or not self.absorb(self.here.graph.node[index], last) or not last.residual:
            return False
        self.taken.add(index)
        chain.end, chain.residual = self.here.graph.node[index].output[0], last.residual
        return True

    def absorb(self, node: onnx.NodeProto, chain: Chain) -> bool:
        """Whether the node keeps the chain of the form convolution + bias + residual. A scale goes into the weights."""
        kind, is_first = operator(node), node.input[:1] == [chain.end]
        others = [self.here.tensor(name) for name in node.input if name != chain.end]
        sizes = self.here.tensor(chain.end).sizes
        if kind == "Identity":
            return True
        if kind == "BatchNormalization":
            infers = not any(node.output[1:]) and not attributes(node).get("training_mode")
            folds = infers and is_first and not chain.residual and all(other.is_constant for other in others)
            chain.bias |= folds
            chain.scaled |= folds
            return folds
        if len(node.input) != 2 or len(others) != 1 or sizes is None or (other := others[0].sizes) is None:
            return False
        ones = (1,) * len(sizes)
        per_channel = ones[len(other) :] + other in (ones, (1, sizes[1], *ones[2:]))
        if kind in ("Add", "Sum") and other == sizes and not (per_channel and others[0].is_constant):
            absorbed = not chain.residual
            chain.residual = chain.residual or node.input[1 if is_first else 0]
            return absorbed
        if kind in ("Add", "Sum") or (kind == "Sub" and is_first):
            chain.bias |= per_channel
            return per_channel
        scales = kind == "Mul" or (kind == "Div" and is_first)
        folds = scales and per_channel and others[0].is_constant and not chain.residual
        chain.scaled |= folds and math.prod(other) > 1
        return folds

    def activation(self, source: str) -> tuple[str, str] | None:
        """The activation that the longest closed run of elementwise nodes computes, if any, and its output."""
        values = {source: PROBE}
        run: set[int] = set()
        found = None
        waiting = self.readers[source] - {ESCAPES}
        while waiting:
            index = min(waiting)  # nodes are stored in an order that they can run in
            waiting.remove(index)
            node = self.here.graph.node[index]
            if index in run or (result := self.probe(node, values)) is None:
                continue
            run.add(index)
            if all(self.readers[name] <= run for name in values) and (known := activation_of(result)):
                found = known, node.output[0]
            values[node.output[0]] = result
            waiting |= self.readers[node.output[0]] - {ESCAPES}
        return found

    def probe(self, node: onnx.NodeProto, values: dict[str, Array]) -> Array | None:
        if operator(node) not in ELEMENTWISE:
            return None
        inputs = {}
        for name in filter(None, node.input):
            value = values.get(name, self.here.tensor(name).value)
            if value is None or (name not in values and value.size != 1):
                return None
            inputs[name] = value if name in values else value.astype(np.float32).reshape(())
        results = evaluate(node, inputs, self.opsets)
        return results[0] if results else None


def activation_of(result: Array) -> str | None:
    """The one that turns PROBE into `result`."""
    candidates = dict(ACTIVATIONS)
    slope = -np.float32(result[PROBE == -1][0])
    if slope not in (0, 1) and abs(slope) <= LARGEST_SLOPE:
        candidates[f"leakyrelu{np.format_float_positional(slope, trim='-')}"] = np.where(
            PROBE < 0, PROBE * slope, PROBE
        )
    close = (
        name for name, wanted in candidates.items() if np.allclose(result, wanted, rtol=1e-6, atol=PROBE_TOLERANCE)
    )
    return next(close, None)
