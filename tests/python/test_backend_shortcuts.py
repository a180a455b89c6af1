"""Sums of two 1x1 convolutions, which the backend joins into one under freezing."""

import pytest
from torch_models import F, Net, image, nn, ready, torch

from backend_checks import assert_infers_alike, steps  # isort: skip


def net(body):
    layers = {"a": nn.Conv2d(4, 8, 3, padding=1), "b": nn.Conv2d(4, 8, 1, bias=False), "c": nn.Conv2d(4, 8, 1)}
    layers |= {"down": nn.Conv2d(4, 8, 1, (2, 3)), "a_down": nn.Conv2d(4, 4, 3, (2, 3), 1)}
    layers |= {"bare": nn.Conv2d(4, 8, 1, bias=False), "grouped": nn.Conv2d(4, 8, 1, groups=2)}
    return ready(Net(body, **layers, slim=nn.Conv2d(4, 4, 1), na=nn.BatchNorm2d(8), nb=nn.BatchNorm2d(8)))


def projection(m, x):
    return (m.nb(m.b(m.a_down(x).relu())) + m.na(m.down(x))).relu()


JOINED = ["bias+relu_yof8", "bias+relu"]
CASES = {
    "a strided projection": (projection, JOINED),
    "one bias": (lambda m, x: m.b(x) + m.c(x.cos()), ["bias"]),
    "no bias": (lambda m, x: m.b(x) + m.bare(x.cos()), [""]),
    "a wider filter": (lambda m, x: m.a(x) + m.b(x), ["bias", "residual"]),
    "a copy as large as the residual": (lambda m, x: m.slim(x) + m.slim(x.cos()), ["bias", "bias+residual"]),
    "groups": (lambda m, x: m.grouped(x) + m.b(x), ["bias", "residual"]),
    "a term that is needed too": (lambda m, x: ((y := m.c(x)) + m.b(x), y), ["bias", "residual"]),
    "a term that is broadcast": (lambda m, x: m.c(x) + m.b(x[:, :, :1]), ["bias", ""]),
    "a factor": (lambda m, x: torch.add(m.c(x), m.b(x), alpha=2), ["bias", ""]),
    "a filter that is computed": (lambda m, x: m.c(x) + F.conv2d(x, m.b.weight * x.sum()), ["bias", "residual"]),
}


@pytest.fixture
def frozen():
    with torch._inductor.config.patch(freezing=True):
        yield


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_pytorchs(compile_graphs, frozen, name):
    body, expected = CASES[name]
    model = net(body)
    assert_infers_alike(compile_graphs(model), model, image(2, 4, 7, 8), check_stride=True)
    assert steps() == expected


@pytest.mark.parametrize("dynamic", [False, True])
def test_through_inductor(compile_fully, frozen, dynamic):
    model = net(projection)
    compiled = compile_fully(model, dynamic=dynamic)
    for shape in [(2, 4, 7, 9), (3, 4, 10, 11)][: 1 + dynamic]:
        assert_infers_alike(compiled, model, image(*shape), check_stride=True)
    assert steps()[:2] == JOINED
