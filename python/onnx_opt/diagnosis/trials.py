"""Runs cuts on the runtime under test, and says what is wrong with each."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

import onnx_ir as ir

from onnx_opt._models import copy_model

from .cases import Case
from .comparison import Difference, compare
from .cuts import Cut, Cutter
from .graph import has_trait, results
from .intermediates import diverging_node, first_wrong_node
from .recording import Recording
from .tolerance import is_close, relative_errors
from .under_test import Declined, Reply, RuntimeUnderTest
from .values import Values, describe


class Kind(Enum):
    RAISES = auto()
    MALFORMED = auto()
    WRONG_VALUES = auto()
    CHANGES_FEED = auto()


@dataclass(frozen=True)
class Symptom:
    cut: Cut
    kind: Kind
    detail: str
    difference: Difference | None = None
    overwritten: list[str] = field(default_factory=list)
    # With all values exposed, the first node that is wrong for the operands that the runtime itself gave it.
    wrong_node: ir.Node | None = None


class Trials:
    def __init__(self, case: Case, runtime: RuntimeUnderTest) -> None:
        self.runtime = runtime
        self.cutter = Cutter(case)
        self.graph = self.cutter.graph
        recording = Recording(self.cutter, runtime)
        # The reference cannot say what these nodes give, so it carries on from the runtime's results.
        self.unchecked = recording.unsupported | recording.unpredictable
        self.whole = Cut.of(self.graph.nodes)
        # Where the whole model's outputs differ though each node is right: the node at which the values part.
        self.amplifier: ir.Node | None = None
        self.refuses_exposing = False
        # The largest error in the whole model's outputs, as a share of their scale.
        self.output_error = 0.0
        self._symptoms: dict[Cut, Symptom | None] = {}

    def unchecked_in(self, cut: Cut) -> list[ir.Node]:
        return [node for node in cut.nodes if node in self.unchecked]

    def case(self, cut: Cut) -> Case:
        """The cut as the runtime gets it. The whole model is the original, and not a copy through onnx_ir."""
        cutter, unchecked = self.cutter, results(self.unchecked_in(cut))
        if cut != self.whole or not all(output.HasField("type") for output in cutter.whole.model.graph.output):
            return cutter.build(replace(cut, exposed=cut.exposed.union(unchecked)))
        model = copy_model(cutter.whole.model)
        added = [name for name in unchecked if not self.graph.values[name].is_graph_output()]
        if added:
            model.graph.output.extend(cutter.build(Cut.of(self.unchecked), added).model.graph.output)
        return cutter.whole._replace(model=model)

    def symptom(self, cut: Cut) -> Symptom | None:
        """None also where the trial says nothing, as when the reference cannot follow it."""
        cut = self.cutter.closed(cut)
        if cut not in self._symptoms:
            try:
                self._symptoms[cut] = self._try(cut)
            except Declined:
                if cut == self.whole:
                    raise
                self._symptoms[cut] = None
        return self._symptoms[cut]

    def _try(self, cut: Cut) -> Symptom | None:
        case = self.case(cut)
        reply = self.runtime.run(case)
        symptom = self.judge(cut, case, reply)
        if cut == self.whole and not self.unchecked:
            for name, got in reply.outputs.items():
                if describe(got) == describe(want := self.cutter.recorded.get(name)):
                    self.output_error = max(self.output_error, relative_errors(want, got).max(initial=0))
        if symptom is None or symptom.kind in (Kind.RAISES, Kind.CHANGES_FEED) or len(cut.nodes) < 2 or cut.probed:
            return symptom
        exposed = self._run_exposed(cut)
        if exposed is None:
            return symptom
        wrong_node = first_wrong_node(self.cutter, cut.without(*self.unchecked).nodes, exposed)
        same_run = all(name in reply.outputs for name in self.cutter.outputs(cut)) and all(
            is_close(exposed[name], value) for name, value in reply.outputs.items() if name in exposed
        )
        inside = symptom.difference is not None and symptom.difference.output in exposed
        if wrong_node is None and same_run and inside:
            if cut == self.whole:
                self.amplifier = diverging_node(self.cutter, exposed)
            return self._changed_feed(cut, reply)
        return replace(symptom, wrong_node=wrong_node)

    def judge(self, cut: Cut, case: Case, reply: Reply) -> Symptom | None:
        if reply.error is not None:
            return Symptom(cut, Kind.RAISES, reply.error)
        difference = self._check_unchecked(cut, reply.outputs)
        if difference is None:
            try:
                checked = self._checked_part(cut, case, reply.outputs)
                difference = compare(checked, reply.outputs, self.graph) if checked.model.graph.output else None
            except ValueError:
                if cut == self.whole:
                    raise
        if difference is None:
            return self._changed_feed(cut, reply)
        kind = Kind.MALFORMED if difference.malformed else Kind.WRONG_VALUES
        return Symptom(cut, kind, difference.detail, difference, reply.overwritten)

    @staticmethod
    def _changed_feed(cut: Cut, reply: Reply) -> Symptom | None:
        if not reply.overwritten:
            return None
        detail = f"the array that was fed as '{reply.overwritten[0]}' has changed after the run"
        return Symptom(cut, Kind.CHANGES_FEED, detail, overwritten=reply.overwritten)

    def _check_unchecked(self, cut: Cut, got: Values) -> Difference | None:
        """Their results must be there, and random numbers must have the reference's type and shape."""
        for node in self.unchecked_in(cut):
            for name in results([node]):
                if name not in got:
                    return Difference(name, f"output '{name}' is missing", malformed=True)
                form, want = describe(got[name]), describe(self.cutter.recorded.get(name, got[name]))
                # Another unchecked node before this one may rightly have changed its shape.
                if (
                    form != want
                    and has_trait(node, "random")
                    and self.unchecked & self.graph.ancestors([node]) == {node}
                ):
                    return Difference(name, f"output '{name}' is {form}, not {want}", malformed=True)
        return None

    def _checked_part(self, cut: Cut, case: Case, got: Values) -> Case:
        unchecked = self.unchecked_in(cut)
        if not unchecked:
            return case
        given = {name: got[name] for name in results(unchecked)}
        outputs = [name for name in self.cutter.outputs(cut) if name not in given]
        return self.cutter.build(cut.without(*unchecked), outputs, given)

    def _run_exposed(self, cut: Cut) -> Values | None:
        """Every value of the cut, as the runtime has it when all are outputs."""
        case = self.cutter.build(Cut.of(cut.nodes, self.graph.producers))
        try:
            got = self.runtime.run(case).outputs
        except Declined:
            return None
        return got if len(got) == len(case.model.graph.output) else None

    def hidden_wrong_node(self, cut: Cut) -> ir.Node | None:
        """In a cut whose outputs are right, the first node whose numbers are wrong all the same."""
        exposed = self._run_exposed(cut)
        self.refuses_exposing |= exposed is None
        if exposed is None:
            return None
        return first_wrong_node(self.cutter, cut.without(*self.unchecked).nodes, exposed, only_plain=True)
