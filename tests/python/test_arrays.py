"""Caches and plans, on NumPy's arrays and the CPU device."""

import itertools
import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

import convtune

TEXT = "n2c4h6w5_k6r3s2_pad1_fp32_nchw"


@pytest.fixture
def empty(native):
    return convtune.Cache(None, "cpu")


def random(shape, layout="nchw", dtype=np.float32):
    array = np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(dtype)
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1) if layout == "nhwc" else array


def reference(x, w, stride, padding, padding_end):
    rank = x.ndim - 2
    padded = np.pad(x.astype(float), [(0, 0), (0, 0)] + [(padding, padding_end)] * rank)
    windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], axis=tuple(range(2, x.ndim)))
    windows = windows[(slice(None), slice(None)) + (slice(None, None, stride),) * rank]
    places, taps = "dhw"[:rank], "trs"[:rank]
    return np.einsum(f"nc{places}{taps},kc{taps}->nk{places}", windows, w.astype(float))


@pytest.mark.parametrize(("rank", "layout"), list(itertools.product([1, 2, 3], ["nchw", "nhwc"])))
@pytest.mark.parametrize(("name", "dtype"), [("fp16", np.float16), ("fp64", np.float64)])
def test_every_pass_matches_numpy(empty, rank, layout, name, dtype):
    x, w = random((2, 3, 7, 6, 5)[: rank + 2], layout, dtype), random((4, 3, 3, 2, 1)[: rank + 2], layout, dtype)
    geometry = {"stride": 2, "padding": 1, "padding_end": 0}
    expected = reference(x, w, **geometry)
    y, bias = random(expected.shape, layout, dtype), random((4,), dtype=dtype)

    def plan(**more):
        return empty.plan(convtune.problem(x.shape, w.shape, dtype=name, layout=layout, **geometry, **more))

    assert np.array_equal(plan().run(x, w), expected)
    fused = plan(epilogue="bias+residual+relu6").run(x, w, bias=bias, residual=y)
    assert np.array_equal(fused, np.clip(expected + bias.reshape(-1, *[1] * rank) + y, 0, 6))
    # The gradients are the convolution's adjoints.
    assert np.sum(plan(pass_="dgrad").run(y=y, w=w) * x.astype(float)) == np.sum(expected * y)
    assert np.sum(plan(pass_="wgrad").run(x, y=y) * w.astype(float)) == np.sum(expected * y)


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(shape):
    return np.zeros(np.prod(shape) * 4 + 1, np.uint8)[1:].view(np.float32).reshape(shape)


SHARED = np.zeros(2000, np.float32)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": random((2, 4, 5, 6))}, r"x has shape \(2, 4, 5, 6\), and must have \(2, 4, 6, 5\)"),
        ({"x": random((4, 6, 5))}, "x has shape"),
        ({"x": np.zeros((), np.float32)}, "x has shape"),
        ({"x": random((2, 4, 6, 5), "nhwc")}, r"x has strides .* must have \(120, 30, 5, 1\)"),
        ({"x": random((2, 4, 6, 5))[::-1]}, "x has strides"),
        ({"x": np.broadcast_to(np.float32(1), (2, 4, 6, 5))}, "x has strides"),
        ({"x": random((2, 4, 6, 5)).astype(">f4")}, "x is not a DLPack array"),
        ({"x": misaligned((2, 4, 6, 5))}, "x does not start at a multiple"),
        ({"x": None}, "x and y are both missing"),
        ({"w": random((6, 4, 3, 2), dtype=np.int32)}, "w holds int32, and must hold float32"),
        ({"w": [[1.0]]}, "w is a list"),
        ({"w": None}, "w is missing"),
        ({"bias": random((6,))}, "bias is given, and the problem does not use it"),
        ({"output": random((2, 6, 6, 5))}, "output has shape"),
        ({"output": read_only(random((2, 6, 6, 6)))}, "output is not a writable"),
        ({"x": SHARED[:240].reshape(2, 4, 6, 5), "output": SHARED[239:671].reshape(2, 6, 6, 6)}, "output overlaps x"),
        ({"x": SHARED[:240].reshape(2, 4, 6, 5), "workspace": SHARED[239:]}, "workspace overlaps x"),
        ({"workspace": SHARED[::2]}, "workspace has strides"),
    ],
)
def test_a_wrong_array_is_refused(empty, change, message):
    with pytest.raises(convtune.InputError, match=message):
        empty.plan(TEXT).run(**{"x": random((2, 4, 6, 5)), "w": random((6, 4, 3, 2))} | change)


