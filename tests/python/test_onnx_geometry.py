"""A problem must compute what its node does."""

import itertools
import random

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx_models import model, node, read, single

from convtune.onnx.problems import Axis, InputError


def problem_of(proto):
    (layer,), _ = read(proto)
    return layer.problem


def run_problem(problem, given, w):
    """The problem's own definition, tap by tap."""
    axes = problem.axes
    outputs = [(axis.size + axis.pad + axis.pad_end - axis.reach) // axis.stride + 1 for axis in axes]
    groups, n = problem.groups, problem.n
    x_shape = (n, groups, problem.c // groups, *(axis.size for axis in axes))
    y_shape = (n, groups, problem.k // groups, *outputs)
    forward = problem.direction == "fwd"
    x, y = (given.reshape(x_shape), np.zeros(y_shape)) if forward else (np.zeros(x_shape), given.reshape(y_shape))
    w = w.reshape(groups, y_shape[2], x_shape[2], *(axis.taps for axis in axes))
    for out, tap in itertools.product(np.ndindex(*outputs), np.ndindex(*w.shape[3:])):
        at = [o * axis.stride + t * axis.dilation - axis.pad for o, t, axis in zip(out, tap, axes, strict=True)]
        if not all(0 <= i < axis.size for i, axis in zip(at, axes, strict=True)):
            continue
        if forward:
            y[..., *out] += np.einsum("ngc,gkc->ngk", x[..., *at], w[..., *tap])
        else:
            x[..., *at] += np.einsum("ngk,gkc->ngc", y[..., *out], w[..., *tap])
    return (y if forward else x).ravel()


@pytest.mark.parametrize("seed", range(40))
def test_a_random_node_gives_what_onnxs_reference_does(seed):
    pick = random.Random(seed).randint
    rank, transposed = pick(1, 3), seed % 2
    groups = 1 if transposed else pick(1, 2)  # the reference fails on these groups in ConvTranspose

    def each(least, most, times=1):
        return [pick(least, most) for _ in range(rank * times)]

    taps, strides = each(1, 3), each(1, 3)
    attributes = {"strides": strides, "dilations": each(1, 2), "group": groups, "pads": each(0, 2, times=2)}
    if transposed:
        attributes["output_padding"] = [pick(0, stride - 1) for stride in strides]
    x_shape = (2, 2 * groups, *each(5, 6))
    w_shape = (2, 3, *taps) if transposed else (3 * groups, 2, *taps)
    x, w = (np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32) for shape in (x_shape, w_shape))
    proto = model([node("ConvTranspose" if transposed else "Conv", "x,w", "y", **attributes)], {"x": x_shape}, w=w)
    (expected,) = ReferenceEvaluator(proto).run(None, {"x": x})
    assert run_problem(problem_of(proto), x, w).tolist() == expected.ravel().tolist()


@pytest.mark.parametrize(
    ("kind", "attributes", "size", "pads"),
    [
        ("Conv", {"auto_pad": "SAME_UPPER"}, 8, (0, 1)),
        ("Conv", {"auto_pad": "SAME_LOWER"}, 8, (1, 0)),
        ("Conv", {"auto_pad": "SAME_UPPER", "dilations": [2]}, 8, (1, 2)),
        ("Conv", {"auto_pad": "VALID"}, 8, (0, 0)),
        ("ConvTranspose", {"auto_pad": "SAME_UPPER"}, 16, (0, 1)),
        ("ConvTranspose", {"auto_pad": "SAME_LOWER"}, 16, (1, 1)),
        ("ConvTranspose", {"pads": [1, 1], "output_padding": [1]}, 16, (1, 1)),
        ("ConvTranspose", {"output_shape": [14], "pads": [5, 5]}, 14, (2, 2)),
        ("ConvTranspose", {"output_shape": [1, 4, 18]}, 18, (0, 0)),
    ],
)
def test_padding_that_follows_from_other_attributes(kind, attributes, size, pads):
    d, h, w = problem_of(single(kind, [1, 4, 8], [4, 4, 3], strides=[2], **attributes)).axes
    assert (d, h, w.size, (w.pad, w.pad_end)) == (Axis(), Axis(), size, pads)


def test_a_transposed_convolution_exchanges_its_channels():
    problem = problem_of(single("ConvTranspose", [3, 4, 5, 5], [4, 3, 1, 1], TensorProto.FLOAT16, group=2))
    assert (problem.n, problem.c, problem.k, problem.groups) == (3, 6, 4, 2)
    assert (problem.dtype, problem.layout, problem.direction) == ("fp16", "nchw", "dgrad")


@pytest.mark.parametrize(
    ("proto", "cause"),
    [
        (single("Conv", [1, 4, 8], [4, 4, 3], pads=[-1, 0]), "skipped, for negative padding"),
        (single("ConvTranspose", [1, 4, 8], [4, 4, 3], output_shape=[11]), "skipped, for negative padding"),
        (single("Conv", [1, 1, 2, 2, 2, 2], [1] * 6), "skipped, for 4 spatial dimensions"),
        (single("Conv", [1, 4, 8], [4, 4, 3], TensorProto.INT8), "skipped, for the data type INT8"),
        (single("Conv", [1, 4, 8], [4, 3, 3]), "Conv y: its weights .* do not fit its input's 4 channels"),
        (single("Conv", [1, 4, 2], [4, 4, 3]), "its filter spans 3 positions"),
        (single("Conv", [1, 4, 8], [4, 4, 3], strides=[0]), "strides .* must be at least 1"),
        (single("Conv", [1, 4, 8], [4, 4, 3], pads=[1]), "pads has 1 values, not 2"),
        (single("Conv", [1, 4, 8], [4, 4, 3], auto_pad="SAME"), "auto_pad .SAME. is none of"),
        (single("Conv", [1, 4, 8], [4, 4, 3], kernel_shape=[5]), "kernel_shape .* is not that of its weights"),
    ],
)
def test_what_is_no_problem_is_named(proto, cause):
    with pytest.raises(InputError, match=cause):
        read(proto)
