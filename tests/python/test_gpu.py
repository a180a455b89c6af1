"""What only a GPU can show: streams, CUDA graphs, CuPy and TF32."""

import copy
import functools
import subprocess

import pytest
from torch_models import F, Net, block, nn, ready, torch

from backend_checks import calls, steps  # isort: skip

import convtune.torch
from convtune._loader import package_file

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")
CLOSE = {"rtol": 0.02, "atol": 0.02}


def wide_block():
    convs = {"a": nn.Conv2d(64, 64, 3, padding=1), "b": nn.Conv2d(64, 64, 1)}
    model = Net(block, na=nn.BatchNorm2d(64), nb=nn.BatchNorm2d(64), **convs)
    return ready(model, torch.float16).cuda().to(memory_format=torch.channels_last)


def batch(n=4, dtype=torch.float16):
    return torch.randn(n, 64, 14, 14, device="cuda", dtype=dtype).contiguous(memory_format=torch.channels_last)


def assert_right(y, model, x):
    state = {name: value.double() for name, value in model.state_dict().items()}
    torch.testing.assert_close(y.double(), torch.func.functional_call(model, state, x.double()), **CLOSE)


@torch.no_grad()
def test_gpu_a_cuda_graph_replays_and_follows_new_weights(optimize, runs):
    model, x = wide_block(), batch()
    fast = optimize(model, x, tune=True)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = fast(x)
    assert len(runs) == 2
    for source in (model, wide_block()):
        fast.load_state_dict(source.state_dict())
        x.copy_(batch())
        graph.replay()
        assert_right(y, source, x)


@pytest.mark.parametrize("fuse", [False, True])
@torch.no_grad()
def test_gpu_a_repeated_call_follows_alignment_and_capture(optimize, runs, fuse):
    model, x = wide_block(), batch()
    fast = optimize(model, x, fuse=fuse)
    shifted = x.new_empty(x.numel() + 1)[1:].as_strided(x.shape, x.stride()).copy_(batch())
    for given in (x, batch(), shifted):
        assert_right(fast(given), model, given)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = fast(x)
    x.copy_(batch())
    graph.replay()
    assert_right(y, model, x)
    assert len(runs) == 8


@torch.no_grad()
def test_gpu_reduce_overhead_and_other_batches(optimize, runs):
    model = wide_block()
    compiled = torch.compile(optimize(model, batch(), tune=True), mode="reduce-overhead", fullgraph=True)
    for n in (4, 4, 4, 3, 3, 3):
        assert_right(compiled(x := batch(n)), model, x)
    assert runs


@torch.no_grad()
def test_gpu_a_bundle_serves_a_batch_that_it_was_not_tuned_for(optimize, runs, tmp_path):
    model, x = wide_block(), batch(3)
    optimize(model, batch(), tune=True)
    bundle = tmp_path / "cache.bundle"
    subprocess.run(
        [package_file("bin/convtune"), "cache", "export", tmp_path / "cache.jsonl", "-o", bundle], check=True
    )
    fast = optimize(model, x, cache=bundle, force=False)
    assert_right(fast(x), model, x)
    assert [convtune.Cache(bundle).plan(problem).source for problem in runs] == ["nearest"] * 2


def test_gpu_training_under_autocast_on_another_stream(optimize, runs):
    model, x = wide_block().float().train(), batch(dtype=torch.float32)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        with torch.autocast("cuda"):
            fast = optimize(model, x, tune=True)
            losses = [module(x).float().square().sum() for module in (fast, model)]
        ours, theirs = (torch.autograd.grad(loss, m.a.weight)[0] for loss, m in zip(losses, (fast, model), strict=True))
        assert (ours - theirs).norm() < 0.02 * theirs.norm()
    assert len(runs) == 5


@torch.no_grad()
def test_gpu_tf32_is_used_only_while_allowed(optimize, runs, set_precision):
    model, x = wide_block().float(), batch(dtype=torch.float32)
    fast = optimize(model, x)
    for precision, name in (("tf32", "_tf32_"), ("ieee", "_fp32_")):
        set_precision(precision)
        assert_right(fast(x), model, x)
        assert name in runs[-1]


def test_gpu_opcheck(optimize, runs):
    x = batch().requires_grad_()
    conv = optimize(wide_block().a, x)
    geometry = ([1, 1], [1, 1], [1, 1], 1, True, conv._conv_forward.__self__.settings)
    torch.library.opcheck(torch.ops.convtune.conv.default, (x, conv.weight, conv.bias, None, "none", *geometry))
    assert runs


def test_gpu_cupy_arrays(native):
    cupy = pytest.importorskip("cupy")
    x, w = (cupy.random.randint(-3, 4, shape).astype("float16") for shape in [(2, 7, 7, 16), (8, 1, 1, 16)])
    plan = convtune.Cache(None, 0).plan("n2c16h7w7_k8r1s1_fp16_nhwc")
    with cupy.cuda.Stream():
        y = plan.run(x.transpose(0, 3, 1, 2), w.transpose(0, 3, 1, 2))
        assert cupy.array_equal(y.transpose(0, 2, 3, 1), x @ w[:, 0, 0].T)
    with pytest.raises(convtune.InputError, match="w is on the CPU, and the plan is for GPU 0"):
        plan.run(x.transpose(0, 3, 1, 2), w.get().transpose(0, 3, 1, 2))


