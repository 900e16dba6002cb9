"""The calls to the reference runtime and its verifier."""

from typing import Any, Literal

import onnx_opt

from .cases import Case
from .values import Values


def run(case: Case, precision: Literal["strict", "tf32", "float16"] = "strict") -> Values:
    with case.readable() as model:
        return onnx_opt.run(model, case.feed, precision=precision)


def failure(case: Case, outputs: Values) -> dict[str, Any] | None:
    """The verifier's `failure` where these outputs are not the case's within its rounding noise."""
    with case.readable() as model:
        report = onnx_opt.verify(model, feed=case.feed, expected=outputs)
    return report["failure"] if report["status"] == "failed" else None
