"""Cuts a set of nodes out of a model, as a model of its own that is fed what those nodes saw."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx import numpy_helper

from .cases import Case
from .graph import Graph, has_trait, is_standard, names, operands, position, results
from .value_types import ValueTypes
from .values import Values


@dataclass(frozen=True)
class Cut:
    # In the graph's order.
    nodes: tuple[ir.Node, ...]
    # Values that are outputs although a node of the cut reads them.
    exposed: frozenset[str] = frozenset()
    # Values that an added Identity reads after all nodes, so that they are seen without being outputs.
    probed: tuple[str, ...] = ()

    @staticmethod
    def of(nodes: Iterable[ir.Node], exposed: Iterable[str] = ()) -> "Cut":
        return Cut(tuple(sorted(nodes, key=position)), frozenset(exposed))

    def without(self, *nodes: ir.Node) -> "Cut":
        removed = set(nodes)
        return replace(self, nodes=tuple(node for node in self.nodes if node not in removed))


def probe_of(name: str) -> str:
    """The output of the Identity that reads a probed value."""
    return f"{name}:probe"


def _copy_of_constant(node: ir.Node, output: str) -> ir.Node:
    copy = ir.Node("", "Constant", [], node.attributes, outputs=[ir.Value(name=output)], name=node.name)
    copy.doc_string = node.doc_string  # It may hold a placeholder of `serde`.
    return copy


class Cutter:
    def __init__(self, whole: Case) -> None:
        self.whole = whole
        self.graph = Graph(whole.model)
        self.types = ValueTypes(self.graph, whole.feed)
        # What each value was in a run of the whole model; `recording` fills this in.
        self.recorded: Values = dict(whole.feed)
        # The values that a runtime cannot fold into constants.
        self._varying = set(whole.feed)
        for node in self.graph.nodes:
            if has_trait(node, "reads_sizes") and self.types.dynamic.isdisjoint(operands(node)):
                continue
            is_random = any(has_trait(inner, "random") for inner in self.graph.nested([node]))
            if is_random or not self._varying.isdisjoint(operands(node)):
                self._varying.update(names(node.outputs))

    def closed(self, cut: Cut) -> Cut:
        """The cut with the nodes that it cannot do without."""
        producers, given, kept = self.graph.producers, set(cut.nodes), set(cut.nodes)
        # Given one quantized operand and one float, runtimes quantize the float too. The model never asked for that.
        for node in cut.nodes:
            sources = [producers[name] for name in operands(node) if name in producers]
            quantized = {source for source in sources if is_standard(source, "DequantizeLinear")}
            if not quantized.isdisjoint(given):
                kept |= quantized
        # A value that was never recorded has to be computed.
        return replace(cut, nodes=Cut.of(self.graph.ancestors(kept, stop_at=self.recorded)).nodes)

    def outputs(self, cut: Cut) -> list[str]:
        """In the order of their nodes. A value that the cut itself reads is no output unless it has to be."""
        hidden = {name for node in cut.nodes for name in operands(node)}.difference(
            names(self.graph.model.graph.outputs)
        )
        hidden = hidden.union(cut.probed) - cut.exposed
        return [name for name in results(cut.nodes) if name not in hidden] + [probe_of(name) for name in cut.probed]

    def build(self, cut: Cut, outputs: list[str] | None = None, given: Mapping[str, Any] | None = None) -> Case:
        """`given` takes the place of recorded values."""
        values = ChainMap(dict(given or {}), self.recorded)
        probed = {probe_of(name): name for name in cut.probed}
        nodes = list(cut.nodes)
        for probe, name in probed.items():
            nodes.append(ir.node("Identity", [ir.Value(name=name)], outputs=[ir.Value(name=probe)]))
        declared = []
        for name in self.outputs(cut) if outputs is None else outputs:
            source = probed.get(name, name)
            declared.append(self.types.of_output(source, values.get(source)))
            declared[-1].name = name
        written = set(names(value for node in nodes for value in node.outputs))
        outer = {name: name for node in nodes for name in operands(node) if name not in written}
        part = ir.GraphView([], declared, nodes=nodes, name=self.graph.model.graph.name or "cut")
        return self.complete(part, outer, values)

    def complete(self, part: ir.GraphView, outer: Mapping[str, str], values: Mapping[str, Any]) -> Case:
        """Gives `part` the values that it lacks, each as the model has it: as a Constant, an initializer or an input.

        `outer` maps their names in `part` to their names in the model.
        """
        graph, feed = self.graph, {}
        inputs, initializers, constants = list(part.inputs), list(part.initializers.values()), []
        for name, source in outer.items():
            original, value = graph.values[source], values.get(source)
            if graph.is_stored(source) and (constant := original.producer()) is not None:
                constants.append(_copy_of_constant(constant, name))
                continue
            folds = source in graph.producers and source not in self._varying and isinstance(value, np.ndarray)
            if folds or original.is_initializer():
                weight = ir.tensor(numpy_helper.from_array(values[source])) if folds else original.const_value
                initializers.append(ir.Value(name=name, const_value=weight))
                # Before version 4 of ONNX's IR, every initializer is also an input.
                if not original.is_graph_input() and graph.model.ir_version >= 4:
                    continue
            inputs.append(self.types.of_input(source, value))
            inputs[-1].name = name
            if not folds and source in values:
                feed[name] = value
        # An input that is also an output keeps its type.
        by_name = {value.name: value for value in inputs}
        outputs = [by_name.get(value.name, value) for value in part.outputs]
        completed = ir.GraphView(inputs, outputs, nodes=[*constants, *part], initializers=initializers, name=part.name)
        completed.opset_imports = part.opset_imports
        return Case(graph.to_model(completed), feed, self.whole.folder)
