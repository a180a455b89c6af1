"""What the backend absorbs into a convolution, and what it must not."""

import pytest
from torch_models import F, Net, block, image, nn, ready, torch

from backend_checks import assert_infers_alike, calls, steps  # isort: skip

import convtune.torch
from convtune.torch._compile import operators
from convtune.torch._compile.call import Call
from convtune.torch._compile.unfused import ACTIVATIONS


def net(body, dtype=torch.float64):
    more = {"c": nn.Conv2d(4, 4, 1), "wide": nn.Conv2d(8, 4, 1), "up": nn.ConvTranspose2d(4, 4, 2, 2)}
    more |= {"group": nn.GroupNorm(2, 4), "instance": nn.InstanceNorm2d(4, affine=True)}
    model = Net(body, gain=nn.Parameter(torch.randn(4, 1, 1)), **more)
    for norm in (model.group, model.instance):
        nn.init.normal_(norm.weight)
        nn.init.normal_(norm.bias)
    return ready(model, dtype)


def up(x, **how):
    return F.interpolate(x, **{"scale_factor": 2} | how)


def two_halves(m, x):
    parts = list(m.a(x).chunk(2, 1))
    parts.append(F.conv2d(parts[1], m.b.weight[:2, :2]) + parts[1])
    parts.append(F.conv2d(parts[2], m.c.weight[:2, :2]) + parts[0])
    return m.wide(torch.cat(parts, 1))


def cross_stage(branch, end=lambda y, _: y):
    def body(m, x):
        kept, used = F.conv2d(x, m.wide.weight.transpose(0, 1)).chunk(2, 1)
        return end(m.wide(torch.cat([kept, branch(m, used)], 1)), used)

    return body


def shared(first, then):
    """The convolution's output is returned too."""
    return lambda m, x: (y := first(m, x), then(m, y))


# The body, and the steps of its convolutions in their order.
ABSORBED = {
    "block": (block, ["scale+bias+relu", "scale+bias+residual+relu"]),
    "late residual": (lambda m, x: x + F.silu(m.na(m.b(x))), ["scale+bias+silu+residual"]),
    "layer scale": (lambda m, x: (m.a(x) * m.gain - 0.5) / 3 + x, ["scale+bias+residual"]),
    "two branches": (lambda m, x: (m.na(m.a(x)) + m.nb(m.b(x))).relu(), ["scale+bias", "scale+bias+residual+relu"]),
    "transposed": (lambda m, x: m.up(x).relu(), ["dgrad_bias+relu"]),
    "activation before": (shared(lambda m, x: m.a(x), lambda m, y: m.b(y.tanh())), ["bias", "pre:tanh"]),
    "gate": (lambda m, x: m.b((y := m.a(x)) * y.mean((2, 3), True).sigmoid()), ["bias", "pre:imageaffine"]),
    "upsampling": (lambda m, x: m.a(up(m.b(x))), ["", "pre:up2hw_bias"]),
    "upsampling what Inductor computes": (lambda m, x: m.a(up(m.b(x).cos())), ["", "pre:up2hw_bias"]),
    "upsampling a row": (
        lambda m, x: m.a(up(m.b(x), scale_factor=(1, 2), mode="nearest-exact")),
        ["", "pre:up2w_bias"],
    ),
    "group norm": (lambda m, x: m.a(F.silu(m.group(m.c(x)))), ["bias+imagestats", "pre:imageaffine+silu_bias"]),
    "instance norm": (
        lambda m, x: m.a(up(m.instance(m.b(x)).relu())),
        ["imagestats", "pre:imageaffine+relu+up2hw_bias"],
    ),
    "cat": (
        lambda m, x: m.wide(torch.cat([y := m.a(x), m.b(F.max_pool2d(y, 3, 1, 1))], 1)),
        ["bias_yof8", "yof8", "bias"],
    ),
    "cat with something else": (lambda m, x: m.wide(torch.cat([x.cos(), m.b(x)], 1)), ["yof8", "bias"]),
    "cat of pieces in another order": (
        lambda m, x: m.wide(torch.cat([*m.b(x).chunk(2, 1)[::-1], m.c(x)], 1)),
        ["", "bias_yof8", "bias"],
    ),
    "chunk": (two_halves, ["bias_yof8", "residual_xof8_yof8_residualof8", "residual_xof8_yof8_residualof8", "bias"]),
}

