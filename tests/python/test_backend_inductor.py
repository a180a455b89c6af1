"""The backend from end to end, with Inductor's code generation and its compile cache."""

import functools
import re
import tomllib

import pytest
from extension import ROOT
from torch_models import F, Net, block, image, nn, ready, torch

from backend_checks import assert_infers_alike, assert_trains_alike, calls, steps  # isort: skip

import convtune.torch


@pytest.fixture(autouse=True)
def plain_cpp(tmp_path, monkeypatch):
    """Probing for vector instructions and precompiling headers would take longer than all the rest."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    patches = {"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False, "compile_threads": 1}
    with torch._inductor.config.patch(patches):
        yield


def kernels_and_result(compiled, x):
    """The names of what the generated code calls, in order."""
    from torch._inductor.utils import run_and_get_code

    with torch.no_grad():
        y, [code] = run_and_get_code(compiled, x)
    return re.findall(r"^ +(?:buf\d+ = )?(?:torch\.ops\.)?(cpp_fused|convtune\.\w+|aten|extern_kernels)", code, re.M), y


def test_the_entry_point_finds_it(compile_graphs, tmp_path, monkeypatch):
    group = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["torch_dynamo_backends"]
    (info := tmp_path / "convtune-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: convtune\nVersion: 0\n")
    (info / "entry_points.txt").write_text(f"[torch_dynamo_backends]\nconvtune = {group['convtune']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    torch._dynamo.backends.registry._discover_entrypoint_backends.__wrapped__()
    model = ready(Net(block))
    assert_infers_alike(torch.compile(model, backend="convtune"), model, image())
    assert len(convtune.torch.explain().convolutions) == 2


class Halves(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv1d(2, 24, 3), nn.ConvTranspose1d(48, 12, 2, 2)
        self.inner = nn.ModuleList(nn.Conv1d(12, 12, 3, padding=1) for _ in range(2))

    def forward(self, x):
        parts = list(F.silu(self.first(x)).chunk(2, 1))
        parts.extend(conv(F.leaky_relu(parts[-1])) + parts[-1] for conv in self.inner)
        return self.last(torch.cat(parts, 1))


def frozen_kernels(compile_fully, make_model):
    """The same for two models with other weights, of which the second comes from Inductor's cache."""
    torch._dynamo.utils.counters.clear()
    both = []
    for hits in (0, 1):
        model, x = make_model().double(), image(2, 2, 7)
        with torch._inductor.config.patch(freezing=True):
            kernels, y = kernels_and_result(compile_fully(model), x)
        torch.testing.assert_close(y, model(x), check_stride=True)
        assert torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"] == hits
        both.append(kernels)
    assert both[0] == both[1]
    return kernels


def test_a_frozen_chain_is_copied_only_at_its_ends(compile_fully):
    kernels = frozen_kernels(compile_fully, Halves)
    assert kernels == ["cpp_fused", "convtune.run", *["convtune.run_into"] * 2, "convtune.run", "cpp_fused"]
    assert calls().keys() == {"heuristic"}


class GatedCrossStage(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv1d(2, 24, 3), nn.Conv1d(24, 12, 1)
        self.inner, self.gate, self.after = (nn.Conv1d(12, 12, 1) for _ in range(3))

    def forward(self, x):
        kept, used = self.first(x).relu().chunk(2, 1)
        y = self.inner(used)
        return self.last(torch.cat([kept, self.after(y * self.gate(y.mean(2, True)).sigmoid())], 1))


def test_neither_a_gates_shift_nor_the_kept_half_of_a_chunk_takes_a_kernel(compile_fully):
    kernels = frozen_kernels(compile_fully, GatedCrossStage)
    assert steps()[-2:] == ["pre:imageaffine_bias_yof24", "bias"]
    assert kernels.count("cpp_fused") == 4  # for the input, the mean, the gate's scale and the output


def test_inductors_cache_works_and_follows_ours(compile_fully, monkeypatch, tmp_path):
    monkeypatch.setattr("convtune.torch._compile.choice.device_objection", lambda *_: None)
    model, x = nn.Conv2d(4, 4, 1, bias=False).double(), image().contiguous(memory_format=torch.channels_last)
    convtune.tune("n1c1h1w1_k1r1s1", tmp_path / "cache.jsonl", device="cpu", effort="quick", verbose=False)
    outcomes = []
    for tune in (False, False, True, False):
        torch.compiler.reset()
        (counters := torch._dynamo.utils.counters).clear()
        assert_infers_alike(compile_fully(model, force=False, tune=tune), model, x)
        outcomes.append((counters["inductor"]["fxgraph_cache_hit"], calls()))
    assert outcomes == [(0, {}), (1, {}), (0, {"tuned": 2}), (1, {"tuned": 2})]


def test_it_trains_at_any_size(compile_fully):
    model = nn.Sequential(nn.Conv2d(4, 4, 3, 2), nn.ReLU(), nn.Conv2d(4, 2, 1, bias=False)).double()
    assert_trains_alike(functools.partial(compile_fully, dynamic=True), model, image(2, 4, 7, 9), image(3, 4, 10, 8))
    assert steps()[0] == "bias+relu" and calls() == {"heuristic": 12}


class ReadsStridesInBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, y):
        ctx.save_for_backward(y)
        return y.sin()

    @staticmethod
    def backward(ctx, gradient):
        [y] = ctx.saved_tensors
        return gradient * y.cos().as_strided(y.shape, y.stride())


def test_a_backward_pass_that_depends_on_strides_sees_pytorchs(compile_fully):
    assert_trains_alike(compile_fully, ready(Net(lambda m, x: ReadsStridesInBackward.apply(m.a(x)))), image())


@pytest.mark.parametrize(("way", "dynamic"), [("inference", True), ("frozen", False), ("training", False)])
def test_outputs_keep_their_strides_and_share_their_memory(compile_fully, way, dynamic):
    def body(m, x):
        y, z = m.a(x), m.b(x)
        return m.a(z).relu(), y, y[:, 1:], y.flatten(1), z[:, :2], z[:, 1:].flatten(1)

    model = ready(Net(body))
    compiled = compile_fully(model, dynamic=dynamic)
    # With its own layouts, Inductor's freezing has changed the strides before the backend sees them.
    patches = {"freezing": way == "frozen", "layout_optimization": False}
    with torch._inductor.config.patch(patches), torch.set_grad_enabled(way == "training"):
        for x in [image(2, 4, 6, 7), image(3, 4, 9, 5)][: 1 + dynamic]:
            ours, theirs = compiled(x), model(x)
            torch.testing.assert_close(ours, theirs, check_stride=True)
            for outputs in (ours, theirs):
                outputs[1].detach().add_(1)
                outputs[4].detach().add_(1)
            torch.testing.assert_close(ours, theirs)
    assert len(steps()) == 3 and None not in steps()


@pytest.mark.parametrize("freezing", [False, True])
@torch.no_grad()
def test_an_outputs_copy_has_memory_of_its_own(compile_fully, freezing):
    def body(m, x):
        y = m.a(x).relu()
        z = torch.complex(1 / y, y)  # with infinities, which arithmetic would not copy
        return y, y.clone(), y.repeat(1, 1, 1, 1), x.clone(), z, z.clone()

    model = ready(Net(body))
    x = image().contiguous(memory_format=torch.channels_last)
    with torch._inductor.config.patch(freezing=freezing):
        outputs = compile_fully(model)(x)
    torch.testing.assert_close(outputs, model(x))
    assert len({tensor.data_ptr() for tensor in (x, *outputs)}) == 7
