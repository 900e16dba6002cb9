"""Tells low precision from a wrong result.

The verifier asks whether an error has the size of TF32's or float16's, and a small wrong factor has that size too.
Here the digits of the outputs and further runs of the runtime settle it.
"""

import numpy as np

from . import reference
from .cases import Case
from .comparison import compare
from .graph import has_trait
from .perturbation import with_operands
from .result import Cause
from .tolerance import relative_errors
from .trials import Kind, Symptom, Trials
from .values import Array, Values, describe, identical, tensors_of

# Long sums in 16 bits err by more than one rounding, but not by more than this share of the result.
_LARGEST_16_BIT_ERROR = 2.0**-5
# With fewer inexact elements than this, a wrong result could have few digits by chance.
_TELLING_ELEMENTS = 4
_BFLOAT16 = "Rounding to bfloat16 explains this: make the runtime compute in float32."


def _in_float16(tensor: Array) -> Array:
    if tensor.dtype != np.float32:
        return tensor
    with np.errstate(over="ignore"):
        return tensor.astype(np.float16).astype(np.float32)


def _in_bfloat16(tensor: Array) -> Array:
    if tensor.dtype != np.float32:
        return tensor
    return np.asarray(tensor.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)


def _in_ten_bits(tensor: Array) -> Array:
    """Exact in TF32, and in float16 too where it is in range."""
    if tensor.dtype != np.float32:
        return tensor
    return np.asarray(tensor.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)


def _has_float32_digits(value: object) -> bool:
    with np.errstate(over="ignore"):
        return all(
            identical(x.astype(np.float32).astype(x.dtype), x) for x in tensors_of(value) if x.dtype == np.float64
        )


def _floats(value: object) -> Array:
    return np.concatenate([np.zeros(0, np.float32), *(x.ravel() for x in tensors_of(value) if x.dtype == np.float32)])


def _error(want: Values, got: Values, name: str) -> float:
    same_form = describe(want[name]) == describe(got.get(name))
    return float(relative_errors(want[name], got[name]).max(initial=0)) if same_form else np.inf


def _is_right(trials: Trials, case: Case) -> bool:
    reply = trials.runtime.run(case)
    return reply.error is None and compare(case, reply.outputs, trials.graph) is None


def _past_float16(case: Case) -> Case:
    """The case with one operand scaled by a power of two, to where float16 overflows and TF32 does not."""
    scaled = False

    def scale(tensor: Array) -> Array:
        nonlocal scaled
        if scaled or tensor.dtype != np.float32 or not 0 < np.abs(tensor).max(initial=0) < 2**18:
            return tensor
        scaled = True
        return np.asarray(np.ldexp(tensor, 20 - np.frexp(np.abs(tensor).max())[1]), np.float32)

    return with_operands(case, scale)


def _is_systematic(expected: Array, actual: Array) -> bool:
    """Whether one factor and one offset account for the error. Rounding has no such pattern."""
    finite = np.isfinite(expected) & np.isfinite(actual)
    x, error = expected[finite].astype(np.float64), (actual[finite] - expected[finite]).astype(np.float64)
    if np.unique(x).size < _TELLING_ELEMENTS:
        return False
    terms = np.stack([x, np.ones_like(x)], axis=1)
    rest = error - terms @ np.linalg.lstsq(terms, error, rcond=None)[0]
    return bool(np.linalg.norm(rest) < np.linalg.norm(error) / 10)


def find_cause(trials: Trials, symptom: Symptom) -> tuple[Cause, list[str]]:
    """The cause of wrong outputs, and notes on it."""
    if symptom.kind is not Kind.WRONG_VALUES or symptom.difference is None or trials.unchecked_in(symptom.cut):
        return "wrong-result", []
    case, name, opinion = trials.case(symptom.cut), symptom.difference.output, symptom.difference.cause
    got, want, half = trials.runtime.run(case).outputs, reference.run(case), reference.run(case, "float16")
    if describe(got.get(name)) != describe(want[name]):
        return "wrong-result", []
    error, actual, expected = _error(want, got, name), _floats(got[name]), _floats(want[name])

    if _has_float32_digits(got[name]) and not _has_float32_digits(want[name]) and error < 2.0**-16:
        return "wrong-result", ["The results have only the digits of float32, though the model asks for float64."]
    overflows = np.isfinite(expected).sum() > np.isfinite(_floats(half[name])).sum()
    if overflows and error == np.inf and _error(half, got, name) < _LARGEST_16_BIT_ERROR:
        return "float16", ["Values pass 65504, the largest that float16 holds."]
    if opinion == "wrong-result" and not (expected.size and error < _LARGEST_16_BIT_ERROR):
        return "wrong-result", []

    inexact = np.count_nonzero(_in_float16(expected) != expected)
    if inexact >= _TELLING_ELEMENTS and identical(_in_bfloat16(actual), actual):
        return "wrong-result", [_BFLOAT16]
    if identical(_in_float16(actual), actual) and inexact >= (_TELLING_ELEMENTS if opinion == "wrong-result" else 1):
        return "float16", []

    nodes = symptom.cut.nodes
    # The factors of a lone product are the node's own operands.
    one_product = len(nodes) == 1 and has_trait(nodes[0], "product")
    multiplies = one_product or not identical(reference.run(case, "tf32")[name], want[name])
    # Operands that have few digits already lose nothing to rounding.
    exact = with_operands(case, _in_ten_bits)
    if _is_right(trials, exact):
        if one_product:
            return "tf32" if _is_right(trials, _past_float16(exact)) else "float16", []
        return "tf32" if multiplies and opinion != "float16" else "float16", []
    if opinion == "wrong-result":
        return "wrong-result", [_BFLOAT16] if _is_right(trials, with_operands(case, _in_bfloat16)) else []

    # They do not help where values inside the cut are rounded too.
    if not multiplies:
        return "float16" if _error(half, got, name) <= error / 4 else "wrong-result", []
    rounds_inside = not one_product or (nodes[0].op_type == "Einsum" and len(nodes[0].inputs) > 2)
    if rounds_inside and not _is_systematic(expected, actual):
        return "tf32" if opinion == "tf32" else "float16", []
    return "wrong-result", []
