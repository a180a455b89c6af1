"""What differs between PyTorch, CuPy and NumPy. None of them is imported here: their arrays bring them."""

import sys
from collections.abc import Sequence
from typing import Any

from convtune._errors import InputError

# DLPack's codes for the types that the package ml_dtypes gives NumPy and CuPy, and that NumPy does not export.
ADDED_TYPES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e4m3fnuz": 11, "float8_e5m2": 12}


def library_of(array: object) -> Any:
    """The module that the array belongs to, or None."""
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray"), ("numpy", "ndarray")):
        if (module := sys.modules.get(name)) and isinstance(array, getattr(module, kind)):
            return module
    return None


def exported(name: str, array: Any) -> object:
    """What the extension takes. Unlike DLPack's default, it makes no stream wait, which a graph's capture forbids."""
    if not hasattr(array, "__dlpack__"):
        raise InputError(
            f"{name} is a {type(array).__name__}: give an array of PyTorch, CuPy or NumPy, even for one value"
        )
    if (library := library_of(array)) and library.__name__ == "torch":
        if array.is_neg() or array.layout != library.strided or array.is_meta:
            raise InputError(f"{name} is a sparse, negated or meta tensor: give one with plain memory")
        return library.utils.dlpack.to_dlpack(array)
    if library and array.dtype.name in ADDED_TYPES:
        return exported(name, array.view(f"u{array.itemsize}")), ADDED_TYPES[array.dtype.name]
    return array if array.__dlpack_device__()[0] == 1 else array.__dlpack__(stream=-1)


def current_stream(like: Any, device: int) -> int:
    library = library_of(like)
    if library is None:
        raise InputError("stream is missing, and only PyTorch's and CuPy's current streams are known")
    if library.__name__ == "torch":
        return int(library.cuda.current_stream(device).cuda_stream)
    return int(library.cuda.get_current_stream(device).ptr) if library.__name__ == "cupy" else 0


def empty(name: str, like: Any, shape: Sequence[int], *, type_name: str = "", channels_last: bool = False) -> Any:
    """A new array of the library and on the device of `like`, and of its type unless another is named."""
    library = library_of(like)
    if library is None:
        raise InputError(f"{name} is missing, and only arrays of PyTorch, CuPy and NumPy can be allocated")
    dtype = getattr(library, type_name, None) if type_name else like.dtype
    if dtype is None and (dtype := getattr(sys.modules.get("ml_dtypes"), type_name, None)) is None:
        raise InputError(f"{name} is missing, and {library.__name__} has no {type_name}: import ml_dtypes")
    stored = [shape[0], *shape[2:], shape[1]] if channels_last else shape
    if library.__name__ == "cupy":
        with like.device:
            array = library.empty(stored, dtype=dtype)
    elif library.__name__ == "torch":
        array = library.empty(stored, dtype=dtype, device=like.device)
    else:
        array = library.empty(stored, dtype=dtype)
    return library.moveaxis(array, -1, 1) if channels_last else array


def mark_written(array: object) -> None:
    """Lets autograd notice that a tensor which it saved has changed."""
    if (library := library_of(array)) and library.__name__ == "torch":
        library.autograd.graph.increment_version(array)