def test_a_small_workspace_is_refused(empty):
    with pytest.raises(convtune.InputError, match="workspace"):
        empty.plan(TEXT).run(random((2, 4, 6, 5)), random((6, 4, 3, 2)), workspace=np.zeros(8, np.uint8))


@pytest.mark.parametrize("threads", [1, 2])
def test_the_tuner_is_told_that_its_caller_is_idle_unless_it_has_other_threads(tmp_path, monkeypatch, capsys, threads):
    program = tmp_path / "convtune"
    program.write_text('#!/bin/sh\necho "idle: $CONVTUNE_IDLE_PID" >&2\n')
    program.chmod(0o755)
    monkeypatch.setattr("convtune._command.package_file", lambda _: program)
    monkeypatch.setattr("threading.active_count", lambda: threads)
    with convtune._command.declared_idle():
        convtune.tune(TEXT, tmp_path / "cache.jsonl")
    convtune.tune(TEXT, tmp_path / "cache.jsonl")
    assert capsys.readouterr().err == f"idle: {os.getpid() if threads == 1 else ''}\nidle: \n"


def test_a_tuned_problem_is_found_and_another_batch_borrows_it(native, tmp_path):
    path = tmp_path / "-a cache.jsonl"
    assert convtune.tune(TEXT, path, device="cpu", effort="quick", verbose=False)
    cache = convtune.Cache(path, "cpu")
    assert cache.lookup(TEXT).entry == "fresh"
    assert cache.plan(TEXT).source == "tuned"
    assert cache.plan(TEXT).record.time_us > 0
    assert (cache.plan(TEXT).record.batch, cache.plan(TEXT).record.size) == (2, (1, 6, 5))
    other = TEXT.replace("n2", "n3")
    assert (cache.lookup(other).entry, cache.plan(other).source) == ("missing", "nearest")
    assert cache.plan(TEXT, max_workspace_bytes=0).workspace_bytes == 0
    with pytest.raises(convtune.NoPlanError):
        cache.plan(other, tuned_only=True)
    assert cache.plan(other, no_heuristic=True).source == "nearest"
    with pytest.raises(convtune.NoPlanError):
        cache.plan("n2c9h5w5_k3r1s1", no_heuristic=True)


def test_bad_arguments_are_named(empty, tmp_path):
    for call, message in [
        (lambda: convtune.Cache(tmp_path / "absent.jsonl", "cpu"), "absent.jsonl"),
        (lambda: convtune.Cache("", "cpu"), "no file's name"),
        (lambda: convtune.Cache(None, -1), "device is -1"),
        (lambda: empty.plan("n1c4h8w8_k3r1s1_g2"), "groups"),
        (lambda: empty.plan(TEXT + "\0"), "null character"),
        (lambda: empty.plan(TEXT, max_workspace_bytes=-1), "max_workspace_bytes is -1"),
        (lambda: convtune.problem((1, 4, 8), (4, 3, 1)), "x has 4 channels"),
        (lambda: convtune.problem((1, 4, 8), (4, 4, 1), stride=(1, 2)), "stride has 2 numbers"),
        (lambda: convtune.tune("n1c0h1w1_k1r1s1", tmp_path / "c", device="cpu", verbose=False), "n1c0h1w1"),
    ]:
        with pytest.raises(convtune.InputError, match=message):
            call()
    with pytest.raises(TypeError, match="determinstic"):
        empty.plan(TEXT, determinstic=True)


def test_a_run_releases_the_gil(empty):
    """With switching off, this thread gets the GIL back before the other one ends only if a run lets go of it."""
    plan, x, w = empty.plan(TEXT)._native, random((2, 4, 6, 5)), random((6, 4, 3, 2))
    output, workspace, state = random((2, 6, 6, 6)), np.zeros(1 << 20, np.uint8), []

    def work():
        for _ in range(100_000):
            if state:
                return
            plan.run(x, w, None, None, None, output, workspace, 0)
        state.append("never interrupted")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=work)
        thread.start()
        state.append("interrupted")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert state == ["interrupted"]


def test_a_checkout_says_that_nothing_is_built(tmp_path):
    code = "import convtune; convtune.Cache(None, 'cpu')"
    shutil.copytree(convtune.__path__[0], tmp_path / "convtune", ignore=shutil.ignore_patterns("*.so", "bin", "lib"))
    run = subprocess.run([sys.executable, "-S", "-c", code], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "MachineError: convtune's native part is not built" in run.stderr
