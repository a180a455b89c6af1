"""Nothing that a trace or a fold took for granted outlives a change to the model."""

from types import SimpleNamespace

import numpy as np
import pytest
from torch_models import F, Net, assert_same, block, image, nn, ready, torch


class Listed(Net):
    gain = 2

    def __init__(self):
        super().__init__(None, squash=torch.tanh, drop=nn.Dropout(), options=nn.Module())
        self.stages = nn.ModuleList([nn.ModuleList([nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4), nn.ReLU6()])])
        self.heads = nn.ModuleDict({"main": nn.Sigmoid()})
        self.options.shift = 1
        self.register_buffer("floor", torch.ones(()))

    def forward(self, x):
        for step in self.stages[0]:
            x = step(x)
        x = self.squash(self.na(self.a(x))) * self.gain * getattr(self, "mask", 1) + self.options.shift
        x = F.avg_pool2d(x, self.a.dilation, 1) + self.drop.training
        x = x if self.floor is None else x - self.floor
        return self.heads["main"](x).to(next(self.parameters()).dtype)


CHANGES = {
    "an item of a list": lambda m: m.stages[0].__setitem__(1, nn.Identity()),
    "a longer list": lambda m: m.stages[0].append(nn.Tanh()),
    "an item of a dict": lambda m: m.heads.update({"main": nn.Tanh()}),
    "a class's attribute": lambda m: setattr(m, "gain", 3),
    "a new attribute": lambda m: setattr(m, "mask", 0.5),
    "a new buffer": lambda m: m.register_buffer("mask", torch.tensor(0.5)),
    "an uncalled module's attribute": lambda m: setattr(m.options, "shift", 2),
    "an uncalled module's mode": lambda m: m.drop.train(),
    "a convolution's attribute": lambda m: setattr(m.a, "dilation", (2, 2)),
    "an activation's bound": lambda m: setattr(m.stages[0][2], "max_val", 0.1),
    "a dropped buffer": lambda m: setattr(m, "floor", None),
    "a function": lambda m: setattr(m, "squash", torch.sin),
    "a class": lambda m: setattr(m.stages[0][2], "__class__", nn.SiLU),
    "the parameters' type": lambda m: m.float(),
}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", CHANGES)
def test_whatever_the_forward_read_is_watched(optimize, runs, name, compiled):
    model, x = ready(Listed()), image()
    fast = optimize(model, x)
    run = torch.compile(fast, backend="eager", fullgraph=True) if compiled else fast
    runs.clear()
    assert_same(run, model, x)
    assert runs[0].endswith("bias+relu6")
    for module in (fast, model):
        CHANGES[name](module)
    if compiled and name == "a class":
        torch.compiler.reset()
    assert_same(run, model, x.to(model.a.weight.dtype))


def test_objects_that_the_forward_reads_compile(optimize, runs):
    def body(m, x):
        return m.steps[0](m.a(x).relu()) * m.table["gain"] * m.config.gain + m.offset

    others = {"steps": [torch.sin], "table": {"gain": 2}, "config": SimpleNamespace(gain=3), "offset": torch.ones(())}
    model, x = ready(Net(body, **others)), image()
    assert_same(torch.compile(optimize(model, x), backend="eager", fullgraph=True), model, x)
    assert runs[-1].endswith("bias+relu")


@pytest.mark.parametrize("switch", [lambda drop: drop.train(), lambda drop: setattr(drop, "training", True)])
def test_a_forward_may_switch_dropout_on(optimize, switch):
    def body(m, x):
        switch(m.drop)
        return m.drop(m.a(x).relu())

    fast, x = optimize(ready(Net(body, drop=nn.Dropout())), image()), image()
    with torch.no_grad():
        assert not torch.equal(fast(x), fast(x))


def test_a_branch_on_numpys_generator_is_not_fixed(optimize):
    model, x = ready(Net(lambda m, x: m.a(x).relu() * (1 if np.random.rand() < 0.99 else 2))), image()
    np.random.seed(0)
    fast = optimize(model, x)
    with torch.no_grad():
        assert len({fast(x).sum().item() for _ in range(500)}) == 2


def test_new_data_at_an_old_address_is_folded(optimize):
    model, x = ready(Net(block)), image()
    fast, memory = optimize(model, x), np.ones(4)
    fast.na.weight.data = torch.from_numpy(memory)
    with torch.no_grad():
        fast(x)
    memory[:] = 3  # as when an allocator hands a freed block out again
    for module in (fast, model):
        module.na.weight.data = torch.from_numpy(memory)
    assert_same(fast, model, x)


def keep_two_filters(module):
    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        if tensor.dim():
            kept = tensor.detach()[:2].clone()
            setattr(module, name, nn.Parameter(kept) if isinstance(tensor, nn.Parameter) else kept)


@pytest.mark.parametrize("compiled", [False, True])
def test_pruned_filters_are_followed(optimize, compiled):
    model, x = ready(Net(lambda m, x: m.na(m.a(x)).relu())), image()
    fast = optimize(model, x)
    for module in (fast, model):
        keep_two_filters(module.a)
        if not compiled:
            module.eval()
        keep_two_filters(module.na)
    assert_same(torch.compile(fast, backend="aot_eager", fullgraph=True) if compiled else fast, model, x)


def test_a_compiled_layer_that_the_operator_cannot_run_is_not_stale(optimize):
    model, x = (
        ready(nn.Sequential(nn.ConvTranspose2d(4, 4, 3, dilation=2, output_padding=1), nn.BatchNorm2d(4))),
        image(),
    )
    fast = optimize(model, x)
    for module in (fast, model):
        nn.init.constant_(module[1].weight, 3)
    assert_same(torch.compile(fast, backend="aot_eager", fullgraph=True), model, x)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_runs_on_its_own_state_dict(optimize, runs, strict):
    model, x = ready(Net(block)), image()
    fast = optimize(model, x)
    with torch.no_grad():
        exported = torch.export.export(fast, (x,), strict=strict).module()
    other = {name: value * 2 for name, value in model.state_dict().items()}
    for module in (exported, model):
        module.load_state_dict(other, strict=False, assign=True)
    runs.clear()
    assert_same(exported, model, x)
    assert runs[-1].endswith("bias+residual+relu")


def test_a_second_model_leaves_the_first_its_plans(optimize, runs, monkeypatch):
    monkeypatch.setattr("convtune.torch._plans.objection", lambda record, **_: None if record.time_us else "untuned")
    model = ready(Net(block))
    fast = optimize(model, image(), force=False, tune=True)
    optimize(nn.Conv2d(4, 2, 1).double().eval(), image(), force=False, tune=True)
    assert_same(fast, model, image(3, 4, 5, 5))
    assert len(runs) == 2


def test_a_lazily_negated_input_keeps_its_sign(optimize):
    model, x = ready(Net(block)), image()
    with torch.no_grad():
        torch.testing.assert_close(optimize(model, x)(torch._neg_view(x)), model(-x))


@pytest.mark.parametrize("is_buffer", [True, False])
def test_a_fold_follows_a_weight_that_is_no_parameter(optimize, is_buffer):
    model, x = ready(Net(lambda m, x: m.na(m.a(x)))), image()
    weight = model.a.weight.data
    del model.a.weight
    (model.a.register_buffer if is_buffer else model.a.__setattr__)("weight", weight)
    fast = optimize(model, x)
    assert fast.convtune_layers[0].folds_norm
    for change in (lambda m: None, lambda m: m.a.weight.mul_(2), lambda m: setattr(m.a, "weight", m.a.weight + 1)):
        change(fast), change(model)
        assert_same(fast, model, x)
