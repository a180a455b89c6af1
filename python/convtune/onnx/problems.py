"""A convolution in the terms of the problem CSV, and that file's text."""

import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass

HEADER = (
    "name,count,n,c,d,h,w,k,t,r,s,pad_d,pad_h,pad_w,pad_d_end,pad_h_end,pad_w_end,stride_d,stride_h,stride_w,"
    "dilation_d,dilation_h,dilation_w,groups,dtype,layout,pass,epilogue,"
    "prologue,x_channels,y_channels,residual_channels,constant_filter,output_dtype"
)


class InputError(Exception):
    """Bad usage or input. The message names the thing, the cause and the way out."""


class IndescribableError(Exception):
    """The convolution is no Problem. The message names what it has: "negative padding"."""


@dataclass(frozen=True)
class Axis:
    """One spatial dimension. The default is a dimension that the problem does not have."""

    size: int = 1
    taps: int = 1
    pad: int = 0
    pad_end: int = 0
    stride: int = 1
    dilation: int = 1

    @property
    def reach(self) -> int:
        return self.dilation * (self.taps - 1) + 1


@dataclass(frozen=True)
class Problem:
    """Every pass is described by its forward geometry."""

    n: int
    c: int
    k: int
    groups: int
    axes: tuple[Axis, ...]  # d, h and w
    dtype: str
    layout: str
    direction: str  # the column `pass`
    epilogue: str = "none"
    output_dtype: str = ""  # of an 8-bit problem whose output is wider


@dataclass
class Layer:
    name: str
    count: int
    problem: Problem


def name_cell(name: str) -> str:
    """As convtune writes it: neither a formula to a spreadsheet nor a comment to convtune."""
    if re.match(r"'*[=+\-@\t\r]", name):
        name = "'" + name
    plain = not re.search(r'^#|[,;"\t\r\n]', name) and name == name.strip()
    return name if plain else '"' + name.replace('"', '""') + '"'


def to_csv(layers: Iterable[Layer]) -> str:
    lines = [HEADER]
    for layer in layers:
        problem = layer.problem
        sizes, taps, *others = zip(*map(astuple, problem.axes), strict=True)
        cells = [name_cell(layer.name), layer.count, problem.n, problem.c, *sizes, problem.k, *taps]
        cells += [value for values in others for value in values]
        cells += [problem.groups, problem.dtype, problem.layout, problem.direction, problem.epilogue]
        cells += ["none", "", "", "", "false", problem.output_dtype]
        lines.append(",".join(map(str, cells)))
    return "\n".join(lines) + "\n"
