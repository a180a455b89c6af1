"""The backend's options, its cache, and what it tells of its work."""

import subprocess

import pytest
from torch_models import Net, block, image, ready, torch

from backend_checks import assert_infers_alike, calls, steps  # isort: skip

import convtune.torch
from convtune._loader import package_file
from convtune.torch._compile.options import parse


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Without `force`, the cache then decides."""
    monkeypatch.setattr("convtune.torch._compile.choice.device_objection", lambda *_: None)


def test_it_tunes_only_what_the_cache_lacks(compile_graphs, capsys):
    model = ready(Net(block))
    for is_first in (True, False):
        torch.compiler.reset()
        assert_infers_alike(compile_graphs(model, tune=True, verbose=True), model, image())
        *progress, summary = capsys.readouterr().err.splitlines()
        assert (bool(progress), summary) == (is_first, "convtune runs 2 of this graph's 2 convolutions")
        assert calls() == {"tuned": 4}
    heading, _, second, summary = str(convtune.torch.explain()).splitlines()
    assert heading.split() == ["layer", "problem", "runs", "on", "calls"]
    assert second.split()[:2] == ["b", "n2c4h5w5_k4r1s1_fp64_nhwc_scale+bias+residual+relu"] and "2 tuned" in second
    assert summary == "convtune runs 2 of 2 convolutions. Calls that fell back: 0."


def test_a_bundle_is_only_read_and_lends_to_other_batches(compile_graphs, as_on_a_gpu, tmp_path):
    model, bundle = ready(Net(block)), tmp_path / "model.bundle"
    convtune.tune("n2c4h5w5_k4r3s3_pad1_fp64_nhwc_scale+bias+relu", tmp_path / "a.jsonl", device="cpu", verbose=False)
    subprocess.run([package_file("bin/convtune"), "cache", "export", tmp_path / "a.jsonl", "-o", bundle], check=True)
    compiled, x = compile_graphs(model, cache=bundle, force=False, dynamic=None), image()
    torch._dynamo.mark_dynamic(x, 0)
    with torch.no_grad():
        for given in (x, image(3, 4, 5, 5), image(64, 4, 5, 5)):
            torch.testing.assert_close(compiled(given), model(given))
    taken, left = (explanation := convtune.torch.explain()).convolutions
    assert (taken.calls, explanation.fallbacks) == ({"tuned": 1, "nearest": 1, "heuristic": 1}, 1)
    assert (left.provider, left.note) == (None, "the cache's entry is missing")


def test_a_neighbour_that_is_left_changes_the_problem(compile_graphs, monkeypatch):
    from convtune.torch._compile import choice

    plan = choice._plan
    monkeypatch.setattr(choice, "_plan", lambda x, *rest: "no" if x.call.name == "b" else plan(x, *rest))
    model = ready(Net(lambda m, x: torch.cat([m.a(x), m.b(x)], 1)))
    assert_infers_alike(compile_graphs(model), model, image())
    assert steps() == ["bias", None]


def test_the_cpu_is_left_to_inductor_unless_it_is_forced(compile_graphs, tmp_path):
    model = ready(Net(block))
    assert_infers_alike(compile_graphs(model, force=False, tune=True), model, image())
    assert {layer.note for layer in convtune.torch.explain().convolutions} == {
        "convtune's CPU loops are only for tests"
    }
    assert not (tmp_path / "cache.jsonl").exists()


def test_a_changed_flag_is_followed_without_compiling_again(compile_graphs, monkeypatch):
    from convtune.torch._compile import plans

    asked, plan_for = [], plans.plan_for
    monkeypatch.setattr(plans, "plan_for", lambda call, *rest: (asked.append(call.limits()), plan_for(call, *rest))[1])
    conv = ready(Net(block)).a
    compiled = compile_graphs(conv)
    for is_deterministic in (False, True):
        monkeypatch.setattr(torch.backends.cudnn, "deterministic", is_deterministic)
        assert_infers_alike(compiled, conv, image())
    assert [limits["deterministic"] for limits in asked] == [False, True]
    assert len(compile_graphs.graphs) == 1


def test_tf32_needs_pytorchs_flag_and_nvidias(compile_graphs, monkeypatch, set_precision):
    from convtune.torch._compile.call import Call

    call = Call("", "fwd", (4, 4, 1), (1,), (0,), (0,), (1,), 1)
    for precision, override, expected in [("tf32", "1", "tf32"), ("tf32", "0", "fp32"), ("ieee", "1", "fp32")]:
        set_precision(precision)
        monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", override)
        assert call.problem((1, 4, 5), torch.float32, 0, {}) == f"n1c4h1w5_k4r1s1_{expected}_nhwc"


def test_inductors_modes_and_options_pass_through(compile_fully):
    assert parse("reduce-overhead", {})[1] == {"triton.cudagraphs": True}
    ours, theirs = parse(None, {"effort": "quick", "max-autotune": True})
    assert (ours.effort, theirs) == ("quick", {"max_autotune": True})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"efort": "quick"}, "unknown option 'efort': use cache, tune"),
        ({"effort": "some"}, "effort is 'some'"),
        ({"objective": "speed"}, "objective is 'speed'"),
        ({"max_workspace_bytes": "1G"}, "max_workspace_bytes is '1G'"),
        ({"tune": "no"}, "tune is 'no'"),
        ({"cache": None}, "cache is None"),
        ({"cache": "absent.jsonl", "force": False}, "no such cache"),
        ({"cache": __file__}, "test_backend_options.py"),
        ({"freezing": True}, "would freeze nothing"),
    ],
)
def test_bad_options_are_named(compile_graphs, options, message):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=f"InputError: .*{message}"), torch.no_grad():
        compile_graphs(torch.conv2d, **options)(image(), image())
