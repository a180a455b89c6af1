"""Runs a PyTorch model's convolutions from a cache. The manual is docs/python.md."""

from convtune.torch._optimize import optimize
from convtune.torch._report import Layer

__all__ = ["Layer", "optimize"]
