"""A repeated eager call skips its decisions, and no call that differs from it does."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from torch_models import Net, assert_same, image, nn, ready, torch

import convtune
from convtune.torch import _folding, _launch, _layers, _memo, _ops, _plans

KINDS = {
    "swapped": (lambda m, x, r: (m.a(x) + r).relu(), {"fuse": False}),
    "fused": (lambda m, x, r: (m.a(x) + r).relu(), {}),
    "folded": (lambda m, x, r: (m.na(m.a(x)) + r).relu(), {}),
    "folded on PyTorch": (lambda m, x, r: (m.na(m.a(x)) + r).relu(), {"force": False}),
}
CLOSE = {"rtol": 1e-4, "atol": 1e-4}
on_convtune = pytest.mark.parametrize("warm", list(KINDS)[:3], indirect=True)


@pytest.fixture(params=KINDS)
def warm(request, optimize):
    """An optimized model that has met these inputs, and its original."""
    body, options = KINDS[request.param]
    model, x, r = ready(Net(body), torch.float32), image(dtype=torch.float32), image(dtype=torch.float32)
    fast = optimize(model, (x, r), **options)
    assert_same(fast, model, x, r, **CLOSE)
    with torch.no_grad():
        yield fast, model, x, r


@pytest.fixture
def decisions(monkeypatch):
    """One item for each call that was not remembered."""
    calls, decide = [], _layers.working_dtype
    monkeypatch.setattr(_layers, "working_dtype", lambda *given: (calls.append(1), decide(*given))[1])
    return calls


def assert_follows(fast, model, *inputs, **tolerances):
    """On the very tensors, which a clone would tidy. Twice, since the second call may be a remembered one."""
    for _ in range(2):
        torch.testing.assert_close(fast(*inputs), model(*inputs), check_stride=True, **tolerances or CLOSE)


def test_a_like_call_is_not_decided_again(warm, decisions, runs):
    fast, model, x, r = warm
    assert_follows(fast, model, x.cos(), r.sin())
    assert not decisions
    assert runs == [layer.problem for layer in fast.convtune_layers if layer.provider] * 2


INPUTS = {
    "batch": lambda x, r: (x[:1], r[:1]),
    "width": lambda x, r: (x[..., :3], r[..., :3].contiguous()),
    "format": lambda x, r: [t.contiguous(memory_format=torch.channels_last) for t in (x, r)],
    "transposed input": lambda x, r: (x.mT, r),
    "expanded input": lambda x, r: (x[:1].expand_as(x), r),
    "negated input": lambda x, r: (torch._neg_view(x), r),
    "offset input": lambda x, r: (torch.randn(x.numel() + 1)[1:].view_as(x), r),
    "residual's format": lambda x, r: (x, r.contiguous(memory_format=torch.channels_last)),
    "residual's type": lambda x, r: (x, r.double()),
    "residual's shape": lambda x, r: (x, r[:1]),
    "zeros without memory as the input": lambda x, r: (torch._efficientzerotensor(x.shape, dtype=x.dtype), r),
    "zeros without memory as the residual": lambda x, r: (x, torch._efficientzerotensor(r.shape, dtype=r.dtype)),
    "negated residual": lambda x, r: (x, torch._neg_view(r)),
    "sparse residual": lambda x, r: (x, r.to_sparse()),
    "residual is the input": lambda x, r: (x, x),
}


@pytest.mark.parametrize("name", INPUTS)
def test_other_inputs_are_followed(warm, name):
    fast, model, x, r = warm
    assert_follows(fast, model, *INPUTS[name](x, r))
    assert_follows(fast, model, x, r)


def halve_groups(m):
    m.a.groups, m.a.weight = 2, nn.Parameter(m.a.weight[:, :2].clone())


CHANGES = {
    "stride": lambda m: setattr(m.a, "stride", (2, 2)),
    "padding": lambda m: setattr(m.a, "padding", (0, 0)),
    "dilation": lambda m: setattr(m.a, "dilation", (2, 2)),
    "padding mode": lambda m: setattr(m.a, "padding_mode", "reflect"),
    "groups": halve_groups,
    "no bias": lambda m: setattr(m.a, "bias", None),
    "strided bias": lambda m: setattr(m.a, "bias", nn.Parameter(torch.arange(8.0)[::2])),
    "taps": lambda m: setattr(m.a, "weight", nn.Parameter(m.a.weight[..., :2].clone())),
    "transposed weight": lambda m: setattr(m.a, "weight", nn.Parameter(m.a.weight.mT)),
    "negated weight": lambda m: setattr(m.a, "weight", nn.Parameter(torch._neg_view(m.a.weight.clone()))),
    "weight's format": lambda m: m.to(memory_format=torch.channels_last),
    "weight's values": lambda m: m.a.weight.mul_(2),
    "norm's values": lambda m: m.na.running_mean.add_(1),
    "no statistics": lambda m: m.na._buffers.update(running_mean=None, running_var=None),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_module_is_followed(warm, name):
    fast, model, x, r = warm
    for module in (fast, model):
        CHANGES[name](module)
    assert_follows(fast, model, x, torch.randn_like(model.a(x)) if name != "weight's format" else r)


@pytest.mark.parametrize("norm", [nn.Identity, nn.BatchNorm2d])
@pytest.mark.parametrize("name", ["stride", "padding", "dilation"])
def test_an_attribute_alone_is_followed_even_in_place(optimize, name, norm):
    model, x = ready(nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), norm(4))), image()
    fast = optimize(model, x)
    for change in (
        lambda conv: setattr(conv, name, (2, 2)),
        lambda conv: setattr(conv, name, [1, 1]),
        lambda conv: getattr(conv, name).__setitem__(0, 2),
    ):
        assert_same(fast, model, x)
        for module in (fast, model):
            change(module[0])
        assert_same(fast, model, x)


def test_a_mistaken_call_still_fails(warm):
    fast, _, x, r = warm
    for wrong in (x.int(), x.double(), x.to_sparse(), x[:, :2]):
        with pytest.raises((RuntimeError, convtune.InputError)):
            fast(wrong, r)
    fast.a.groups = 2
    with pytest.raises((RuntimeError, convtune.InputError)):
        fast(x, r)


def test_a_cast_and_autocast_are_followed(warm):
    fast, model, x, r = warm
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast("cpu", dtype):
            assert_follows(fast.a, model.a, x, rtol=0.05, atol=0.1)
    assert_follows(fast.double(), model.double(), x.double(), r.double())
    assert_follows(fast.float(), model.float(), x, r)


def test_a_fold_that_comes_to_overflow_is_dropped(optimize):
    model, x = nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4)).half().eval(), image(dtype=torch.float16) / 1000
    fast = optimize(model, x)
    assert_same(fast, model, x, rtol=0.01, atol=1)
    for module in (fast, model):
        nn.init.constant_(module[0].weight, 500)
        nn.init.zeros_(module[1].running_var)
        module.eval()
    assert_same(fast, model, x, rtol=0.01, atol=1)


FLAGS = {
    "deterministic algorithms": lambda _: torch.use_deterministic_algorithms(True),
    "deterministic cuDNN": lambda patch: patch.setattr(torch.backends.cudnn, "deterministic", True),
    "no cuDNN": lambda patch: patch.setattr(torch.backends.cudnn, "enabled", False),
}


@on_convtune
@pytest.mark.parametrize("name", FLAGS)
def test_a_changed_flag_is_decided_again(warm, decisions, monkeypatch, request, name):
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    FLAGS[name](monkeypatch)
    assert_follows(*warm)
    assert len(decisions) == 1


@on_convtune
def test_a_new_chooser_gives_the_plan(warm, optimize, monkeypatch):
    fast, model, x, r = warm
    optimize(model, (x, r), fuse="residual" in fast.convtune_layers[0].problem)
    plans, run = [], _launch.Launch.run
    monkeypatch.setattr(_launch.Launch, "run", lambda self, *rest: (plans.append(self.plan), run(self, *rest))[1])
    assert_follows(fast, model, x, r)
    assert plans and all(any(plan in c.choices.values() for c in _plans.CHOOSERS.values()) for plan in plans)


@on_convtune
def test_watchers_and_gradients_still_see_the_operator(warm):
    fast, model, x, r = warm
    with torch.profiler.profile() as profile:
        fast(x, r)
    assert "convtune::conv" in [event.name for event in profile.events()]
    with torch.enable_grad():
        assert fast.a(x).requires_grad
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, r)
        torch.testing.assert_close(*[torch.autograd.forward_ad.unpack_dual(m(dual, r)) for m in (fast, model)], **CLOSE)

    class Marked(torch.Tensor):
        pass

    assert type(fast(x.as_subclass(Marked), r)) is Marked


@on_convtune
def test_a_warm_model_is_copied_pickled_and_compiled(warm):
    fast, model, x, r = warm
    assert_follows(torch.compile(fast, backend="eager", fullgraph=True), model, x, r)
    other = copy.deepcopy(fast)
    fast.a.weight.zero_()
    assert_follows(other, model, x, r)
    assert pickle.loads(pickle.dumps(_memo.Memo(key=lambda: None))) == {}


def test_the_operator_repeats_a_like_call_and_no_other(optimize, monkeypatch):
    x, w = image(dtype=torch.float32), torch.randn(4, 4, 3, 3)
    settings = _plans.settings_text(str(optimize.keywords["cache"]), {}, force=True)
    _plans.CHOOSERS[settings, -1] = _plans.Chooser(settings, -1)
    checked, run = [], _ops._run
    monkeypatch.setattr(_ops, "_run", lambda *given: (checked.append(1), run(*given))[1])
    usual = {"activation": "none", "stride": [1, 1], "padding": [1, 1], "dilation": [1, 1], "channels_last": False}
    changes = [{}, {"activation": "relu"}, {"stride": [2, 1]}, {"padding": [1, 2]}, {"dilation": [2, 1]}]
    for change in changes * 2:
        given = usual | change
        expected = torch.conv2d(x, w, None, given["stride"], given["padding"], given["dilation"])
        y = _ops.conv(x, w, None, None, **given, groups=1, settings=settings)
        torch.testing.assert_close(y, _ops.ACTIVATIONS[given["activation"]](expected), **CLOSE)
    assert len(checked) == len(changes)
    y = _ops.conv(x, w, None, None, **usual | {"channels_last": True}, groups=1, settings=settings)
    assert y.is_contiguous(memory_format=torch.channels_last)


@on_convtune
def test_a_model_that_was_pickled_without_memos_runs(warm, monkeypatch, runs):
    fast, model, x, r = warm
    for kind in (_layers.Swap, _folding.Fold):
        state_of = kind.__getstate__

        def without_memo(self, state_of=state_of):
            return {name: value for name, value in state_of(self).items() if name != "memo"}

        monkeypatch.setattr(kind, "__getstate__", without_memo)
    assert_follows(copy.deepcopy(fast), model, x, r)
    assert runs


@on_convtune
def test_a_view_of_freed_storage_is_refused(warm):
    fast, _, x, r = warm
    view = torch.cat([x, x])[len(x) :]
    view.untyped_storage().resize_(0)
    with pytest.raises(convtune.InputError, match="has been freed"):
        fast(view, r)


def test_threads_share_a_model_through_more_shapes_than_are_kept(warm, monkeypatch):
    fast, model, _, _ = warm
    monkeypatch.setattr(_memo, "MOST_ENTRIES", 2)

    def check(index):
        x = image(1 + index % 3, 4, 5, 5, dtype=torch.float32)
        assert_same(fast, model, x, x, **CLOSE)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(48)))
