"""Models that ONNX forbids and ONNX Runtime runs become valid ones that compute the same."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper

X = {"x": np.float32([1, 2])}


def parse(body, more_inputs="", header='ir_version: 8, opset_import: ["" : 17]'):
    return onnx.parser.parse_model(f"<{header}> g (float[2] x{more_inputs}) => (float[2] y) {body}")


def require_same(tool, model, feeds=(X,)):
    source = tool.folder / "in.onnx"
    source.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    tool.optimize(source)
    original, result = ort.InferenceSession(source), ort.InferenceSession(tool.folder / "out.onnx")
    for feed in feeds:
        np.testing.assert_allclose(result.run(None, feed)[0], original.run(None, feed)[0], rtol=1e-6)


@pytest.mark.parametrize("size", [31, 32])
@pytest.mark.parametrize("kinds", ["ii", "iii", "ic", "cc", "icc", "ee", "ie", "ei", "iei", "is", "cs"])
def test_the_same_one_of_several_definitions_counts(tool, kinds, size):
    """An initializer, a Constant, one with external data, or a sparse one."""
    model = parse("{ top = ReduceMax(w)  y = Mul(x, top) }")
    for number, kind in enumerate(kinds):
        tensor = numpy_helper.from_array(np.full(size, number + 2, np.float32), "w")
        if kind == "e":
            (tool.folder / f"w{number}").write_bytes(tensor.raw_data)
            onnx.external_data_helper.set_external_data(tensor, f"w{number}")
            tensor.ClearField("raw_data")
        if kind == "c":
            model.graph.node.insert(len(model.graph.node) - 2, helper.make_node("Constant", [], ["w"], value=tensor))
        elif kind == "s":
            indices = numpy_helper.from_array(np.arange(size))
            model.graph.sparse_initializer.append(helper.make_sparse_tensor(tensor, indices, [size]))
        else:
            model.graph.initializer.append(tensor)
    require_same(tool, model)


@pytest.mark.parametrize("value", ["value = float[2] {5, 6}", "value_floats = [5.0, 6.0]"])
def test_a_constant_named_like_an_input_is_its_default(tool, value):
    model = parse(f"{{ w = Constant<{value}>()  y = Mul(x, w) }}", ", float[2] w")
    require_same(tool, model, [X, X | {"w": np.float32([10, 20])}])


@pytest.mark.parametrize(
    ("constant", "opset"),
    [
        ("Constant<value_float = 3.0, value = float {5}>()", 17),
        ("Constant<value = float {5}, dtype = 1>(x)", 17),
        ("Constant<value_float = 3.0>()", 11),
    ],
)
def test_a_constant_is_its_first_attribute(tool, constant, opset):
    header = f'ir_version: 8, opset_import: ["" : {opset}]'
    require_same(tool, parse(f"{{ w = {constant}  y = Mul(x, w) }}", header=header))


@pytest.mark.parametrize(
    ("body", "imported"),
    [
        ("{ y = com.microsoft.Gelu(x) }", '"" : 17'),
        ("{ y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(x) }", '"" : 17'),
        ("<int64[1] axes = {0}> { top = ReduceMax(x, axes)  y = Mul(x, top) }", '"com.microsoft" : 1'),
        (
            """<bool c = {1}> { y = If(c) <then_branch = t () => (float[2] a) { a = com.microsoft.Gelu(x) },
                                           else_branch = e () => (float[2] b) { b = Neg(x) }> }""",
            '"" : 17',
        ),
    ],
)
def test_a_domain_need_not_be_imported(tool, body, imported):
    require_same(tool, parse(body, header=f"ir_version: 8, opset_import: [{imported}]"))


def test_an_unused_initializer_may_lack_its_name_or_numbers(tool):
    model = parse("{ y = Neg(x) }")
    model.graph.initializer.add(name="hollow", data_type=TensorProto.FLOAT, dims=[2])
    model.graph.initializer.add(data_type=TensorProto.FLOAT, dims=[1], float_data=[1])
    require_same(tool, model)


def test_the_last_function_of_a_name_counts(tool):
    functions = "".join(
        f'<domain: "l", opset_import: ["" : 17]> f (a) => (b) {{ b = {op}(a) }}' for op in ("Neg", "Exp")
    )
    model = parse("{ y = l.f(x) }" + functions, header='ir_version: 8, opset_import: ["" : 17, "l" : 1]')
    onnx.save(model, tool.folder / "in.onnx")
    np.testing.assert_allclose(tool.judge(tool.optimize("in.onnx"), X)["y"], np.exp(X["x"]), rtol=1e-6)


def field(number, content):
    length, size = bytearray(), len(content)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int32])
@pytest.mark.parametrize("sizes", [(20000, 20000), (20000, 3), (3, 20000, 0, 5, 17000), (2, 2)], ids=str)
def test_packed_numbers_may_come_in_pieces(tool, sizes, dtype):
    """Protobuf joins the fields of messages that follow one another."""
    values = np.arange(sum(sizes)).astype(dtype)
    element = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = TensorProto(name="w", data_type=element, dims=values.shape).SerializeToString()
    for piece in np.split(values, np.cumsum(sizes)[:-1]):
        tensor += TensorProto(**{helper.tensor_dtype_to_field(element): piece.tolist()}).SerializeToString()
    model = parse("{ y = Neg(x) }")
    model.graph.output.append(helper.make_tensor_value_info("w", element, values.shape))
    (tool.folder / "in.onnx").write_bytes(model.SerializeToString() + field(7, field(5, tensor)))
    np.testing.assert_array_equal(tool.judge(tool.optimize("in.onnx"), X)["w"], values)
