"""The reference runtime, and the verifier that builds on it."""

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from onnx_opt import _core
from onnx_opt._errors import VerificationError
from onnx_opt._models import AnyModel, AnyPath, open_model
from onnx_opt._optimize import Shapes, plain_shapes
from onnx_opt._values import AnyValues, Values, from_plain, to_plain, to_plain_feeds


def run(
    model: AnyModel,
    feed: AnyValues | None = None,
    *,
    precision: Literal["strict", "tf32", "float16", "float64"] = "strict",
    backend: str = "cpu",
    strict: bool = False,
) -> Values:
    """Runs a model on the reference runtime, and returns numpy arrays by name, in the order of the outputs.

    A sequence is a list of arrays, an empty optional is None, and strings are an array of objects. Types that numpy
    lacks are those of ml_dtypes, as in onnx.numpy_helper; such an input also takes float32.

    Args:
        model: A ModelProto, its bytes, or a path.
        feed: Arrays by name, an .npz file, or a folder of input_N.pb. By default, that of `make_feed`.
        precision: "strict" keeps the model's types. "tf32" and "float16" round float32 as an accelerator would, and
            "float64" computes and returns every float type as float64.
        backend: "cpu" or "cuda". Nodes that fall back to the host give a `RuntimeWarning`.
        strict: Fail where a node falls back to the host.

    Raises:
        ValueError: The model or the feed is bad; an `UnsupportedError` where the runtime lacks an operator.
        BackendError: The backend cannot be used.
        VerificationError: `strict` is not met.
    """
    opened = open_model(model)
    outcome = _core.run(opened, feed=to_plain(feed), precision=precision, backend=backend, strict=bool(strict))
    if outcome["refusal"]:
        raise VerificationError(outcome["refusal"], {"refusal": outcome["refusal"]}, {})
    if outcome["fallbacks"]:
        warnings.warn(outcome["fallbacks"].rstrip(), RuntimeWarning, stacklevel=2)
    return from_plain(outcome["outputs"], opened.output_names())


def make_feed(model: AnyModel, *, shape: Shapes | None = None, dim: Mapping[str, int] | None = None) -> Values:
    """Seeded values for the inputs that have no default, suited to what the graph does with them.

    `shape` and `dim` set dynamic sizes, as in `optimize`. The others are small ones that the model can run at.
    """
    opened = open_model(model)
    return from_plain(_core.seeded_feed(opened, shape=plain_shapes(shape), dim=dict(dim or {})), opened.input_names())


def verify(
    a: AnyModel,
    b: AnyModel | None = None,
    *,
    feed: AnyValues | Sequence[AnyValues] | None = None,
    expected: AnyValues | None = None,
    failing_feed: AnyPath | None = None,
    trust_size_names: bool = False,
    backend: str = "cpu",
) -> dict[str, Any]:
    """Compares model `a` with model `b`, or with the `expected` outputs that another runtime gave for `feed`.

    Args:
        a: The original model.
        b: The model to compare with it.
        feed: The inputs, or for two models a list of feeds. Two models are also compared on generated ones.
        expected: Arrays by name, an .npz file, or a folder of output_N.pb.
        failing_feed: An .npz file to write generated inputs to, if they show a difference.
        trust_size_names: Generate only inputs whose axes are equal where they share a size name.
        backend: "cpu" or "cuda": where `b` runs, or with `expected` where `a` runs as well.

    Returns:
        The report's "verification" object. Its "status" is "passed", "partial" or "failed": a difference is a result
        here, and "failure" then says where it is.
    """
    if (b is None) == (expected is None):
        raise ValueError("give either a second model or the expected outputs")
    report = _core.verify(
        open_model(a),
        other=None if b is None else open_model(b),
        expected=to_plain(expected),
        feed=to_plain_feeds(feed),
        trust_size_names=bool(trust_size_names),
        failing_feed=failing_feed,
        backend=backend,
    )
    verification: dict[str, Any] = json.loads(report)["verification"]
    return verification
