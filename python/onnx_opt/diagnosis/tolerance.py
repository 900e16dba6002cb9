"""How far a sound kernel's result may lie from the reference's, for the approximations that runtimes make."""

import numpy as np
import onnx_ir as ir

from .graph import has_trait, is_standard, subgraphs
from .values import Array, describe, identical, is_text, tensors_of

# As shares of a tensor's largest element.
SLACK = {"float16": 2.0**-9, "bfloat16": 2.0**-6, "float32": 2.0**-18, "float64": 2.0**-36}
# For operators with the trait "rough", in float32.
_ROUGH_SLACK = 2.0**-14
# For operators with the trait "absolute_error".
_LEAST_ABSOLUTE_SCALE = 1 / 8
# As in the verifier: a larger element is often a mask, and sets no scale for the others.
_ORDINARY_MAGNITUDE = 4096


def _numbers(value: object) -> Array:
    parts = [tensor.ravel() for tensor in tensors_of(value) if not is_text(tensor)]
    wide = np.complex128 if parts and parts[0].dtype.kind == "c" else np.float64
    return np.concatenate([part.astype(wide) for part in parts]) if parts else np.zeros(0)


def relative_errors(want: object, got: object, least_scale: float = 0) -> Array:
    """Each element's error as a share of the tensor's scale; infinite where only one side is finite."""
    with np.errstate(all="ignore"):
        expected, actual = _numbers(want), _numbers(got)
        sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
        scale = max(sizes.max(initial=0, where=sizes < _ORDINARY_MAGNITUDE), least_scale, 2.0**-126)
        errors = np.abs(actual - expected) / np.maximum(sizes, scale)
    same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    return np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))


def _same_but_for_sentinels(want: Array, got: Array) -> bool:
    """Exporters write "to the end" as the largest int64, and runtimes that index in 32 bits narrow it to theirs."""
    narrowed = np.clip(want, -(2**31), 2**31 - 1)
    return bool(np.all((got == want) | ((got == narrowed) & ((want > 2**62) | (want < -(2**62))))))


def is_close(want: object, got: object, producer: ir.Node | None = None) -> bool:
    """Whether `got` is within the slack that any sound kernel for `producer` is allowed."""
    if identical(want, got):
        return True
    if describe(want) != describe(got) or not tensors_of(want):
        return False
    dtype = tensors_of(want)[0].dtype.name
    if dtype == "int64":
        return all(map(_same_but_for_sentinels, tensors_of(want), tensors_of(got)))
    if dtype not in SLACK:
        return False
    slack, least_scale = SLACK[dtype], 0.0
    if producer is not None:
        # What a subgraph or a function holds may be any operator.
        compound = producer.domain or subgraphs(producer)
        if dtype == "float32" and (compound or has_trait(producer, "rough")):
            slack = _ROUGH_SLACK
        if has_trait(producer, "absolute_error"):
            least_scale = _LEAST_ABSOLUTE_SCALE
    return bool(relative_errors(want, got, least_scale).max(initial=0) <= slack)


def _variance_terms(node: ir.Node, x: Array) -> Array | None:
    """The operand of a normalization, as the rows that each have their own variance."""
    if is_standard(node, "LayerNormalization"):
        return x.reshape(int(np.prod(x.shape[: node.attributes.get_int("axis", -1)])), -1)
    if is_standard(node, "InstanceNormalization") or is_standard(node, "GroupNormalization"):
        return x.reshape(x.shape[0] * node.attributes.get_int("num_groups", x.shape[1]), -1)
    return None


def is_one_pass_variance(node: ir.Node, x: object, want: object, got: object) -> bool:
    """ONNX's function bodies take a variance as mean(x*x) - mean(x)**2, which cancels where the mean is large."""
    if not isinstance(x, np.ndarray) or not x.size or not describe(x) == describe(want) == describe(got):
        return False
    rows = _variance_terms(node, x.astype(np.float64))
    if rows is None:
        return False
    epsilon = node.attributes.get_float("epsilon", 1e-5)
    with np.errstate(all="ignore"):
        lost = 2.0**-22 * np.sqrt(rows.shape[1]) * rows.mean(1) ** 2 / (rows.var(1) + epsilon)
    errors = relative_errors(want, got).reshape(rows.shape).max(1)
    return bool(np.all((errors <= lost + SLACK[x.dtype.name]) | (lost >= 1)))
