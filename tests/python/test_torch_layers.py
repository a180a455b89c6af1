"""Each kind of convolution through the operators, with its gradients."""

import functools

import pytest
from torch_models import Net, assert_same, block, image, nn, ready, torch


class Standardized(nn.Conv2d):
    def forward(self, x):
        return self._conv_forward(x, self.weight - self.weight.mean(), self.bias)


LAYERS = {
    "1-D": (lambda: nn.Conv1d(4, 6, 3, stride=2, padding=2, dilation=2, groups=2), 1),
    "2-D": (lambda: nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 0), bias=False), 2),
    "3-D": (lambda: nn.Conv3d(4, 6, (2, 1, 3), stride=(1, 2, 1), padding=(1, 0, 1), groups=2), 3),
    "depthwise": (lambda: nn.Conv2d(4, 8, 3, groups=4), 2),
    "same": (lambda: nn.Conv2d(4, 6, (4, 3), padding="same", dilation=(1, 2)), 2),
    "valid": (lambda: nn.Conv2d(4, 6, 3, padding="valid"), 2),
    "reflect": (lambda: nn.Conv2d(4, 6, 3, padding=(1, 2), padding_mode="reflect"), 2),
    "circular": (lambda: nn.Conv1d(4, 6, 4, padding="same", padding_mode="circular"), 1),
    "replicate": (lambda: nn.Conv3d(4, 2, 2, padding=1, padding_mode="replicate"), 3),
    "transposed 1-D": (lambda: nn.ConvTranspose1d(4, 6, 4, stride=3, padding=1, output_padding=2), 1),
    "transposed 2-D": (lambda: nn.ConvTranspose2d(4, 6, 3, 2, (1, 0), (0, 1), groups=2, dilation=(2, 1)), 2),
    "transposed 3-D": (lambda: nn.ConvTranspose3d(4, 2, 2, stride=2, bias=False), 3),
    "subclass": (lambda: Standardized(4, 6, 3), 2),
    "parametrized": (lambda: nn.utils.parametrizations.weight_norm(nn.ConvTranspose1d(4, 6, 3)), 1),
    "hooked": (lambda: nn.utils.weight_norm(nn.Conv1d(4, 6, 3)), 1),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm", "ignore:.*padding='same'")


def formats(rank):
    return [torch.contiguous_format, *{2: [torch.channels_last], 3: [torch.channels_last_3d]}.get(rank, [])]


def gradients(model, x, order=1):
    x = x.clone().requires_grad_()
    found = torch.autograd.grad(model(x).sin().sum(), [x, *model.parameters()], create_graph=order > 1)
    return found if order == 1 else torch.autograd.grad(sum(g.square().sum() for g in found), [x, *model.parameters()])


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_and_its_gradients_match_pytorch(optimize, runs, name):
    make, rank = LAYERS[name]
    model, x = make().double(), image(*(2, 4, 6, 5, 4)[: rank + 2])
    fast = optimize(model, x.requires_grad_())
    for layout in formats(rank):
        given = x.detach().contiguous(memory_format=layout)
        assert_same(fast, model, given)
        runs.clear()
        torch.testing.assert_close(gradients(fast, given), gradients(model, given))
        assert len(set(runs)) == 3
        torch.testing.assert_close(gradients(fast, given, 2), gradients(model, given, 2))
    # Another batch, none, an empty one, and strides that are no format's.
    for other in (torch.cat([x, x, x[:1]]), x[0], x[:0]):
        assert_same(fast, model, other.detach())
    wide = torch.cat([x, x], -1)
    torch.testing.assert_close(fast(wide[..., ::2]), model(wide[..., ::2]))


@pytest.mark.parametrize("name", list(LAYERS)[:12])
def test_a_norm_folds_into_each_kind(optimize, name):
    make, rank = LAYERS[name]
    conv, x = make(), image(*(2, 4, 6, 5, 4)[: rank + 2])
    norm = [nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d][rank - 1](conv.out_channels, eps=0.1, affine=rank != 3)
    model = ready(nn.Sequential(conv, norm, nn.GELU()))
    for force in (True, False):
        fast = optimize(model, x, force=force)
        assert [(layer.folds_norm, layer.provider is not None) for layer in fast.convtune_layers] == [(True, force)]
        for layout in formats(rank):
            assert_same(fast, model, x.contiguous(memory_format=layout))


@pytest.mark.parametrize("force", [False, True])
def test_a_fold_keeps_the_format_that_padding_gives(optimize, force):
    model = ready(nn.Sequential(nn.Conv2d(4, 6, 3, padding=1, padding_mode="circular"), nn.BatchNorm2d(6)))
    x = image().contiguous(memory_format=torch.channels_last)
    assert_same(optimize(model, x, force=force), model, x)


