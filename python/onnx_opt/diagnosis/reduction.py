"""Narrows a failing cut to the fewest nodes that still fail. Every answer is a cut that was run and failed."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

import onnx_ir as ir

from .cuts import Cut
from .graph import position
from .intermediates import may_be_undefined
from .trials import Kind, Symptom, Trials

# A fault that needs more nodes than this is left less than minimal, as each node costs a bisection.
MOST_NEEDED_NODES = 24

Accepts = Callable[[Symptom], bool]


def _is_same_error(a: str, b: str) -> bool:
    """Messages may quote sizes and names that change with the cut."""
    first, second = (re.findall(r"[^\W\d]+", message)[:200] for message in (a, b))
    return first[:1] == second[:1] and SequenceMatcher(None, first, second, autojunk=False).ratio() > 0.7


def same_fault(known: Symptom) -> Accepts:
    """A runtime may refuse a cut for reasons that the model never gave it. Those must not lead the search astray."""
    if known.kind is Kind.RAISES:
        return lambda other: other.kind is Kind.RAISES and _is_same_error(known.detail, other.detail)
    if known.kind is Kind.CHANGES_FEED:
        return lambda other: bool(other.overwritten)
    if known.kind is Kind.MALFORMED:
        return lambda other: other.kind in (Kind.MALFORMED, Kind.WRONG_VALUES)
    return lambda other: other.kind is known.kind


def any_fault(whole: Symptom | None) -> Accepts:
    """What counts in a prefix of the model: no error and no malformed output, unless the whole model has one."""
    kinds = {Kind.WRONG_VALUES, Kind.CHANGES_FEED}
    if whole is not None and whole.kind in (Kind.RAISES, Kind.MALFORMED):
        kinds |= {Kind.MALFORMED, whole.kind}
    return lambda other: other.kind in kinds


def failing(trials: Trials, cut: Cut, accepts: Accepts) -> Symptom | None:
    symptom = trials.symptom(cut) if cut.nodes else None
    return symptom if symptom is not None and accepts(symptom) else None


def _shortest(fails: Callable[[int], Symptom | None], passing: int, length: int, found: Symptom) -> tuple[int, Symptom]:
    """Bisects between a length that passes, and `length`, which fails with `found`."""
    while length - passing > 1:
        middle = (passing + length) // 2
        if symptom := fails(middle):
            length, found = middle, symptom
        else:
            passing = middle
    return length, found


def around(trials: Trials, node: ir.Node, accepts: Accepts) -> Symptom | None:
    """A failing cut that ends in a node which was seen to be wrong with all values exposed."""
    earlier = trials.graph.nearest_first([node], trials.graph.nodes[: position(node)])
    for count in (0, 8, len(earlier)):
        if symptom := failing(trials, Cut.of([node, *earlier[:count]]), accepts):
            return symptom
    return None


def shortest_prefix(trials: Trials, found: Symptom, accepts: Accepts) -> Symptom:
    nodes = found.cut.nodes
    return _shortest(lambda n: failing(trials, Cut(nodes[:n]), accepts), 0, len(nodes), found)[1]


def in_pieces(trials: Trials) -> Symptom | None:
    """A fault that later nodes mask, and that exposing every value prevents.

    Leaving out each third node breaks the model into short pieces, and keeps any two nodes together in one of three.
    """
    defined = [node for node in trials.graph.nodes if not may_be_undefined(trials.cutter, node)]
    for offset in range(3) if len(trials.graph.nodes) > 2 else ():
        cut = Cut.of(node for node in defined if position(node) % 3 != offset)
        if symptom := failing(trials, cut, lambda other: other.kind is Kind.WRONG_VALUES):
            return symptom
    return None


def shrink(trials: Trials, found: Symptom, needed: list[ir.Node]) -> Symptom:
    """Starts from nodes that are `needed`, and finds one more in each round."""
    accepts = same_fault(found)
    candidates: list[ir.Node] = []

    def with_nearest(count: int) -> Symptom | None:
        return failing(trials, Cut.of([*needed, *candidates[:count]]), accepts)

    rest = list(found.cut.without(*needed).nodes)
    while rest and len(needed) < MOST_NEEDED_NODES:
        if alone := with_nearest(0):
            found = alone
            break
        # Partners are mostly near, so the search gallops outward before it bisects.
        candidates = trials.graph.nearest_first(needed, rest)
        passing, count = 0, 1
        while count < len(candidates) and not with_nearest(count):
            passing, count = count, count * 4
        count = min(count, len(candidates))
        count, found = _shortest(with_nearest, passing, count, with_nearest(count) or found)
        needed = [*needed, candidates[count - 1]]
        rest = candidates[: count - 1]
    return _polish(trials, found, accepts) if len(found.cut.nodes) <= MOST_NEEDED_NODES else found


def _polish(trials: Trials, found: Symptom, accepts: Accepts) -> Symptom:
    """A node can hide a fault as well as cause it, so bisection may keep one too many."""
    for node in reversed(found.cut.nodes):
        smaller = found.cut.without(node)
        # A cut grows back where it cannot do without that node.
        if (symptom := failing(trials, smaller, accepts)) and symptom.cut == smaller:
            return _polish(trials, symptom, accepts)
    return found
