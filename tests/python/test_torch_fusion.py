"""What is fused, and above all what must not be."""

import random

import pytest
from torch_models import F, Net, assert_same, block, epilogues, image, nn, ready, torch


def shortcut(m, x):
    y = m.na(m.a(x))
    y += m.branch(x)
    return m.relu(y)


def written_input(m, x):
    y = m.a(x)
    x.relu_()
    return y + x


def written_residual(m, x):
    x += m.a(x)
    return x.relu()


def second_name(m, x):
    y = z = m.relu(m.a(x))
    y *= 2
    return z


def statement(m, x):
    y = m.a(x)
    y.relu_()
    return y


def used_twice(m, x):
    y = m.na(m.a(x))
    return y.relu() * y


def doubled(m, x):
    y = m.a(x)
    return y + y


def edits_weights(m, x):
    m.a.weight.data.mul_(0.5)
    return m.na(m.a(x))


def assigns_data(m, x):
    y = m.a(x).relu()
    y.data = y * 2
    return y


def sees_proxies(m, x):
    return m.a(x).relu() * (2 if isinstance(x, torch.Tensor) else 3)


def branches(m, x):
    return m.inner(x) if x.sum() > 0 else m.a(x).relu()


def changes_modes(m, x):
    with torch.enable_grad():
        return m.a(x).relu().detach()


CASES = {
    "block": (block, ["bias+relu", "bias+residual+relu"]),
    "shortcut": (shortcut, ["bias+residual+relu", "bias"]),
    "two branches": (lambda m, x: F.silu(m.na(m.a(x)) + m.nb(m.b(x))), ["bias", "bias+residual+silu"]),
    "residual first": (lambda m, x: F.relu6(x + m.b(x), inplace=True), ["residual+relu6"]),
    "pooled residual": (lambda m, x: torch.add(m.a(x), m.pool(x)), ["bias+residual"]),
    "idle steps": (lambda m, x: F.gelu(m.drop(m.nb(m.drop(m.b(x))))), ["bias+gelu"]),
    "shared": (lambda m, x: m.nb(m.a(m.na(m.a(x)).relu())), ["bias+relu", "bias"]),
    "broadcast": (lambda m, x: (x.mean((2, 3), True) + m.a(x)).relu(), ["bias"]),
    "wider residual": (lambda m, x: (x[None] + m.a(x)).relu(), ["bias"]),
    "number": (lambda m, x: (x.size(1) + m.a(x)).relu(), ["bias"]),
    "alpha": (lambda m, x: torch.add(x, m.a(x), alpha=2), ["bias"]),
    "tanh gelu": (lambda m, x: F.gelu(m.a(x), approximate="tanh") + m.gelu(m.b(x)), ["bias", ""]),
    "other bounds": (lambda m, x: m.clip(m.a(x)), ["bias"]),
    "norm after relu": (lambda m, x: m.na(m.a(x).relu()), ["bias+relu"]),
    "batch statistics": (lambda m, x: m.live(m.a(x)).relu(), ["bias"]),
    "several outputs": (lambda m, x: {"y": [m.a(x).relu()[:, 1 : x.size(1)]], "x": (x,)}, ["bias+relu"]),
    "written input": (written_input, ["bias"]),
    "written residual": (written_residual, ["bias"]),
    "second name": (second_name, ["bias+relu"]),
    "statement": (statement, ["bias"]),
    "used twice": (used_twice, ["bias"]),
    "doubled": (doubled, ["bias"]),
    "edits weights": (edits_weights, ["bias"]),
    "assigns data": (assigns_data, ["bias"]),
    "sees proxies": (sees_proxies, ["bias"]),
    "changes modes": (changes_modes, None),
}


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_pytorchs(optimize, runs, name):
    body, expected = CASES[name]
    others = {"pool": nn.AvgPool2d(3, 1, 1), "drop": nn.Dropout(), "gelu": nn.GELU("tanh"), "clip": nn.Hardtanh()}
    others["branch"] = nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4))
    model, x = ready(Net(body, live=nn.BatchNorm2d(4, track_running_stats=False), **others)), image()
    fast = optimize(model, x)
    assert epilogues(fast) == (expected or ["bias", "wgrad"])
    assert_same(fast, model, x)
    assert set(runs) <= {layer.problem for layer in fast.convtune_layers} and runs
    assert_same(fast, model, image(3, 4, 4, 6).contiguous(memory_format=torch.channels_last))


def test_a_residual_of_another_kind_is_added_by_pytorch(optimize):
    for body in (lambda m, x, r: (r + m.na(m.a(x))).relu(), lambda m, x, r: m.na(m.a(x)).add_(r).relu()):
        model, x = ready(Net(body), torch.float32), image(dtype=torch.float32)
        fast = optimize(model, (x, x))
        assert epilogues(fast) == ["bias+residual+relu"]
        for residual in (x, x.double(), x[:1], x.int(), x.contiguous(memory_format=torch.channels_last)):
            assert_same(fast, model, x, residual, rtol=1e-5, atol=1e-5)


