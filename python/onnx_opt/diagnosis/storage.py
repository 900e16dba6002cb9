"""Models on their way to and from files."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import onnx
import onnx_ir as ir

from onnx_opt._models import AnyModel, AnyPath, open_model, serialized, to_proto

# Runtimes want shapes and axes in the model itself.
_LEAST_EXTERNAL_ELEMENTS = 256
# Names that do not stand for ONNX's binary form. The library reads and writes them, or refuses them.
_OTHER_FORMS = {".onnxtxt", ".onnxtext", ".textproto", ".txtpb", ".prototxt", ".pbtxt", ".json", ".onnxjson", ".ort"}


def _is_binary(path: AnyPath) -> bool:
    return Path(path).suffix.lower() not in _OTHER_FORMS


def load_model(model: AnyModel) -> onnx.ModelProto:
    """The model with all its weights. A ModelProto is returned as it is."""
    if isinstance(model, onnx.ModelProto):
        return model
    if isinstance(model, bytes | bytearray | memoryview):
        return onnx.load_model_from_string(bytes(model))
    # The library would sort and rename, and a runtime should get the model as it is. But only the library reads the
    # whole text form, and weights behind the links of a model hub's cache.
    if _is_binary(model):
        with suppress(onnx.checker.ValidationError):
            return onnx.load(model, format="protobuf")
    return to_proto(open_model(model))


def with_external_data(model: onnx.ModelProto, data: Path, least_elements: int) -> onnx.ModelProto:
    """The model with its larger weights in the file `data`. It is not changed, and they are not copied in memory."""
    weights = model.graph.initializer
    large = [
        ir.tensor(weight)
        for weight in weights
        if math.prod(weight.dims) >= least_elements and weight.HasField("raw_data")
    ]
    if not large:
        return model
    stored = ir.external_data.convert_tensors_to_external(large, data.parent, data.name)
    external = {tensor.name: ir.serde.serialize_tensor(tensor) for tensor in stored}
    # Field by field, since protobuf does not give back the memory of what is cleared after a copy.
    graph = {field.name: value for field, value in model.graph.ListFields()}
    graph["initializer"] = [external.get(weight.name, weight) for weight in weights]
    header = {field.name: value for field, value in model.ListFields() if field.name != "graph"}
    return onnx.ModelProto(graph=onnx.GraphProto(**graph), **header)


def save_model(model: onnx.ModelProto, path: Path) -> None:
    """Weights go to `<path>.data` where the model does not fit one message."""
    if not _is_binary(path):
        open_model(model).save(path)
        return
    message = serialized(model)
    if message is not None:
        path.write_bytes(message)
        return
    light = with_external_data(model, path.with_name(f"{path.name}.data"), _LEAST_EXTERNAL_ELEMENTS)
    path.write_bytes(light.SerializeToString())


@contextmanager
def portable(model: onnx.ModelProto) -> Iterator[bytes | str]:
    """The model as any runtime can read it: its bytes, or above 2 GiB the path of a temporary file."""
    message = serialized(model)
    if message is not None:
        yield message
        return
    with tempfile.TemporaryDirectory(prefix="onnx-opt-") as folder:
        save_model(model, Path(folder, "model.onnx"))
        yield str(Path(folder, "model.onnx"))
