"""Steps, slices and constant filters on NumPy's arrays, against plain NumPy."""

import math

import numpy as np
import pytest
from test_arrays import reference

import convtune

ACTIVATIONS = {
    "relu": lambda v: np.maximum(v, 0),
    "relu6": lambda v: np.clip(v, 0, 6),
    "silu": lambda v: v / (1 + np.exp(-v)),
    "gelu": lambda v: v * (1 + np.vectorize(math.erf)(v / math.sqrt(2))) / 2,
    "leakyrelu": lambda v: np.where(v < 0, 0.01 * v, v),
    "leakyrelu0.2": lambda v: np.where(v < 0, 0.2 * v, v),
    "hardswish": lambda v: v * np.clip(v + 3, 0, 6) / 6,
    "hardsigmoid": lambda v: np.clip(v + 3, 0, 6) / 6,
    "sigmoid": lambda v: 1 / (1 + np.exp(-v)),
    "tanh": np.tanh,
    "gelutanh": lambda v: v * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3))) / 2,
}
EXACT = {"rtol": 1e-11, "atol": 1e-12}
EVERY_STEP = (
    "n2c4h6w8_k6r3s3_pad1_fp16_nhwc_pre:imageaffine+silu+up2hw_scale+bias+leakyrelu0.1+residual+imagestats"
    "_xof9_yof8_residualof7_const"
)


@pytest.fixture
def plan_of(native):
    cache = convtune.Cache(None, "cpu")
    return lambda *shapes, dtype="fp64", **more: cache.plan(convtune.problem(*shapes, dtype=dtype, **more))


@pytest.fixture
def normal():
    generator = np.random.default_rng(1)

    def draw(*shape, layout="nchw", dtype=np.float64):
        if layout == "nchw":
            return generator.normal(size=shape).astype(dtype)
        return np.moveaxis(generator.normal(size=(shape[0], *shape[2:], shape[1])).astype(dtype), -1, 1)

    return draw


def padded_by_one(x, w):
    return reference(x, w, stride=1, padding=1, padding_end=1)


def spread(values, rank=2):
    """(c,) or (n, c), over an image's positions."""
    return values.reshape(*values.shape, *[1] * rank)


def moments(y, per_image):
    axes = (*([] if per_image else [0]), *range(2, y.ndim))
    return np.stack([y.astype(float).mean(axes), y.astype(float).var(axes)])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation_before_and_after_the_convolution(plan_of, normal, name):
    x, w, residual, bias, scale = 3 * normal(2, 3, 5, 4), normal(4, 3, 3, 3), normal(2, 4, 5, 4), normal(4), normal(4)
    activation, sums = ACTIVATIONS[name], padded_by_one(x, w) * spread(scale) + spread(bias)

    def run(steps, **operands):
        return plan_of(x.shape, w.shape, padding=1, layout="nchw", **steps).run(x, w, **operands)

    operands = {"scale": scale, "bias": bias, "residual": residual}
    before, after = f"scale+bias+residual+{name}", f"scale+bias+{name}+residual"
    np.testing.assert_allclose(run({"epilogue": before}, **operands), activation(sums + residual), **EXACT)
    np.testing.assert_allclose(run({"epilogue": after}, **operands), activation(sums) + residual, **EXACT)
    np.testing.assert_allclose(run({"prologue": name}), padded_by_one(activation(x), w), **EXACT)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(("rank", "axes"), [(1, "w"), (2, "hw"), (2, "h"), (3, "dw")])
