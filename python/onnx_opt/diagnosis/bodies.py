"""The inside of an If, a Loop, a Scan or a function call, as models of their own with the values that it saw."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, zip_longest

import numpy as np
import onnx_ir as ir

from . import reference
from .cases import Case
from .cuts import Cutter
from .graph import captured, is_standard, names, operands
from .value_types import tensor_shape
from .values import element_type


def bodies(cutter: Cutter, node: ir.Node) -> Iterator[Case]:
    """Ends early where the reference cannot follow the node."""
    if not all(name in cutter.recorded or cutter.graph.is_stored(name) for name in operands(node)):
        return
    try:
        if (function := cutter.graph.model.functions.get(node.op_identifier())) is not None:
            yield _function_body(cutter, node, function)
        elif is_standard(node, "If"):
            branch = "then_branch" if np.asarray(_inputs(cutter, node)[0]).all() else "else_branch"
            yield _subgraph(cutter, node.attributes[branch].as_graph(), [])
        elif is_standard(node, "Loop"):
            yield from _some_trips(_loop_trips(cutter, node, node.attributes["body"].as_graph()))
        elif is_standard(node, "Scan"):
            yield from _some_trips(_scan_trips(cutter, node, node.attributes["body"].as_graph()))
    except ValueError:
        return


def _inputs(cutter: Cutter, node: ir.Node) -> list[object]:
    """What the node got, with None for an omitted input."""
    stored = [name for name in names(node.inputs) if name not in cutter.recorded]
    part = ir.GraphView([], [ir.Value(name=name) for name in stored], nodes=[])
    values = reference.run(cutter.complete(part, {name: name for name in stored}, {})) if stored else {}
    values |= cutter.recorded
    return [values[value.name] if value is not None and value.name else None for value in node.inputs]


def _some_trips(trips: Iterable[Case]) -> Iterator[Case]:
    """The first four, then each power of two, and the last."""
    skipped = None
    for number, trip in enumerate(trips):
        skipped = trip if number >= 4 and number & (number - 1) else None
        if skipped is None:
            yield trip
    if skipped is not None:
        yield skipped


def _subgraph(cutter: Cutter, body: ir.Graph, arguments: Sequence[object]) -> Case:
    inputs = list(body.inputs)
    for at, (declared, value) in enumerate(zip(body.inputs, arguments, strict=True)):
        if isinstance(value, np.ndarray) and tensor_shape(declared) is None:
            inputs[at] = ir.val(declared.name, element_type(value), [None] * value.ndim)
    outputs = [ir.Value(name=name) for name in names(body.outputs)]
    weights = list(body.initializers.values())
    part = ir.GraphView(inputs, outputs, nodes=body, initializers=weights, name=body.name or "body")
    case = cutter.complete(part, {name: name for name in captured(body)}, cutter.recorded)
    case.feed.update(zip(names(inputs), arguments, strict=True))
    return case


def _outputs(case: Case, body: ir.Graph) -> list[object]:
    values = reference.run(case)
    return [values[str(output.name)] for output in body.outputs]


def _loop_trips(cutter: Cutter, node: ir.Node, body: ir.Graph) -> Iterator[Case]:
    limit, condition, *carried = _inputs(cutter, node)
    condition = np.array(True) if condition is None else condition
    for trip in count() if limit is None else range(np.asarray(limit).item()):
        if not np.asarray(condition).all():
            return
        case = _subgraph(cutter, body, [np.array(trip, np.int64), condition, *carried])
        yield case
        condition, *carried = _outputs(case, body)[: 1 + len(carried)]


def _scan_trips(cutter: Cutter, node: ir.Node, body: ir.Graph) -> Iterator[Case]:
    if len(node.inputs) != len(body.inputs):
        return  # The Scan of opset 8, which has a batch axis and the lengths of its sequences.
    scanned = node.attributes["num_scan_inputs"].as_int()
    inputs = _inputs(cutter, node)
    state = inputs[:-scanned]
    axes = node.attributes.get_ints("scan_input_axes", [0] * scanned)
    backward = node.attributes.get_ints("scan_input_directions", [0] * scanned)
    rows = [
        np.moveaxis(np.asarray(operand), axis, 0)[:: -1 if reverse else 1]
        for operand, axis, reverse in zip(inputs[-scanned:], axes, backward, strict=True)
    ]
    for slices in zip(*rows, strict=True):
        case = _subgraph(cutter, body, [*state, *map(np.array, slices)])
        yield case
        state = _outputs(case, body)[: len(state)]


def _function_body(cutter: Cutter, call: ir.Node, function: ir.Function) -> Case:
    """Binds a copy of the function to the call. An inliner would rename the nodes."""
    function = ir.serde.deserialize_function(ir.serde.serialize_function(function))
    passed = {}
    for formal, actual in zip_longest(function.inputs, call.inputs):
        if actual is not None:
            passed[str(formal.name)] = str(actual.name)
            continue
        for reader, index in formal.uses():
            reader.replace_input_with(index, None)
    given = {**function.attributes, **call.attributes}
    for node in ir.traversal.RecursiveGraphIterator(function):
        for name in [name for name, attribute in node.attributes.items() if attribute.is_ref()]:
            bound = given.get(str(node.attributes.pop(name).ref_attr_name))
            if bound is not None and bound.value is not None:
                node.attributes.add(ir.Attr(name, bound.type, bound.value))
    used = names(formal for formal, actual in zip(function.outputs, call.outputs, strict=False) if actual.name)
    outputs = [ir.Value(name=name) for name in used]
    part = ir.GraphView([], outputs, nodes=function, name=function.name, opset_imports=function.opset_imports)
    return cutter.complete(part, passed, cutter.recorded)
