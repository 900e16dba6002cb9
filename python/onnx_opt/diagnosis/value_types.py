"""The types that a cut declares. A size that was dynamic in the model stays dynamic."""

from contextlib import suppress

import numpy as np
import onnx
import onnx_ir as ir

from . import serde
from .graph import Graph, downstream, has_trait, names
from .values import Array, Values, element_type

# Larger weights hold no shapes or axes, so inference needs only their types.
_LARGEST_INFERRED_WEIGHT = 1024


def _infer(graph: Graph) -> dict[str, ir.Value]:
    main = graph.model.graph
    small = [x for x in main.initializers.values() if x.const_value and x.const_value.size <= _LARGEST_INFERRED_WEIGHT]
    large = set(main.initializers.values()).difference(small, main.inputs)
    model = graph.to_model(ir.GraphView([*main.inputs, *large], main.outputs, nodes=main, initializers=small))
    model.ir_version = max(model.ir_version, 4)
    # libonnx's inference crashes on an Einsum with ellipses of unequal rank.
    for part in serde.all_graphs([model.graph, *model.functions]):
        for node in part.node:
            if node.op_type == "Einsum" and any(b"..." in attribute.s for attribute in node.attribute):
                node.op_type = "EinsumWithEllipsis"
    # On a failure, what the model declares is still there, and the values show the rest.
    with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        model = onnx.shape_inference.infer_shapes(model)
    return Graph(model).values


def _is_static(size: int | ir.SymbolicDim) -> bool:
    return isinstance(size, int) and size >= 0


def tensor_shape(value: ir.Value) -> ir.Shape | None:
    """None also for a sequence or an optional, whose `shape` is that of the tensors inside."""
    return value.shape if isinstance(value.type, ir.TensorType) else None


def has_dynamic_size(value: ir.Value) -> bool:
    shape = tensor_shape(value)
    return shape is None or not all(map(_is_static, shape))


class ValueTypes:
    """Declares the model's values anew, from their inferred types and from what they held in a run."""

    def __init__(self, graph: Graph, feed: Values) -> None:
        self._graph = graph
        self._inferred = _infer(graph)
        self._numbers: dict[str, int] = {}
        inputs = graph.model.graph.inputs
        sized_by_data = [value for node in graph.nodes if has_trait(node, "sized_by_data") for value in node.outputs]
        self.dynamic = downstream(names([*filter(has_dynamic_size, inputs), *sized_by_data]), graph.nodes)
        self._named_sizes = {
            size.value: actual
            for name, value in feed.items()
            if isinstance(value, np.ndarray)
            for size, actual in zip(tensor_shape(graph.values[name]) or (), value.shape, strict=False)
            if isinstance(size, ir.SymbolicDim) and size.value
        }

    def of_input(self, name: str, value: object) -> ir.Value:
        if (declared := self._graph.values[name]).is_graph_input():
            return ir.Value(name=name, type=declared.type, shape=declared.shape)
        return self._declare(name, value, self._sizes(name, value) if isinstance(value, np.ndarray) else [])

    def of_output(self, name: str, value: object) -> ir.Value:
        if (declared := self._graph.values[name]).is_graph_output() and tensor_shape(declared) is not None:
            return ir.Value(name=name, type=declared.type, shape=declared.shape)
        return self._declare(name, value, [None] * getattr(value, "ndim", 0))

    def _declare(self, name: str, value: object, sizes: list[int | str | None]) -> ir.Value:
        inferred = self._inferred[name]
        if isinstance(inferred.type, ir.TensorType | None):
            if isinstance(value, np.ndarray):
                return ir.Value(name=name, type=ir.TensorType(element_type(value)), shape=ir.Shape(sizes))
            if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
                return ir.Value(name=name, type=ir.SequenceType(ir.TensorType(element_type(value[0]))))
        return ir.Value(name=name, type=inferred.type, shape=inferred.shape)

    def _sizes(self, name: str, value: Array) -> list[int | str | None]:
        if name not in self.dynamic:
            return list(value.shape)
        inferred = tensor_shape(self._inferred[name]) or ()
        fresh = [f"size_{self._numbers.setdefault(name, len(self._numbers))}_{axis}" for axis in range(value.ndim)]
        if len(inferred) != value.ndim:
            # A vector of integers is mostly a shape, whose length a runtime needs to know.
            return list(value.shape) if value.ndim == 1 and value.dtype == np.int64 else [*fresh]
        sizes: list[int | str | None] = []
        for size, actual, unused in zip(inferred, value.shape, fresh, strict=True):
            if isinstance(size, int):
                sizes.append(actual if size == actual else unused)
            else:
                sizes.append(size.value if self._named_sizes.get(size.value or "") == actual else unused)
        return sizes
