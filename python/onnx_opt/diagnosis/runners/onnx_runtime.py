"""The runner for ONNX Runtime."""

import ctypes
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx

from ..storage import portable
from ..under_test import Declined, RuntimeUnavailable, simplest_model
from ..values import Array, Values
from .bindings import import_runtime, types_as_bits

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, OrtValue

_CPU_PROVIDER = "CPUExecutionProvider"


def _run_on_bits(session: "InferenceSession", feed: Values, as_bits: dict[str, int]) -> list[Array]:
    ort_value = import_runtime("onnxruntime").OrtValue
    inputs = {
        name: ort_value.ortvalue_from_numpy_with_onnx_type(value.view(f"u{value.itemsize}"), as_bits[name])
        if name in as_bits
        else ort_value.ortvalue_from_numpy(value)
        for name, value in feed.items()
    }
    return [_array(value) for value in session.run_with_ort_values(None, inputs)]


def _array(value: "OrtValue") -> Array:
    if value.element_type() <= onnx.TensorProto.COMPLEX128:
        return np.array(value.numpy())
    array = np.empty(value.shape(), onnx.helper.tensor_dtype_to_np_dtype(value.element_type()))
    ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
    return array


class OnnxRuntime:
    """Runs models on one execution provider of ONNX Runtime.

    Args:
        provider: Such as "CUDAExecutionProvider", or "cuda" for short.
        options: The provider's options, such as `{"use_tf32": "0"}`.
        optimize: Whether ONNX Runtime's graph optimizations are on, as they are by default.
    """

    def __init__(self, provider: str = "CPU", options: Mapping[str, str] | None = None, optimize: bool = True) -> None:
        ort = import_runtime("onnxruntime")
        available = ort.get_available_providers()
        wanted = (provider.lower(), f"{provider.lower()}executionprovider")
        self._provider = next((name for name in available if name.lower() in wanted), None)
        if self._provider is None:
            raise RuntimeUnavailable(f"this ONNX Runtime has no provider '{provider}', only {', '.join(available)}")
        self._options, self._optimize = dict(options or {}), optimize
        settings = [self._provider, *(f"{key}={value}" for key, value in self._options.items())]
        settings.append(f"graph optimizations {'on' if optimize else 'off'}")
        self.description = f"ONNX Runtime {ort.__version__} ({', '.join(settings)})"
        self._check_provider()

    def _check_provider(self) -> None:
        """Bad options and missing drivers fail on every model, and must not count against a node."""
        try:
            self._open(simplest_model().SerializeToString())
        except RuntimeUnavailable:
            raise
        except Exception as error:
            raise RuntimeUnavailable(f"{self._provider} does not start: {error}") from error

    def _open(self, model: bytes | str, profile: Path | None = None) -> "InferenceSession":
        ort = import_runtime("onnxruntime")
        settings = ort.SessionOptions()
        settings.log_severity_level = 4
        if not self._optimize:
            settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if profile is not None:
            settings.enable_profiling, settings.profile_file_prefix = True, str(profile)
        session = ort.InferenceSession(model, settings, [self._provider], [self._options], enable_fallback=False)
        session.disable_fallback()
        if self._provider not in session.get_providers():
            raise RuntimeUnavailable(f"{self._provider} did not start, and ONNX Runtime fell back to the CPU")
        return session

    def __call__(self, model: onnx.ModelProto, feed: Values) -> Values:
        as_bits = types_as_bits(model)
        with portable(model) as source, tempfile.TemporaryDirectory(prefix="onnx-opt-") as folder:
            # Only a profile tells which provider ran the nodes.
            profile = None if self._provider == _CPU_PROVIDER else Path(folder, "profile")
            session = self._open(source, profile)
            try:
                outputs = _run_on_bits(session, feed, as_bits) if as_bits else session.run(None, feed)
            finally:
                events = [] if profile is None else json.loads(Path(session.end_profiling()).read_bytes())
        providers = {event.get("args", {}).get("provider") for event in events} - {None}
        if providers and self._provider not in providers:
            raise Declined(f"{self._provider} took no node of the model, and ONNX Runtime ran it on the CPU")
        return dict(zip([output.name for output in session.get_outputs()], outputs, strict=True))
