"""The fp64 reference against convolutions that other people wrote."""

import io
import os
import subprocess
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

BIN = Path(os.environ.get("CONVTUNE_BIN", Path(__file__).parents[2] / "build" / "bin"))
Axis = namedtuple("Axis", "size taps pad pad_end stride dilation output")


def dumped_cases(device, count):
    """Yields x, w and the reference as NCHW arrays, with the groups and both axes."""
    run = subprocess.run([BIN / "reference-dump", device, str(count)], capture_output=True, check=False)
    if b"no usable GPU" in run.stderr:
        pytest.skip(run.stderr.decode())
    assert run.returncode == 0, run.stderr
    stream = io.BytesIO(run.stdout)

    def tensor(layout, outer, channels, height, width):
        values = np.frombuffer(stream.read(8 * outer * channels * height * width))
        if layout == "nhwc":
            return values.reshape(outer, height, width, channels).transpose(0, 3, 1, 2)
        return values.reshape(outer, channels, height, width)

    for _ in range(count):
        layout, *words = stream.readline().decode().split()
        n, c, k, groups, *axes = map(int, words)
        h, w = Axis(*axes[:7]), Axis(*axes[7:])
        x = tensor(layout, n, c, h.size, w.size)
        weights = tensor(layout, k, c // groups, h.taps, w.taps)
        if layout == "nhwc":
            reference = tensor(layout, n, k, h.output, w.output)
        else:  # the reference keeps each channel's pixels together, over the whole batch
            reference = tensor(layout, k, n, h.output, w.output).swapaxes(0, 1)
        yield x, weights, reference, groups, h, w


def padded(x, h, w):
    return np.pad(x, [(0, 0), (0, 0), (h.pad, h.pad_end), (w.pad, w.pad_end)])


@pytest.mark.parametrize("device", [pytest.param("cpu"), pytest.param("0", id="gpu")])
def test_agrees_with_pytorch_in_float64(device):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed; scripts/gpu-check runs this where it is")
    for x, weights, reference, groups, h, w in dumped_cases(device, 200):
        expected = torch.nn.functional.conv2d(
            torch.tensor(padded(x, h, w)).contiguous(),
            torch.tensor(weights.copy()),
            stride=(h.stride, w.stride),
            dilation=(h.dilation, w.dilation),
            groups=groups,
        )
        assert expected.dtype == torch.float64
        np.testing.assert_allclose(reference, expected.numpy(), rtol=0, atol=1e-13)


def test_agrees_with_numpy_windows():
    for x, weights, reference, groups, h, w in dumped_cases("cpu", 60):
        spans = [(axis.taps - 1) * axis.dilation + 1 for axis in (h, w)]
        windows = np.lib.stride_tricks.sliding_window_view(padded(x, h, w), spans, axis=(2, 3))
        windows = windows[:, :, :: h.stride, :: w.stride, :: h.dilation, :: w.dilation]
        by_group = zip(np.split(windows, groups, axis=1), np.split(weights, groups), strict=True)
        expected = np.concatenate([np.einsum("ncpqrs,kcrs->nkpq", *pair) for pair in by_group], axis=1)
        np.testing.assert_allclose(reference, expected, rtol=0, atol=1e-13)
