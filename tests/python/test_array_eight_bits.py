"""fp8 and int8 arrays, on the CPU device."""

import re
import sys

import ml_dtypes
import numpy as np
import pytest
from extension import ROOT
from test_arrays import random, reference

import convtune

TYPES = {
    "fp8": ml_dtypes.float8_e4m3fn,
    "int8": np.int8,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
}
X_SHAPE, W_SHAPE, Y_SHAPE = (2, 4, 6, 5), (6, 4, 3, 2), (2, 6, 4, 4)


def planned(dtype, **more):
    return convtune.Cache(None, "cpu").plan(convtune.problem(X_SHAPE, W_SHAPE, dtype=dtype, **more))


def factors(dtype):
    return {"x": random(X_SHAPE, "nhwc", TYPES[dtype]), "w": random(W_SHAPE, "nhwc", TYPES[dtype])}


def stored(values, dtype):
    limited = {"int8": np.rint(np.clip(values, -128, 127)), "fp8": np.clip(values, -448, 448)}
    return limited.get(dtype, values).astype(TYPES[dtype])


@pytest.mark.parametrize("output_dtype", [None, "fp16", "bf16", "fp32"])
@pytest.mark.parametrize("dtype", ["fp8", "int8"])
def test_every_scale_and_output_type_matches_numpy(native, dtype, output_dtype):
    output = output_dtype or dtype
    plan = planned(dtype, output_dtype=output_dtype, epilogue="tensorscale+scale+bias+residual+leakyrelu0.5+outscale")
    scale, bias = np.float32([1, 2, 4, 8, 16, 32]), random((6,))
    residual = random(Y_SHAPE, "nhwc", TYPES[output])
    scales = {"tensor_scale": np.array(0.25, np.float32), "output_scale": np.float32([8])}
    if output_dtype is None:
        scales["residual_scale"] = np.float32([0.5])
    y = plan.run(**factors(dtype), scale=scale, bias=bias, residual=residual, **scales)

    sums = reference(*factors(dtype).values(), 1, 0, 0) * 0.25 * scale[:, None, None] + bias[:, None, None]
    sums += residual.astype(float) * scales.get("residual_scale", 1)
    expected = 8 * np.maximum(sums, sums / 2)
    assert expected.max() > 448, "some outputs saturate"
    assert y.dtype == TYPES[output]
    assert np.array_equal(y.astype(float), stored(expected, output).astype(float))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": random(X_SHAPE, "nhwc", np.uint8)}, "x holds uint8, and must hold float8_e4m3fn"),
        ({"x": random(X_SHAPE, "nhwc", np.int8)}, "x holds int8, and must hold float8_e4m3fn"),
        ({"w": random(W_SHAPE, "nhwc", ml_dtypes.float8_e5m2)}, "w holds float8_e5m2, and must"),
        ({"w": random(W_SHAPE, "nchw", TYPES["fp8"])}, "w has strides .* make it channels-last"),
        ({"bias": random((6,), dtype=TYPES["fp8"])}, "bias holds float8_e4m3fn, and must hold float32"),
        ({"output": random(Y_SHAPE, "nhwc", np.float16)}, "output holds float16, and must hold bfloat16"),
        ({"tensor_scale": None}, "tensor_scale is missing"),
        ({"tensor_scale": 0.5}, "tensor_scale is a float: give an array"),
        ({"tensor_scale": np.array(0.5)}, "tensor_scale holds float64"),
        ({"tensor_scale": np.ones(6, np.float32)}, r"tensor_scale has shape \(6,\), and must have \(1,\)"),
        ({"residual_scale": np.ones(1, np.float32)}, "residual_scale is given, and the problem does not use it"),
    ],
)
def test_a_wrong_array_is_refused(native, change, message):
    plan = planned("fp8", output_dtype="bf16", epilogue="tensorscale+bias")
    with pytest.raises(convtune.InputError, match=message):
        plan.run(**factors("fp8") | {"bias": random((6,)), "tensor_scale": np.ones(1, np.float32)} | change)


def test_numpy_alone_cannot_allocate_bf16(native, monkeypatch):
    monkeypatch.delitem(sys.modules, "ml_dtypes")
    with pytest.raises(convtune.InputError, match="numpy has no bfloat16: import ml_dtypes"):
        planned("int8", output_dtype="bf16").run(**factors("int8"))


def test_the_text_is_canonical(native):
    for output_dtype in ("int8", "fp16"):
        text = convtune.problem(X_SHAPE, W_SHAPE, dtype="int8", output_dtype=output_dtype, epilogue="tensorscale")
        assert convtune.Cache(None, "cpu").plan(text).problem == text
        assert ("out:" in text) == (output_dtype == "fp16")


@pytest.mark.parametrize("output_dtype", [None, "bf16"])
@pytest.mark.parametrize("dtype", ["fp8", "int8"])
def test_pytorchs_tensors_give_what_numpys_arrays_do(native, dtype, output_dtype):
    torch = pytest.importorskip("torch")
    plan = planned(dtype, output_dtype=output_dtype, epilogue="tensorscale")
    arrays = factors(dtype)
    kind = getattr(torch, arrays["x"].dtype.name)
    tensors = {name: torch.from_numpy(array.astype(np.float32)).to(kind) for name, array in arrays.items()}
    y = plan.run(**tensors, tensor_scale=torch.tensor(0.5))
    assert y.dtype == (torch.bfloat16 if output_dtype else kind)
    assert np.array_equal(y.float(), plan.run(**arrays, tensor_scale=np.float32([0.5])).astype(np.float32))


def test_the_manuals_layer_agrees_with_its_float_weights(native, tmp_path, monkeypatch):
    (code,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/eight-bits.md").read_text(), re.MULTILINE | re.DOTALL)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert names["plan"].source == "tuned"
    exact = np.maximum(reference(names["x"], names["w"], 1, 0, 0), 0)
    assert 0 < np.abs(names["y"] - exact).max() < 0.02 * exact.max()
