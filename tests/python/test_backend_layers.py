"""The backend on plain convolutions: every kind, in inference and training, and every way to compile."""

import functools

import pytest
from torch_models import F, Net, block, image, nn, ready, torch

from backend_checks import assert_infers_alike, assert_trains_alike, calls, steps  # isort: skip

import convtune.torch

LAYERS = {
    "1-D": (lambda: nn.Conv1d(4, 6, 3, stride=2, padding=3, dilation=2), (2, 4, 10)),
    "2-D": (lambda: nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 0), groups=2, bias=False), (2, 4, 6, 5)),
    "3-D": (lambda: nn.Conv3d(2, 3, (2, 1, 3), stride=(1, 2, 1), padding=(1, 0, 1)), (1, 2, 3, 4, 3)),
    "transposed 1-D": (lambda: nn.ConvTranspose1d(4, 2, 4, stride=2, padding=1), (2, 4, 5)),
    "transposed 2-D": (lambda: nn.ConvTranspose2d(4, 6, 3, (2, 3), 1, (1, 2), groups=2, dilation=(1, 2)), (2, 4, 3, 2)),
    "transposed 3-D": (lambda: nn.ConvTranspose3d(2, 2, 2, stride=2), (1, 2, 2, 1, 2)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_and_its_gradients_match_pytorch(compile_graphs, name):
    make, shape = LAYERS[name]
    assert_trains_alike(compile_graphs, make().double(), image(*shape), image(*shape))
    assert calls() == {"heuristic": 6}
    assert not any("convolution" in str(node.target) for graph in compile_graphs.graphs for node in graph.nodes)


def test_a_block_trains_at_any_size_on_one_graph(compile_graphs):
    model = nn.Sequential(nn.Conv2d(4, 4, 3, 2), Net(block)).double()
    model[1].a.weight.requires_grad_(False)
    batches = image(2, 4, 7, 9), image(3, 4, 10, 8)
    assert_trains_alike(functools.partial(compile_graphs, dynamic=True), model, *batches)
    assert len(compile_graphs.graphs) == 2
    assert steps() == ["bias", "bias+stats", "stats", "dgrad", "wgrad", "dgrad_residual", "dgrad", "wgrad"]


def test_a_gradient_that_is_left_keeps_its_operator(compile_graphs, monkeypatch):
    from convtune.torch._compile import choice

    plan = choice._plan
    monkeypatch.setattr(choice, "_plan", lambda x, *rest: "no" if x.call.pass_ == "wgrad" else plan(x, *rest))
    assert_trains_alike(compile_graphs, nn.Conv2d(4, 2, 3).double(), image())
    assert steps() == ["bias", "dgrad", None]
    [left] = compile_graphs.graphs[1].find_nodes(op="call_function", target=torch.ops.aten.convolution_backward.default)
    assert left.args[-1] == [False, True, True]


def test_methods_and_functions(compile_graphs):
    model, w = ready(Net(block)), image(3, 4, 2, 2)
    assert_infers_alike(compile_graphs(model.forward), model, image())
    assert_infers_alike(compile_graphs(F.conv2d), F.conv2d, image(), w)
    assert [layer.name for layer in convtune.torch.explain().convolutions] == ["a", "b", "convolution"]


def test_a_convolution_of_which_only_the_size_is_used(compile_graphs):
    model = ready(Net(lambda m, x: m.a(x)[..., : m.strided(x).shape[3]], strided=nn.Conv2d(4, 4, 1, 2)))
    assert_infers_alike(compile_graphs(model, dynamic=True), model, image(2, 4, 5, 7))
    assert calls() == {"heuristic": 2}


def test_autocast_gives_the_problems_its_type(compile_graphs):
    model, x = ready(Net(block), torch.float32), image(dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        assert_infers_alike(compile_graphs(model), model, x, rtol=0.03, atol=0.05)
        assert_trains_alike(compile_graphs, model.a, x, rtol=0.03, atol=0.1)
    assert all("_bf16_" in layer.problem for layer in convtune.torch.explain().convolutions)
    assert steps()[0] == "scale+bias+relu"


def test_weights_are_followed_unless_they_are_frozen(compile_graphs):
    model, x = ready(Net(block)), image()
    compiled = compile_graphs(model)
    for _ in range(2):
        assert_infers_alike(compiled, ready(model), x)
    torch.compiler.reset()
    with torch._inductor.config.patch(freezing=True):
        assert_infers_alike(compile_graphs(model), model, x)
    assert steps() == ["bias+relu", "bias+residual+relu"]
    computed = [node.target for node in compile_graphs.graphs[1].nodes if node.op == "call_function"]
    assert {str(target) for target in computed} <= {
        "convtune.run.default",
        "<built-in function getitem>",
        "prims.inductor_force_stride_order.default",
    }


@pytest.mark.parametrize("force", [False, True])
def test_freezing_folds_no_norm_along_the_wrong_axis_of_a_transposed_filter(compile_graphs, force):
    model, met = ready(nn.Sequential(nn.ConvTranspose2d(4, 4, 2, 2), nn.BatchNorm2d(4))), []
    with torch._inductor.config.patch({"freezing": True, "cpp.weight_prepack": False}):
        compiled = compile_graphs(model, force=force, tune=True, joint_custom_post_pass=met.append)
        assert_infers_alike(compiled, model, image())
    assert steps() == ["dgrad_scale+bias" if force else None] and len(met) == 1


def test_what_depends_on_strides_sees_pytorchs(compile_graphs):
    def body(m, x):
        y = m.a(x)
        return y[1:].as_strided((3, 5), (7, 2), 11), m.b(y).relu().view(2, -1), m.b(x[..., :4]).view(torch.complex128)

    model = ready(Net(body))
    assert_infers_alike(compile_graphs(model), model, image())
    assert None not in steps()


@pytest.mark.parametrize(
    ("function", "dynamic", "why"),
    [
        (lambda x, w: F.conv2d(x.long(), w.long()), False, "takes no torch.int64"),
        (lambda x, w: F.conv2d(x[:0], w), False, "a size is 0"),
        (lambda x, w: F.conv_transpose2d(x, w, output_padding=1, dilation=2), False, "output padding"),
        (F.conv2d, True, "filter's shape or its geometry is dynamic"),
        (lambda x, w: torch.cond(x.sum() > 0, F.conv2d, F.conv2d, (x, w)), False, "in a branch"),
    ],
)
def test_what_convtune_cannot_take_is_left_with_a_reason(compile_graphs, function, dynamic, why):
    with torch.no_grad():
        inputs = image(), image(4, 4, 3, 2)
        torch.testing.assert_close(compile_graphs(function, dynamic=dynamic)(*inputs), function(*inputs))
    layer = convtune.torch.explain().convolutions[0]
    assert layer.provider is None and why in layer.note
