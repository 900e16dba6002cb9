"""The onnx_opt module."""

import pickle
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper

import onnx_opt

PRODUCT = 'g (float[n,3] a, float[3,m] b) => (float[n,m] y) { [mix] y = Einsum<equation="ij,jk->ik">(a, b) }'


def parse(graph, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "vendor" : 1]> {graph}')


def test_every_form_of_a_model_gives_what_the_command_gives(tool):
    model = onnx.parser.parse_model((tool.models / "tinybert_attention.onnxtxt").read_text())
    path, data = tool.folder / "in.onnx", model.SerializeToString()
    path.write_bytes(data)
    want = tool.optimize(path, "--opset", 23, "--hint", "tokens=64")
    forms = [model, data, bytearray(data), memoryview(data), path, str(path)]
    with ThreadPoolExecutor(len(forms)) as pool:
        results = list(pool.map(lambda form: onnx_opt.optimize(form, opset=23, hint={"tokens": 64}), forms))
    assert [(result.model, result.report) for result in results] == [(want, tool.report())] * len(forms)
    assert model.SerializeToString() == data


def test_keywords_reach_the_optimizer(tmp_path, capsys):
    model = parse("g (float[n,m] x, float w = {2}) => (float a, float[n,m] b) { a = Neg(w)  b = Mul(x, a) }")
    options = {"shape": {"x": [4, None]}, "outputs": ["b"], "freeze_defaults": True, "print_after_each": True}
    result = onnx_opt.optimize(model, tmp_path / "out.onnx", report=tmp_path / "report.json", **options)
    assert list(result.model.graph.output) == [helper.make_tensor_value_info("b", TensorProto.FLOAT, [4, "m"])]
    assert result.model == onnx.load(tmp_path / "out.onnx") and len(result.model.graph.input) == 1
    assert "fold-constants" in capsys.readouterr().err
    assert "fold-constants" in (tmp_path / "report.json").read_text()
    assert onnx_opt.optimize(parse(PRODUCT), passes=[]).report["passes"] == {}
    feed = onnx_opt.make_feed(parse(PRODUCT), dim={"n": 9, "m": 11})
    assert onnx_opt.optimize(parse(PRODUCT), feed=feed).report["verification"]["runs"][0] == "n=9, m=11"


def test_a_result_outlives_its_source_file(tmp_path):
    model = parse("g (float[600] x) => (float[600] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(600, dtype=np.float32), "w"))
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, location="weights")
    results = [onnx_opt.optimize(tmp_path / "in.onnx", output) for output in (None, tmp_path / "out.onnx")]
    (tmp_path / "weights").write_bytes(b"")
    for result in results:
        assert onnx_opt.run(result.model, {"x": np.ones(600, np.float32)})["y"][-1] == 600


def test_a_result_never_takes_another_model_from_its_output_file(tmp_path):
    first = onnx_opt.optimize(parse(PRODUCT), tmp_path / "out.onnx")
    second = onnx_opt.optimize(parse("g (float x) => (float y) { y = Neg(x) }"), tmp_path / "out.onnx")
    with pytest.raises(ValueError, match="out.onnx: the file has changed"):
        _ = first.model
    assert [node.op_type for node in second.model.graph.node] == ["Neg"]


