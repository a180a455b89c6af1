"""What the tests of the torch.compile backend share."""

import copy
import re

from torch_models import torch

import convtune.torch
from convtune.torch._compile import operators
from convtune.torch._compile.call import Call
from convtune.torch._compile.nodes import PIN, example


class _Interpreter(torch.fx.Interpreter):
    """As Inductor would, it makes our operators' inputs channels-last."""

    def call_function(self, target, args, kwargs):
        def laid_out(inputs, text):
            return [operators._readable(*pair) for pair in zip(Call.of(text).roles(), inputs, strict=True)]

        if target is operators.run:
            args = laid_out(args[0], args[2]), *args[1:]
        elif target is PIN:  # whose strides may be symbolic
            order = sorted(range(len(args[1])), key=lambda axis: -example(args[1][axis]))
            return torch.empty_permuted(args[0].shape, order, dtype=args[0].dtype).copy_(args[0])
        elif "call" in kwargs:
            kwargs = {**kwargs, "inputs": laid_out(kwargs["inputs"], kwargs["call"])}
        return super().call_function(target, args, kwargs)


class Interpreted:
    """Stands in for a graph that Inductor has compiled."""

    def __init__(self, module):
        self._boxed_call = True
        self.current_callable = _Interpreter(module).boxed_run

    def __call__(self, arguments):
        return self.current_callable(arguments)


def steps():
    """Of each convolution, the parts of its problem that follow the layout. None where it was left to Inductor."""
    layers = convtune.torch.explain().convolutions
    return [x.provider and re.sub(r".*_nhwc_?", "", x.problem) for x in layers]


def calls():
    """By how they ran."""
    counts = {}
    for layer in convtune.torch.explain().convolutions:
        counts |= {how: counts.get(how, 0) + count for how, count in layer.calls.items()}
    return counts


def assert_infers_alike(compiled, model, *inputs, **tolerances):
    """Twice, with other values: the first call is checked in Python, and the second repeats it in C++."""
    for given in (inputs, [torch.randn_like(x) for x in inputs]):
        with torch.no_grad():
            ours, theirs = ([run(*copies), copies] for run in (compiled, model) for copies in [copy.deepcopy(given)])
        torch.testing.assert_close(ours, theirs, **tolerances)


def assert_trains_alike(compile_, model, *batches, **tolerances):
    """In the output, the buffers, and the gradients of the input and of the parameters that have one."""
    twin = copy.deepcopy(model)
    compiled = compile_(twin)
    for batch in batches:
        outcomes = []
        for run, module in ((compiled, twin), (model, model)):
            y = run(x := batch.clone().requires_grad_())
            leaves = [x, *[parameter for parameter in module.parameters() if parameter.requires_grad]]
            outcomes.append([y, torch.autograd.grad(y.sin().sum(), leaves, allow_unused=True), list(module.buffers())])
        torch.testing.assert_close(*outcomes, **tolerances)
