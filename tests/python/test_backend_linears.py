"""Linear layers over the last axis of an image, which the backend takes for 1x1 convolutions."""

import pytest
from torch_models import F, Net, image, nn, ready, torch

from backend_checks import assert_infers_alike, assert_trains_alike, steps  # isort: skip

import convtune.torch


def net(body):
    layers = {"wide": nn.Linear(4, 8), "narrow": nn.Linear(8, 4), "plain": nn.Linear(4, 4, bias=False)}
    return ready(Net(body, gain=nn.Parameter(torch.randn(4)), norm=nn.LayerNorm(4), **layers))


def mixer(m, x):
    y = m.narrow(F.dropout(F.gelu(m.wide(m.norm(m.a(x).permute(0, 2, 3, 1)))), training=False))
    return y.permute(0, 3, 1, 2) * m.gain.reshape(1, -1, 1, 1) + x


MIXER = ["bias", "bias+gelu", "scale+bias+residual"]
# The body, the steps of its convolutions, and the products that cuBLAS keeps. Every axis has the same size.
CASES = {
    "between convolutions": (mixer, MIXER, 0),
    "with channels last throughout": (
        lambda m, x: x + m.gain * m.narrow(m.wide(x).relu()),
        ["bias+relu", "scale+bias+residual"],
        0,
    ),
    "in 3-D, without a bias": (lambda m, x: m.plain(x[:, None].repeat(1, 2, 1, 1, 1)).tanh(), ["tanh"], 0),
    "a matrix of any strides": (lambda m, x: (x @ m.narrow.weight).relu(), ["relu"], 0),
    "a value for each column is no bias": (lambda m, x: m.plain(x).relu() + m.gain[:, None], ["relu"], 0),
    "another permutation": (lambda m, x: m.plain(x).relu().permute(0, 3, 2, 1) + x, ["relu"], 0),
    "broadcast to a higher rank": (lambda m, x: m.plain(x).relu() * x[:, None], ["relu"], 0),
    "both a result and its copy": (lambda m, x: (y := m.plain(x).relu(), y.clone(), y.cos()), ["relu"], 0),
    "nothing to absorb": (lambda m, x: m.narrow(m.wide(x).cos()).softmax(-1), [], 2),
    "one that is given back reads one that is taken": (lambda m, x: m.narrow(m.wide(x).relu()), ["bias+relu"], 1),
    "sums that are needed too": (lambda m, x: (y := m.plain(x), y.relu()), [], 1),
    "tokens": (lambda m, x: m.wide(x.flatten(1, 2)).relu(), [], 1),
    "rows that are no pixels": (lambda m, x: m.narrow(x.reshape(-1, 8)).reshape(4, 2, 4, 4).relu(), [], 1),
}


def products(graph):
    return sum(node.target in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default) for node in graph.nodes)


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_pytorchs(compile_graphs, name):
    body, expected, kept = CASES[name]
    model = net(body)
    assert_infers_alike(compile_graphs(model), model, image(4, 4, 4, 4), check_stride=True)
    assert (steps(), products(compile_graphs.graphs[0])) == (expected, kept)


@pytest.mark.parametrize(("freezing", "dynamic"), [(False, True), (True, False)])
def test_through_inductor_beside_one_that_is_given_back(compile_fully, freezing, dynamic):
    model = net(lambda m, x: m.wide(mixer(m, x).permute(0, 2, 3, 1)).cos())
    compiled = compile_fully(model, dynamic=dynamic)
    with torch._inductor.config.patch(freezing=freezing):
        for shape in [(2, 4, 7, 9), (3, 4, 10, 11)][: 1 + dynamic]:
            assert_infers_alike(compiled, model, image(*shape), check_stride=True)
    assert steps() == MIXER


def test_in_training(compile_graphs):
    assert_trains_alike(compile_graphs, net(mixer).train(), image(2, 4, 5, 6))


def test_one_that_is_given_back_reads_its_matrix_in_place(compile_graphs):
    model = net(lambda m, x: x @ m.narrow.weight)
    assert_infers_alike(compile_graphs(model), model, image(4, 4, 4, 4))
    assert not compile_graphs.graphs[0].find_nodes(op="call_function", target=torch.ops.aten.clone.default)


def test_one_that_is_given_back_keeps_its_strides_at_a_batch_of_one(compile_graphs):
    model = net(lambda m, x: torch.view_as_complex(m.wide(x.permute(0, 2, 3, 1)).unflatten(-1, (4, 2))))
    assert_infers_alike(compile_graphs(model), model, image(1, 4, 5, 6), check_stride=True)


def test_one_without_a_plan_goes_back_to_cublas(compile_graphs, monkeypatch):
    monkeypatch.setattr("convtune.torch._compile.choice._plan", lambda *_: "there is no plan")
    model = net(mixer)
    assert_infers_alike(compile_graphs(model), model, image())
    assert [x.provider for x in convtune.torch.explain().convolutions] == [None] * 3
    assert products(compile_graphs.graphs[0]) == 2
