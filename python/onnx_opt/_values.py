"""Between numpy's arrays and the plain form in which values cross to the library.

There a tensor is (element type, shape, raw_data or a list of strings), a sequence is a list of those, and an empty
optional is None.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from onnx_opt._models import AnyPath

# An array for a tensor, a list of arrays for a sequence, or None for an empty optional.
Values: TypeAlias = dict[str, Any]
AnyValues: TypeAlias = Mapping[str, Any] | AnyPath

PlainTensor: TypeAlias = tuple[int, list[int], Any]
PlainValue: TypeAlias = PlainTensor | list[PlainTensor] | None


def to_plain(values: Mapping[str, Any]) -> dict[str, PlainValue]:
    """The extension calls this for each feed that is not a path."""
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise TypeError("values are a mapping from names to arrays, or a path")
    return {name: _plain_value(name, value) for name, value in values.items()}


def from_plain(values: Mapping[str, PlainValue], order: Iterable[str]) -> Values:
    return {name: _value(values[name]) for name in order if name in values}


def _is_stored_as_in_numpy(element_type: int) -> bool:
    return TensorProto.FLOAT <= element_type <= TensorProto.COMPLEX128


def _plain_value(name: str, value: ArrayLike | None) -> PlainValue:
    if value is None:
        return None
    # As in ONNX Runtime, a list of plain numbers is a tensor; tokenizers give those.
    if isinstance(value, list | tuple) and all(hasattr(item, "__array__") for item in value):
        return [_plain_tensor(name, np.asarray(tensor)) for tensor in value]
    return _plain_tensor(name, np.asarray(value))


def _plain_tensor(name: str, array: NDArray[Any]) -> PlainTensor:
    shape = list(array.shape)
    if array.dtype.kind in "OSTU":
        return TensorProto.STRING, shape, [_encoded(name, element) for element in array.flat]
    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("="))
    try:
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    except (KeyError, ValueError):
        raise ValueError(f"'{name}' has the type {array.dtype}, which ONNX lacks") from None
    raw = array.tobytes() if _is_stored_as_in_numpy(element_type) else numpy_helper.from_array(array).raw_data
    return element_type, shape, raw


def _encoded(name: str, element: object) -> bytes:
    if isinstance(element, str):
        return element.encode("utf-8", "surrogateescape")
    if isinstance(element, bytes):
        return bytes(element)
    raise ValueError(f"'{name}' holds a {type(element).__name__}, where an array of objects may only hold strings")


def _value(plain: PlainValue) -> NDArray[Any] | list[NDArray[Any]] | None:
    if isinstance(plain, list):
        return [_array(tensor) for tensor in plain]
    return None if plain is None else _array(plain)


def _array(tensor: PlainTensor) -> NDArray[Any]:
    element_type, shape, elements = tensor
    if element_type == TensorProto.STRING:
        return np.array(elements, dtype=object).reshape(shape)
    if _is_stored_as_in_numpy(element_type):
        return np.frombuffer(elements, helper.tensor_dtype_to_np_dtype(element_type)).reshape(shape)
    return numpy_helper.to_array(TensorProto(data_type=element_type, dims=shape, raw_data=bytes(elements))).copy()
