"""`onnx-opt run` against ONNX's own operator tests, and against ONNX Runtime on the forms that those leave out."""

import subprocess
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper

RNG = np.random.default_rng(0)
ONNX_TESTS = Path(onnx.__file__).parent / "backend/test/data"


def run(model, feed, folder):
    command = ["onnx-opt", "run", model, "--input", feed, "--output", folder / "got.npz"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return np.load(folder / "got.npz")


def assert_close(got, want, rtol, atol):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=1e-2 if want.dtype == np.float16 else rtol, atol=atol)
    else:
        np.testing.assert_array_equal(got, want)


def is_deterministic_and_numeric(folder):
    graph = onnx.load(folder / "model.onnx").graph
    types = [value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]]
    numpy_has = [*range(onnx.TensorProto.FLOAT, onnx.TensorProto.STRING), *range(onnx.TensorProto.BOOL, 14)]
    skipped = ("bernoulli", "training_dropout", "image_decoder", "tfidf")
    return (
        graph.input
        and all(kind in numpy_has for kind in types)
        and all(node.domain == "" for node in graph.node)
        and not any(word in folder.name for word in skipped)
    )


def node_tests():
    """The first and the last test of each operator, every sixth between, and the models that use sequences.

    test_node_cases.py runs them all, but through the Python module, which a sanitizer's build lacks.
    """
    by_operator = defaultdict(list)
    for folder in sorted(ONNX_TESTS.glob("node/*")):
        if "expanded" not in folder.name and is_deterministic_and_numeric(folder):
            by_operator[onnx.load(folder / "model.onnx").graph.node[-1].op_type].append(folder)
    chosen = {folder for folders in by_operator.values() for folder in [*folders[::6], folders[-1]]}
    chosen |= set(ONNX_TESTS.glob("simple/test_sequence_model*"))
    return [pytest.param(folder, id=folder.name) for folder in sorted(chosen)]