def test_bad_input_raises_the_commands_message(tool):
    path = tool.write(PRODUCT.replace("->ik", "->iz"))
    with pytest.raises(ValueError) as raised:
        onnx_opt.optimize(path)
    assert f"onnx-opt: {raised.value}\n" == tool.call(path, "out.onnx", status=2).stderr


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: onnx_opt.optimize(b"<html>"), ValueError, "HTML page"),
        (lambda m: onnx_opt.optimize(onnx.ModelProto()), ValueError, "empty"),
        (lambda m: onnx_opt.optimize(m.graph), TypeError, "not GraphProto"),
        (lambda m: onnx_opt.optimize(m, skip=["nothing"]), ValueError, "no pass 'nothing'"),
        (lambda m: onnx_opt.optimize(m, verify="all"), ValueError, "auto, each, off"),
        (lambda m: onnx_opt.optimize(m, opset=2.5), TypeError, "'opset' cannot be 2.5"),
        (lambda m: onnx_opt.optimize(m, shape={"a": "2x3"}), TypeError, "'shape' cannot be"),
        (lambda m: onnx_opt.optimize(m, outputs=iter([])), ValueError, "one must stay"),
        (lambda m: onnx_opt.optimize(m, only_fold=True), TypeError, "unexpected keyword argument 'only_fold'"),
        (lambda m: onnx_opt.optimize(m, external_data=True), ValueError, "needs a file"),
        (lambda m: onnx_opt.run(m, {}), ValueError, "lacks input 'a'"),
        (lambda m: onnx_opt.run(m, [np.ones(3)]), TypeError, "mapping from names"),
        (lambda m: onnx_opt.run(m, {"a": np.ones((2, 3)), "b": np.ones((3, 2))}), ValueError, r"has double\[2,3\]"),
        (lambda m: onnx_opt.run(m, {"a": np.array([{}])}), ValueError, "only hold strings"),
        (lambda m: onnx_opt.run(m, {"a": np.zeros(1, "datetime64[s]")}), ValueError, "which ONNX lacks"),
        (lambda m: onnx_opt.run(parse("g (float x) => (y) { y = vendor.F(x) }")), onnx_opt.UnsupportedError, "F"),
        (lambda m: onnx_opt.verify(m), ValueError, "second model or the expected"),
        (lambda m: onnx_opt.explain("ij,jk", [[2, 3], [4, 5]]), ValueError, "sizes 3 and 4"),
    ],
)
def test_bad_calls_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call(parse(PRODUCT))


def test_a_refusal_carries_the_report_even_through_a_pickle(tmp_path):
    with pytest.raises(onnx_opt.VerificationError, match="KEPT 'mix'") as raised:
        onnx_opt.optimize(parse(PRODUCT), tmp_path / "out.onnx", skip=["decompose-einsum"], strict=True)
    assert pickle.loads(pickle.dumps(raised.value)).report["einsum"]["kept"] == 1
    assert list(tmp_path.iterdir()) == []


def test_a_difference_raises_in_optimize_and_is_false_in_simplify():
    # An Einsum's label is taken as equal on axes of one name, which this feed belies.
    model = parse('g (float[2,p] a, float[p,4] b) => (float[2,4] y) { y = Einsum<equation="ij,jk->ik">(a, b) }')
    feed = {"a": np.ones((2, 1), np.float32), "b": np.ones((3, 4), np.float32)}
    with pytest.raises(onnx_opt.VerificationError, match="differs from the original") as raised:
        onnx_opt.optimize(model, feed=feed)
    assert raised.value.report["verification"]["status"] == "failed"
    assert {name: x.shape for name, x in raised.value.feed.items()} == {"a": (2, 1), "b": (3, 4)}
    with pytest.warns(UserWarning, match="the model is unchanged"):
        unchanged, ok = onnx_opt.simplify(model, input_data=feed)
    assert (ok, [node.op_type for node in unchanged.graph.node]) == (False, ["Einsum"])


@pytest.mark.parametrize("name", sorted(set(TensorProto.DataType.keys()) - {"UNDEFINED"}))
def test_every_element_type_comes_back_from_a_run(name):
    element_type = TensorProto.DataType.Value(name)
    numbers = np.array([[1, 0, 1], [1, 1, 0], [0, 0, 1]]) + (name == "FLOAT8E8M0")
    x = np.char.add("é", numbers.astype(str)) if name == "STRING" else numbers
    x = x.astype(helper.tensor_dtype_to_np_dtype(element_type)).T
    values = [[helper.make_tensor_value_info(value, element_type, [3, 3])] for value in "xy"]
    graph = helper.make_graph([helper.make_node("Transpose", ["x"], ["y"])], "g", *values)
    y = onnx_opt.run(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)]), {"x": x})["y"]
    assert y.dtype == x.dtype and y.tolist() == x.T.tolist() and y.flags.writeable


def test_sequences_optionals_scalars_and_the_order_of_outputs():
    model = parse("""g (seq(float[n]) list, optional(float) maybe, int64 at)
        => (seq(float[n]) z, bool has, float[n] b) {
        z = Identity(list)  has = OptionalHasElement(maybe)  b = SequenceAt(list, at) }""")
    tensors = [np.zeros(0, np.float32), np.array([1, 2], ">f4")]
    outputs = onnx_opt.run(model, {"list": tensors, "maybe": None, "at": 1})
    assert list(outputs) == ["z", "has", "b"]
    assert [[x.tolist() for x in outputs["z"]], outputs["has"].tolist(), outputs["b"].tolist()] == [
        [[], [1, 2]],
        False,
        [1, 2],
    ]


