"""Finds nearest upsampling by 2, which reaches the pass as a gather by computed indices."""

import operator
from typing import Any

import sympy
import torch
from torch import fx
from torch.utils._sympy import functions

from convtune.torch._compile.nodes import CONVERT, aten, dtype_of, is_number, prims, same, shape_of, tensor_of

POSITION = sympy.Symbol("position")
HALF = sympy.Rational(1, 2)
ARITHMETIC = {
    aten.add.Tensor: operator.add,
    aten.sub.Tensor: operator.sub,
    aten.mul.Tensor: operator.mul,
    aten.div.Tensor: operator.truediv,
    aten.true_divide.Tensor: operator.truediv,
}


def _constant(node: fx.Node) -> Any:
    return operator.attrgetter(node.target)(node.graph.owning_module)


def _formula(node: Any) -> Any:
    """The value at each position of an index, in exact arithmetic. NaN if it is anything but such arithmetic."""
    if is_number(node):
        return sympy.Rational(node) if abs(node) < float("inf") else sympy.nan
    value = node.meta.get("val")
    if isinstance(value, torch.SymInt | torch.SymFloat):
        exact = value.node.expr.replace(functions.IntTrueDiv, operator.truediv)
        return exact.replace(functions.FloatTrueDiv, operator.truediv).replace(functions.ToFloat, lambda x: x)
    if dtype_of(node) not in (torch.int64, torch.float32, torch.float64):
        return sympy.nan
    if node.op == "get_attr" and value.dim() == 0:
        with torch.utils._python_dispatch._disable_current_modes():
            return _formula(_constant(node).item())
    if node.target is prims.iota.default:
        return _formula(node.kwargs["start"]) + POSITION * _formula(node.kwargs["step"])
    if node.target in ARITHMETIC and not node.kwargs:
        return ARITHMETIC[node.target](*map(_formula, node.args))
    if node.target is aten.div.Tensor_mode and node.kwargs["rounding_mode"] == "floor":
        return sympy.floor(_formula(node.args[0]) / _formula(node.args[1]))
    if node.target in (aten.full.default, aten.scalar_tensor.default):
        return _formula(node.args[-1])
    if node.target is CONVERT and (value.is_floating_point() or dtype_of(node.args[0]) == torch.int64):
        return _formula(node.args[0])
    return sympy.nan


def _repeats(index: fx.Node, times: int) -> bool:
    """Whether it counts up from 0, with each number so many times."""
    while index.target is aten.unsqueeze.default:
        index = index.args[0]
    if index.op == "get_attr":
        with torch.utils._python_dispatch._disable_current_modes():
            values = _constant(index).flatten().tolist()
        return bool(values == [position // times for position in range(len(values))])
    if index.target is not CONVERT or dtype_of(index) != torch.int64 or len(shape_of(index)) != 1:
        return False
    return sympy.cancel(_formula(index.args[0]) * times) - POSITION in (0, HALF)


def ending_at(node: fx.Node) -> str | None:
    """The step, as a problem spells it, that makes the node from its first argument."""
    if node.target not in (aten._unsafe_index.Tensor, aten.index.Tensor):
        return None
    source, indices = node.args
    large, small = shape_of(node), shape_of(source)
    if not len(indices) == len(large) == len(small) or any(indices[:2]) or not all(indices[2:]):
        return None
    axes = ""
    for axis, letter in zip(range(2, len(large)), "dhw"[2 - len(large) :], strict=True):
        times = 2 if same(large[axis], 2 * small[axis]) else 1
        along = tensor_of(indices[axis]).shape
        runs_along_axis = len(along) == len(large) - axis and all(same(size, 1) for size in along[1:])
        counts_all = runs_along_axis and same(along[0], large[axis]) and same(large[axis], times * small[axis])
        if not (counts_all and _repeats(indices[axis], times)):
            return None
        axes += letter * (times == 2)
    return f"up2{axes}" if axes else None
