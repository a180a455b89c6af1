"""From a model's bytes to its layers."""

import difflib
import re
import shlex
from collections import ChainMap, Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from convtune.onnx.epilogues import Chain, Fuser
from convtune.onnx.fused import spell_out_fused
from convtune.onnx.geometry import read_problem
from convtune.onnx.graphs import Runs, WalkedGraph, Walker, all_graphs
from convtune.onnx.nodes import attributes, operator
from convtune.onnx.problems import IndescribableError, InputError, Layer, Problem
from convtune.onnx.quantised import EIGHT_BITS, QuantisedReader, check_eight_bits, dequantisers_of
from convtune.onnx.tensors import Shape, Tensor, shape_text, shaped

CONVOLUTION = re.compile(r"Conv(?!ert)|[dD]econv")
FLOAT_OPERATORS = ("Conv", "ConvTranspose")


@dataclass
class Options:
    batch: int | None = None
    dims: Mapping[str, int] = field(default_factory=dict)
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    dtype: str | None = None
    layout: str | None = None
    fuse: bool = False
    skip_unknown: bool = False


def parse_model(data: bytes) -> onnx.ModelProto:
    if data.startswith(b"version https://git-lfs"):
        raise InputError("is a Git LFS pointer, not the model: fetch that with `git lfs pull`")
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.HasField("graph") or not model.ir_version:
        raise InputError("is not an ONNX model, or is cut short")
    if not model.opset_import:
        model.opset_import.add(version=1)
    spell_out_fused(model)
    if not model.functions:
        return model
    # The inliner leaves a function that was written for another opset than the model, and to convert one it needs
    # types that the file may lack. The operators that matter here have kept their meaning.
    versions = {opset.domain: opset.version for opset in model.opset_import}
    for function in model.functions:
        for opset in function.opset_import:
            opset.version = versions.get(opset.domain, opset.version)
    try:
        return onnx.inliner.inline_local_functions(model)
    except (onnx.checker.ValidationError, RuntimeError) as error:
        raise InputError(f"its functions cannot be inlined: {error}") from error


def check_names(flag: str, given: Collection[str], known: Collection[str], kind: str) -> None:
    for name in given:
        if name not in known:
            near = sorted(known) if len(known) <= 8 else difflib.get_close_matches(name, known)
            raise InputError(
                f"{flag} {name}: the model has no such {kind}" + f"; it has {', '.join(near)}" * bool(near)
            )