def test_an_untraceable_model_is_swapped_and_its_parts_are_fused(optimize, capsys):
    model, x = ready(Net(branches, inner=Net(block))), image().abs()
    fast = optimize(model, x, verbose=True)
    assert "Nothing is fused in the forward of Net: symbolically traced" in capsys.readouterr().out
    assert epilogues(fast) == ["bias+relu", "bias+residual+relu"]
    assert_same(fast, model, x)
    assert_same(fast, model, -x)


def test_what_a_forward_does_besides_still_happens(optimize):
    kept = []

    def remembers(m, x):
        m.calls += 1
        return m.a(x).relu()

    def leaks(m, x):
        kept.append(m.a(x).relu())
        return kept[-1]

    x = image()
    with torch.no_grad():
        fast = optimize(ready(Net(remembers, calls=0)), x)
        fast(x)
        assert fast.calls == 1
        fast = optimize(ready(Net(leaks)), x)
        assert fast(x) is kept[-1]
        for noise in (random.random, lambda: torch.rand(1)):
            fast = optimize(ready(Net(lambda m, x, noise=noise: m.a(x).relu() + noise())), x)
            assert not torch.equal(fast(x), fast(x))


@pytest.mark.parametrize("name", ["", "a", "na", "relu", "inner", "inner.1"])
@pytest.mark.parametrize("early", [True, False])
def test_hooks_run(optimize, name, early):
    inner = nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4))
    model, x = ready(Net(lambda m, x: m.relu(m.inner(m.relu(m.na(m.a(x)))) + x), inner=inner)), image()
    fast = None if early else optimize(model, x)
    for module in filter(None, [model, fast]):
        module.get_submodule(name).register_forward_hook(lambda _, __, y: y - 1)
        module.get_submodule(name).register_forward_pre_hook(lambda _, args: args[0] * 2)
    assert_same(fast or optimize(model, x), model, x)


def train_a_step(m):
    m.train()(torch.arange(200.0).double().view(2, 4, 5, 5).sin()).sum().backward()
    torch.optim.SGD(m.parameters(), 0.01).step()
    m.eval()


def fused_step(m):
    for parameter in m.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.AdamW(m.parameters(), 0.1, fused=True).step()


def edit_data(m):
    m.na.running_var.data.mul_(3)
    m.eval()


CHANGES = {
    "train": lambda m: m.train(),
    "train one norm": lambda m: m.na.train(),
    "a step": train_a_step,
    "a fused step": fused_step,
    "stride": lambda m: vars(m.a).update(stride=1, padding=2, dilation=2),
    "load": lambda m: m.load_state_dict({name: value * 2 for name, value in m.state_dict().items()}),
    "assign": lambda m: m.load_state_dict({name: value * 2 for name, value in m.state_dict().items()}, assign=True),
    "write": lambda m: nn.init.constant_(m.na.weight, 3),
    "data": edit_data,
    "eps": lambda m: setattr(m.na, "eps", 2.0),
    "replace": lambda m: setattr(m, "na", nn.Identity()),
    "flag": lambda m: setattr(m, "scale", 3),
    "parametrize": lambda m: nn.utils.parametrize.register_parametrization(m.a, "weight", nn.Tanh()),
    "format": lambda m: m.to(memory_format=torch.channels_last),
}


# torch.compile does not notice a parameter's new strides, so its output keeps the old format.
@pytest.mark.parametrize(
    ("name", "compiled"), [(n, c) for n in CHANGES for c in (False, True) if (n, c) != ("format", True)]
)
def test_a_change_after_optimizing_is_followed(optimize, name, compiled):
    model, x = ready(Net(lambda m, x: block(m, x) * m.scale, scale=2)), image()
    fast = optimize(model, x)
    run = torch.compile(fast, backend="aot_eager", fullgraph=True) if compiled else fast
    assert_same(run, model, x)
    for module in (fast, model):
        CHANGES[name](module)
    assert_same(run, model, x)


def test_a_fold_that_overflows_fp16_is_not_used(optimize):
    model, x = nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4)).half().eval(), image(dtype=torch.float16) / 1000
    nn.init.constant_(model[0].weight, 500)
    nn.init.zeros_(model[1].running_var)
    assert_same(optimize(model, x), model, x, rtol=0.01, atol=1)


def test_gradients_in_eval_mode_reach_the_norms(optimize):
    model, x = ready(Net(block)), image()
    found = [torch.autograd.grad(m(x).sum(), list(m.parameters())) for m in (optimize(model, x), model)]
    torch.testing.assert_close(*found)