@pytest.mark.parametrize("per", ["", "image"])
def test_a_prologue_comes_before_the_padding(plan_of, normal, layout, rank, axes, per):
    x, w = normal(2, 3, *[3, 2, 4][:rank], layout=layout), normal(4, 3, *[3] * rank, layout=layout)
    scale, shift = (normal(2, 3) if per else normal(3) for _ in range(2))
    met = ACTIVATIONS["silu"](x * spread(scale, rank) + spread(shift, rank))
    for axis in axes:
        met = met.repeat(2, axis="dhw".index(axis) - 3)
    steps = {"prologue": f"{per}affine+silu+up2{axes}", "epilogue": f"{per}stats"}
    plan = plan_of(x.shape, w.shape, padding=1, layout=layout, **steps)
    y, statistics = plan.run(x, w, input_scale=scale, input_shift=shift)
    np.testing.assert_allclose(y, padded_by_one(met, w), **EXACT, strict=True)
    np.testing.assert_allclose(statistics, moments(y, per), **EXACT, strict=True)


def test_a_transposed_layer_has_steps_on_its_own_input_and_output(plan_of, normal):
    y, w, residual = normal(2, 4, 5), normal(4, 3, 2), normal(2, 3, 10)
    bias, scale, shift = normal(3), normal(4), normal(4)
    steps = {"prologue": "affine", "epilogue": "bias+tanh+residual+stats"}
    plan = plan_of(residual.shape, w.shape, stride=2, layout="nchw", pass_="dgrad", **steps)
    x, statistics = plan.run(y=y, w=w, bias=bias, residual=residual, input_scale=scale, input_shift=shift)
    sums = np.einsum("nkq,kcs->ncqs", y * spread(scale, 1) + spread(shift, 1), w).reshape(residual.shape)
    np.testing.assert_allclose(x, np.tanh(sums + spread(bias, 1)) + residual, **EXACT)
    np.testing.assert_allclose(statistics, moments(x, per_image=False), **EXACT, strict=True)


@pytest.mark.parametrize(("name", "dtype"), [("fp16", np.float16), ("fp32", np.float32)])
def test_statistics_are_accurate_where_the_mean_is_100_times_the_deviation(plan_of, normal, name, dtype):
    x, w = normal(2, 1, 40, 40, dtype=dtype), np.ones((3, 1, 1, 1), dtype)
    plan = plan_of(x.shape, w.shape, dtype=name, layout="nchw", epilogue="bias+imagestats")
    given = np.empty((2, 2, 3), np.float32)
    y, statistics = plan.run(x, w, bias=np.array([100, -100, 0], dtype), statistics=given)
    assert statistics is given
    assert abs(statistics[0, 0, 0]) > 90 * math.sqrt(statistics[1, 0, 0])
    np.testing.assert_allclose(statistics, moments(y, per_image=True), rtol=1e-6)
    assert plan.run(x, w, bias=np.zeros(3, dtype))[1].dtype == np.float32


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("n", [1, 2])
def test_slices_of_one_array_are_read_and_written_where_they_lie(plan_of, normal, layout, n):
    wide, w = normal(n, 11, 4, 5, layout=layout), normal(2, 3, 3, 3, layout=layout)
    x, output, residual = wide[:, 1:4], wide[:, 4:6], wide[:, 9:]
    expected = wide.copy()
    expected[:, 4:6] = padded_by_one(x, w) + residual
    slices = {"x_channels": 11, "y_channels": 11, "residual_channels": 11}
    plan = plan_of(x.shape, w.shape, padding=1, layout=layout, epilogue="residual", **slices)
    assert plan.run(x, w, residual=residual, output=output) is output
    np.testing.assert_allclose(wide, expected, **EXACT)
    for wrong, message in [(wide[:, 3:5], "output overlaps x"), (wide[:, 8:10], "output overlaps residual")]:
        with pytest.raises(convtune.InputError, match=message):
            plan.run(x, w, residual=residual, output=wrong)


