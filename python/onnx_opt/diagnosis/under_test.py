"""Calls the runtime under test, and trusts it with nothing: it gets copies, and its outputs are copied."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import onnx
import onnx.parser

from .cases import Case
from .values import Values, copy_of, identical

# Takes a model and its feed. Returns the outputs by name, or as a list in the model's order.
Runner = Callable[[onnx.ModelProto, Values], Any]


class RuntimeUnavailable(ValueError):
    """A runner cannot use the runtime, provider or device that was asked for. That is no fault in a model's nodes."""


class Declined(RuntimeUnavailable):
    """The runner cannot try this one model, as where its runtime would give all of it to another device."""


@dataclass
class Reply:
    outputs: Values = field(default_factory=dict)
    error: str | None = None
    # The feed's arrays that were changed in the run.
    overwritten: list[str] = field(default_factory=list)


def simplest_model() -> onnx.ModelProto:
    """One Add, of `x` float32[2]. A runtime that fails on it is badly set up."""
    return onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["" : 13]> probe (float[2] x) => (float[2] y) { y = Add(x, x) }'
    )


def description_of(runner: Runner) -> str:
    return str(getattr(runner, "description", "The runtime"))


def by_name(returned: object, names: list[str]) -> Values:
    """The outputs that can be told from what a runner returned."""
    if isinstance(returned, Mapping):
        return {name: copy_of(returned[name]) for name in names if name in returned}
    if returned is None:
        return {}
    ordered = returned if isinstance(returned, list | tuple) else [returned]
    # In a list of another length, no one can say which output is which.
    return dict(zip(names, map(copy_of, ordered), strict=True)) if len(ordered) == len(names) else {}


class RuntimeUnderTest:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.calls = 0

    def run(self, case: Case) -> Reply:
        self.calls += 1
        lent = {name: copy_of(value) for name, value in case.feed.items()}
        model = case.with_weights()
        try:
            returned = self._runner(model, dict(lent))
            outputs = by_name(returned, [output.name for output in case.model.graph.output])
        except RuntimeUnavailable:
            raise
        except Exception as error:
            return Reply(error=f"{type(error).__name__}: {error}")
        return Reply(outputs, overwritten=[name for name in lent if not identical(lent[name], case.feed[name])])
