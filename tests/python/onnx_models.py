"""Builds small models, and reads them as the command does."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from convtune.onnx.model import ModelReader, Options, parse_model

FLOAT = TensorProto.FLOAT
OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid("custom", 1)]


def node(kind, inputs, outputs, **attributes):
    return helper.make_node(kind, inputs.split(","), outputs.split(","), **attributes)


def graph(nodes, inputs=(), outputs=None, element=FLOAT, **constants):
    """`inputs` gives shapes by name. A constant that is a tuple stands for weights of that shape."""
    dtype = helper.tensor_dtype_to_np_dtype(element)
    arrays = {name: np.ones(v, dtype) if isinstance(v, tuple) else np.asarray(v) for name, v in constants.items()}
    return helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(name, element, shape) for name, shape in dict(inputs).items()],
        [helper.make_empty_tensor_value_info(name) for name in (outputs or nodes[-1].output[0]).split(",")],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )


def model(*arguments, functions=(), **keywords):
    return helper.make_model(graph(*arguments, **keywords), opset_imports=OPSETS, functions=functions)


def single(kind, x, w, element=FLOAT, **attributes):
    return model([node(kind, "x,w", "y", **attributes)], {"x": x}, element=element, w=tuple(w))


def read(proto, **options):
    """The layers and the notes."""
    reader = ModelReader(parse_model(proto.SerializeToString()), Options(**options))
    return reader.read(), "\n".join(reader.notes)


def widths(proto, **options):
    """How often the model runs a convolution on an input of each width."""
    return {layer.problem.axes[2].size: layer.count for layer in read(proto, **options)[0]}
