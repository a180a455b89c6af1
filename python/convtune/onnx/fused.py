"""Spells out the FusedConv nodes that ONNX Runtime's optimiser writes, as the standard nodes that they stand for."""

import numpy as np
import onnx

from convtune.onnx.graphs import all_graphs
from convtune.onnx.nodes import attributes, operator

# The names of an activation's attributes, in the order of activation_params.
PARAMETERS = {"LeakyRelu": ("alpha",), "HardSigmoid": ("alpha", "beta"), "Clip": ("min", "max")}
CLIP_TAKES_INPUTS = 11  # from this opset on


def activation_nodes(kind: str, values: list[float], source: str, output: str, opset: int) -> list[onnx.NodeProto]:
    settings = dict(zip(PARAMETERS.get(kind, ()), values, strict=False))
    if kind != "Clip" or opset < CLIP_TAKES_INPUTS:
        node = onnx.helper.make_node(kind, [source], [output])
        node.attribute.extend(onnx.helper.make_attribute(name, value) for name, value in settings.items())
        return [node]
    bounds = [
        onnx.helper.make_node(
            "Constant", [], [f"{output}/{name}"], value=onnx.numpy_helper.from_array(np.array(value, np.float32))
        )
        for name, value in settings.items()
    ]
    return [*bounds, onnx.helper.make_node(kind, [source, *(bound.output[0] for bound in bounds)], [output])]


def standard_nodes(node: onnx.NodeProto, opset: int) -> list[onnx.NodeProto]:
    if operator(node) != "com.microsoft.FusedConv" or not node.output:
        return [node]
    given, output = attributes(node), node.output[0]
    nodes = [onnx.helper.make_node("Conv", node.input[:3], [f"{output}/convolved"], node.name or output)]
    nodes[0].attribute.extend(attribute for attribute in node.attribute if not attribute.name.startswith("activation"))
    if any(node.input[3:4]):
        nodes.append(onnx.helper.make_node("Add", [nodes[0].output[0], node.input[3]], [f"{output}/added"]))
    kind = given.get("activation", b"Identity").decode()
    return nodes + activation_nodes(kind, given.get("activation_params", []), nodes[-1].output[0], output, opset)


def spell_out_fused(model: onnx.ModelProto) -> None:
    opset = max((known.version for known in model.opset_import if known.domain in ("", "ai.onnx")), default=1)
    for graph in reversed(list(all_graphs(model.graph))):  # inner graphs first, since a node is copied with its own
        nodes = [standard for node in graph.node for standard in standard_nodes(node, opset)]
        if len(nodes) > len(graph.node):
            del graph.node[:]
            graph.node.extend(nodes)
