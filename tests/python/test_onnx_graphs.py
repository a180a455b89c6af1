"""Sizes and counts: symbols, sizes that the graph computes, subgraphs and functions."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import FLOAT, OPSETS, graph, model, node, read, single, widths

from convtune.onnx.problems import InputError

W = (2, 2, 3)
X = {"x": [1, 2, 9]}


def test_symbols_are_fixed_by_name_or_by_shape():
    proto = single("Conv", ["batch", 2, "time"], W)
    with pytest.raises(InputError, match="give its sizes with --dim time=N"):
        read(proto)
    (layer,), notes = read(proto, dims={"time": 7})
    assert (layer.problem.n, layer.problem.axes[2].size) == (1, 7)
    assert "took 1 for the batch (batch)" in notes
    for options in [{"batch": 5, "dims": {"time": 7}}, {"shapes": {"x": (5, None, 7)}}]:
        (layer,), notes = read(proto, **options)
        assert (layer.problem.n, layer.problem.axes[2].size, notes) == (5, 7, "")


def test_batch_also_sets_one_that_is_nameless_or_fixed():
    for batch in [None, -1, 1]:
        assert read(single("Conv", [batch, 2, 9], W), batch=4)[0][0].problem.n == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dims": {"tim": 7}}, "no such symbolic size; it has time"),
        ({"shapes": {"z": (7,)}}, "no such tensor; it has x, y"),
        ({"shapes": {"x": (7,)}}, "has 3 dimensions, not 1"),
        ({"shapes": {"y": (1, 3, 7)}}, r"contradicts the model's 1x2x\?"),
    ],
)
def test_a_flag_that_does_not_fit_the_model_is_an_error(options, cause):
    with pytest.raises(InputError, match=cause):
        read(single("Conv", [1, 2, "time"], W), **options)


def test_sizes_that_the_graph_computes_are_followed():
    nodes = [
        node("Shape", "x", "width", start=2),
        node("Mod", "width,four", "extra"),
        node("Concat", "zeros,extra", "pads", axis=0),
        node("Pad", "x,pads", "padded"),
        node("Conv", "padded,w", "y"),
    ]
    assert widths(model(nodes, {"x": [1, 2, "time"]}, w=W, four=[4], zeros=[0] * 5), dims={"time": 11}) == {14: 1}


def test_a_transposed_convolution_that_is_cropped_gives_the_next_its_size():
    nodes = [node("ConvTranspose", "x,w", "t", output_shape=[7]), node("Conv", "t,w", "y")]
    assert [layer.problem.axes[2].size for layer in read(model(nodes, X, w=W))[0]] == [7, 7]


def test_a_size_that_depends_on_the_data_is_asked_for_where_it_arises():
    nodes = [
        node("Conv", "x,w", "first"),
        node("NonZero", "x", "places"),
        node("Shape", "places", "found", start=1),
        node("Concat", "two,found", "shape", axis=0),
        node("Expand", "one,shape", "grown"),
        node("Conv", "grown,w", "y"),
    ]
    proto = model(nodes, X, w=W, two=[1, 2], one=(1,))
    with pytest.raises(InputError, match=r"--shape 'places=3x\?'.*--skip-unknown"):
        read(proto)
    assert widths(proto, shapes={"places": (3, 20)}) == {9: 1, 20: 1}
    assert "skipped, for sizes that are unknown (once, at y)" in read(proto, skip_unknown=True)[1]


def test_declared_shapes_serve_after_a_custom_operator_until_an_input_is_changed():
    proto = model([node("Magic", "x", "t", domain="custom"), node("Conv", "t,w", "y")], X, w=W)
    proto.graph.value_info.append(helper.make_tensor_value_info("t", FLOAT, [1, 2, 18]))
    assert widths(proto) == {18: 1}
    with pytest.raises(InputError, match="needs the shape of t"):
        read(proto, shapes={"x": (1, 2, 50)})


def test_repeats_merge_and_what_cannot_run_is_counted():
    kinds = ["Conv", "DeformConv", "DeformConv", "Conv"]
    nodes = [node(kind, "x,w", f"y{i}") for i, kind in enumerate(kinds)]
    (layer,), notes = read(model([*nodes, node("FusedConv", "x,w", "z", domain="custom")], X, w=W))
    assert (layer.name, layer.count) == ("y0", 2)
    assert notes.splitlines() == [
        "skipped, for the operator DeformConv (2 times, first at y1)",
        "skipped, for the operator custom.FusedConv (once, at z)",
    ]


def test_an_if_counts_the_branch_that_it_takes_or_else_both():
    yes = graph([node("Conv", "x,w", "a")])
    no = graph([node("Concat", "x,x", "long", axis=2), node("Conv", "long,w", "b")])
    choice = node("If", "flag", "y", then_branch=yes, else_branch=no)
    assert widths(model([choice, node("Conv", "y,w", "z")], X, w=W, flag=False)) == {18: 1, 16: 1}
    proto = model([node("Cast", "level", "flag", to=TensorProto.BOOL), choice], {**X, "level": []}, w=W)
    assert widths(proto) == {9: 1, 18: 1}
    assert "counted both branches" in read(proto)[1]


@pytest.mark.parametrize(
    ("inputs", "pads", "counts", "note"),
    [
        ("trips,,x", [1, 1], {9: 5}, ""),
        ("trips,yes,x", [1, 1], {9: 5}, ""),
        (",yes,x", [1, 1], {9: 1}, "counted one trip"),
        ("trips,,x", [0, 0], {9: 5}, "took the first trip's shapes"),
    ],
)
def test_a_loop_counts_its_trips(inputs, pads, counts, note):
    steps = [node("Identity", "on", "still"), node("Conv", "state,w", "next", pads=pads)]
    body = graph(steps, dict.fromkeys(["trip", "on", "state"]), "still,next")
    proto = model([node("Loop", inputs, "y", body=body)], X, w=W, trips=5, yes=True)
    assert widths(proto) == counts
    notes = read(proto)[1]
    assert note in notes if note else not notes


def test_a_scan_counts_its_steps_and_stacks_their_outputs():
    body = graph([node("Conv", "frame,w", "out")], {"frame": None})
    scan = node("Scan", "x", "y", body=body, num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1])
    layers, _ = read(model([scan, node("Conv", "y,v", "z")], {"x": [1, 6, 2, 9]}, w=W, v=(2, 2, 1, 1)))
    assert [(layer.count, [axis.size for axis in layer.problem.axes]) for layer in layers] == [
        (1, [1, 7, 6]),
        (6, [1, 1, 9]),
    ]


def test_functions_are_inlined_with_their_attributes_whatever_their_opset():
    convolution = node("Conv", "a,b", "c")
    convolution.attribute.append(helper.make_attribute_ref("strides", helper.AttributeProto.INTS))
    convolution.attribute[0].ref_attr_name = "step"
    older = [helper.make_opsetid("", 17)]
    inner = helper.make_function("custom", "Inner", ["a", "b"], ["c"], [convolution], older, ["step"])
    calls = [node("Inner", "a,b", "t", domain="custom", step=[2]), node("Inner", "t,b", "c", domain="custom", step=[1])]
    outer = helper.make_function("custom", "Outer", ["a", "b"], ["c"], calls, OPSETS)
    nodes = [node("Outer", "x,w", name, domain="custom") for name in "yz"]
    assert widths(model(nodes, X, functions=[inner, outer], w=W)) == {9: 2, 4: 2}


def test_a_random_tensor_is_not_taken_for_a_constant():
    nodes = [
        node("RandomUniformLike", "half", "chance"),
        node("Less", "chance,half", "flag"),
        node("If", "flag", "y", **{f"{side}_branch": graph([node("Conv", "x,w", side)]) for side in ("then", "else")}),
    ]
    assert widths(model(nodes, X, w=W, half=np.float32(0.5))) == {9: 2}