def test_a_list_of_plain_numbers_is_a_tensor():
    model = parse("g (int64[1,n] ids, string[n] words) => (int64[1,n] y, z) { y = Neg(ids)  z = Identity(words) }")
    outputs = onnx_opt.run(model, {"ids": [[101, 7]], "words": ["a", "b"]})
    assert (outputs["y"].tolist(), outputs["z"].tolist()) == ([[-101, -7]], ["a", "b"])


def test_a_run_without_a_feed_uses_the_seeded_one(tool):
    model = parse(PRODUCT)
    feed = onnx_opt.make_feed(model)
    np.testing.assert_allclose(onnx_opt.run(model)["y"], tool.judge(model, feed)["y"], atol=1e-6)
    assert onnx_opt.run(model, feed, precision="float64")["y"].dtype == np.float64


def test_a_difference_is_a_result_of_verify(tmp_path):
    model, other = parse(PRODUCT), parse(PRODUCT.replace("y = Einsum", "t = Einsum").replace("}", "y = Abs(t) }"))
    assert onnx_opt.verify(model, model)["status"] == "passed"
    found = onnx_opt.verify(model, other, failing_feed=tmp_path / "feed.npz")
    assert found["status"] == "failed"
    assert onnx_opt.verify(model, other, feed=found["failure"]["inputs"])["reason"] == found["reason"]
    feed = onnx_opt.make_feed(model)
    assert onnx_opt.verify(model, feed=feed, expected=onnx_opt.run(other, feed))["failure"]["cause"] == "wrong-result"


def test_other_threads_run_during_a_call():
    model = parse("g (float[1500,1500] x) => (float[1500,1500] y) { t = MatMul(x, x)  y = MatMul(t, x) }")
    worker = threading.Thread(target=onnx_opt.run, args=[model])
    start = last = time.monotonic()
    worker.start()
    longest_wait = 0
    while worker.is_alive():
        time.sleep(0.001)
        longest_wait, last = max(longest_wait, time.monotonic() - last), time.monotonic()
    assert longest_wait < (last - start) / 2


STEPS = {
    "Reshape": lambda step, x: x.reshape(step.shape),
    "Transpose": lambda step, x: x.transpose(step.axes),
    "MatMul": lambda step, a, b: a @ b,
    "Mul": lambda step, a, b: a * b,
    "ReduceSum": lambda step, x: x.sum(tuple(step.axes), keepdims=len(step.shape) == x.ndim),
    "Diagonal": lambda step, x: x.take(np.arange(n := step.shape[step.axes[0]]) * (n + 1), step.axes[0]),
    "Repeat": lambda step, x: np.broadcast_to(x, step.shape),
    "Zeros": lambda step: np.zeros(step.shape),
}


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("abc,cde->abde", [(2, 3, 4), (4, 5, 6)]),
        ("aecd,abcd->acbe", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("iij,j,k->ki", [(3, 3, 4), (4,), (5,)]),
        ("...ij,jk,kl", [(2, 3, 40), (40, 50), (50, 2)]),
        ("abi,aj->abij", [(40, 50, 30), (40, 3)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        ("ij->i", [(2, 3)]),
    ],
)
def test_a_plan_says_enough_to_compute_the_equation(equation, shapes):
    operands = [np.random.default_rng(0).standard_normal(shape) for shape in shapes]
    values = {f"x{i}": x for i, x in enumerate(operands)}
    for step in onnx_opt.plan_einsum(equation, shapes).steps:
        values[step.output] = STEPS[step.op](step, *(values[name] for name in step.inputs))
        assert list(values[step.output].shape) == step.shape
    np.testing.assert_allclose(values["y"], np.einsum(equation, *operands), atol=1e-9)


def test_explain_gives_the_commands_table(tool):
    table = tool.call("explain", "ab,bc", "--shapes", "nx3,3x4", "--hint", "n=9", "--constant", 1).stdout
    for shapes in "nx3,3x4", [("n", np.int64(3)), [3, 4]]:
        assert onnx_opt.explain("ab,bc", shapes, hint={"n": 9}, constant=[1]) == table


def test_the_manuals_examples_run(tool, monkeypatch):
    monkeypatch.chdir(tool.folder)
    onnx.save(onnx.parser.parse_model((tool.models / "tinybert_attention.onnxtxt").read_text()), "model.onnx")
    examples = re.findall(r"```python\n(.*?)```", (tool.models.parent / "docs/library.md").read_text(), re.DOTALL)
    assert len(examples) >= 4
    exec("\n".join(examples), {})
