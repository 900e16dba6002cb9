"""The runner for OpenVINO."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from ..storage import portable
from ..under_test import Declined, RuntimeUnavailable
from ..values import Values
from .bindings import import_runtime, types_as_bits


class OpenVino:
    """Runs models on one device of OpenVINO, at that device's default precision unless `options` set another.

    Args:
        device: Such as "CPU", "GPU", "GPU.1" or "NPU". AUTO and its like choose for themselves, and are refused.
        options: OpenVINO's properties, such as `{"INFERENCE_PRECISION_HINT": "f32"}`.
    """

    def __init__(self, device: str = "CPU", options: Mapping[str, str] | None = None) -> None:
        openvino = import_runtime("openvino")
        self._core, self._device = openvino.Core(), device.upper()
        available = self._core.available_devices
        # A lone GPU is listed as "GPU", and also answers to "GPU.0".
        if not any(self._device in (name, name.split(".")[0], f"{name}.0") for name in available):
            raise RuntimeUnavailable(f"OpenVINO has no device '{device}' here, only {', '.join(available)}")
        try:
            self._core.set_property(self._device, dict(options or {}))
        except RuntimeError as error:
            raise RuntimeUnavailable(f"OpenVINO refuses the options: {' '.join(str(error).split())}") from error
        settings = [self._device, *(f"{key}={value}" for key, value in (options or {}).items())]
        self.description = f"OpenVINO {openvino.__version__.split('-')[0]} ({', '.join(settings)})"

    def __call__(self, model: onnx.ModelProto, feed: Values) -> list[Any]:
        openvino, as_bits = import_runtime("openvino"), types_as_bits(model)
        with portable(model) as source:
            compiled = self._core.compile_model(self._core.read_model(source), self._device)
            used = np.atleast_1d(compiled.get_property("EXECUTION_DEVICES")).tolist()
            if not all(name.split(".")[0] == self._device.split(".")[0] for name in used):
                raise Declined(f"OpenVINO ran the model on {', '.join(used)}, not on {self._device}")
            defaults = {weight.name for weight in model.graph.initializer}
            if overridden := defaults.intersection(feed):
                raise RuntimeUnavailable(f"OpenVINO cannot be fed '{min(overridden)}', an input that has a default")
            required = [declared.name for declared in model.graph.input if declared.name not in defaults]
            inputs = {}
            for at, port in enumerate(compiled.inputs):
                # OpenVINO drops unused inputs, and may rename one that leads straight to an output.
                name = next((name for name in port.get_names() if name in feed), required[at])
                inputs[at] = value = feed[name]
                if name in as_bits:
                    bits = value.view(f"u{value.itemsize}")
                    inputs[at] = openvino.Tensor(bits, openvino.Shape(value.shape), port.element_type)
            results = compiled.create_infer_request().infer(inputs, share_inputs=True)
            # By position, as one port has several names where OpenVINO has removed the nodes between them.
            outputs = [results[at] for at in range(len(compiled.outputs))]
        for at, declared in enumerate(model.graph.output):
            if declared.name in as_bits:
                outputs[at] = outputs[at].view(onnx.helper.tensor_dtype_to_np_dtype(as_bits[declared.name]))
        return outputs
