"""Questions about nodes and their graph that onnx_ir does not answer. Values go by name, as they do in feeds."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from functools import cache

import onnx
import onnx_ir as ir

from onnx_opt import _core

from . import serde

_operators_with = cache(_core.operators_with)


def is_standard(node: ir.Node, op_type: str) -> bool:
    return not node.domain and node.op_type == op_type


def has_trait(node: ir.Node, trait: str) -> bool:
    """Asks the operator table. api/diagnosis.cc has the names of the traits."""
    return not node.domain and node.op_type in _operators_with(trait)


def names(values: Iterable[ir.Value | None]) -> list[str]:
    """Each once, and without the omitted ones."""
    return list(dict.fromkeys(value.name for value in values if value is not None and value.name))


def label(node: ir.Node) -> str:
    """A node without a name goes by its first output."""
    return serde.name_of(node) or next(iter(names(node.outputs)), node.op_type)


def subgraphs(node: ir.Node) -> list[ir.Graph]:
    return [attribute.value for attribute in node.attributes.values() if isinstance(attribute.value, ir.Graph)]


def captured(graph: ir.Graph) -> list[str]:
    """The outer values that a subgraph uses."""
    own = {*names(graph.inputs), *graph.initializers, *names(value for node in graph for value in node.outputs)}
    used = [*(name for node in graph for name in operands(node)), *names(graph.outputs)]
    return [name for name in dict.fromkeys(used) if name not in own]


def operands(node: ir.Node) -> list[str]:
    """Its inputs, and what its subgraphs capture."""
    return list(dict.fromkeys([*names(node.inputs), *(name for graph in subgraphs(node) for name in captured(graph))]))


def results(nodes: Iterable[ir.Node]) -> list[str]:
    """Of each node, the outputs that something uses; where nothing does, all of them."""
    return [
        name
        for node in nodes
        for name in names(value for value in node.outputs if value.uses() or value.is_graph_output())
        or names(node.outputs)
    ]


def position(node: ir.Node) -> int:
    """Its index in `Graph.nodes`."""
    return int(node.meta["position"])


class Graph:
    """A model's main graph, sorted. Like initializers, Constants are no `nodes`: they go wherever they are read."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = serde.from_proto(model)
        graph = self.model.graph
        graph.sort()
        self.nodes = [node for node in graph if not is_standard(node, "Constant") or node.outputs[0].is_graph_output()]
        for index, node in enumerate(self.nodes):
            node.meta["position"] = index
        self.producers = {name: node for node in self.nodes for name in names(node.outputs)}
        defined = [*graph.inputs, *graph.initializers.values(), *(value for node in graph for value in node.outputs)]
        self.values = {value.name: value for value in defined if value.name}

    def is_stored(self, name: str) -> bool:
        """Whether an initializer or a Constant holds the value."""
        value = self.values[name]
        return value.is_initializer() or (value.producer() is not None and name not in self.producers)

    def nested(self, nodes: Iterable[ir.Node]) -> Iterator[ir.Node]:
        """These nodes, and those in their subgraphs and in the functions that they call."""
        pending = list(nodes)
        functions = dict(self.model.functions)
        while pending:
            node = pending.pop()
            yield node
            pending.extend(inner for graph in subgraphs(node) for inner in graph)
            pending.extend(functions.pop(node.op_identifier(), ()))

    def ancestors(self, nodes: Iterable[ir.Node], stop_at: Collection[str] = ()) -> set[ir.Node]:
        """These nodes and all that they depend on, other than through the values in `stop_at`."""
        found = set(nodes)
        for node in reversed(self.nodes):
            if node in found:
                found.update(self.producers[n] for n in operands(node) if n in self.producers and n not in stop_at)
        return found

    def nearest_first(self, start: Collection[ir.Node], among: Collection[ir.Node]) -> list[ir.Node]:
        """`among`, ordered by distance from `start`. Nodes are neighbours if they share a value."""
        users = defaultdict(list)
        for node in self.nodes:
            for name in [*operands(node), *names(node.outputs)]:
                if not self.is_stored(name):
                    users[name].append(node)
        distance = dict.fromkeys(start, 0)
        pending = deque(start)
        while pending:
            node = pending.popleft()
            for name in [*operands(node), *names(node.outputs)]:
                for other in users.pop(name, []):
                    if other not in distance:
                        distance[other] = distance[node] + 1
                        pending.append(other)
        return sorted(among, key=lambda node: (distance.get(node, len(self.nodes)), -position(node)))

    def to_model(self, part: ir.GraphView) -> onnx.ModelProto:
        """A graph of this model's nodes as a model, with this one's header and the functions that it calls."""
        source, called = self.model, {node.op_identifier() for node in self.nested(part)}
        part.opset_imports = part.opset_imports | source.opset_imports
        model = ir.Model(
            part,  # type: ignore[arg-type]  # onnx_ir serializes a view like a graph.
            ir_version=source.ir_version,
            producer_name=source.producer_name,
            producer_version=source.producer_version,
            functions=[function for key, function in source.functions.items() if key in called],
            metadata_props=source.metadata_props,
        )
        proto = serde.to_proto(model)
        # onnx_ir declares a view's outputs a second time, where they are inner values of the graph.
        outputs = set(names(part.outputs))
        inner = [value for value in proto.graph.value_info if value.name not in outputs]
        proto.graph.ClearField("value_info")
        proto.graph.value_info.extend(inner)
        return proto


def downstream(sources: Iterable[str], nodes: Iterable[ir.Node]) -> set[str]:
    """These values and all that depend on them through `nodes`, which are in order."""
    found = set(sources)
    for node in nodes:
        if not found.isdisjoint(operands(node)):
            found.update(names(node.outputs))
    return found
