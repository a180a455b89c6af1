"""Walks a model's graph and its subgraphs, finding the shapes of tensors and how often each node runs."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import onnx

from convtune.onnx.nodes import Opsets, attributes, infer, operator, subgraphs
from convtune.onnx.problems import InputError
from convtune.onnx.tensors import UNKNOWN, Shape, Tensor, shape_text, shaped, stored

Scope = ChainMap[str, Tensor]


@dataclass(frozen=True)
class Runs:
    times: int = 1
    doubt: str = ""  # why `times` may be wrong

    def repeated(self, times: int | None, doubt: str) -> "Runs":
        return Runs(self.times, doubt) if times is None else Runs(self.times * times, self.doubt)


@dataclass
class WalkedGraph:
    graph: onnx.GraphProto
    tensors: Scope
    runs: Runs

    def tensor(self, name: str) -> Tensor:
        return self.tensors.get(name, UNKNOWN)


def common(first: Tensor, second: Tensor) -> Tensor:
    """What holds for both."""
    a, b = first.shape, second.shape
    if a is None or b is None or len(a) != len(b):
        return shaped(first.element, None) if first.element else UNKNOWN
    return shaped(first.element, [x if x == y else None for x, y in zip(a, b, strict=True)])


def stacked(tensor: Tensor, length: int | None, axis: int = 0) -> Tensor:
    if tensor.shape is None:
        return common(tensor, tensor)
    shape = list(tensor.shape)
    shape.insert(axis % (len(shape) + 1), length)
    return shaped(tensor.element, shape)


def sliced(tensor: Tensor, axis: int) -> tuple[Tensor, int | None]:
    """One slice along the axis, and how many there are."""
    shape = list(tensor.shape or ())
    length = shape.pop(axis % len(shape)) if shape else None
    return shaped(tensor.element, shape if tensor.shape else None), length


def scalar(tensor: Tensor) -> int | None:
    return int(tensor.value.item()) if tensor.value is not None and tensor.value.size == 1 else None


@dataclass
class Walker:
    opsets: Opsets
    dims: Mapping[str, int]  # by the model's names for symbolic sizes
    shapes: Mapping[str, Shape]  # by tensor, from the user
    trusts_declared: bool = True  # until the user changes a size that they were written for
    walked: list[WalkedGraph] = field(default_factory=list)

    def walk(self, graph: onnx.GraphProto, inputs: Sequence[Tensor], outer: Scope, runs: Runs) -> list[Tensor]:
        """Returns the graph's outputs."""
        here = WalkedGraph(graph, outer.new_child(), runs)
        self.walked.append(here)
        declared = {info.name: info.type for info in (*graph.value_info, *graph.output, *graph.input)}
        for index, info in enumerate(graph.input):
            given = inputs[index] if index < len(inputs) else UNKNOWN
            here.tensors[info.name] = self.settle(info.name, given, declared, given.origin)
        here.tensors.update({proto.name: stored(proto) for proto in graph.initializer})
        for sparse in graph.sparse_initializer:
            here.tensors[sparse.values.name] = replace(shaped(sparse.values.data_type, sparse.dims), is_constant=True)
        for node in graph.node:
            origin = next(filter(None, (here.tensor(name).origin for name in node.input)), None)
            outputs = self.outputs_of(node, here)
            for index, name in enumerate(node.output):
                here.tensors[name] = self.settle(name, (outputs[index:] or [UNKNOWN])[0], declared, origin)
            here.tensors.pop("", None)  # an optional output that is left out
        return [here.tensor(info.name) for info in graph.output]

    def settle(self, name: str, tensor: Tensor, declared: Mapping[str, onnx.TypeProto], origin: str | None) -> Tensor:
        """Fills what inference left open with what the file and the user say."""
        if tensor.sizes is None and name in declared:
            tensor = self.with_declared(tensor, declared[name])
        if name in self.shapes:
            tensor = self.with_given(name, tensor, self.shapes[name])
        if tensor.sizes is None:
            return replace(tensor, origin=origin or tensor.origin or name)
        may_hold_sizes = tensor.value is None and tensor.element == onnx.TensorProto.INT64
        return replace(tensor, origin=origin if may_hold_sizes else None)

    def with_declared(self, tensor: Tensor, declared: onnx.TypeProto) -> Tensor:
        if not declared.HasField("tensor_type"):
            return tensor if tensor.type.WhichOneof("value") else Tensor(declared)
        said, shape = Tensor(declared).shape, tensor.shape
        if said is not None and (shape is None or len(shape) == len(said)):
            symbols = [dim.dim_param for dim in declared.tensor_type.shape.dim]
            usable = [
                self.dims.get(symbol, size if self.trusts_declared else None)
                for symbol, size in zip(symbols, said, strict=True)
            ]
            shape = tuple(new if old is None else old for old, new in zip(shape or usable, usable, strict=True))
        return replace(tensor, type=shaped(tensor.element or declared.tensor_type.elem_type, shape).type)

    def with_given(self, name: str, tensor: Tensor, given: Shape) -> Tensor:
        known = tensor.shape
        if known is not None:
            if len(known) != len(given) or any(a not in (None, b) and b for a, b in zip(known, given, strict=True)):
                raise InputError(f"--shape {name}={shape_text(given)} contradicts the model's {shape_text(known)}")
            given = tuple(new if old is None else old for old, new in zip(known, given, strict=True))
        return replace(tensor, type=shaped(tensor.element, given).type)

    def outputs_of(self, node: onnx.NodeProto, here: WalkedGraph) -> list[Tensor]:
        bodies = subgraphs(node)
        if not bodies:
            return infer(node, {name: here.tensor(name) for name in node.input if name}, self.opsets)
        inputs = [here.tensor(name) for name in node.input]
        kind = operator(node)
        if kind == "If":
            return self.branch(bodies["then_branch"], bodies["else_branch"], scalar(inputs[0]), here)
        if kind == "Loop":
            return self.loop(node, inputs, here)
        if kind == "Scan" and self.opsets[""] > 8:
            return self.scan(node, inputs, here)
        for body in bodies.values():
            self.walk(body, [], here.tensors, here.runs.repeated(None, f"counted the body of {kind} as running once"))
        return []

    def branch(self, yes: onnx.GraphProto, no: onnx.GraphProto, taken: int | None, here: WalkedGraph) -> list[Tensor]:
        if taken is not None:
            return self.walk(yes if taken else no, [], here.tensors, here.runs)
        runs = here.runs.repeated(None, "counted both branches of an If that depends on the data")
        return list(map(common, self.walk(yes, [], here.tensors, runs), self.walk(no, [], here.tensors, runs)))

    def loop(self, node: onnx.NodeProto, inputs: Sequence[Tensor], here: WalkedGraph) -> list[Tensor]:
        body = subgraphs(node)["body"]
        going_on = Tensor(shaped(onnx.TensorProto.BOOL, []).type, np.array(True), is_constant=True)
        states = [common(state, state) for state in inputs[2:]]  # their values change from trip to trip
        first = len(self.walked)
        goes_on, *outputs = self.walk(
            body, [shaped(onnx.TensorProto.INT64, []), going_on, *states], here.tensors, Runs()
        )
        trips = scalar(inputs[0]) if not node.input[1] or (scalar(inputs[1]) and scalar(goes_on)) else None
        trips = trips and max(trips, 0)
        runs = here.runs.repeated(trips, "counted one trip of a Loop whose length depends on the data")
        if any(before.shape != after.shape for before, after in zip(states, outputs, strict=False)):
            runs = replace(runs, doubt="took the first trip's shapes for a Loop in which they may change")
        for inner in self.walked[first:]:
            inner.runs = Runs(inner.runs.times * runs.times, inner.runs.doubt or runs.doubt)
        return [*map(common, states, outputs), *(stacked(output, trips) for output in outputs[len(states) :])]

    def scan(self, node: onnx.NodeProto, inputs: Sequence[Tensor], here: WalkedGraph) -> list[Tensor]:
        given = attributes(node)
        states = [common(state, state) for state in inputs[: -given["num_scan_inputs"]]]
        scanned = inputs[len(states) :]
        slices, lengths = zip(*map(sliced, scanned, given.get("scan_input_axes", [0] * len(scanned))), strict=True)
        runs = here.runs.repeated(lengths[0], "counted one step of a Scan whose length is unknown")
        outputs = self.walk(given["body"], [*states, *slices], here.tensors, runs)[len(states) :]
        axes = given.get("scan_output_axes", [0] * len(outputs))
        return [*states, *(stacked(output, lengths[0], axis) for output, axis in zip(outputs, axes, strict=True))]


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for body in subgraphs(node).values():
            yield from all_graphs(body)
