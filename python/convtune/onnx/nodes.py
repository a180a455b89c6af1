"""A node's outputs from its inputs.

onnx's inference for a whole model gives up where an exporter computed sizes or padding in the graph. So this asks it
one node at a time, and has its reference implementation compute the small tensors in between.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from convtune.onnx.geometry import read_problem
from convtune.onnx.problems import IndescribableError, InputError
from convtune.onnx.tensors import UNKNOWN, Array, Tensor, constant, shaped, stored

Opsets = Mapping[str, int]

# Of the operators that ONNX Runtime's optimiser writes, those whose first output is like their first input.
SHAPE_KEEPERS = {
    f"com.microsoft.{name}"
    for name in ("BiasGelu", "FastGelu", "Gelu", "GroupNorm", "QuickGelu", "SkipGroupNorm", "SkipLayerNormalization")
}

# ONNX Runtime's operators on quantised tensors, with the places of those tensors among their scales and zero points.
QUANTISED_FORMS = {
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), slice(0, 4, 3)),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearLeakyRelu"), slice(1)),
    **dict.fromkeys(("QLinearSigmoid", "QLinearSoftmax"), slice(1)),
    "QLinearConcat": slice(2, None, 3),
}


def operator(node: onnx.NodeProto) -> str:
    """`Conv`, or with another domain `com.microsoft.NhwcConv`."""
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def subgraphs(node: onnx.NodeProto) -> dict[str, onnx.GraphProto]:
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def evaluate(node: onnx.NodeProto, values: Mapping[str, Array], opsets: Opsets) -> list[Array] | None:
    try:
        inputs = [onnx.helper.make_value_info(name, constant(value).type) for name, value in values.items()]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output]
        graph = onnx.helper.make_graph([node], "node", inputs, outputs)
        with warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(graph, opsets=dict(opsets)).run(None, dict(values))
    except Exception:  # an operator that it lacks, or values that NumPy refuses: the outputs just stay unknown
        return None
    arrays = [np.asarray(result) for result in results if isinstance(result, np.ndarray | np.generic)]
    return arrays if len(arrays) == len(node.output) else None


def infer_types(node: onnx.NodeProto, inputs: Mapping[str, Tensor], opsets: Opsets) -> list[Tensor]:
    if any(attribute.name == "strides" and 0 in attribute.ints for attribute in node.attribute):
        return [UNKNOWN] * len(node.output)  # some releases of onnx would divide by it, which ends the process
    types = {name: tensor.type for name, tensor in inputs.items()}
    data = {name: onnx.numpy_helper.from_array(t.value) for name, t in inputs.items() if t.value is not None}
    if node.op_type == "STFT" and len(shape := (signal := inputs[node.input[0]]).shape or ()) == 2:
        types[node.input[0]] = shaped(signal.element, (*shape, 1)).type  # PyTorch leaves out the last dimension
    domain = "" if node.domain == "ai.onnx" else node.domain
    try:
        schema = onnx.defs.get_schema(node.op_type, opsets[domain], domain)
        imports = [onnx.helper.make_opsetid(*opset) for opset in opsets.items()]
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=imports)
    except Exception:  # a custom operator or an input of unknown type; onnx raises many kinds for these
        found = {}
    return [Tensor(found[name]) if name in found else UNKNOWN for name in node.output]


def transposed_output(node: onnx.NodeProto, x: Tensor, w: Tensor) -> Tensor | None:
    """onnx's inference departs from the operator's definition for some uses of output_shape and auto_pad."""
    if x.sizes is None or w.sizes is None:
        return None
    try:
        problem = read_problem(attributes(node), x.sizes, w.sizes, x.element, transposed=True)
    except (InputError, IndescribableError):  # reported when the node is read as a problem
        return None
    return shaped(x.element, [problem.n, problem.c, *(axis.size for axis in problem.axes[2 - len(x.sizes) :])])


def quantised_output(node: onnx.NodeProto, inputs: Mapping[str, Tensor], opsets: Opsets) -> Tensor:
    """It has the shape that the standard operator would give, and the type of the first tensor."""
    if attributes(node).get("channels_last"):
        return UNKNOWN
    names = node.input[QUANTISED_FORMS[node.op_type]]
    standard = onnx.helper.make_node(node.op_type.removeprefix("QLinear"), names, node.output)
    standard.attribute.extend(given for given in node.attribute if given.name not in ("channels_last", "opset"))
    floats = {name: shaped(onnx.TensorProto.FLOAT, inputs[name].shape) for name in names}
    return shaped(inputs[names[0]].element, infer_types(standard, floats, opsets)[0].shape)


def without_inference(node: onnx.NodeProto, inputs: Sequence[Tensor]) -> Tensor | None:
    kind = operator(node)
    if kind == "Constant" and "value" in (given := attributes(node)):
        return stored(given["value"])
    if kind == "ConvTranspose" and len(inputs) >= 2:
        return transposed_output(node, *inputs[:2])
    if kind in SHAPE_KEEPERS and inputs:
        return Tensor(inputs[0].type)
    if kind == "Shape" and inputs and (shape := inputs[0].shape) is not None:
        given = attributes(node)
        part = shape[given.get("start", 0) : given.get("end")]
        return None if None in part else constant(np.array(part, np.int64))
    if kind == "Size" and inputs and (sizes := inputs[0].sizes) is not None:
        return constant(np.array(math.prod(sizes), np.int64))
    return None


def infer(node: onnx.NodeProto, inputs: Mapping[str, Tensor], opsets: Opsets) -> list[Tensor]:
    """For a node without subgraphs."""
    if (only := without_inference(node, list(inputs.values()))) is not None:
        return [only]
    if node.domain == "com.microsoft" and node.op_type in QUANTISED_FORMS:
        return [quantised_output(node, inputs, opsets)]
    if operator(node) in ("com.microsoft.QuantizeLinear", "com.microsoft.DequantizeLinear"):
        node = onnx.helper.make_node(node.op_type, node.input, node.output)  # these only allow more types
    outputs = infer_types(node, inputs, opsets)
    is_random = node.op_type.startswith(("Random", "Bernoulli", "Multinomial", "Dropout"))
    if is_random or not all(tensor.is_constant for tensor in inputs.values()):
        return outputs
    values = {name: tensor.value for name, tensor in inputs.items() if tensor.value is not None}
    is_cheap = len(values) == len(inputs) and all(tensor.element and not tensor.is_large for tensor in outputs)
    if is_cheap and (results := evaluate(node, values, opsets)) is not None:
        return [constant(result) for result in results]
    return [replace(tensor, is_constant=True) for tensor in outputs]
