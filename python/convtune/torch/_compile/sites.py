"""Finds a graph's convolutions, each pass by itself."""

import math
import operator
import re
from dataclasses import dataclass

import torch
from torch import fx

from convtune._costs import Work
from convtune.torch._compile.call import Call
from convtune.torch._compile.explanation import Convolution, Row
from convtune.torch._compile.nodes import aten, example, fixed, shape_of, tensor_of
from convtune.torch._plans import DTYPES, Pass, per_axis

FORWARD, BACKWARD = aten.convolution.default, aten.convolution_backward.default


@dataclass(frozen=True, eq=False)
class Site:
    node: fx.Node  # the convolution, or the operator that gives all its gradients
    output: fx.Node
    call: Call
    inputs: tuple[fx.Node, fx.Node]  # in the order of the call's roles
    bias: fx.Node | None = None
    like: fx.Node | None = None  # the tensor whose gradient a `dgrad` gives

    @property
    def dtype(self) -> torch.dtype:
        return tensor_of(self.output).dtype

    @property
    def device(self) -> int:
        device = tensor_of(self.output).device
        return -1 if device.type == "cpu" else int(device.index)

    def work(self) -> Work:
        """At the sizes of the call that is being compiled."""
        source, output = ([*map(example, shape_of(node))] for node in (self.inputs[0], self.output))
        products = math.prod(output if self.call.pass_ == "fwd" else source) * math.prod(self.call.filter_shape[1:])
        sizes = (math.prod(shape) * self.dtype.itemsize for shape in (source, output))
        return Work(next(sizes), next(sizes), 2 * products)


def _name(node: fx.Node) -> str:
    """The path of the innermost module, which Dynamo spells as code: L['self']._modules['up'][0].conv."""
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    words = re.findall(r"\w+", list(stack.values())[-1][0]) if stack else []
    return ".".join(word for word in words[2:] if word not in ("_modules", "_orig_mod")) or str(node.name)


def _objection(images: list[fx.Node], weight: fx.Node, numbers: list[object]) -> str | None:
    x = tensor_of(images[0])
    if x.device.type not in ("cpu", "cuda") or x.dtype not in DTYPES or x.layout != torch.strided:
        return f"convtune takes no {x.dtype} on {x.device.type}"
    if any((tensor_of(node).dtype, tensor_of(node).device) != (x.dtype, x.device) for node in [*images, weight]):
        return "its operands differ in type or device"
    if not 3 <= x.dim() == tensor_of(weight).dim() <= 5:
        return "it is not in 1-D to 3-D"
    if None in map(fixed, [*numbers, *shape_of(weight), *[shape_of(image)[1] for image in images]]):
        return "its filter's shape or its geometry is dynamic"
    if not all(example(size) for node in [*images, weight] for size in shape_of(node)):
        return "a size is 0, or depends on data"
    return None


def _sites_of(node: fx.Node) -> list[Site] | str:
    """Or why there are none."""
    gradient, x, weight, bias = node.args[:4] if node.target is BACKWARD else (None, *node.args[:3])
    *per_axes, transposed, extra, groups = node.args[4:10] if node.target is BACKWARD else node.args[3:]
    numbers = [groups, *extra, *[number for values in per_axes for number in values]]
    if objection := _objection([x, gradient or node], weight, numbers):
        return objection
    stride, padding, dilation, extra = ([*per_axis(values or 0, len(shape_of(x)) - 2)] for values in (*per_axes, extra))
    if transposed and any(more >= step for more, step in zip(extra, stride, strict=True)):
        return "its output padding is not less than its stride"

    def call(pass_: Pass, output_padding: list[int] | None = None) -> Call:
        shape = [*map(example, shape_of(weight))]
        return Call(_name(node), pass_, shape, stride, padding, padding, dilation, groups, output_padding or ())

    # A transposed convolution is the data gradient of the one that it transposes.
    if node.target is FORWARD:
        if bias is not None and tensor_of(bias).dtype != tensor_of(x).dtype:
            return "its operands differ in type or device"
        return [Site(node, node, call("dgrad", extra) if transposed else call("fwd"), (x, weight), bias)]
    sites = []
    for user in node.users:
        if user.target is not operator.getitem or tensor_of(user) is None or not user.users:
            continue
        if user.args[1] == 0:
            sites.append(Site(node, user, call("fwd" if transposed else "dgrad"), (gradient, weight), like=x))
        elif user.args[1] == 1:
            sites.append(Site(node, user, call("wgrad"), (x, gradient) if transposed else (gradient, x)))
    return sites


def find(module: fx.GraphModule) -> tuple[list[Site], list[Row]]:
    """Also those that convtune cannot take."""
    sites: list[Site] = []
    refused: list[Row] = []
    for inner in module.modules():
        for node in inner.graph.nodes if isinstance(inner, fx.GraphModule) else ():
            if node.target in (FORWARD, BACKWARD):
                found = _sites_of(node) if inner is module else "it is in a branch, a loop or a nested region"
                if isinstance(found, str):
                    refused.append(("", Convolution(_name(node), "", None, found)))
                else:
                    sites += found
    return sites, refused
