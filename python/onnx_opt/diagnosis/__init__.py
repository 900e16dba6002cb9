"""Finds the first node that another runtime computes wrongly, and the smallest model that shows it."""

try:
    import onnx_ir  # noqa: F401
except ImportError as error:
    raise ImportError(f"diagnosis needs onnx_ir ({error}); install it with `pip install onnx-ir`") from error

from .driver import diagnose
from .result import Cause, Diagnosis
from .runners import Isolated, OnnxRuntime, OpenVino
from .under_test import Declined, Runner, RuntimeUnavailable

__all__ = [
    "Cause",
    "Declined",
    "Diagnosis",
    "Isolated",
    "OnnxRuntime",
    "OpenVino",
    "Runner",
    "RuntimeUnavailable",
    "diagnose",
]
