"""Quantised models, in each of the forms that ONNX has for them."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import model, node, read

from convtune.onnx.problems import InputError

ONE = np.float32(0.5)
EACH = np.full(6, 0.5, np.float32)
FP8 = ml_dtypes.float8_e4m3fn
QUANTISE = [node("QuantizeLinear", "y,s,zy", "q"), node("DequantizeLinear", "q,s,zy", "out")]


def constants(kind, **changes):
    zeros = {name: np.zeros((), kind) for name in ("zx", "zw", "zy")}
    return {"w": np.ones((6, 4, 3, 3), kind), "s": ONE, "sw": ONE, "b": (6,), **zeros} | changes


def qdq(after=(), kind=np.int8, conv="Conv", axis=0, outputs=None, **changes):
    """`after` leads from `c` to `y`."""
    nodes = [node("QuantizeLinear", "x,s,zx", "xq"), node("DequantizeLinear", "xq,s,zx", "xd")]
    nodes += [node("DequantizeLinear", "w,sw,zw", "wd", axis=axis), node(conv, "xd,wd,b", "c" if after else "y")]
    inputs = {"x": [1, 4, 8, 8], "r": [1, 6, 6, 6]}
    return model([*nodes, *after, *QUANTISE], inputs, outputs, **constants(kind, **changes))


def by_way_of(*between, **more):
    """`between` leads from the dequantised `xd` and `wd` to the factors `a` and `f`."""
    nodes = [node("QuantizeLinear", "x,s,zx", "xq"), node("DequantizeLinear", "xq,s,zx", "xd")]
    nodes += [node("DequantizeLinear", "w,sw,zw", "wd"), *between, node("Conv", "a,f", "y")]
    return model(nodes, {"x": [1, 4, 8, 8]}, **constants(np.int8, **more))


def qlinear(kind=np.int8, **changes):
    nodes = [node("QuantizeLinear", "x,s,zx", "xq"), node("QLinearConv", "xq,s,zx,w,sw,zw,s,zy,b", "y", pads=[1] * 4)]
    return model(nodes, {"x": [1, 4, 8, 8]}, **constants(kind, b=np.zeros(6, np.int32), **changes))


def dynamic():
    nodes = [node("DynamicQuantizeLinear", "x", "xq,sx,zd"), node("ConvInteger", "xq,w,zd,zw", "sums")]
    nodes += [node("Cast", "sums", "f", to=TensorProto.FLOAT), node("Mul", "sx,sw", "both"), node("Mul", "f,both", "m")]
    nodes += [node("Add", "m,b", "a"), node("Relu", "a", "y")]
    return model(nodes, {"x": [1, 4, 8, 8]}, **constants(np.int8, b=(1, 6, 1, 1)))


def described(proto, **options):
    (layer,), notes = read(proto, **{"layout": "nhwc"} | options)
    return " ".join(filter(None, [layer.problem.dtype, layer.problem.output_dtype, layer.problem.epilogue])), notes


RELU = [node("Relu", "c", "y")]
STORED_RESIDUAL = [node("QuantizeLinear", "r,s,zx", "rq"), node("DequantizeLinear", "rq,s,zx", "rd")]
SAME_FILTER = node("Identity", "wd", "f")
HALVED = [node("Cast", "xd", "a", to=TensorProto.FLOAT16), node("Cast", "wd", "f", to=TensorProto.FLOAT16)]
PER_CHANNEL = {"sw": EACH, "zw": np.zeros(6, np.int8)}


@pytest.mark.parametrize(
    ("proto", "options", "expected"),
    [
        (qdq(), {}, "int8 tensorscale+outscale"),
        (dynamic(), {"fuse": True, "dtype": "fp16"}, "fp16 bias+relu"),
        (qdq(kind=FP8), {"fuse": True}, "fp8 tensorscale+bias+outscale"),
        (qdq(**PER_CHANNEL), {}, "int8 scale+outscale"),
        (qdq(outputs="y,out"), {}, "int8 fp32 tensorscale"),
        (qdq(zy=np.zeros((), FP8)), {}, "int8 fp32 tensorscale"),
        (qdq(RELU), {}, "int8 fp32 tensorscale"),
        (qdq(RELU), {"fuse": True}, "int8 tensorscale+bias+relu+outscale"),
        (qdq([node("BatchNormalization", "c,b,b,b,b", "y")]), {"fuse": True}, "int8 scale+bias+outscale"),
        (
            qdq([*STORED_RESIDUAL, node("Relu", "c", "a"), node("Add", "rd,a", "y")]),
            {"fuse": True},
            "int8 tensorscale+bias+relu+residual+outscale",
        ),
        (qdq(RELU), {"fuse": True, "dtype": "fp16"}, "fp16 bias+relu"),
        (qdq(), {"dtype": "fp8"}, "fp8 tensorscale+outscale"),
        (by_way_of(node("Identity", "xd", "a"), SAME_FILTER), {}, "int8 fp32 tensorscale"),
        (by_way_of(*HALVED), {}, "int8 fp16 tensorscale"),
        (qlinear(), {}, "int8 tensorscale+outscale"),
        (qlinear(**PER_CHANNEL), {"fuse": True}, "int8 scale+bias+outscale"),
        (qlinear(), {"fuse": True, "dtype": "bf16"}, "bf16 bias"),
    ],
)
def test_a_symmetric_layer_is_read_with_no_note(proto, options, expected):
    assert described(proto, **options) == (expected, "")


@pytest.mark.parametrize(
    ("proto", "options", "expected", "note"),
    [
        (qdq(kind=np.uint8), {}, "int8 tensorscale+outscale", "took uint8 as int8"),
        (qdq(zx=np.int8(3)), {}, "int8 tensorscale+outscale", "a zero point that is not 0"),
        (qdq(zy=np.int8(-128)), {}, "int8 tensorscale+outscale", "a zero point that is not 0"),
        (qlinear(zw=np.int8(1)), {}, "int8 tensorscale+outscale", "a zero point that is not 0"),
        (qlinear(zy=np.uint8(0)), {}, "int8 tensorscale+outscale", "took uint8 as int8"),
        (dynamic(), {}, "int8 fp32 none", "took an int32 output as fp32"),
        (dynamic(), {"fuse": True}, "int8 fp32 tensorscale+bias+relu", "a zero point that may not be 0"),
        (qdq(), {"layout": None}, "int8 tensorscale+outscale", "took nchw as nhwc"),
        (qdq([node("Add", "c,r", "y")]), {"fuse": True}, "int8 tensorscale+bias+residual+outscale", "a residual"),
        (qdq(zx=np.zeros((), FP8)), {}, "fp32 none", "as it is written, for mixed data types"),
        (by_way_of(node("Pad", "xd,p", "a"), SAME_FILTER, p=np.zeros(8, np.int64)), {}, "fp32 none", "only one of its"),
        (qdq(kind=ml_dtypes.float8_e5m2), {}, "fp32 none", "for the data type FLOAT8E5M2"),
        (qdq(axis=1, sw=EACH[:4], zw=np.zeros(4, np.int8)), {"fuse": True}, "fp32 bias", "scales are not one for each"),
        (qdq(s=EACH[:4], zx=np.zeros(4, np.int8)), {}, "fp32 none", "an input with more than one scale"),
        (qdq(conv="ConvTranspose", w=np.ones((4, 6, 3, 3), np.int8)), {}, "fp32 none", "a transposed convolution"),
    ],
)
def test_what_convtune_lacks_is_noted(proto, options, expected, note):
    found, notes = described(proto, **options)
    assert found == expected
    assert note in notes


def test_a_float_model_may_be_asked_for_in_8_bits_as_far_as_they_go():
    nodes = [node("Conv", "x,w", "y"), node("ConvTranspose", "y,w", "z"), node("Conv", "deep,long", "o")]
    proto = model(nodes, {"x": [1, 4, 8], "deep": [1, 2**17, 1]}, w=(6, 4, 3), long=(1, 2**17, 1))
    layers, notes = read(proto, dtype="int8")
    assert [(layer.name, layer.problem.dtype, layer.problem.layout) for layer in layers] == [("y", "int8", "nhwc")]
    assert "skipped, for a transposed convolution in 8 bits" in notes
    assert "skipped, for int8 sums of over 131071 products" in notes


def test_an_integer_convolution_of_mixed_types_is_skipped():
    with pytest.raises(InputError, match="skipped, for mixed data types"):
        read(qlinear(w=np.ones((6, 4, 3, 3), FP8)))


def test_sizes_are_followed_through_the_quantised_operators_of_onnx_runtime():
    theirs = {"domain": "com.microsoft"}
    nodes = [
        node("QuantizeLinear", "x,s,zx", "q", **theirs),
        node("QLinearGlobalAveragePool", "q,s,zx,s,zx", "mean", channels_last=0, **theirs),
        node("QLinearMul", "mean,s,zx,q,s,zx,s,zx", "gated", **theirs),
        node("QLinearConcat", "s,zx,gated,s,zx,q,s,zx", "both", axis=1, **theirs),
        node("QLinearAveragePool", "both,s,zx,s,zx", "half", kernel_shape=[2, 2], strides=[2, 2], **theirs),
        node("QLinearConv", "half,s,zx,w,sw,zw,s,zy", "y"),
    ]
    proto = model(nodes, {"x": [1, 2, 8, 10]}, **constants(np.int8))
    proto.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    (layer,), _ = read(proto)
    assert (layer.problem.c, layer.problem.dtype, [axis.size for axis in layer.problem.axes]) == (4, "int8", [1, 4, 5])
