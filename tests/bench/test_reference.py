"""The fp64 reference against convolutions that other people wrote."""

import io
import json
import math
import os
import subprocess
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

BIN = Path(os.environ.get("CONVTUNE_BIN", Path(__file__).parents[2] / "build" / "bin"))
Axis = namedtuple("Axis", "size taps pad pad_end stride dilation")
ACTIVATIONS = {
    "none": lambda v, slope: v,
    "relu": lambda v, slope: np.maximum(v, 0),
    "relu6": lambda v, slope: np.clip(v, 0, 6),
    "silu": lambda v, slope: v / (1 + np.exp(-v)),
    "gelu": lambda v, slope: v * (1 + np.vectorize(math.erf)(v / math.sqrt(2))) / 2,
    "leakyrelu": lambda v, slope: np.where(v < 0, slope * v, v),
    "hardswish": lambda v, slope: v * np.clip(v + 3, 0, 6) / 6,
    "hardsigmoid": lambda v, slope: np.clip(v + 3, 0, 6) / 6,
    "sigmoid": lambda v, slope: 1 / (1 + np.exp(-v)),
    "tanh": lambda v, slope: np.tanh(v),
    "gelutanh": lambda v, slope: v * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3))) / 2,
}


def read_case(stream):
    """Its tensors are NCDHW arrays, by name."""
    case = SimpleNamespace(**json.loads(stream.readline()))
    case.axes = [Axis(*axis) for axis in case.axes]

    def read(*shape):
        return np.frombuffer(stream.read(8 * math.prod(shape))).reshape(shape)

    case.tensors = {name: read(*shape) for name, shape in case.inputs.items()}
    outer, channels, *extent = case.output_shape
    # Channels first, the reference keeps each channel's pixels together, over the whole batch.
    is_last = case.layout == "nhwc"
    case.reference = (
        np.moveaxis(read(outer, *extent, channels), -1, 1) if is_last else read(channels, outer, *extent).swapaxes(0, 1)
    )
    return case


def dumped_cases(device, count):
    run = subprocess.run([BIN / "reference-dump", device, str(count)], capture_output=True, check=False)
    if b"no usable GPU" in run.stderr:
        pytest.skip(run.stderr.decode())
    assert run.returncode == 0, run.stderr
    stream = io.BytesIO(run.stdout)
    cases = [read_case(stream) for _ in range(count)]
    assert {case.output for case in cases} == {"x", "w", "y"}
    assert {case.after[0] for case in cases} == set(ACTIVATIONS)
    assert {name for case in cases for name in case.tensors} >= {"input_scale", "scale", "bias", "residual"}
    assert any(case.residual_last for case in cases)
    assert any(any(case.upsampled) for case in cases)
    return cases


def expect_agreement(case, run_pass, activate):
    """`run_pass` takes the case and its two factors, by name."""
    tensors = dict(case.tensors)
    image = "y" if case.output == "x" else "x"
    tensors[image] = activate(
        tensors[image] * tensors.get("input_scale", 1) + tensors.get("input_shift", 0), *case.before
    )
    for axis in np.flatnonzero(case.upsampled):
        tensors[image] = tensors[image].repeat(2, axis + 2)
    sums = run_pass(case, {name: tensors[name] for name in "xwy" if name != case.output})
    sums = sums * tensors.get("scale", 1) + tensors.get("bias", 0)
    residual = tensors.get("residual", 0)
    expected = activate(sums, *case.after) + residual if case.residual_last else activate(sums + residual, *case.after)
    np.testing.assert_allclose(case.reference, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("device", [pytest.param("cpu"), pytest.param("0", id="gpu")])
def test_agrees_with_pytorch_in_float64(device):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed; scripts/gpu-check runs this where it is")
    functions = torch.nn.functional

    def run_pass(case, factors):
        tensors = {name: torch.tensor(array.copy()) for name, array in factors.items()}
        wanted = tensors[case.output] = torch.zeros(case.output_shape, dtype=torch.float64, requires_grad=True)
        result = functions.conv3d(
            functions.pad(tensors["x"], [pad for axis in reversed(case.axes) for pad in (axis.pad, axis.pad_end)]),
            tensors["w"],
            stride=[axis.stride for axis in case.axes],
            dilation=[axis.dilation for axis in case.axes],
            groups=case.groups,
        )
        return (result if case.output == "y" else torch.autograd.grad(result, wanted, tensors["y"])[0]).numpy()

    def activate(values, name, slope):
        special = {
            "none": lambda v: v,
            "leakyrelu": lambda v: functions.leaky_relu(v, slope),
            "gelutanh": lambda v: functions.gelu(v, approximate="tanh"),
        }
        return (special.get(name) or getattr(functions, name))(torch.tensor(values)).numpy()

    for case in dumped_cases(device, 300):
        expect_agreement(case, run_pass, activate)


def run_by_taps(case, factors):
    """Each tap joins a strided view of the padded input to the whole output."""
    tensors = factors | {case.output: np.zeros(case.output_shape)}
    padded = np.pad(tensors["x"], [(0, 0), (0, 0), *((axis.pad, axis.pad_end) for axis in case.axes)])
    x, y = (tensor.reshape(len(tensor), case.groups, -1, *tensor.shape[2:]) for tensor in (padded, tensors["y"]))
    w = tensors["w"].reshape(case.groups, -1, *tensors["w"].shape[1:])
    for taps in np.ndindex(w.shape[3:]):
        spans = zip(case.axes, taps, y.shape[3:], strict=True)
        under = x[
            ...,
            *(
                slice(tap * axis.dilation, tap * axis.dilation + count * axis.stride, axis.stride)
                for axis, tap, count in spans
            ),
        ]
        if case.output == "y":
            y += np.einsum("ngcopq,gkc->ngkopq", under, w[..., *taps])
        elif case.output == "x":
            under += np.einsum("ngkopq,gkc->ngcopq", y, w[..., *taps])
        else:
            w[..., *taps] = np.einsum("ngcopq,ngkopq->gkc", under, y)
    return (
        padded[..., *(slice(axis.pad, axis.pad + axis.size) for axis in case.axes)]
        if case.output == "x"
        else tensors[case.output]
    )


def test_agrees_with_numpy():
    for case in dumped_cases("cpu", 120):
        expect_agreement(case, run_by_taps, lambda values, name, slope: ACTIVATIONS[name](values, slope))
