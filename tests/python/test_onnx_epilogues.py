import numpy as np
import pytest
from onnx_models import graph, model, node, read

NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "root2": 2**0.5, "three": 3, "six": 6, "twenty": 20}
CONSTANTS = {"w": (2, 2, 1), "b": (2,), "column": (2, 1), **{name: np.float32(v) for name, v in NUMBERS.items()}}
NORM = "BatchNormalization y,b,b,b,b a"


def epilogues(nodes, outputs=None, fuse=True):
    layers, _ = read(model(nodes, {"x": [1, 2, 2], "gate": [2, 1]}, outputs, **CONSTANTS), fuse=fuse)
    return [layer.problem.epilogue for layer in layers]


def after_convolution(steps):
    return [node("Conv", "x,w", "y"), *(node(*step.split()) for step in steps.split(";"))]


@pytest.mark.parametrize(
    ("steps", "epilogue"),
    [
        ("Add y,column a", "bias"),
        ("Add y,b a", "none"),  # along w, not along the channels
        (f"{NORM}; Add x,a s; Relu s z", "bias+residual+relu"),
        ("Add y,x a; Add a,column z", "bias+residual"),
        ("Add y,x a; Add a,x s; Relu s z", "residual"),
        ("Add y,x s; BatchNormalization s,b,b,b,b z", "residual"),
        ("Mul y,column a; Relu a z", "relu"),
        ("Mul y,gate a; Relu a z", "none"),
        ("Sub x,y a; Relu a z", "none"),
        ("Relu y a; Add a,x z", "relu+residual"),
        ("Relu y a; Add a,column z", "relu"),
        ("Add y,x s; Relu s a; Add a,x z", "residual+relu"),
        ("Sigmoid y a; Mul y,a m; Add x,m z", "silu+residual"),
        ("Relu y a; Add a,x s; Concat a,s z", "relu"),
        ("Relu y a; Mul a,six z", "relu"),
        ("Clip y,zero,six z", "relu6"),
        ("Relu y a; Min a,six z", "relu6"),
        ("Clip y,zero,twenty z", "none"),
        ("Sigmoid y a; Mul y,a z", "silu"),
        ("Sigmoid y a; Mul x,a z", "sigmoid"),
        ("Gelu y z", "gelu"),
        ("Div y,root2 a; Erf a e; Add e,one s; Mul y,s m; Mul m,half z", "gelu"),
        ("Mul y,half m; Div y,root2 a; Erf a e; Add e,one s; Mul m,s z", "gelu"),
        ("LeakyRelu y z", "leakyrelu0.01"),
        ("PRelu y,half z", "leakyrelu0.5"),
        ("PRelu y,twenty z", "none"),
        ("PRelu y,column z", "none"),  # a slope for each channel
        ("Tanh y z", "tanh"),
        ("HardSwish y z", "hardswish"),
        ("Add y,three a; Clip a,zero,six c; Mul y,c m; Div m,six z", "hardswish"),
        ("HardSigmoid y z", "none"),  # its slope is 0.2
        ("Elu y z", "none"),
        ("Relu y a; Concat a,y z", "none"),  # y is needed too
    ],
)
def test_what_is_fused(steps, epilogue):
    assert epilogues(after_convolution(steps)) == [epilogue]


@pytest.mark.parametrize(
    ("kind", "settings", "epilogue"),
    [
        ("Gelu", {"approximate": "tanh"}, "gelutanh"),
        ("LeakyRelu", {"alpha": 0.1}, "leakyrelu0.1"),
        ("HardSigmoid", {"alpha": 1 / 6}, "hardsigmoid"),
    ],
)
def test_attributes_decide_the_activation(kind, settings, epilogue):
    assert epilogues([node("Conv", "x,w", "y"), node(kind, "y", "z", **settings)]) == [epilogue]


def test_a_tensor_that_is_needed_elsewhere_ends_the_epilogue():
    nodes = after_convolution(f"{NORM}; Relu a z")
    assert epilogues(nodes, "a,z") == ["bias"]
    branch = graph([node("Neg", "y", "inner")])
    assert epilogues([*nodes, node("If", "one", "t", then_branch=branch, else_branch=branch)]) == ["none"]


def test_an_add_of_two_convolutions_goes_to_one_of_them():
    assert epilogues(after_convolution("Conv x,w,b v; Add y,v s; Relu s z")) == ["residual+relu", "bias"]
    assert epilogues(after_convolution("Relu y a; Conv x,w v; Tanh v t; Add a,t z")) == ["relu+residual", "tanh"]


@pytest.mark.parametrize(
    ("inputs", "settings", "epilogue"),
    [
        ("x,w", {}, "none"),
        ("x,w,b,x", {"activation": "Relu"}, "bias+residual+relu"),
        ("x,w,,x", {"activation": "LeakyRelu", "activation_params": [0.2]}, "residual+leakyrelu0.2"),
        ("x,w,b", {"activation": "Clip", "activation_params": [0.0, 6.0]}, "bias+relu6"),
    ],
)
def test_onnx_runtimes_fused_convolution_is_read_and_gives_its_shape(inputs, settings, epilogue):
    nodes = [node("FusedConv", inputs, "y", domain="com.microsoft", **settings), node("Conv", "y,w", "z", strides=[2])]
    assert epilogues(nodes) == [epilogue, "none"]
    assert epilogues(nodes, fuse=False) == ["none", "none"]


def test_nothing_is_fused_unless_asked():
    assert epilogues([node("Conv", "x,w,b", "y"), node("Relu", "y", "z")], fuse=False) == ["none"]


def test_a_transposed_convolution_has_an_epilogue_too():
    assert epilogues([node("ConvTranspose", "x,w,b", "y"), node("Relu", "y", "z")]) == ["bias+relu"]
