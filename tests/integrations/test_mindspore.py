"""Our cells against MindSpore's own convolution, on its CPU target. scripts/integrations installs MindSpore."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

if "CONVTUNE_PREFIX" not in os.environ:
    pytest.skip("scripts/integrations runs these", allow_module_level=True)
PREFIX = Path(os.environ["CONVTUNE_PREFIX"])
sys.path.append(str(PREFIX / "lib/convtune/mindspore"))

import mindspore as ms  # noqa: E402
from convtune_mindspore import Conv2d, Convolution  # noqa: E402

LAYERS = [
    {"in_channels": 3, "out_channels": 5, "kernel_size": 3},
    {"in_channels": 4, "out_channels": 6, "kernel_size": (3, 2), "stride": (2, 1), "padding": (1, 2, 0, 1)},
    {"in_channels": 6, "out_channels": 4, "kernel_size": 3, "padding": 2, "dilation": (1, 2), "group": 2},
]


@pytest.fixture(params=[ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"], autouse=True)
def mode(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ms.set_context(mode=request.param)


def random_tensor(*shape, dtype=ms.float32):
    return ms.Tensor(np.random.default_rng(shape).standard_normal(shape), dtype)


def output_and_gradients(cell, x):
    y = cell(x)
    differentiate = ms.ops.GradOperation(get_all=True, get_by_list=True, sens_param=True)
    (dx,), (dw,) = differentiate(cell, ms.ParameterTuple([cell.weight]))(x, random_tensor(*y.shape).astype(y.dtype))
    return [tensor.asnumpy() for tensor in (y, dx, dw)]


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(ms.float32, 1e-5), (ms.float16, 2e-3)], ids=["fp32", "fp16"])
def test_output_and_gradients_match_mindspores(layer, dtype, tolerance):
    ours, theirs = Conv2d(**layer, dtype=dtype), ms.nn.Conv2d(**layer, pad_mode="pad")
    theirs.weight.set_data(ours.weight.astype(ms.float32))
    for batch in (2, 3):
        x = random_tensor(batch, layer["in_channels"], 9, 11, dtype=dtype)
        expected = output_and_gradients(theirs, x.astype(ms.float32))
        for got, wanted in zip(output_and_gradients(ours, x), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def test_the_problems_that_it_reports_can_be_tuned_and_are_then_used():
    x = random_tensor(2, 4, 9, 11)
    before = Conv2d(**LAYERS[1])
    output_and_gradients(before, x)
    assert [plan.count("unmeasured") for plan in before.convolution.plans] == [1, 1, 1]
    problems = [plan.split(":")[0] for plan in before.convolution.plans]
    subprocess.run([PREFIX / "bin/convtune", "tune", *problems, "--device", "cpu", "--effort", "quick"], check=True)
    after = Conv2d(**LAYERS[1], cache="convtune-cache.jsonl")
    output_and_gradients(after, x)
    assert [plan.count("tuned on this problem") for plan in after.convolution.plans] == [1, 1, 1]


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"absent\.jsonl: cannot read"):
        Convolution("absent.jsonl")
    with pytest.raises(ValueError, match="stride_h"):
        Convolution(stride=0)
    with pytest.raises(ValueError, match="the filter spans 5 positions"):
        Convolution()(random_tensor(1, 2, 4, 4), random_tensor(3, 2, 5, 5)).asnumpy()
    with pytest.raises(ValueError, match="x has 6 channels"):
        Conv2d(3, 4, 1)(random_tensor(1, 6, 4, 4))
    with pytest.raises(TypeError, match="made for Float32"):
        Conv2d(3, 4, 1)(random_tensor(1, 3, 4, 4, dtype=ms.float16)).asnumpy()
