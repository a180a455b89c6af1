"""Reads the 8-bit convolutions of a quantised model: QLinearConv, ConvInteger, and Conv on dequantised tensors."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import onnx
from onnx import TensorProto

from convtune.onnx.epilogues import ESCAPES, Chain, Fuser
from convtune.onnx.geometry import DTYPES
from convtune.onnx.nodes import attributes
from convtune.onnx.problems import IndescribableError, Problem
from convtune.onnx.tensors import Tensor

EIGHT_BITS: dict[int, str] = {TensorProto.INT8: "int8", TensorProto.UINT8: "int8", TensorProto.FLOAT8E4M3FN: "fp8"}
LONGEST_INT8_SUM = (2**31 - 1) // 128**2
WIDE_OUTPUTS = ("fp16", "bf16", "fp32")


@dataclass(frozen=True)
class Stored:
    """The names of a quantised tensor, its scale and its zero point. One that it lacks is empty."""

    values: str
    scale: str = ""
    zero_point: str = ""


def dequantisers_of(*graphs: onnx.GraphProto) -> dict[str, onnx.NodeProto]:
    """The DequantizeLinear nodes, by their outputs and by the tensors that only rename or round those."""
    found = {}
    for node in (node for graph in graphs for node in graph.node):
        keeps_values = node.op_type == "Identity" or (node.op_type == "Cast" and attributes(node).get("to") in DTYPES)
        if node.op_type == "DequantizeLinear":
            found[node.output[0]] = node
        elif keeps_values and node.input[0] in found:
            found[node.output[0]] = found[node.input[0]]
    return found


def check_eight_bits(problem: Problem, dtype: str) -> None:
    if problem.direction != "fwd":
        raise IndescribableError("a transposed convolution in 8 bits")
    depth = problem.c // problem.groups * math.prod(axis.taps for axis in problem.axes)
    if dtype == "int8" and depth > LONGEST_INT8_SUM:
        raise IndescribableError(f"int8 sums of over {LONGEST_INT8_SUM} products")


class QuantisedReader:
    """Serves one convolution. `dequantisers` is the model's, from `dequantisers_of`."""

    def __init__(
        self,
        node: onnx.NodeProto,
        fuser: Fuser,
        dequantisers: Mapping[str, onnx.NodeProto],
        remark: Callable[[str], None],
    ) -> None:
        self.node = node
        self.fuser = fuser
        self.tensor = fuser.here.tensor
        self.dequantisers = dequantisers
        self.remark = remark
        self.inputs = [*node.input, *[""] * 9]  # with the optional ones

    def is_quantised(self) -> bool:
        return self.node.op_type in ("QLinearConv", "ConvInteger") or set(self.inputs[:2]) <= self.dequantisers.keys()

    def is_half_quantised(self) -> bool:
        return sum(name in self.dequantisers for name in self.inputs[:2]) == 1

    def read(self, problem: Problem, fuse: bool) -> Problem:
        """Gives `problem` its types and its epilogue. Raises IndescribableError before it takes any node."""
        x, w = self.factors()
        dtype = self.shared_dtype(x, w)
        check_eight_bits(problem, dtype)
        is_per_channel = self.scales_each_channel(x, w)
        stored, has_scale, output_dtype = [x, w], bool(x.scale), ""
        if self.node.op_type == "QLinearConv":
            steps = ["bias"] * (fuse and bool(self.inputs[8]))
            stored.append(Stored(self.node.output[0], *self.inputs[6:8]))
        else:
            chain = Chain(self.node.output[0], bias=self.node.op_type == "Conv" and bool(self.inputs[2]))
            if self.node.op_type == "ConvInteger":
                has_scale = fuse = fuse and self.take_rescaling(chain)
            steps = self.fuser.extend(chain) if fuse else []
            is_per_channel |= chain.scaled
            if output := self.quantised_output(chain.end, dtype):
                stored.append(output)
            else:
                output_dtype = self.wide_dtype(self.tensor(chain.end))
            if chain.residual and (chain.residual in self.dequantisers) != bool(output):
                self.remark("took a residual as stored in its output's type, which it is not")
        self.remark_on_offsets(stored)
        scale = ["scale" if is_per_channel else "tensorscale"] * has_scale
        epilogue = "+".join(scale + steps + ["outscale"] * (not output_dtype)) or "none"
        return replace(problem, dtype=dtype, epilogue=epilogue, output_dtype=output_dtype)

    def factors(self) -> tuple[Stored, Stored]:
        inputs = self.inputs
        if self.node.op_type == "QLinearConv":
            return Stored(*inputs[:3]), Stored(*inputs[3:6])
        if self.node.op_type == "ConvInteger":
            return Stored(inputs[0], zero_point=inputs[2]), Stored(inputs[1], zero_point=inputs[3])
        return Stored(*self.dequantisers[inputs[0]].input), Stored(*self.dequantisers[inputs[1]].input)

    def element(self, stored: Stored) -> int:
        return self.tensor(stored.values).element or self.tensor(stored.zero_point).element

    def shared_dtype(self, x: Stored, w: Stored) -> str:
        for element in map(self.element, (x, w)):
            if element not in EIGHT_BITS:
                raise IndescribableError(f"the data type {TensorProto.DataType.Name(element)}")
        if EIGHT_BITS[self.element(x)] != EIGHT_BITS[self.element(w)]:
            raise IndescribableError("mixed data types")
        return EIGHT_BITS[self.element(x)]

    def is_one_value(self, name: str) -> bool:
        sizes = self.tensor(name).sizes
        return sizes is not None and math.prod(sizes) == 1

    def scales_each_channel(self, x: Stored, w: Stored) -> bool:
        """Only a scale that is the same along a whole sum can be applied after it."""
        if x.scale and not self.is_one_value(x.scale):
            raise IndescribableError("an input with more than one scale")
        if not w.scale or self.is_one_value(w.scale):
            return False
        if self.node.op_type == "Conv":
            given, rank = attributes(self.dequantisers[self.inputs[1]]), len(self.tensor(self.inputs[1]).sizes or ())
            if given.get("block_size") or given.get("axis", 1) not in (0, -rank):
                raise IndescribableError("weights whose scales are not one for each output channel")
        return True

    def take_rescaling(self, chain: Chain) -> bool:
        """The Cast and the Mul by one value with which a dynamically quantised model follows a ConvInteger."""
        nodes = self.fuser.here.graph.node
        cast = self.fuser.sole_reader(chain.end)
        if cast is None or nodes[cast].op_type != "Cast":
            return False
        product = self.fuser.sole_reader(nodes[cast].output[0])
        if product is None or nodes[product].op_type != "Mul" or not any(map(self.is_one_value, nodes[product].input)):
            return False
        self.fuser.taken |= {cast, product}
        chain.end = nodes[product].output[0]
        return True

    def quantised_output(self, name: str, dtype: str) -> Stored | None:
        """If nothing reads the tensor but to quantise it, with one scale, to the factors' type."""
        readers = self.fuser.readers[name]
        nodes = [self.fuser.here.graph.node[index] for index in sorted(readers - {ESCAPES})]
        if ESCAPES in readers or not nodes or any(node.op_type != "QuantizeLinear" for node in nodes):
            return None
        output = Stored(nodes[0].output[0], *nodes[0].input[1:])
        return output if EIGHT_BITS.get(self.element(output)) == dtype and self.is_one_value(output.scale) else None

    def wide_dtype(self, output: Tensor) -> str:
        if output.element == TensorProto.INT32:
            self.remark("took an int32 output as fp32, which has as many bytes")
        return DTYPES[output.element] if DTYPES.get(output.element) in WIDE_OUTPUTS else "fp32"

    def remark_on_offsets(self, tensors: list[Stored]) -> None:
        caution = "so the row has this layer's sizes but not its values"
        if any(self.element(stored) == TensorProto.UINT8 for stored in tensors):
            self.remark(f"took uint8 as int8, {caution}")
        values = [self.tensor(stored.zero_point).value for stored in tensors if stored.zero_point]
        if any(value is not None and value.astype(float).any() for value in values):
            self.remark(f"left out a zero point that is not 0, {caution}")
        elif any(value is None for value in values):
            self.remark(f"left out a zero point that may not be 0, {caution}")