def test_channels_last_in_3d(optimize, runs):
    model = nn.Sequential(nn.Conv3d(4, 6, (2, 1, 3), padding=1), nn.ConvTranspose3d(6, 2, (1, 2, 3), stride=2))
    x = image(2, 4, 4, 3, 5, dtype=torch.float32).contiguous(memory_format=torch.channels_last_3d)
    fast = optimize(model, x)
    torch.testing.assert_close(gradients(fast, x), gradients(model, x), rtol=1e-4, atol=1e-3)
    assert len(runs) == 6 and all("nhwc" in problem for problem in runs)


def test_a_transposed_layer_takes_any_output_size(optimize):
    model, x = nn.ConvTranspose2d(4, 2, 3, stride=2).double(), image()
    torch.testing.assert_close(optimize(model, x)(x, output_size=(12, 11)), model(x, output_size=(12, 11)))
    model = nn.ConvTranspose2d(4, 2, 3, dilation=3, output_padding=2).double()  # more than its stride
    assert_same(optimize(model, x), model, x)


@pytest.mark.parametrize("activation", ["none", "relu", "relu6", "silu", "gelu"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_opcheck(optimize, runs, activation, channels_last):
    settings = optimize(nn.Conv2d(1, 1, 1), torch.ones(1, 1, 1, 1))._conv_forward.__self__.settings
    x, w, bias, y = (image(*shape).requires_grad_() for shape in [(2, 4, 5, 4), (6, 2, 3, 2), (6,), (2, 6, 3, 3)])
    for text in (settings, ""):
        geometry = ([2, 1], [1, 0], [1, 1], 2, channels_last, text)
        cases = [(torch.ops.convtune.conv, (x, w, bias, y, activation, *geometry))]
        if activation == "none":
            cases += [(torch.ops.convtune.conv_dgrad, (y, w, [5, 4], *geometry))]
            cases += [(torch.ops.convtune.conv_wgrad, (y, x, [3, 2], *geometry))]
        for operator, arguments in cases:
            torch.library.opcheck(operator.default, arguments)
            assert torch.autograd.gradcheck(operator, arguments, fast_mode=True)
    assert runs


def test_an_operator_takes_one_number_for_every_axis(optimize, runs):
    settings = optimize(nn.Conv2d(1, 1, 1), torch.ones(1, 1, 1, 1))._conv_forward.__self__.settings
    x, w = image(2, 4, 7, 6).requires_grad_(), image(6, 4, 3, 2).requires_grad_()
    arguments = (x, w, None, None, "none", [2], [1], [2], 1, False, settings)
    torch.testing.assert_close(torch.ops.convtune.conv(*arguments), torch.conv2d(x, w, None, 2, 1, 2))
    assert runs
    torch.library.opcheck(torch.ops.convtune.conv.default, arguments)


def test_training_follows_pytorch_step_by_step(optimize, runs):
    model, x = ready(Net(block)).train(), image()
    fast = optimize(model, x, tune=True)
    assert [layer.problem.rpartition("_")[2] for layer in fast.convtune_layers] == [
        "bias",
        "wgrad",
        "nchw",
        "dgrad",
        "wgrad",
    ]
    for module in (fast, model):
        optimizer = torch.optim.SGD(module.parameters(), 0.1, momentum=0.9)
        for _ in range(3):
            optimizer.zero_grad()
            module(x).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(fast.state_dict(), model.state_dict())
    assert len(runs) == 3 * 5


def test_autocast_is_followed(optimize, runs):
    model, x = ready(Net(block), torch.float32), image(dtype=torch.float32)
    autocast = functools.partial(torch.autocast, "cpu", torch.bfloat16)
    with autocast():
        inside = optimize(model, x)
    for fast in (inside, optimize(model, x)):
        runs.clear()
        with autocast():
            assert_same(fast, model, x, rtol=0.05, atol=0.1)
        assert len(runs) == 2 and all("bf16" in problem for problem in runs)
        assert_same(fast, model, x)
    with autocast():
        torch.testing.assert_close(gradients(inside, x), gradients(model, x), rtol=0.1, atol=0.5)


def test_transforms_go_to_pytorch(optimize):
    model, x = ready(Net(block)), image()
    fast = optimize(model, x)
    with torch.no_grad():
        torch.testing.assert_close(torch.func.jvp(fast, (x,), (x.cos(),)), torch.func.jvp(model, (x,), (x.cos(),)))
        torch.testing.assert_close(torch.vmap(fast)(x[None]), model(x)[None])
        other = {name: value * 2 for name, value in model.state_dict().items()}
        torch.testing.assert_close(*[torch.func.functional_call(module, other, x) for module in (fast, model)])
    assert_same(fast, model, x)


def test_a_mistaken_call_fails_as_in_pytorch(optimize):
    fast = optimize(ready(Net(block)), image())
    for x in (image(dtype=torch.float32), image(2, 3, 5, 5), image(5, 5)):
        with pytest.raises(RuntimeError), torch.no_grad():
            fast(x)
