"""Random equations: the result, on ONNX Runtime, is exactly what numpy computes. Set EINSUM_CASES for more."""

import os
import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

CASES = int(os.environ.get("EINSUM_CASES", "200"))
TYPES = ["float32"] * 4 + ["float64", "float16", "int64", "int32", "int8", "uint16", "uint32", "uint64"]


def draw_equation(draw):
    """The terms and the output as strings of axes. The digits are the axes of the ellipsis."""
    letters = draw.sample("abcXYZ", draw.randint(1, 5))
    terms = []
    for _ in range(draw.choice([1, 2, 2, 2, 3, 4])):
        axes = draw.sample(letters, draw.randint(0, min(len(letters), 3)))
        axes += draw.sample(axes, int(bool(axes) and draw.random() < 0.15))
        axes.append(draw.choice(["", "", "", "0", "10"]))
        terms.append("".join(draw.sample(axes, len(axes))))
    kept = [axis for axis in letters if axis in "".join(terms) and draw.random() < 0.6]
    kept.append("".join(digit for digit in "10" if digit in "".join(terms)))
    return terms, "".join(draw.sample(kept, len(kept)))


def spell(axes):
    return axes.replace("1", "").replace("0", "...")


@pytest.mark.parametrize("seed", range(CASES))
def test_random_equation(tool, seed):
    draw, rng = random.Random(seed), np.random.default_rng(seed)
    terms, output = draw_equation(draw)
    equation = ",".join(map(spell, terms)) + "->" + spell(output)
    dtype = np.dtype(draw.choice(TYPES))
    constants = {i for i in range(len(terms)) if draw.random() < 0.25}
    axes = sorted(set("".join(terms)))
    dynamic = {a for a in axes if draw.random() < 0.5 and all(a not in terms[i] for i in constants)}
    # Larger sizes lead to other plans.
    largest = 3 if dtype == np.float16 else draw.choice([4, 4, 12 if len(axes) > 4 else 40])
    static = {axis: draw.randint(1, largest) for axis in axes}
    ones = {(i, axis) for i, term in enumerate(terms) for axis in term if draw.random() < 0.08}

    def operands(sizes):
        shapes = [[1 if (i, axis) in ones else sizes[axis] for axis in term] for i, term in enumerate(terms)]
        return [np.asarray(rng.integers(0 if dtype.kind == "u" else -1, 2, shape), dtype) for shape in shapes]

    first, kind = operands(static), helper.np_dtype_to_tensor_dtype(dtype)
    names = [f"x{i}" for i in range(len(terms))]
    result = helper.make_tensor_value_info("y", kind, [None] * len(output))
    graph = helper.make_graph([helper.make_node("Einsum", names, ["y"], equation=equation)], "g", [], [result])
    for i, term in enumerate(terms):
        shape = [1 if (i, axis) in ones else f"n{axis}" if axis in dynamic else static[axis] for axis in term]
        if i in constants:
            graph.initializer.append(numpy_helper.from_array(first[i], names[i]))
        else:
            graph.input.append(helper.make_tensor_value_info(names[i], kind, shape))
    opset = helper.make_opsetid("", draw.choice([12, 13, 14, 18, 23]))
    onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=10), tool.folder / "in.onnx")

    max_rank = max(3, len(output), *map(len, terms)) if seed % 3 == 0 else None
    lowered = tool.optimize("in.onnx", "--strict", *(["--max-rank", max_rank] if max_rank else []))
    if max_rank:
        assert tool.report()["notes"] == []
        inferred = onnx.shape_inference.infer_shapes(lowered).graph.value_info
        assert all(len(value.type.tensor_type.shape.dim) <= max_rank for value in inferred)
    for least in (2, 1, 0):
        sizes = static | {axis: draw.randint(least, least + 1) for axis in sorted(dynamic)}
        values = [first[i] if i in constants else x for i, x in enumerate(operands(sizes))]
        want = np.einsum(equation, *(x.astype(np.int64) for x in values), optimize=False).astype(dtype)
        got = tool.judge(lowered, {names[i]: x for i, x in enumerate(values) if i not in constants})["y"]
        np.testing.assert_array_equal(got, want, equation, strict=True)
