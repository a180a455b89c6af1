"""Finds the fastest correct way to run each convolution on a GPU.

Importing the package loads nothing native: that happens when a cache is opened.
"""

from convtune._command import tune
from convtune._errors import Error, InputError, MachineError, NoPlanError
from convtune._library import Cache, Plan, Record
from convtune._problem import problem

__all__ = ["Cache", "Error", "InputError", "MachineError", "NoPlanError", "Plan", "Record", "problem", "tune"]