class ModelReader:
    def __init__(self, model: onnx.ModelProto, options: Options) -> None:
        self.graph = model.graph
        self.options = options
        self.dequantisers = dequantisers_of(*all_graphs(self.graph))
        self.notes: list[str] = []
        self.layers: dict[Problem, Layer] = {}
        self.remarks: Counter[str] = Counter()
        self.first_remarked: dict[str, str] = {}
        self.unknown: dict[str, tuple[str, Tensor]] = {}  # for each tensor to blame, a convolution that needs it
        self.replaced_batch: int | None = None
        opsets = {"" if opset.domain == "ai.onnx" else opset.domain: opset.version for opset in model.opset_import}
        self.dims = dict(options.dims)
        weights = {proto.name for proto in self.graph.initializer}
        self.inputs = {info.name: info for info in self.graph.input if info.name not in weights}
        inner = {name: shape for name, shape in options.shapes.items() if name not in self.inputs}
        self.walker = Walker({"": 1, **opsets}, self.dims, inner)

    def read(self) -> list[Layer]:
        """Adds to `notes` what it assumed and skipped. Raises InputError."""
        self.check_options()
        self.name_sizes()
        self.walker.walk(self.graph, [self.input_tensor(info) for info in self.graph.input], ChainMap(), Runs())
        for here in self.walker.walked:
            self.add_graph(here)
        if self.unknown and not self.options.skip_unknown:
            raise InputError(self.how_to_fix_sizes())
        remarks = [
            f"{text} ({'once, at' if times == 1 else f'{times} times, first at'} {self.first_remarked[text]})"
            for text, times in self.remarks.items()
        ]
        if not self.layers:
            raise InputError(
                "has no convolution" + f" that convtune can describe: {'; '.join(remarks)}" * bool(remarks)
            )
        self.notes += remarks
        return list(self.layers.values())

    def check_options(self) -> None:
        graphs = list(all_graphs(self.graph))
        infos = [info for graph in graphs for info in (*graph.input, *graph.output, *graph.value_info)]
        symbols = {dim.dim_param for info in infos for dim in info.type.tensor_type.shape.dim} - {""}
        check_names("--dim", self.options.dims, symbols, "symbolic size")
        outputs = {name for graph in graphs for node in graph.node for name in node.output}
        check_names("--shape", self.options.shapes, outputs | self.inputs.keys(), "tensor")

    def name_sizes(self) -> None:
        """Gives values to the inputs' symbols: from --shape, and to the batch, which is an input's first dimension."""
        open_batches = []
        for name, info in self.inputs.items():
            dims, given = info.type.tensor_type.shape.dim, self.options.shapes.get(name, ())
            for dim, size in zip(dims, given, strict=False):
                if size and dim.dim_param.isidentifier():
                    self.dims.setdefault(dim.dim_param, size)
            if len(dims) > 1 and (Tensor(info.type).shape or ())[0] is None and not any(given[:1]):
                open_batches.append(dims[0].dim_param or f"{name}[0]")
        open_batches = [symbol for symbol in dict.fromkeys(open_batches) if symbol not in self.dims]
        self.dims.update(dict.fromkeys(open_batches, self.options.batch or 1))
        if not open_batches:
            self.replaced_batch = self.options.batch
        elif self.options.batch is None:
            self.notes.append(f"took 1 for the batch ({', '.join(open_batches)}); --batch sets it")

    def input_tensor(self, info: onnx.ValueInfoProto) -> Tensor:
        tensor = Tensor(info.type)
        given = self.options.shapes.get(info.name) if info.name in self.inputs else None
        if tensor.shape is None:
            return shaped(tensor.element, given) if given else tensor
        if given and len(given) != len(tensor.shape):
            raise InputError(f"--shape {info.name}: the input has {len(tensor.shape)} dimensions, not {len(given)}")
        shape = []
        for axis, (size, dim) in enumerate(zip(tensor.shape, info.type.tensor_type.shape.dim, strict=True)):
            wanted = given[axis] if given else None
            self.walker.trusts_declared &= None in (size, wanted) or size == wanted
            shape.append(wanted or self.dims.get(dim.dim_param or f"{info.name}[{axis}]", size))
        return shaped(tensor.element, shape)

    def add_graph(self, here: WalkedGraph) -> None:
        fuser = Fuser(here, self.walker.opsets)
        dequantisers = ChainMap(dequantisers_of(here.graph), self.dequantisers)  # sibling graphs may share names
        for node in here.graph.node:
            if here.runs.times == 0 or not CONVOLUTION.search(node.op_type):
                continue
            name = node.name or node.output[0]
            quantised = QuantisedReader(node, fuser, dequantisers, partial(self.remark, name=name))
            try:
                problem = self.with_options(self.with_steps(self.problem_of(node, name, here), quantised), name)
            except IndescribableError as reason:
                self.remark(f"skipped, for {reason}", name)
                continue
            except InputError as error:
                raise InputError(f"{node.op_type} {name}: {error}") from error
            if here.runs.doubt:
                self.remark(here.runs.doubt, name)
            self.layers.setdefault(problem, Layer(name, 0, problem)).count += here.runs.times

    def with_steps(self, problem: Problem, quantised: QuantisedReader) -> Problem:
        """In 8 bits if the model has it so, unless --dtype asks for a wider type."""
        node, fuse = quantised.node, self.options.fuse
        is_float = node.op_type in FLOAT_OPERATORS
        if quantised.is_quantised() and self.options.dtype in (None, *EIGHT_BITS.values()):
            try:
                return quantised.read(problem, fuse)
            except IndescribableError as reason:
                if not is_float:
                    raise
                quantised.remark(f"took a convolution of dequantised tensors as it is written, for {reason}")
        elif quantised.is_half_quantised() and self.options.dtype is None:
            quantised.remark("took a convolution as it is written, since only one of its factors is dequantised")
        if not fuse:
            return problem
        if is_float:
            return replace(problem, epilogue=quantised.fuser.epilogue(node))
        if node.op_type == "QLinearConv":
            return replace(problem, epilogue="bias" if any(node.input[8:]) else "none")
        chain = Chain(node.output[0], bias=False)
        steps = quantised.fuser.extend(chain) if quantised.take_rescaling(chain) else []
        return replace(problem, epilogue="+".join(steps) or "none")

    def with_options(self, problem: Problem, name: str) -> Problem:
        dtype, layout = self.options.dtype or problem.dtype, self.options.layout or problem.layout
        if dtype in EIGHT_BITS.values():
            check_eight_bits(problem, dtype)
            if layout != "nhwc":
                self.remark("took nchw as nhwc, the only layout of 8-bit layers", name)
            layout = "nhwc"
        return replace(problem, n=self.replaced_batch or problem.n, dtype=dtype, layout=layout)

    def problem_of(self, node: onnx.NodeProto, name: str, here: WalkedGraph) -> Problem:
        kind = operator(node)
        if kind not in (*FLOAT_OPERATORS, "QLinearConv", "ConvInteger"):
            raise IndescribableError(f"the operator {kind}")
        x, w = here.tensor(node.input[0]), here.tensor(node.input[3 if kind == "QLinearConv" else 1])
        if x.sizes is None or w.sizes is None:
            origin = (x if x.sizes is None else w).origin
            if origin is None:
                raise InputError("nothing in the model gives its input or its weights")
            self.unknown.setdefault(origin, (name, here.tensor(origin)))
            raise IndescribableError("sizes that are unknown")
        element = (w.element or x.element) if kind in FLOAT_OPERATORS else onnx.TensorProto.FLOAT
        return read_problem(attributes(node), x.sizes, w.sizes, element, kind == "ConvTranspose")

    def remark(self, text: str, name: str) -> None:
        self.remarks[text] += 1
        self.first_remarked.setdefault(text, name)

    def how_to_fix_sizes(self) -> str:
        """The first unknown tensor is often the cause of the others, so only its flags are asked for."""
        origin, (name, tensor) = next(iter(self.unknown.items()))
        flags = "--shape " + shlex.quote(f"{origin}={shape_text(tensor.shape)}")
        if origin in self.inputs:
            dims = zip(self.inputs[origin].type.tensor_type.shape.dim, tensor.shape or (), strict=False)
            symbols = dict.fromkeys(dim.dim_param for dim, size in dims if size is None)
            if symbols and all(symbol.isidentifier() for symbol in symbols):
                flags = " ".join(f"--dim {symbol}=N" for symbol in symbols)
            cause = f"the input {origin}, which the model leaves open"
        else:
            cause = f"{origin}, which depends on the data or comes from a custom operator"
        others = ", or leave out such convolutions with --skip-unknown" * (origin not in self.inputs)
        numbers = " (a number for each ?)" * ("?" in flags)
        return f"{name} needs the shape of {cause}: give its sizes with {flags}{numbers}{others}"
