"""The plan for one Einsum equation, as text and as data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from onnx_opt import _core
from onnx_opt._options import takes_options

OperandShapes: TypeAlias = str | Sequence[Sequence[int | str]]


@dataclass(frozen=True)
class EinsumStep:
    """One step of a plan.

    Attributes:
        op: "Reshape", "Transpose", "MatMul", "Mul", "ReduceSum", "Diagonal", "Repeat" or "Zeros".
        inputs: The operands are "x0", "x1" and so on.
        output: That of the last step is "y".
        axes: A Transpose's permutation, the axes of a ReduceSum, or the one that holds a flattened diagonal.
        shape: Of the output. A dynamic size is an expression in the operands' names.
        labels: Such as "ab(cd), (cd)e -> abe", where brackets hold the labels that share an axis.
        constant: It reads only constants, so it is computed once and has no costs.
    """

    op: str
    inputs: list[str]
    output: str
    axes: list[int]
    shape: list[int | str]
    labels: str
    constant: bool
    multiply_adds: float
    elements_moved: float


@dataclass(frozen=True)
class EinsumPlan:
    """How to compute an equation; with no steps, the only operand is the result. Costs are at the typical sizes."""

    steps: list[EinsumStep]
    multiply_adds: float
    elements_moved: float
    peak_elements: float


@takes_options(_core.PLAN_OPTIONS)
def explain(equation: str, shapes: OperandShapes, **options: object) -> str:
    """The table that `onnx-opt explain` prints.

    Args:
        equation: Such as "abc,cde->abde".
        shapes: A shape for each operand, where a name is a dynamic size; or text such as "batchx128x312,312x12x26".
    """
    return _core.explain(equation, shapes, options)


@takes_options(_core.PLAN_OPTIONS)
def plan_einsum(equation: str, shapes: OperandShapes, **options: object) -> EinsumPlan:
    """The plan that `explain` shows for the same arguments, as data."""
    steps, *costs = _core.plan(equation, shapes, options)
    return EinsumPlan([EinsumStep(*step) for step in steps], *costs)
