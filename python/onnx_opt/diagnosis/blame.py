"""Says which node of a minimal cut is at fault. It need not be the one whose output is wrong."""

from dataclasses import dataclass, replace

import onnx_ir as ir

from .comparison import compare
from .cuts import Cut, probe_of
from .graph import downstream, has_trait, names, operands, results
from .trials import Kind, Symptom, Trials


@dataclass(frozen=True)
class Blame:
    # None where the wrong output comes from no node.
    node: ir.Node | None
    # The operand that the node overwrites, if that is its fault.
    overwrites: str | None = None


def blame(trials: Trials, symptom: Symptom) -> Blame:
    nodes = symptom.cut.nodes
    if symptom.kind is Kind.RAISES:
        return Blame(nodes[-1] if nodes else None)
    if symptom.overwritten and (found := _feed_writer(trials, symptom)):
        return found
    if symptom.difference is None or symptom.difference.output not in trials.graph.producers:
        return Blame(None)
    wrong = symptom.difference.output
    if len(nodes) == 1:
        return Blame(nodes[0])
    if writer := _sound_reader(symptom, wrong):
        return Blame(writer, wrong)
    victim = symptom.wrong_node or trials.graph.producers[wrong]
    return _by_probe(trials, symptom.cut, victim) or _by_simulation(trials, symptom.cut, victim) or Blame(victim)


def _feed_writer(trials: Trials, symptom: Symptom) -> Blame | None:
    """The node with which the fed array starts to change. A later one may only be what shows it."""
    nodes, name = symptom.cut.nodes, symptom.overwritten[0]
    aliases = downstream([name], [node for node in nodes if has_trait(node, "may_alias")])
    readers = [node for node in nodes if not aliases.isdisjoint(operands(node))] or nodes
    for node in readers:
        start = trials.symptom(Cut(nodes[: nodes.index(node) + 1]))
        if (start is not None and name in start.overwritten) or (node is readers[-1] and symptom.difference is None):
            return Blame(node, next((operand for operand in operands(node) if operand in aliases), name))
    return None


def _sound_reader(symptom: Symptom, wrong: str) -> ir.Node | None:
    """A node that got `wrong` while it was still right: the last that depends on it, if none of those is wrong."""
    if symptom.kind is not Kind.WRONG_VALUES or symptom.difference is None:
        return None
    after = downstream([wrong], symptom.cut.nodes) - {wrong}
    if not after.isdisjoint(set(symptom.difference.others) - {probe_of(wrong)}):
        return None
    return next((node for node in reversed(symptom.cut.nodes) if not after.isdisjoint(results([node]))), None)


def _by_probe(trials: Trials, cut: Cut, victim: ir.Node) -> Blame | None:
    """Puts an Identity in the victim's place, to see whether its operands were wrong when it read them."""
    rest = cut.without(victim)
    touched = {name for node in rest.nodes for name in operands(node)}.union(results(rest.nodes))
    probed = tuple(name for name in operands(victim) if name in touched)
    seen = trials.symptom(replace(rest, probed=probed)) if probed else None
    if seen is None or seen.difference is None:
        return None
    for name in probed:
        if probe_of(name) in seen.difference.others:
            if writer := _sound_reader(seen, name):
                return Blame(writer, name)
            if (producer := trials.graph.producers.get(name)) and producer in rest.nodes:
                return _by_probe(trials, rest, producer) or Blame(producer)
    return None


def _by_simulation(trials: Trials, cut: Cut, victim: ir.Node) -> Blame | None:
    """A runtime may spare a buffer that an Identity reads. So this also tries each overwrite on the reference."""
    guesses = [
        (writer, name, result)
        for writer in cut.nodes[: cut.nodes.index(victim)]
        for name in operands(writer)
        for result in results([writer])
        if name in names(victim.inputs)
    ]
    got = trials.runtime.run(trials.case(cut)).outputs if guesses else {}
    for writer, name, result in guesses:
        simulated = trials.case(cut)
        node = next(node for node in simulated.model.graph.node if names(victim.outputs)[0] in node.output)
        node.input[:] = [result if operand == name else operand for operand in node.input]
        try:
            if compare(simulated, got, trials.graph) is None:
                return Blame(writer, name)
        except ValueError:
            continue  # The result does not fit the operand's place.
    return None
