"""Decides whether a runtime's outputs are a case's.

The verifier's tolerance is made for two graphs on one runtime. Another runtime also has its own approximations, and
takes its own side of near ties. So an output is wrong only if it is also past the slack for such approximations, and
past what jittered operands do to it.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx_ir as ir

from . import reference
from .cases import Case
from .graph import Graph, names
from .perturbation import jittered_runs
from .tolerance import SLACK, is_close, is_one_pass_variance, relative_errors
from .values import Values, describe, is_float

_JITTER_MULTIPLE = 4


@dataclass
class Difference:
    output: str
    detail: str
    # Whether the output is missing or has another type, or axes of 1 too many or too few.
    malformed: bool = False
    # The verifier's opinion.
    cause: str = "wrong-result"
    # Every output that is far from the reference.
    others: list[str] = field(default_factory=list)


def _is_within_jitter(want: object, got: object, jittered: list[Any]) -> bool:
    """No element is further off than jitter moves one, and not many more are off than it moves."""
    errors = relative_errors(want, got)
    reach = np.zeros_like(errors)
    for other in jittered:
        if describe(other) == describe(want):
            reach = np.maximum(reach, relative_errors(want, other))
    if not reach.any():
        return False
    errors, reach = errors[np.isfinite(reach)], reach[np.isfinite(reach)]
    return bool(
        errors.max(initial=0) <= _JITTER_MULTIPLE * reach.max(initial=0)
        and errors.sum() <= _JITTER_MULTIPLE * reach.sum()
    )


def _worst_element(want: object, got: object) -> str:
    if isinstance(want, list) and isinstance(got, list):
        at = next(i for i in range(len(want)) if not is_close(want[i], got[i]))
        return f"in tensor {at}, {_worst_element(want[at], got[at])}"
    want, got = np.asarray(want), np.asarray(got)
    errors = relative_errors(want, got)
    if not errors.any():
        errors = (want != got).ravel()
    index = np.unravel_index(errors.argmax(), want.shape)
    where = f"element [{','.join(map(str, index))}]" if index else "it"
    digits = 15 if want.dtype == np.float64 else 7
    actual, expected = (f"{float(x[index]):.{digits}g}" if is_float(x) else str(x[index]) for x in (got, want))
    count = np.count_nonzero(errors > SLACK.get(want.dtype.name, 0))
    return f"{where} is {actual}, not {expected}, and {count} of {want.size} elements are off"


def _has_other_sizes(want: object, got: object) -> bool:
    if isinstance(want, np.ndarray) and isinstance(got, np.ndarray):
        return want.squeeze().shape != got.squeeze().shape
    return isinstance(want, list) and isinstance(got, list) and len(want) != len(got)


def _cancels(case: Case, node: ir.Node | None, want: object, got: object) -> bool:
    if node is None or not (inputs := names(node.inputs)):
        return False
    return is_one_pass_variance(node, case.feed.get(inputs[0]), want, got)


def compare(case: Case, got: Values, graph: Graph) -> Difference | None:
    """The first output that `got` has wrong, of a case cut from `graph`. Raises ValueError if the reference fails."""
    want, producers = reference.run(case), graph.producers
    far = [name for name in want if name not in got or not is_close(want[name], got[name], producers.get(name))]
    far = [name for name in far if not _cancels(case, producers.get(name), want[name], got.get(name))]
    if not far:
        return None
    jittered = list(jittered_runs(case))
    for name in far:
        if name not in got:
            return Difference(name, f"output '{name}' is missing", malformed=True, others=far)
        form = describe(got[name])
        # A near tie can change a size, as that of a NonZero.
        if form != describe(want[name]) and all(form != describe(run[name]) for run in jittered):
            detail = f"output '{name}' is {form}, not {describe(want[name])}"
            return Difference(name, detail, malformed=not _has_other_sizes(want[name], got[name]), others=far)
    far = [
        name
        for name in far
        if describe(got[name]) == describe(want[name])
        and not _is_within_jitter(want[name], got[name], [run[name] for run in jittered])
    ]
    failure = reference.failure(case, {name: got[name] for name in far}) if far else None
    if failure is None:
        return None
    name = failure["value"]
    detail = f"in output '{name}', {_worst_element(want[name], got[name])}"
    return Difference(name, detail, cause=failure["cause"], others=far)
