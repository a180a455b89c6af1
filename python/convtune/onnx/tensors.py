"""What is known of a tensor before the model runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy.typing as npt
import onnx

Array = npt.NDArray[Any]
Shape = tuple[int | None, ...]

# Enough for any list of sizes and for the masks that sizes are counted from, and too few for most weights.
MOST_KEPT_VALUES = 4096


@dataclass(frozen=True)
class Tensor:
    type: onnx.TypeProto
    value: Array | None = None  # only for a small constant
    is_constant: bool = False  # it depends on none of the model's inputs
    origin: str | None = None  # the earliest tensor whose unknown shape leaves this one's shape or value unknown

    @property
    def element(self) -> int:
        return self.type.tensor_type.elem_type

    @property
    def shape(self) -> Shape | None:
        """None if even the rank is unknown."""
        if not self.type.tensor_type.HasField("shape"):
            return None
        dims = self.type.tensor_type.shape.dim
        return tuple(dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in dims)

    @property
    def sizes(self) -> tuple[int, ...] | None:
        """The shape, if all of it is known."""
        shape = self.shape
        return None if shape is None or None in shape else tuple(size or 0 for size in shape)

    @property
    def is_large(self) -> bool:
        return math.prod(self.sizes or ()) > MOST_KEPT_VALUES


UNKNOWN = Tensor(onnx.TypeProto())


def shaped(element: int, shape: Sequence[int | None] | None) -> Tensor:
    return Tensor(onnx.helper.make_tensor_type_proto(element, shape))


def constant(value: Array) -> Tensor:
    return Tensor(shaped(onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape).type, value, is_constant=True)


def stored(proto: onnx.TensorProto) -> Tensor:
    """Weights in other files are never opened, so they may be absent."""
    tensor = Tensor(shaped(proto.data_type, proto.dims).type, is_constant=True)
    if tensor.is_large or proto.data_location == onnx.TensorProto.EXTERNAL:
        return tensor
    try:
        return constant(onnx.numpy_helper.to_array(proto))
    except (ValueError, TypeError, KeyError):  # the model was stripped of its weights, or the type is newer than onnx
        return tensor


def shape_text(shape: Shape | None) -> str:
    """As --shape takes it."""
    return "SIZES" if shape is None else "x".join("?" if size is None else str(size) for size in shape)
