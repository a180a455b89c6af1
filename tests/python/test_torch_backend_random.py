"""Random networks through the backend, against PyTorch. They are slow, so scripts/test-python runs them."""

import random

import pytest
from torch_models import F, image, nn, ready, torch

from backend_checks import assert_infers_alike, assert_trains_alike, calls  # isort: skip

from convtune.torch._compile.unfused import ACTIVATIONS


def apply(step, x, other):
    return step(x) if isinstance(step, nn.Module) else step(x, other)


class Tangle(nn.Module):
    """Each step reads values from before it, mostly the latest, so that every pattern meets every obstacle."""

    def __init__(self, seed, length=22):
        super().__init__()
        self.dice = random.Random(seed)
        self.rank = self.dice.choice([1, 2, 2, 3])
        self.parts, self.steps = nn.ModuleList(), []
        values = [self.example()]
        makers = [self.conv] * 6 + [self.activation] * 3 + [self.add, self.cat, self.norm] * 2
        makers += [self.transposed, self.chunk, self.pad, self.upsample, self.gate, self.view]
        while len(self.steps) < length:
            first = len(values) - 1 if self.dice.random() < 0.75 else self.dice.randrange(len(values))
            x = values[first]
            # A second operand must fit at every size, so it has the same history of sizes.
            like = [i for i, other in enumerate(values) if other.history == x.history]
            make = self.dice.choice(makers)
            like = [i for i in like if make == self.cat or values[i].shape == x.shape]
            second = self.dice.choice(like[-4:])
            step, change = make(x.shape[1])
            y = apply(step, x, values[second]).detach()
            if y.numel() <= 4000 and y.shape[1] <= 16:
                y.history = x.history + change
                values.append(y)
                self.steps.append((step, first, second))
        unread = set(range(length + 1)) - {first for _, first, _ in self.steps}
        self.returned = sorted(unread | {self.dice.randrange(1, length)})

    def example(self, batch=2, more=0):
        x = image(batch, 4, *[size + more for size in (3, 4, 5)[-self.rank :]])
        x.history = ()
        return x

    def forward(self, x):
        values = [x]
        for step, first, second in self.steps:
            values.append(apply(step, values[first], values[second]))
        return torch.cat([values[index].flatten() for index in self.returned])

    def module(self, name, *arguments, **keywords):
        self.parts.append(getattr(nn, name.format(self.rank))(*arguments, **keywords).double())
        return self.parts[-1]

    def conv(self, channels):
        taps, stride = self.dice.choice([(1, 1), (3, 1), (3, 1), (3, 2)])
        groups, bias = self.dice.choice([1, 1, 2]), self.dice.random() < 0.5
        filters = self.dice.choice([4, 4, 8])
        return self.module("Conv{}d", channels, filters, taps, stride, taps // 2, groups=groups, bias=bias), (
            "half",
        ) * (stride - 1)

    def transposed(self, channels):
        return self.module("ConvTranspose{}d", channels, 4, 2, 2), ("twice",)

    def norm(self, channels):
        part = self.module(*self.dice.choice([("BatchNorm{}d", channels), ("GroupNorm", 2, channels)]))
        nn.init.normal_(part.weight)
        nn.init.normal_(part.bias)
        return part, ()

    def activation(self, _):
        function = self.dice.choice([*ACTIVATIONS.values(), F.leaky_relu, F.elu])
        return lambda x, _: function(x), ()

    def add(self, _):
        return self.dice.choice([torch.add, lambda x, y: y + x, lambda x, y: (x + y) / 2]), ()

    def cat(self, _):
        order = self.dice.choice([1, -1])
        return lambda x, y: torch.cat([x, y][::order], 1), ()

    def chunk(self, channels):
        which = self.dice.randrange(2)
        return (lambda x, _: x.chunk(2, 1)[which] if channels % 4 == 0 else x[:, -2:]), ()

    def pad(self, _):
        padding = [self.dice.randrange(3), self.dice.randrange(2)]
        return lambda x, _: F.pad(x, padding), (sum(padding),)

    def upsample(self, _):
        return lambda x, _: F.interpolate(x, scale_factor=2), ("twice",)

    def gate(self, _):
        axes = list(range(2, self.rank + 2))
        return lambda x, y: x * y.mean(axes, keepdim=True).sigmoid(), ()

    def view(self, _):
        return self.dice.choice(
            [lambda x, _: x.flatten(1).view_as(x), lambda x, _: x.flip(1), lambda x, _: x.clone().mul_(2)]
        ), ()


def check(compile_, seed):
    torch.manual_seed(seed)
    model, way = Tangle(seed), ["inference", "frozen", "dynamic", "training"][seed % 4]
    if way == "training":
        assert_trains_alike(compile_, model, model.example())
        return
    compiled = compile_(ready(model), dynamic=way == "dynamic")
    with torch._inductor.config.patch(freezing=way == "frozen"):
        for x in [model.example(), model.example(3, 1)][: 1 + (way == "dynamic")]:
            assert_infers_alike(compiled, model, x.detach())


@pytest.mark.parametrize("seed", range(40))
def test_the_rewritten_graph(compile_graphs, seed):
    check(compile_graphs, seed)
    assert calls().keys() == {"heuristic"}


@pytest.mark.parametrize("seed", range(100, 104))
def test_the_generated_code(compile_fully, seed):
    with torch._inductor.config.patch({"cpp.vec_isa_ok": False}):
        check(compile_fully, seed)
    assert calls().keys() == {"heuristic"}