@pytest.mark.parametrize("first", [16, 17])
def test_gpu_steps_slices_and_a_constant_filter(native, first):
    wide, w = batch(), batch(16)[:, :16, :3, :3].contiguous(memory_format=torch.channels_last) / 8
    x, output, expected = wide[:, :16], wide[:, first : first + 16], wide.clone()
    expected[:, first : first + 16] = nn.functional.conv2d(nn.functional.silu(x).double(), w.double(), padding=1)
    steps = {"prologue": "silu", "epilogue": "stats", "x_channels": 64, "y_channels": 64, "constant_filter": True}
    plan = convtune.Cache(None, 0).plan(convtune.problem(x.shape, w.shape, padding=1, **steps))
    _, (mean, variance) = plan.run(x, w, prepared=plan.prepare(w), output=output)
    torch.testing.assert_close(wide, expected, **CLOSE)
    moments = torch.var_mean(output.float(), (0, 2, 3), correction=0)
    torch.testing.assert_close((variance, mean), moments, rtol=1e-3, atol=1e-4)


@pytest.fixture
def on_backend(compile_fully, set_precision):
    """As a user has it: the cache decides, and what it lacks is tuned."""
    set_precision("ieee")
    return functools.partial(compile_fully, force=False, tune=True)


def decoder(m, x):
    """Statistics, a prologue, upsampling, slices and a transposed layer."""
    y = m.b(F.interpolate(F.silu(m.group(m.a(x))), scale_factor=2))
    parts = list(y.chunk(2, 1))
    return m.up(torch.cat([*parts, m.narrow(parts[1]).relu() + parts[1]], 1)).relu()


def wide_decoder():
    more = {"narrow": nn.Conv2d(32, 32, 3, padding=1), "up": nn.ConvTranspose2d(96, 16, 2, 2)}
    model = Net(decoder, a=nn.Conv2d(64, 64, 3, padding=1), b=nn.Conv2d(64, 64, 1), group=nn.GroupNorm(8, 64), **more)
    return ready(model, torch.float16).cuda()


@pytest.mark.parametrize("freezing", [False, True])
@torch.no_grad()
def test_gpu_the_backend_runs_every_step_in_inductors_cuda_graphs(on_backend, freezing):
    model = wide_decoder()
    with torch._inductor.config.patch(freezing=freezing):
        compiled = on_backend(copy.deepcopy(model), **{"triton.cudagraphs": True})
        for _ in range(4):
            assert_right(compiled(x := batch()), model, x)
    assert steps() == [
        "bias+imagestats",
        "pre:imageaffine+silu+up2hw_bias_yof96",
        "bias+relu+residual_xof96_yof96_residualof96",
        "dgrad_bias+relu",
    ]
    assert calls().keys() == {"tuned"} and calls()["tuned"] < 16  # a replay is no call


@torch.no_grad()
def test_gpu_the_backend_follows_the_current_stream_into_a_users_graph(on_backend):
    model, x = wide_block(), batch()
    compiled = on_backend(model)
    assert_right(compiled(x), model, x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = compiled(x)
    for _ in range(2):
        x.copy_(batch())
        graph.replay()
        assert_right(y, model, x)
    assert calls() == {"tuned": 4}


@torch.no_grad()
def test_gpu_the_backend_borrows_for_other_sizes_but_plans_nothing_in_a_capture(on_backend):
    conv = nn.Conv1d(64, 64, 7, padding=3, bias=False).cuda().half()
    compiled = on_backend(conv, dynamic=True)
    *known, unseen = (torch.randn(2, 64, length, device="cuda").half() for length in (800, 1000, 900))
    for x in known:
        assert_right(compiled(x), conv, x)
    assert_right(conv(unseen), conv, unseen)  # PyTorch's own kernel must be loaded too
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = compiled(unseen)
    graph.replay()
    assert_right(y, conv, unseen)
    assert calls() == {"tuned": 1, "nearest": 1, "pytorch": 1}


@torch.no_grad()
def test_gpu_the_backend_pads_causally_in_3d(on_backend):
    model = ready(Net(lambda m, x: m.a(F.pad(x, (1, 1, 1, 1, 2, 0))), a=nn.Conv3d(32, 32, 3)), torch.float16).cuda()
    x = torch.randn(1, 32, 4, 12, 12, device="cuda").half()
    assert_right(on_backend(model)(x), model, x)
    assert "_pad2x1x1_padend0x1x1_" in convtune.torch.explain().convolutions[0].problem and calls() == {"tuned": 1}


def test_gpu_the_backend_trains_under_autocast_on_another_stream(on_backend):
    model, x = wide_block().float().train(), batch(dtype=torch.float32)
    compiled, leaves = on_backend(model), [model.a.weight, model.b.weight]
    expected = torch.autograd.grad(model(x).square().sum(), leaves)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):
            with torch.autocast("cuda"):
                loss = compiled(x).float().square().sum()
            for ours, theirs in zip(torch.autograd.grad(loss, leaves), expected, strict=True):
                assert (ours - theirs).norm() < 0.03 * theirs.norm()
    assert calls() == {"tuned": 10}


@torch.no_grad()
def test_gpu_the_backend_uses_tf32_only_while_allowed(compile_fully, set_precision, monkeypatch):
    conv, x = wide_block().float().a, batch(dtype=torch.float32)
    expected, compiled = copy.deepcopy(conv).double()(x.double()), compile_fully(conv)
    for precision, override in [("tf32", "1"), ("ieee", "1"), ("tf32", "1"), ("tf32", "0")]:
        set_precision(precision)
        monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", override)
        error = (compiled(x) - expected).norm() / expected.norm()
        assert error < (2e-3 if (precision, override) == ("tf32", "1") else 1e-5)
