"""Records every value of one run of the model, for the cuts to be fed with."""

import numpy as np
import onnx_ir as ir

import onnx_opt

from . import reference
from .cuts import Cut, Cutter
from .graph import has_trait, is_standard, operands, results
from .under_test import Declined, RuntimeUnderTest


class Recording:
    """The reference computes what it can. The runtime stands in for the operators that the reference lacks."""

    def __init__(self, cutter: Cutter, runtime: RuntimeUnderTest) -> None:
        self._cutter, self._runtime, graph = cutter, runtime, cutter.graph
        self._runtime_failed = False
        # The nodes whose results ONNX leaves open, such as random numbers.
        self.unpredictable: set[ir.Node] = set()
        # The nodes that the reference cannot run.
        self.unsupported: set[ir.Node] = set()
        for outer in graph.nodes:
            for node in graph.nested([outer]):
                if node.domain and node.op_identifier() not in graph.model.functions:
                    self.unsupported.add(outer)
                elif self._is_unpredictable(node):
                    self.unpredictable.add(outer)
        if self.unsupported:
            self._ask_runtime(Cut.of(graph.ancestors(self.unsupported)))
        self._record(graph.nodes)

    def _is_unpredictable(self, node: ir.Node) -> bool:
        if is_standard(node, "TopK"):
            return not node.attributes.get_int("sorted", 1)
        if is_standard(node, "Dropout"):
            training = node.inputs[2] if len(node.inputs) > 2 else None
            return training is not None and not self._is_false(training)
        return has_trait(node, "random")

    def _is_false(self, value: ir.Value) -> bool:
        feed = self._cutter.whole.feed
        known = feed[value.name] if value.name in feed else ir.convenience.get_const_tensor(value)
        return known is not None and not np.asarray(known).any()

    def _ask_runtime(self, cut: Cut) -> bool:
        wanted = results(node for node in cut.nodes if node in self.unsupported)
        try:
            reply = self._runtime.run(self._cutter.build(cut, wanted))
        except Declined:
            return False
        self._cutter.recorded.update(reply.outputs)
        return len(reply.outputs) == len(wanted)

    def _runnable(self, chunk: list[ir.Node]) -> list[ir.Node]:
        """The nodes that are not yet recorded, and whose operands are or will be."""
        runnable, known = [], set(self._cutter.recorded)
        for node in chunk:
            is_ready = all(name in known or self._cutter.graph.is_stored(name) for name in operands(node))
            if is_ready and not known.issuperset(results([node])):
                runnable.append(node)
                known.update(results([node]))
        return runnable

    def _record(self, chunk: list[ir.Node]) -> None:
        """Halves a chunk that does not run, down to the nodes in its way."""
        cutter, chunk = self._cutter, self._runnable(chunk)
        if chunk and self.unsupported.isdisjoint(chunk):
            try:
                cutter.recorded.update(reference.run(cutter.build(Cut.of(chunk), results(chunk))))
                return
            except onnx_opt.UnsupportedError:
                if len(chunk) == 1:
                    self.unsupported.add(chunk[0])
            except ValueError:
                # What the runtime gave for an unsupported node may be what does not fit.
                if not self.unsupported:
                    raise
                if len(chunk) == 1:
                    return
        if len(chunk) > 1:
            self._record(chunk[: len(chunk) // 2])
            self._record(chunk[len(chunk) // 2 :])
        elif chunk and not self._runtime_failed:
            self._runtime_failed = not self._ask_runtime(Cut.of(chunk))
