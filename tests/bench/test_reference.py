"""The fp64 reference against convolutions that other people wrote."""

import io
import math
import os
import subprocess
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

BIN = Path(os.environ.get("CONVTUNE_BIN", Path(__file__).parents[2] / "build" / "bin"))
OUTPUTS = {"fwd": "y", "dgrad": "x", "wgrad": "w"}
Axis = namedtuple("Axis", "size taps pad pad_end stride dilation output")
Case = namedtuple("Case", "output activation groups axes tensors reference")


def read_case(stream):
    """Its tensors are NCDHW arrays, by name. The output's is zeros."""
    layout, pass_name, activation, *words = stream.readline().decode().split()
    has_bias, has_residual, n, c, k, groups, *sizes = map(int, words)
    axes = [Axis(*sizes[i : i + 7]) for i in (0, 7, 14)]
    output = OUTPUTS[pass_name]
    shapes = {
        "x": (n, c, *(axis.size for axis in axes)),
        "w": (k, c // groups, *(axis.taps for axis in axes)),
        "y": (n, k, *(axis.output for axis in axes)),
    }
    shapes |= {"bias": (1, k, 1, 1, 1)} if has_bias else {}
    shapes |= {"residual": shapes["y"]} if has_residual else {}

    def read(outer, channels, *extent):
        values = np.frombuffer(stream.read(8 * outer * channels * math.prod(extent)))
        if layout == "nhwc":
            return np.moveaxis(values.reshape(outer, *extent, channels), -1, 1)
        return values.reshape(outer, channels, *extent)

    tensors = {name: np.zeros(shape) if name == output else read(*shape) for name, shape in shapes.items()}
    outer, channels, *extent = shapes[output]
    # Channels first, the reference keeps each channel's pixels together, over the whole batch.
    reference = read(*shapes[output]) if layout == "nhwc" else read(channels, outer, *extent).swapaxes(0, 1)
    return Case(output, activation, groups, axes, tensors, reference)


def dumped_cases(device, count):
    run = subprocess.run([BIN / "reference-dump", device, str(count)], capture_output=True, check=False)
    if b"no usable GPU" in run.stderr:
        pytest.skip(run.stderr.decode())
    assert run.returncode == 0, run.stderr
    stream = io.BytesIO(run.stdout)
    cases = [read_case(stream) for _ in range(count)]
    assert {case.output for case in cases} == set(OUTPUTS.values())
    assert len({case.activation for case in cases}) == 5
    return cases


@pytest.mark.parametrize("device", [pytest.param("cpu"), pytest.param("0", id="gpu")])
def test_agrees_with_pytorch_in_float64(device):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed; scripts/gpu-check runs this where it is")
    functions = torch.nn.functional
    for output, activation, groups, axes, arrays, reference in dumped_cases(device, 300):
        tensors = {name: torch.tensor(array.copy(), requires_grad=True) for name, array in arrays.items()}
        expected = functions.conv3d(
            functions.pad(tensors["x"], [pad for axis in reversed(axes) for pad in (axis.pad, axis.pad_end)]),
            tensors["w"],
            stride=[axis.stride for axis in axes],
            dilation=[axis.dilation for axis in axes],
            groups=groups,
        )
        expected = expected + tensors.get("bias", 0) + tensors.get("residual", 0)
        if activation != "none":
            expected = getattr(functions, activation)(expected)
        if output != "y":
            (expected,) = torch.autograd.grad(expected, tensors[output], tensors["y"])
        assert expected.dtype == torch.float64
        np.testing.assert_allclose(reference, expected.detach().numpy(), rtol=0, atol=1e-13)


def convolve_windows(case, x, w):
    padded = np.pad(x, [(0, 0), (0, 0), *((axis.pad, axis.pad_end) for axis in case.axes)])
    spans = [(axis.taps - 1) * axis.dilation + 1 for axis in case.axes]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, axis=(2, 3, 4))
    steps = [axis.stride for axis in case.axes] + [axis.dilation for axis in case.axes]
    windows = windows[:, :, *(slice(None, None, step) for step in steps)]
    by_group = zip(np.split(windows, case.groups, axis=1), np.split(w, case.groups), strict=True)
    return np.concatenate([np.einsum("ncopqtrs,kctrs->nkopq", *pair) for pair in by_group], axis=1)


def test_agrees_with_numpy_windows():
    activations = {
        "none": lambda v: v,
        "relu": lambda v: np.maximum(v, 0),
        "relu6": lambda v: np.clip(v, 0, 6),
        "silu": lambda v: v / (1 + np.exp(-v)),
        "gelu": lambda v: v * (1 + np.vectorize(math.erf)(v / math.sqrt(2))) / 2,
    }
    random = np.random.default_rng(1)
    for case in dumped_cases("cpu", 80):
        tensors = case.tensors
        if case.output == "y":
            sums = convolve_windows(case, tensors["x"], tensors["w"]) + tensors.get("bias", 0)
            expected = activations[case.activation](sums + tensors.get("residual", 0))
            np.testing.assert_allclose(case.reference, expected, rtol=0, atol=1e-13)
        else:
            # A gradient is the adjoint of the forward pass: this holds for every probe, so one wrong element shows.
            probe = random.normal(size=case.reference.shape)
            probed = tensors | {case.output: probe}
            expected = np.sum(convolve_windows(case, probed["x"], probed["w"]) * tensors["y"])
            assert np.sum(case.reference * probe) == pytest.approx(expected, abs=1e-10)