LEFT = {
    "a value that is needed": (shared(lambda m, x: m.a(x), lambda m, y: y.relu()), ["bias"]),
    "half of a silu that is needed": (lambda m, x: ((y := m.b(x)) * (s := y.sigmoid()), s), [""]),
    "a broadcast residual": (lambda m, x: m.b(x) + x[:1], [""]),
    "a weighted residual": (lambda m, x: torch.add(m.b(x), x, alpha=2), [""]),
    "its own double": (lambda m, x: (y := m.b(x)) + y, [""]),
    "a sum with its own activation": (lambda m, x: (y := m.a(x)) + y.relu(), ["bias"]),
    "a difference from it": (lambda m, x: m.gain - m.b(x), [""]),
    "a scale along rows": (lambda m, x: m.b(x) * x[0, 0, 0], [""]),
    "a scale after the activation": (lambda m, x: m.b(x).relu() * m.gain, ["relu"]),
    "another clamp": (lambda m, x: F.hardtanh(m.b(x), 0.1, 6), [""]),
    "a rounding": (lambda m, x: m.b(x).long().double().relu(), [""]),
    "another padding": (lambda m, x: m.a(F.pad(F.pad(m.b(x), (1, 0), value=1), (-1, 1))), ["", "bias"]),
    "another upsampling": (
        lambda m, x: (m.a(up(y := m.b(x), scale_factor=3)), m.c(up(y, scale_factor=2.3))),
        ["", "bias", "bias"],
    ),
    "another gather": (lambda m, x: m.a(m.b(x)[:, :, (i := torch.arange(10) % 5)[:, None], i]), ["", "bias"]),
    "statistics of rows": (lambda m, x: F.layer_norm(m.b(x), [5]), [""]),
    "what Inductor computes anyway": (lambda m, x: m.a((m.b(x).cos() * x).relu()), ["", "bias"]),
    "an upsampling that cannot be folded": (lambda m, x: F.conv2d(up(x.cos()), m.a.weight, stride=2), [""]),
    "a cat that need not be stored": (lambda m, x: torch.cat([m.b(x), x], 1).cos(), [""]),
    "a cat of one output twice": (lambda m, x: m.wide(torch.cat([y := m.b(x), y], 1)), ["", "bias"]),
    "a cat of rows": (lambda m, x: torch.cat([m.b(x), m.c(x)], 2), ["", "bias"]),
    "a cat whose part is returned": (shared(lambda m, x: m.b(x), lambda m, y: torch.cat([y, m.c(y)], 1)), ["", "bias"]),
}


@pytest.mark.parametrize("name", ABSORBED | LEFT)
def test_the_result_is_pytorchs(compile_graphs, name):
    body, expected = (ABSORBED | LEFT)[name]
    model = net(body)
    assert_infers_alike(compile_graphs(model), model, image())
    assert steps() == expected
    assert calls() == {"heuristic": 2 * len(expected)}
    left = {str(node.target).removeprefix("aten.").partition(".")[0] for node in compile_graphs.graphs[0].nodes}
    replaced = {"var_mean", "cat", "relu", "exp", "tanh", "_unsafe_index"} if name in ABSORBED else set()
    assert left.isdisjoint({"convolution", *replaced})


def everything(m, x):
    y = m.a(up(F.silu(m.group(F.conv2d(x, m.a.weight, m.c.bias, stride=2)))))
    y = m.c(F.pad(m.instance(y), (2, 0, 1, 0)))
    return two_halves(m, F.leaky_relu(y, 0.25))


EVERYTHING = ["bias+imagestats", "pre:imageaffine+silu+up2hw_bias+imagestats", "pre:imageaffine_bias+leakyrelu0.25"]


