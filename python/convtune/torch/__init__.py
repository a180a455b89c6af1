"""Runs a PyTorch model's convolutions from a cache. The manual is docs/python.md."""

from convtune.torch._compile.backend import backend
from convtune.torch._compile.explanation import Convolution, Explanation, explain
from convtune.torch._optimize import optimize
from convtune.torch._report import Layer

__all__ = ["Convolution", "Explanation", "Layer", "backend", "explain", "optimize"]
