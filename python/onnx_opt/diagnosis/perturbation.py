"""Moves a case's operands by a few last places, to see how much of a difference such rounding can make."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from onnx import helper, numpy_helper

from onnx_opt._models import copy_model

from . import cases, reference
from .cases import Case
from .values import Array, Values

_LAST_PLACES = {"float16": 1, "bfloat16": 1, "float32": 8, "float64": 8}
# Odd multipliers that hash an element's bits. Each serves two runs, in opposite directions.
_HASHES = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93)


def with_operands(case: Case, change: Callable[[Array], Array], weight_limit: float = np.inf) -> Case:
    """The case with each tensor of its feed changed, and each float tensor of its initializers and its Constants."""
    model = copy_model(case.model)
    constants = [node.attribute[0].t for node in model.graph.node if node.op_type == "Constant" and node.attribute]
    for stored in [*model.graph.initializer, *constants]:
        is_float = stored.data_type and helper.tensor_dtype_to_np_dtype(stored.data_type).name in _LAST_PLACES
        if is_float and np.prod(stored.dims) < weight_limit:
            stored.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(stored, case.folder)), stored.name))
    feed = {name: change(x) if isinstance(x, np.ndarray) else x for name, x in case.feed.items()}
    return Case(model, feed, case.folder)


def _moved(tensor: Array, multiplier: int, direction: int) -> Array:
    """Equal elements stay equal, and round numbers stay: those are counts, scales and masks, or true ties."""
    places = _LAST_PLACES.get(tensor.dtype.name)
    if places is None:
        return tensor
    flat = tensor.ravel()
    bits = flat.view(f"i{tensor.itemsize}")
    upward = (bits.astype(np.uint64) * np.uint64(multiplier)) >> np.uint64(63)
    step = np.where(upward, direction * places, -direction * places).astype(bits.dtype)
    moved = (bits + step).view(tensor.dtype)
    with np.errstate(invalid="ignore"):
        wide = flat.astype(np.float64)
        stays = (np.frexp(wide)[0] * 2**6 % 1 == 0) | (wide % 1 == 0) | ~np.isfinite(wide + moved.astype(np.float64))
    return np.where(stays, flat, moved).reshape(tensor.shape)


def jittered_runs(case: Case) -> Iterator[Values]:
    for multiplier in _HASHES:
        for direction in (1, -1):
            move = partial(_moved, multiplier=multiplier, direction=direction)
            # A moved operand may turn into another size or index, and that run then says nothing.
            with suppress(ValueError):
                yield reference.run(with_operands(case, move, cases.LARGE_WEIGHT))
