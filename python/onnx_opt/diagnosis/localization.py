"""From a failing model to its first fault: narrow, shrink, blame, and look again at what comes before."""

from dataclasses import dataclass, replace

import onnx_ir as ir

from .blame import Blame, blame
from .bodies import bodies
from .cuts import Cut
from .reduction import Accepts, any_fault, around, failing, in_pieces, same_fault, shortest_prefix, shrink
from .trials import Symptom, Trials
from .under_test import Declined


@dataclass(frozen=True)
class Finding:
    # Of the graph that holds the fault, which may be a body.
    trials: Trials
    symptom: Symptom
    blame: Blame
    # The nodes whose bodies lead to that graph, from the outside in.
    within: tuple[ir.Node, ...] = ()


def first_fault(trials: Trials) -> Finding | None:
    accepts = any_fault(trials.symptom(trials.whole))
    finding = None
    prefix = trials.whole
    while symptom := _fault_among(trials, prefix, accepts):
        finding = Finding(trials, symptom, blame(trials, symptom))
        # A later node may have masked an earlier fault while the search passed over it.
        if finding.blame.node not in prefix.nodes[1:]:
            break
        prefix = Cut(prefix.nodes[: prefix.nodes.index(finding.blame.node)])
    return finding and (_inside(finding) or finding)


def _fault_among(trials: Trials, prefix: Cut, accepts: Accepts) -> Symptom | None:
    """A minimal failing cut of these nodes."""
    symptom = trials.symptom(prefix)
    if symptom is not None and not accepts(symptom):
        symptom = None
    node = trials.hidden_wrong_node(prefix) if symptom is None else symptom.wrong_node
    if node is not None:
        # Wrong outputs make a better reproducer than a changed feed, so the kind of symptom is kept.
        near = around(trials, node, accepts if symptom is None else same_fault(symptom))
        if near is not None:
            return shrink(trials, near, [node])
    if symptom is None and prefix == trials.whole:
        symptom = in_pieces(trials)
    if symptom is None or not prefix.nodes:
        return symptom
    same = same_fault(symptom)
    symptom = shortest_prefix(trials, symptom, lambda other: same(other) or (accepts(other) and not other.overwritten))
    return shrink(trials, symptom, [symptom.cut.nodes[-1]])


def _inside(outer: Finding) -> Finding | None:
    """The fault in the body of the blamed node, if the body shows it as a model of its own."""
    node = outer.blame.node
    if node is None or (outer.blame.overwrites and len(outer.symptom.cut.nodes) > 1):
        return None
    for body in bodies(outer.trials.cutter, node):
        try:
            trials = Trials(body, outer.trials.runtime)
            inner = failing(trials, trials.whole, same_fault(outer.symptom)) and first_fault(trials)
        except Declined:
            continue
        if inner and inner.blame.node is not None:
            return replace(inner, within=(node, *inner.within))
    return None
