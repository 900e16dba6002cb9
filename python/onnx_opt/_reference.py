"""The reference runtime, and the verifier that builds on it."""

import json
import warnings
from typing import Any

from onnx_opt import _core
from onnx_opt._errors import VerificationError
from onnx_opt._models import AnyModel, open_model
from onnx_opt._options import takes_options
from onnx_opt._values import AnyValues, Values, from_plain


@takes_options(_core.RUN_OPTIONS)
def run(model: AnyModel, feed: AnyValues | None = None, **options: object) -> Values:
    """Runs a model on the reference runtime, and returns numpy arrays by name, in the order of the outputs.

    A feed is arrays by name, an .npz file, or a folder of input_N.pb. A sequence is a list of arrays, an empty optional
    is None, and strings are an array of objects. Types that numpy lacks are those of ml_dtypes, as in
    onnx.numpy_helper; such an input also takes float32. Nodes that fall back to the host give a `RuntimeWarning`.

    Raises:
        ValueError: The model or the feed is bad; an `UnsupportedError` where the runtime lacks an operator.
        BackendError: The backend cannot be used.
        VerificationError: `strict` is not met.
    """
    opened = open_model(model)
    outcome = _core.run(opened, {"feed": feed, **options})
    if outcome["refusal"]:
        raise VerificationError(outcome["refusal"], {"refusal": outcome["refusal"]}, {})
    if outcome["fallbacks"]:
        warnings.warn(outcome["fallbacks"].rstrip(), RuntimeWarning, stacklevel=2)
    return from_plain(outcome["outputs"], opened.output_names())


@takes_options(_core.SEEDED_FEED_OPTIONS)
def make_feed(model: AnyModel, **options: object) -> Values:
    """Seeded values for the inputs that have no default, suited to what the graph does with them.

    Dynamic sizes that the options leave open are small ones that the model can run at.
    """
    opened = open_model(model)
    return from_plain(_core.seeded_feed(opened, options), opened.input_names())


@takes_options(_core.VERIFY_OPTIONS)
def verify(
    a: AnyModel, b: AnyModel | None = None, *, expected: AnyValues | None = None, **options: object
) -> dict[str, Any]:
    """Compares model `a` with model `b`, or with the `expected` outputs that another runtime gave for `feed`.

    Returns:
        The report's "verification" object. Its "status" is "passed", "partial" or "failed": a difference is a result
        here, and "failure" then says where it is.
    """
    if (b is None) == (expected is None):
        raise ValueError("give either a second model or the expected outputs")
    report = _core.verify(open_model(a), expected if b is None else open_model(b), options)
    verification: dict[str, Any] = json.loads(report)["verification"]
    return verification