@pytest.mark.parametrize(("pass_", "prepares"), [("fwd", True), ("dgrad", False)])
def test_a_constant_filter_is_prepared_again_when_it_changes(plan_of, normal, pass_, prepares):
    image, w = normal(2, 3, 4, 4), normal(3, 3, 1, 1)
    plan = plan_of(image.shape, w.shape, layout="nchw", pass_=pass_, constant_filter=True)
    prepared = plan.prepare(w)
    assert (prepared.nbytes, plan.prepared_bytes > 0) == (plan.prepared_bytes, prepares)
    name, products = ("x", "nchw,kc->nkhw") if pass_ == "fwd" else ("y", "nkhw,kc->nchw")
    for _ in range(2):
        output = plan.run(w=w, prepared=prepared, **{name: image})
        np.testing.assert_allclose(output, np.einsum(products, image, w[:, :, 0, 0]), **EXACT)
        w += 1
        assert plan.prepare(w, prepared=prepared) is prepared
    with pytest.raises(convtune.InputError, match="prepared is missing"):
        plan.run(w=w, **{name: image})


def test_a_text_is_made_in_its_canonical_form(plan_of):
    steps = {"prologue": "imageaffine+silu+up2hw", "epilogue": "scale+bias+leakyrelu0.1+residual+imagestats"}
    more = {"x_channels": 9, "y_channels": 8, "residual_channels": 7, "constant_filter": True}
    assert convtune.problem((2, 4, 3, 4), (6, 4, 3, 3), padding=1, **steps, **more) == EVERY_STEP
    assert convtune.problem((1, 4, 3), (6, 4, 1), x_channels=4, y_channels=6) == "n1c4h1w3_k6r1s1_fp16_nhwc"
    with pytest.raises(convtune.InputError, match="x has only the axes w: use up2w"):
        convtune.problem((1, 4, 3), (6, 4, 1), prologue="up2hw")
    with pytest.raises(convtune.InputError, match="no constant filter"):
        plan_of((1, 1, 1), (1, 1, 1)).prepare(np.ones((1, 1, 1)))


def half_image(*shape):
    return np.moveaxis(np.zeros((shape[0], *shape[2:], shape[1]), np.float16), -1, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": half_image(2, 9, 6, 8)[:, :4]}, r"x has shape \(2, 4, 6, 8\), and must have \(2, 4, 3, 4\)"),
        ({"x": half_image(2, 4, 3, 4)}, r"x has strides .* a channels-last array of shape \(2, 9, 3, 4\)"),
        ({"x": half_image(2, 9, 3, 4)[:, :8:2]}, "x has strides"),
        ({"residual": half_image(2, 8, 6, 8)[:, :6]}, r"residual has strides .* \(2, 7, 6, 8\)"),
        ({"output": None}, "output is missing, and the problem writes a slice"),
        ({"scale": np.zeros(6, np.float16)}, "scale holds float16, and must hold float32"),
        ({"scale": None}, "scale is missing"),
        ({"input_shift": np.zeros(4, np.float32)}, r"input_shift has shape \(4,\), and must have \(2, 4\)"),
        ({"statistics": np.zeros((2, 6), np.float32)}, r"statistics has shape .* must have \(2, 2, 6\)"),
        ({"statistics": np.zeros((6, 2, 2), np.float32).T}, "statistics has strides"),
        ({"prepared": np.zeros(8, np.uint8)}, "prepared has 8 bytes"),
    ],
)
def test_a_wrong_array_is_refused(native, change, message):
    plan = convtune.Cache(None, "cpu").plan(EVERY_STEP)
    w, vector = half_image(6, 4, 3, 3), np.zeros((2, 4), np.float32)
    arrays = {"x": half_image(2, 9, 3, 4)[:, 5:], "w": w, "prepared": plan.prepare(w), "bias": np.zeros(6, np.float16)}
    arrays |= {"residual": half_image(2, 7, 6, 8)[:, 1:], "output": half_image(2, 8, 6, 8)[:, :6]}
    arrays |= {"scale": np.zeros(6, np.float32), "input_scale": vector, "input_shift": vector}
    plan.run(**arrays)
    with pytest.raises(convtune.InputError, match=message):
        plan.run(**arrays | change)
