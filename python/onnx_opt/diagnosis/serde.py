"""Converts between protos and onnx_ir.

onnx_ir has no form for sparse tensors, for maps, or for text that is not UTF-8, yet the runtime must get them as the
model has them. Each such part passes through the IR as a placeholder, which holds the serialized original in a string.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import onnx
import onnx_ir as ir

from onnx_opt._models import copy_model

_PACKED = "onnx-opt:packed:"


def all_graphs(graphs: Iterable[Any]) -> Iterator[Any]:
    """These GraphProtos or FunctionProtos, and their subgraphs."""
    for graph in graphs:
        yield graph
        for node in graph.node:
            for attribute in node.attribute:
                yield from all_graphs([attribute.g] if attribute.HasField("g") else attribute.graphs)


def _declarations(graph: onnx.GraphProto | onnx.FunctionProto) -> list[onnx.ValueInfoProto]:
    return [*graph.value_info, *graph.input, *graph.output] if isinstance(graph, onnx.GraphProto) else graph.value_info


def _pack(part: onnx.NodeProto | onnx.SparseTensorProto | onnx.TypeProto) -> str:
    return f"{_PACKED}{part.SerializeToString().hex()}"


def _unpack(text: str) -> bytes:
    """Empty unless `_pack` made the text."""
    return bytes.fromhex(text.removeprefix(_PACKED)) if text.startswith(_PACKED) else b""


def _is_unsupported(attribute: onnx.AttributeProto) -> bool:
    if attribute.HasField("sparse_tensor") or attribute.sparse_tensors:
        return True
    return any(text.decode(errors="ignore").encode() != text for text in (attribute.s, *attribute.strings))


def _pack_node(node: onnx.NodeProto) -> None:
    unsupported = list(filter(_is_unsupported, node.attribute))
    # protobuf gives bytes where a string is not UTF-8.
    if unsupported or isinstance(node.name, bytes) or isinstance(node.doc_string, bytes):
        rest = onnx.NodeProto.FromString(node.SerializeToString())
        for field in ("input", "output", "attribute", "metadata_props"):
            rest.ClearField(field)
        for attribute in unsupported:
            rest.attribute.append(attribute)
            node.attribute.remove(attribute)
        node.name, node.doc_string = "", _pack(rest)


def name_of(node: ir.Node) -> str:
    name = node.name or onnx.NodeProto.FromString(_unpack(node.doc_string or "")).name
    return name.decode(errors="surrogateescape") if isinstance(name, bytes) else str(name)


def from_proto(model: onnx.ModelProto) -> ir.Model:
    """The result shares nothing with `model`."""
    model = copy_model(model)
    for graph in all_graphs([model.graph, *model.functions]):
        for sparse in getattr(graph, "sparse_initializer", ()):
            graph.initializer.add(name=sparse.values.name, data_type=onnx.TensorProto.UINT8, doc_string=_pack(sparse))
        for value in _declarations(graph):
            try:
                ir.serde.deserialize_type_proto_for_type(value.type)
            except ir.serde.SerdeError:
                value.type.denotation, value.type.tensor_type.elem_type = _pack(value.type), onnx.TensorProto.UINT8
        for part in (graph, *_declarations(graph)):
            if isinstance(part.doc_string, bytes):
                part.ClearField("doc_string")
        for node in graph.node:
            _pack_node(node)
    return ir.serde.deserialize_model(model)


def to_proto(model: ir.Model) -> onnx.ModelProto:
    proto = ir.serde.serialize_model(model)
    for graph in all_graphs([proto.graph, *proto.functions]):
        for weight in list(getattr(graph, "initializer", ())):
            if packed := _unpack(weight.doc_string):
                graph.sparse_initializer.append(onnx.SparseTensorProto.FromString(packed))
                graph.sparse_initializer[-1].values.name = weight.name
                graph.initializer.remove(weight)
        for value in _declarations(graph):
            if packed := _unpack(value.type.denotation):
                value.type.ParseFromString(packed)
        for node in graph.node:
            if packed := _unpack(node.doc_string):
                node.ClearField("doc_string")
                node.MergeFromString(packed)
    return proto


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turns the failure to convert a model into a ValueError that names the cause."""
    try:
        yield
    except (ir.serde.SerdeError, UnicodeDecodeError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        if isinstance(cause, UnicodeDecodeError):
            raise ValueError(f"the model's name {cause.object!r} is not UTF-8; rename it to diagnose") from error
        raise ValueError(f"onnx-ir {ir.__version__} cannot hold this model: {cause}") from error
