"""Judges a run in which every value is an output. Each node is judged on the runtime's own operands, so no earlier
rounding counts against it, and no later node can mask it."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx_ir as ir

from .comparison import Difference, compare
from .cuts import Cut, Cutter
from .graph import has_trait, operands, results
from .tolerance import is_close, relative_errors
from .values import Values, describe, is_float, tensors_of


def _wrong_nodes(cutter: Cutter, among: Iterable[ir.Node], got: Values) -> Iterator[tuple[ir.Node, Difference]]:
    for node in among:
        outputs = results([node])
        if all(name in cutter.recorded and is_close(cutter.recorded[name], got[name], node) for name in outputs):
            continue
        given = {name: got[name] for name in operands(node) if name in got}
        try:
            difference = compare(cutter.build(Cut.of([node]), outputs, given), got, cutter.graph)
        except ValueError:
            difference = Difference(outputs[0], "the reference refuses these operands", malformed=True)
        if difference is not None:
            yield node, difference


def first_wrong_node(cutter: Cutter, among: Iterable[ir.Node], got: Values, only_plain: bool = False) -> ir.Node | None:
    """Prefers a node that is plainly wrong to one whose difference may be harmless."""
    doubtful = None
    for node, difference in _wrong_nodes(cutter, among, got):
        if not difference.malformed and not may_be_undefined(cutter, node):
            return node
        if doubtful is None and not only_plain:
            doubtful = node
    return doubtful


def diverging_node(cutter: Cutter, got: Values) -> ir.Node:
    """The first node that is a tenth as far from the reference as the worst."""
    errors = dict.fromkeys(cutter.graph.nodes, 0.0)
    for name, want in cutter.recorded.items():
        if node := cutter.graph.producers.get(name):
            same_form = describe(want) == describe(got[name])
            error = min(relative_errors(want, got[name]).max(initial=0), 1) if same_form else 1
            errors[node] = max(errors[node], error)
    least = max(errors.values()) / 10
    return next(node for node, error in errors.items() if error >= least)


def may_be_undefined(cutter: Cutter, node: ir.Node) -> bool:
    """Runtimes differ on NaN, infinity and casts out of range, and a model may well discard such elements."""
    values = [cutter.recorded.get(name) for name in [*operands(node), *results([node])]]
    floats = [tensor for value in values for tensor in tensors_of(value) if is_float(tensor)]
    if not all(np.isfinite(x).all() for x in floats):
        return True
    if not floats or not has_trait(node, "casts"):
        return False
    cast = np.asarray(values[-1])
    return cast.dtype.kind in "iu" and not np.array_equal(np.trunc(floats[0].astype(np.float64)), cast)
