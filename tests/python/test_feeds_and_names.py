"""Several feeds and trusted size names, through the command and the module."""

import numpy as np
import onnx
import pytest

import onnx_opt

WAVE = "g (float[n] x) => (float[n] y) { s = Sin(x)  y = Identity(s) }"
LENGTHS = "g (float[n] a, float[n] b) => (bool y) { p = Size(a)  q = Size(b)  y = Equal(p, q) }"


def ones(size):
    return {"x": np.ones(size, np.float32)}


def test_the_command_adds_each_feed_to_the_generated_runs(tool):
    source = tool.write(WAVE)
    for size in (20, 30):
        np.savez(tool.folder / f"{size}.npz", **ones(size))
    flags = ["--input", "20.npz", "--input", "30.npz"]
    tool.optimize(source, *flags)
    assert tool.report()["verification"]["runs"] == ["n=20", "n=30", "n=5", "n=8", "n=1"]
    assert "n=20 | n=30 | n=5" in tool.call("verify", source, "out.onnx", *flags).stdout
    assert "one feed" in tool.call("verify", source, *flags, "--expect", "20.npz", status=2).stderr
    assert "overwrite" in tool.call(source, "-o", "out.onnx", *flags, "--report", "30.npz", status=2).stderr


def test_the_module_takes_a_list_of_feeds(tool):
    source = tool.write(WAVE)
    np.savez(tool.folder / "30.npz", **ones(30))
    feeds = [ones(20), tool.folder / "30.npz"]
    assert onnx_opt.optimize(source, feed=feeds).report["verification"]["runs"][:3] == ["n=20", "n=30", "n=5"]
    assert onnx_opt.verify(source, source, feed=feeds)["runs"][:3] == ["n=20", "n=30", "n=5"]


def test_generated_inputs_that_fail_are_saved_but_never_over_a_feed(tool):
    first = tool.write("g (float[n] x) => (float[n] y) { y = Relu(x) }")
    second = tool.write("g (float[n] x) => (float[n] y) { y = Abs(x) }", "other.onnx")
    feed, saved = tool.folder / "feed.npz", tool.folder / "saved.npz"
    np.savez(feed, **ones(3))
    assert onnx_opt.verify(first, second, feed=feed, failing_feed=saved)["status"] == "failed"
    assert np.load(saved)["x"].min() < 0
    assert onnx_opt.verify(first, second, feed=feed, failing_feed=feed)["status"] == "failed"
    assert np.load(feed)["x"].tolist() == [1, 1, 1]


def test_size_names_count_only_when_they_are_trusted(tool):
    source = tool.write(LENGTHS)
    unequal = {"a": np.ones(2, np.float32), "b": np.ones(3, np.float32)}
    assert not tool.judge(tool.optimize(source), unequal)["y"]
    trusting = tool.optimize(source, "--trust-size-names")
    assert tool.judge(trusting, unequal)["y"]
    assert onnx_opt.optimize(source, trust_size_names=True).model == trusting
    tool.call("verify", source, "out.onnx", "--trust-size-names")
    assert onnx_opt.verify(source, trusting, trust_size_names=True)["status"] == "passed"
    assert onnx_opt.verify(source, trusting)["status"] == "failed"


def test_simplify_warns_why_verification_is_partial(tool):
    source = tool.write("g (float[2] x) => (float[2] y) { y = vendor.Mystery(x) }")
    with pytest.warns(UserWarning, match="incomplete.*Mystery"):
        assert onnx_opt.simplify(onnx.load(source))[1]