@pytest.mark.parametrize(("freezing", "dynamic"), [(False, True), (True, False)])
def test_dynamic_shapes_and_freezing_hide_nothing(compile_graphs, freezing, dynamic):
    model = net(everything)
    compiled = compile_graphs(model, dynamic=dynamic)
    with torch._inductor.config.patch(freezing=freezing):
        for shape in [(2, 4, 7, 9), (3, 4, 10, 11)][: 1 + dynamic]:
            assert_infers_alike(compiled, model, image(*shape))
    assert len(compile_graphs.graphs) == 1
    assert steps() == EVERYTHING + ABSORBED["chunk"][1]


def test_a_call_without_a_plan_runs_its_steps_on_pytorch_and_is_counted(compile_graphs, monkeypatch):
    monkeypatch.setattr("convtune.torch._compile.plans.plan_for", lambda *_: None)
    model = net(everything)
    assert_infers_alike(compile_graphs(model), model, image(2, 4, 7, 9))
    assert calls() == {"pytorch": 14} and convtune.torch.explain().fallbacks == 14


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float16, 0.02)])
def test_every_activation(compile_graphs, dtype, tolerance):
    forms = ACTIVATIONS | {"leakyrelu0.2": nn.LeakyReLU(0.2), "silu ": lambda x: x.sigmoid() * x}
    convs = nn.ModuleList(nn.Conv1d(2, 2, 1, bias=False) for _ in forms).to(dtype)

    def model(x):
        return [form(conv(x)) for conv, form in zip(convs, forms.values(), strict=True)]

    assert_infers_alike(compile_graphs(model), model, 9 * image(2, 2, 9, dtype=dtype), rtol=tolerance, atol=tolerance)
    assert steps() == [name.strip() for name in forms]


def test_causal_padding_in_3d_with_a_bias(compile_graphs):
    first, second = (nn.Conv3d(2, 2, 3, padding=(0, 0, 1)).double() for _ in range(2))

    def model(x):
        return second(F.pad(F.normalize(first(F.pad(x, (0, 0, 1, 1, 2, 0))), dim=1), (0, 0, 1, 1, 2, 0)))

    assert_infers_alike(compile_graphs(model), model, image(1, 2, 3, 3, 3))
    assert [x.problem.partition("_pad")[2] for x in convtune.torch.explain().convolutions] == [
        "2x1x1_padend0x1x1_fp64_nhwc_bias",
        "2x1x1_padend0x1x1_fp64_nhwc_bias",
    ]


@pytest.mark.parametrize(
    ("body", "copies"),
    [
        (cross_stage(lambda m, x: m.c(m.b(x) + x)), False),
        (cross_stage(lambda m, x: m.c(m.b(x)), torch.add), True),
        (cross_stage(lambda m, x: m.b(x).relu()), True),
        (cross_stage(lambda m, x: (m.c(m.b(x)) + x).relu()), True),
    ],
)
def test_a_cat_takes_over_the_tensor_with_its_other_part_unless_that_is_still_needed(compile_graphs, body, copies):
    model = net(body)
    assert_infers_alike(compile_graphs(model), model, image())
    assert any("slice_scatter" in str(node.target) for node in compile_graphs.graphs[0].nodes) == copies


def test_a_slice_that_would_be_under_aligned_is_copied_by_inductor(compile_graphs):
    model = net(two_halves, torch.float32)
    assert_infers_alike(compile_graphs(model), model, image(dtype=torch.float32))
    assert steps() == ["bias_yof8", "residual_yof8", "residual_xof8_residualof8", "bias"]


def test_each_call_starts_where_the_writer_of_its_input_ended(compile_graphs):
    model = net(lambda m, x: m.a(m.b(two_halves(m, m.b(x).cos())).tanh()))
    assert_infers_alike(compile_graphs(model), model, image())
    texts = [node.kwargs.get("call") or node.args[2] for node in compile_graphs.graphs[0].nodes if is_ours(node)]
    # Inductor's cosine goes forwards, so the second call starts at the end again.
    assert [Call.of(text).backwards for text in texts] == [True, True, False, True, False, True, False]


def is_ours(node):
    return node.target is operators.run or "call" in node.kwargs
