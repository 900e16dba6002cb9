"""The five failures in the field that this project exists to prevent."""

import numpy as np
import onnx.parser
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)


def weights_of(path):
    model = onnx.parser.parse_model(path.read_text())
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def test_einsums_with_constant_operands_go(tool):
    source = tool.models / "tinybert_attention.onnxtxt"
    result = tool.optimize(source, "--strict")
    rows = tool.report()["einsum"]["nodes"]
    assert [row["name"] for row in rows] == ["query", "key", "value", "scores", "context", "output"]
    assert {(row["status"], row["exact_check"]) for row in rows} == {("decomposed", "passed")}
    assert "Einsum" not in [node.op_type for node in result.graph.node]
    feed = {"x": rng.standard_normal((2, 9, 12), np.float32)}
    want = tool.judge(onnx.parser.parse_model(source.read_text()), feed)["y"]
    assert_allclose(tool.judge(result, feed)["y"], want, atol=1e-5)


def test_a_diagonal_goes_and_ignores_the_other_elements(tool):
    result = tool.optimize(tool.models / "diagonal.onnxtxt", "--strict")
    for n in (0, 1, 4):
        got = tool.judge(result, {"x": np.where(np.eye(n), np.arange(n), np.nan).astype(np.float32)})
        assert_array_equal(got["diagonal"], np.arange(n))
        assert got["trace"] == sum(range(n))


def test_an_einsum_reads_its_own_part_of_a_split(tool):
    source = tool.models / "split_into_einsum.onnxtxt"
    result, weights = tool.optimize(source, "--strict"), weights_of(source)
    for batch in (1, 5):
        feed = {"x": rng.standard_normal((batch, 6), np.float32)}
        c = (feed["x"] @ weights["projection"])[:, 6:]
        for got in (tool.judge(result, feed), tool.run(source, feed), tool.run("out.onnx", feed)):
            assert_allclose(got["c"], c, atol=1e-6)
            assert_allclose(got["y"], c @ weights["state"][0].T, atol=1e-6)


def test_layer_normalization_leaves_its_input_alone(tool):
    source = tool.models / "layer_norm_residual.onnxtxt"
    tool.optimize(source, "--strict")
    x = rng.standard_normal((3, 4), np.float32)
    want = x + (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    for model in (source, "out.onnx"):
        assert_allclose(tool.run(model, {"x": x})["y"], want, atol=1e-5)


def test_an_identity_matrix_changes_nothing_unless_tf32_is_asked_for(tool):
    source = tool.models / "identity_product.onnxtxt"
    for batch in (1, 3000):
        v = rng.standard_normal((batch, 3, 1), np.float32)
        feed = {"m": np.tile(np.eye(3, dtype=np.float32), (batch, 1, 1)), "v": v}
        assert_array_equal(tool.run(source, feed)["y"], v)
        rounded = tool.run(source, feed, "--precision", "tf32")["y"]
        assert not np.any(rounded.view(np.uint32) & 0x1FFF)
        assert_allclose(rounded, v, rtol=2**-11)

    done = tool.call("verify", source, "--input", "feed.npz", "--expect", "outputs.npz", status=1)
    assert "TF32 rounding explains" in done.stdout
