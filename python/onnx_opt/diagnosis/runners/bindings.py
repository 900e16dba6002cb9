"""What the runners need around a runtime's Python package."""

import importlib
from types import ModuleType

import onnx
from onnx import TensorProto

from ..under_test import Declined, RuntimeUnavailable

# numpy lacks these, so they cross to a runtime as their bits.
_AS_BITS = ("BFLOAT16", "FLOAT8")


def import_runtime(package: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise RuntimeUnavailable(f"cannot import {package} ({error}); try `pip install {package}`") from error


def types_as_bits(model: onnx.ModelProto) -> dict[str, int]:
    """The element types of those inputs and outputs. Types of under 8 bits cannot cross at all."""
    found = {}
    defaults = {weight.name for weight in model.graph.initializer}
    for declared in [*model.graph.input, *model.graph.output]:
        element = declared.type.tensor_type.elem_type
        if element > TensorProto.COMPLEX128 and declared.name not in defaults:
            name = TensorProto.DataType.Name(element)
            if not name.startswith(_AS_BITS):
                raise Declined(f"this runner cannot pass '{declared.name}', which is {name.lower()}")
            found[declared.name] = element
    return found