@pytest.mark.parametrize("folder", node_tests())
def test_passes_onnx_node_test(folder, tmp_path):
    got = run(folder / "model.onnx", folder / "test_data_set_0", tmp_path)
    for i, output in enumerate(onnx.load(folder / "model.onnx").graph.output):
        want = numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/output_{i}.pb"))
        assert_close(got[output.name], want, 1e-3, 1e-4 if "dft" in folder.name else 1e-6)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def integers(dtype, low, high, *shape):
    return RNG.integers(low, high, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def case(opset, op, *inputs, outputs=1, **attributes):
    """One node. An input that is None is left out."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    feed = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)], **attributes)
    declared = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in feed.items()
    ]
    graph = helper.make_graph([node], "g", declared, [onnx.ValueInfoProto(name=name) for name in node.output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return pytest.param(model, feed, id=f"{op}-{opset}")


def older_forms():
    x = normal(2, 3, 4, 5)
    for mode in ("nearest", "linear"):
        yield case(7, "Upsample", x, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        yield case(9, "Upsample", x, floats(1, 1, 3, 2.5), mode=mode)
        yield case(10, "Resize", x, floats(1, 1, 0.6, 1.7), mode=mode)
    yield case(11, "Resize", x, floats(), floats(1, 1, 2, 0.7), coordinate_transformation_mode="tf_half_pixel_for_nn")
    yield case(11, "Resize", x, floats(), floats(), ints(2, 3, 7, 3), mode="linear")
    yield case(7, "Pad", x, pads=[0, 0, 1, -1, 0, 1, 2, 3], value=1.5)
    for mode in ("reflect", "edge"):
        yield case(7, "Pad", x, pads=[0, 0, 1, 2, 0, 0, 3, -1], mode=mode)
    yield case(7, "Clip", x, min=-0.5)
    yield case(7, "Clip", x, min=-0.5, max=0.25)
    yield case(7, "Slice", x, starts=[1, -3], ends=[1000, -1], axes=[1, 3])
    yield case(7, "Slice", x, starts=[1], ends=[2])
    yield case(7, "TopK", x, outputs=2, k=2, axis=2)
    yield case(10, "TopK", x, ints(3), outputs=2)
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        yield case(7, op, x)
        yield case(11, op, x, axis=-2)
    for op in ("L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"):
        yield case(7, f"Reduce{op}", x, axes=[3, 1], keepdims=0)
    yield case(7, "Squeeze", normal(1, 3, 1), axes=[2])
    yield case(7, "Squeeze", normal(1, 3, 1))
    yield case(11, "Unsqueeze", x, axes=[-1, 0])
    yield case(7, "Split", x, outputs=2, axis=3, split=[1, 4])
    yield case(7, "Split", x, outputs=2, axis=2)
    yield case(7, "Dropout", x, ratio=0.3)
    yield case(7, "BatchNormalization", x, normal(3), normal(3), normal(3), normal(3) ** 2)
    yield case(7, "BatchNormalization", x, *(normal(3, 4, 5) ** 2 for _ in range(4)), spatial=0)
    yield case(7, "Gemm", normal(3, 2), normal(4, 3), normal(4), transA=1, transB=1, alpha=0.5, beta=2.0)
    yield case(7, "PRelu", x, normal(3, 1, 1))
    yield case(9, "Scatter", normal(3, 3), ints([1, 0, 2]), normal(1, 3))
    yield case(10, "RoiAlign", x, floats([0, 0, 3, 2], [-2, 1, 9, 1.5]), ints(1, 0), output_height=2, output_width=3)
    yield case(7, "MaxRoiPool", x, floats([1, 0, 0, 6, 4], [0, 2, 2, 20, 5]), pooled_shape=[2, 3], spatial_scale=0.5)
    yield case(17, "DFT", normal(2, 6, 3, 1), np.int64(8), onesided=1)
    yield case(18, "GroupNormalization", normal(2, 4, 3), normal(2), normal(2), num_groups=2)
    body = onnx.parser.parse_graph(
        "b (float[2] s, float[2] x) => (float[2] t, float[2] y) { t = Add(s, x) y = Neg(t) }"
    )
    yield case(
        8, "Scan", ints(3, 3), normal(2, 2), normal(2, 3, 2), outputs=2, body=body, num_scan_inputs=1, directions=[1]
    )
    yield case(8, "Scan", ints(3, 1), normal(2, 2), normal(2, 3, 2), outputs=2, body=body, num_scan_inputs=1)
    turned = {f"scan_{side}_{name}": [1] for side in ("input", "output") for name in ("axes", "directions")}
    yield case(9, "Scan", normal(2), normal(2, 3), outputs=2, body=body, num_scan_inputs=1, **turned)


def windows():
    x = normal(2, 4, 7, 8)
    paddings = [{"pads": [1, 0, 2, 1]}, *({"auto_pad": mode} for mode in ("SAME_UPPER", "SAME_LOWER", "VALID"))]
    for padding, strides in product(paddings, ([1, 1], [2, 3])):
        shared = {"kernel_shape": [3, 4], "strides": strides, **padding}
        spread = {"dilations": [2, 1]} if "pads" in padding else {}
        for group in (1, 2, 4):
            yield case(11, "Conv", x, normal(8, 4 // group, 3, 4), normal(8), group=group, **shared, **spread)
        yield case(11, "ConvTranspose", x, normal(4, 3, 3, 4), normal(6), group=2, **shared, **spread)
        for flag in (0, 1):
            yield case(12, "MaxPool", x, outputs=2, ceil_mode=flag, storage_order=flag, **shared, **spread)
            yield case(19, "AveragePool", x, ceil_mode=flag, count_include_pad=flag, **shared, **spread)
        yield case(18, "LpPool", x, p=3, **shared)
    yield case(11, "ConvTranspose", x, normal(4, 1, 3, 3), strides=[2, 2], output_shape=[14, 16])
    yield case(11, "Conv", normal(1, 64, 180, 180), normal(2, 64, 3, 3) / 24, pads=[1] * 4)
    yield case(11, "Conv", normal(0, 4, 5), normal(2, 4, 3))
    yield case(7, "GlobalLpPool", x, p=3)
    yield case(7, "LRN", x, size=3, alpha=0.5)


def interpolations():
    x = normal(1, 2, 6, 7)
    transformations = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric")
    for mode, name in product(("nearest", "linear", "cubic"), transformations):
        yield case(19, "Resize", x, None, None, ints(1, 2, 9, 4), mode=mode, coordinate_transformation_mode=name)
    for rounding in ("floor", "ceil", "round_prefer_ceil"):
        yield case(
            19,
            "Resize",
            x,
            None,
            floats(1, 1, 1 / 3, 3),
            nearest_mode=rounding,
            coordinate_transformation_mode="asymmetric",
        )
    for mode, padding, align in product(("linear", "nearest", "cubic"), ("zeros", "border", "reflection"), (0, 1)):
        grid = normal(1, 5, 4, 2)
        yield case(20, "GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=align)


def recurrences():
    for (op, gates), direction in product((("RNN", 1), ("GRU", 3), ("LSTM", 4)), ("reverse", "bidirectional")):
        count = 2 if direction == "bidirectional" else 1
        weights = [normal(count, gates * 3, 4), normal(count, gates * 3, 3), normal(count, gates * 6)]
        inputs = [normal(5, 2, 4), *weights, np.int32([5, 2]), normal(count, 2, 3)]
        shared = {"hidden_size": 3, "direction": direction, "outputs": 2}
        if op == "LSTM":
            inputs += [normal(count, 2, 3), normal(count, 9)]
            shared["outputs"] = 3
            yield case(14, op, *inputs, input_forget=1, **shared)
        if op == "GRU":
            yield case(14, op, *inputs, linear_before_reset=1, **shared)
            functions = {"activations": ["HardSigmoid", "Softsign"] * count}
            parameters = {"activation_alpha": [0.3] * count, "activation_beta": [0.4] * count}
            yield case(14, op, *inputs, **functions, **parameters, **shared)
        yield case(7, op, *inputs, clip=0.8, **shared)


def quantized():
    a, b = integers(np.uint8, 0, 256, 2, 3, 700), integers(np.uint8, 0, 256, 700, 5)
    yield case(10, "MatMulInteger", a, b, np.uint8(3), b[0])
    yield case(10, "MatMulInteger", np.full((2, 700), 255, np.uint8), np.full((700, 2), 255, np.uint8))
    x, w = integers(np.uint8, 0, 256, 1, 4, 6, 6), integers(np.uint8, 0, 256, 4, 2, 3, 3)
    yield case(10, "ConvInteger", x, w, np.uint8(100), np.uint8(7), group=2, pads=[1] * 4)
    scales = [np.float32(0.02), np.uint8(120), w, floats(0.01, 0.02, 0.03, 0.04), np.uint8(128)]
    bias = integers(np.int32, -999, 999, 4)
    yield case(10, "QLinearConv", x, *scales, np.float32(0.2), np.uint8(130), bias, group=2, pads=[1] * 4)
    yield case(10, "QuantizeLinear", normal(4, 50), np.float32(0.01), np.int8(-3))
    yield case(10, "DequantizeLinear", bias, np.float32(0.01))
    yield case(11, "DynamicQuantizeLinear", np.zeros(4, np.float32), outputs=3)


def products():
    """Large enough for tiles and threads, and with every kind of broadcasting."""
    shapes = [((600, 70), (70, 530)), ((3, 1, 20, 30), (4, 30, 9)), ((30,), (2, 30, 9)), ((2, 9, 30), (30,))]
    for a, b in shapes:
        yield case(13, "MatMul", normal(*a), normal(*b))
        yield case(13, "MatMul", integers(np.int64, -9, 9, *a), integers(np.int64, -9, 9, *b))
    yield case(13, "Transpose", normal(3, 70, 90), perm=[2, 0, 1])
    yield case(13, "Add", normal(50, 1, 37), normal(61, 1))
    for axes in ([0], [1], [2], [0, 2], [0, 1, 2]):
        yield case(13, "ReduceMean", normal(20, 30, 301), axes=axes)
        yield case(13, "ReduceMax", integers(np.int32, -(10**6), 0, 20, 30, 301), axes=axes)
    for equation in ("bij,bjk->bik", "bij,bjk->kb", "bij,bjk", "bij,bjk->bijk"):
        yield case(12, "Einsum", normal(2, 5, 37) / 6, normal(2, 37, 300), equation=equation)


CASES = [*older_forms(), *windows(), *interpolations(), *recurrences(), *quantized(), *products()]


@pytest.mark.parametrize(("model", "feed"), CASES)
def test_agrees_with_onnx_runtime(model, feed, tmp_path):
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    wanted = ort.InferenceSession(model.SerializeToString(), options).run(None, feed)
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "feed.npz", **feed)
    got = run(tmp_path / "model.onnx", tmp_path / "feed.npz", tmp_path)
    for output, want in zip(model.graph.output, wanted, strict=True):
        assert_close(got[output.name], want, 1e-4, 2e-5)
