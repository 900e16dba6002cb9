"""Quantizers, and the products of quantized tensors."""

import numpy as np

from differential.draw import code_of, draws
from differential.reductions import factor_shapes
from differential.windows import kernel_shape, window


def codes(d, shape, dtype):
    # Small enough for processors whose 8-bit products saturate in pairs.
    return np.array(d.rng.integers(-60 if np.dtype(dtype).kind == "i" else 0, 120, shape), dtype)


def scales(d, shape=(), dtype="float32"):
    return np.full(shape, 0.5, dtype) if d.style == "ties" else d.uniform_tensor(shape, 0.01, 0.1, dtype)


def granularity(d, shape):
    """The shape of a scale for the whole tensor, along an axis or in blocks, and the attributes that say so."""
    if not shape or d.opset < 13 or d.chance(0.3):
        return [], {}
    axis = d.axis(len(shape))
    if d.opset < 21 or d.chance(0.5):
        return [shape[axis]], {"axis": axis}
    blocks = list(shape)
    blocks[axis] = -(-shape[axis] // 2)
    return blocks, {"axis": axis, "block_size": 2}


@draws("QuantizeLinear", cases=8, folds=False)
def quantize(d):
    x, dtype = d.tensor(d.shape()), d.dtype(d.schema().outputs[0].type_str)
    shape, options = granularity(d, x.shape)
    zero = d.maybe(codes(d, shape, dtype))
    d.slack, d.disputed = int(d.style != "ties"), not np.isfinite(x).all()
    d.erratic = x.size == 0 and "block_size" in options
    return d.node(x, scales(d, shape, x.dtype), zero, output_dtype=d.maybe(code_of(dtype)), **options)


@draws("DequantizeLinear", cases=6, folds=False)
def dequantize(d):
    x = codes(d, d.shape(), d.dtype())
    shape, options = granularity(d, x.shape)
    zero = None if x.dtype == np.int32 else d.maybe(codes(d, shape, x.dtype))
    return d.node(x, scales(d, shape, d.choice(["float32", "float16"])), zero, **options)


@draws("DynamicQuantizeLinear", folds=False)
def dynamic_quantize(d):
    x = d.tensor(d.shape())
    d.slack, d.disputed = 1, not np.isfinite(x).all()
    return d.node(x, outputs=3)


def product(d, a_shape, b_shape, columns, **options):
    a_type, b_type = d.choice([("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")])
    a, b, a_zero = codes(d, a_shape, a_type), codes(d, b_shape, b_type), codes(d, [], a_type)
    each = d.choice([[], [1], [columns]])
    b_zero = codes(d, each, b_type) if "MatMul" in d.op else np.full(each, codes(d, [], b_type))
    if d.op.endswith("Integer"):
        return d.node(a, b, d.maybe(a_zero), d.maybe(b_zero), **options)
    d.slack = 1
    bias = [d.maybe(codes(d, [columns], "int32"))] if d.op == "QLinearConv" else []
    result = [np.float32(0.5), codes(d, [], a_type)]
    return d.node(a, scales(d), a_zero, b, scales(d, each), b_zero, *result, *bias, **options)


@draws("MatMulInteger QLinearMatMul", cases=4)
def quantized_matmul(d):
    a, b = factor_shapes(d)
    d.erratic = a[-1] == 0
    return product(d, a, b, b[-1] if len(b) > 1 else 1)


@draws("ConvInteger QLinearConv", cases=6)
def quantized_conv(d):
    kernel, group = kernel_shape(d), d.size(1, 2)
    x = [d.size(0, 2), 2, *(d.size(1, 6) for _ in kernel)]
    return product(d, x, [2, 2 // group, *kernel], 2, group=group, **window(d, kernel, 2))
