"""What flows along a graph's edges: an array, a list of them for a sequence, or None for an empty optional."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

Array = NDArray[Any]
Values = dict[str, Any]


def tensors_of(value: object) -> list[Array]:
    if isinstance(value, list):
        return [item for item in value if isinstance(item, np.ndarray)]
    return [value] if isinstance(value, np.ndarray) else []


def copy_of(value: object) -> object:
    """A copy that shares no memory with `value`, which may be anything that numpy can read."""
    if value is None or isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return [copy_of(item) for item in value]
    return np.asarray(value).copy()


def is_text(tensor: Array) -> bool:
    return tensor.dtype.kind in "OSU"


def is_float(tensor: Array) -> bool:
    # By name, as bfloat16 and the 8-bit floats are not numpy's own.
    return "float" in tensor.dtype.name


def element_type(tensor: Array) -> ir.DataType:
    return ir.DataType.STRING if is_text(tensor) else ir.DataType.from_numpy(tensor.dtype)


def identical(a: object, b: object) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(identical, a, b))
    if not isinstance(a, np.ndarray) or not isinstance(b, np.ndarray):
        return a is b
    if is_text(a) and is_text(b):
        return a.shape == b.shape and _encoded(a) == _encoded(b)
    return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()


def _encoded(text: Array) -> list[Any]:
    return [item.encode() if isinstance(item, str) else item for item in text.ravel().tolist()]


def describe(value: object) -> str:
    """Type and shape. Two values have the same form exactly if these texts are equal."""
    if isinstance(value, np.ndarray):
        return f"{'string' if is_text(value) else value.dtype.name}[{','.join(map(str, value.shape))}]"
    if isinstance(value, list):
        return f"a sequence ({', '.join(map(describe, value))})"
    return "nothing" if value is None else f"a {type(value).__name__}"
