import numpy as np
import pytest
from onnx_models import graph, model, node, read

NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "root2": 2**0.5, "six": 6, "twenty": 20}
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
        ("Relu y a; Add a,x z", "relu"),
        ("Relu y a; Mul a,six z", "relu"),
        ("Clip y,zero,six z", "relu6"),
        ("Relu y a; Min a,six z", "relu6"),
        ("Clip y,zero,twenty z", "none"),
        ("Sigmoid y a; Mul y,a z", "silu"),
        ("Sigmoid y a; Mul x,a z", "none"),
        ("Gelu y z", "gelu"),
        ("Div y,root2 a; Erf a e; Add e,one s; Mul y,s m; Mul m,half z", "gelu"),
        ("Mul y,half m; Div y,root2 a; Erf a e; Add e,one s; Mul m,s z", "gelu"),
        ("LeakyRelu y z", "none"),
        ("Relu y a; Concat a,y z", "none"),  # y is needed too
    ],
)
def test_what_is_fused(steps, epilogue):
    assert epilogues(after_convolution(steps)) == [epilogue]


def test_an_approximate_gelu_is_not_fused():
    assert epilogues([node("Conv", "x,w", "y"), node("Gelu", "y", "z", approximate="tanh")]) == ["none"]


def test_a_tensor_that_is_needed_elsewhere_ends_the_epilogue():
    nodes = after_convolution(f"{NORM}; Relu a z")
    assert epilogues(nodes, "a,z") == ["bias"]
    branch = graph([node("Neg", "y", "inner")])
    assert epilogues([*nodes, node("If", "one", "t", then_branch=branch, else_branch=branch)]) == ["none"]


def test_an_add_of_two_convolutions_goes_to_one_of_them():
    assert epilogues(after_convolution("Conv x,w,b v; Add y,v s; Relu s z")) == ["residual+relu", "bias"]


def test_nothing_is_fused_unless_asked_or_into_a_gradient():
    assert epilogues([node("Conv", "x,w,b", "y"), node("Relu", "y", "z")], fuse=False) == ["none"]
    assert epilogues([node("ConvTranspose", "x,w,b", "y"), node("Relu", "y", "z")]) == ["none"]
