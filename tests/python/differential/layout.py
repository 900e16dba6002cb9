"""Operators that make tensors, change their shapes, and cut, join or pad them."""

import math

import numpy as np
from onnx import numpy_helper

from differential.draw import INT32_MAX, INT64_MAX, code_of, draws, ints


@draws("Constant", folds=False, cases=4)
def constant(d):
    if d.opset >= 12 and d.chance(0.5):
        name, value = d.choice(
            [("value_int", 3), ("value_ints", [1, -2]), ("value_float", 0.1), ("value_floats", [0.5])]
        )
        return d.node(**{name: value})
    return d.node(value=numpy_helper.from_array(d.tensor(d.shape(), d.dtype("T"))))


@draws("ConstantOfShape", cases=4)
def constant_of_shape(d):
    return d.node(input=d.shape(), value=d.maybe(numpy_helper.from_array(d.tensor([1], d.dtype("T2")))))


@draws("EyeLike", cases=4)
def eye_like(d):
    return d.node(d.tensor(d.shape(2, 2)), k=d.option(-5, -1, 0, 1, 2), dtype=d.maybe(code_of(d.dtype("T2"))))


@draws("Range", cases=16)
def number_range(d):
    dtype = d.dtype()
    delta = d.choice([1, 2, 3, -1, -2, *([0.1, 0.25, 0.3, -0.7, 1 / 3] * 2 if dtype.kind == "f" else [])])
    start = d.choice([0, 0, 1, -3, 0.1, {"float32": 2**24, "int64": 2**53 + 1}.get(dtype.name, 0)])
    limit = start + delta * d.randint(-1, 9) + d.choice([0, 0, 1])
    return d.node(start=dtype.type(start), limit=dtype.type(limit), delta=dtype.type(delta))


@draws("Shape Size", cases=4)
def shape_of(d):
    return d.node(d.tensor(d.shape()), start=d.maybe(d.randint(-5, 5)), end=d.maybe(d.randint(-5, 5)))


@draws("Reshape", cases=8)
def reshape(d):
    x = d.tensor(d.shape())
    target, cut = d.sample(x.shape, x.ndim), d.randint(0, x.ndim)
    target = [*target[:cut], math.prod(target[cut:])] if d.chance(0.7) else list(x.shape)
    target = [0 if i < x.ndim and size == x.shape[i] and d.chance(0.3) else size for i, size in enumerate(target)]
    if target and d.chance(0.5):
        target[d.randrange(len(target))] = -1
    return d.node(x, shape=target, allowzero=d.flag())


@draws("Flatten", cases=4)
def flatten(d):
    x = d.tensor(d.shape(1))
    return d.node(x, axis=d.option(d.axis(x.ndim), x.ndim))


@draws("Squeeze", cases=8)
def squeeze(d):
    x = d.tensor(d.shape(most=2))
    axes = [axis for axis in d.axes(x.ndim) if x.shape[axis] == 1]
    return d.node(x, axes=d.maybe(axes + axes[:1] if d.chance(0.1) else axes, 0.8))


@draws("Unsqueeze", cases=4)
def unsqueeze(d):
    x, count = d.tensor(d.shape()), d.randint(0, 2)
    return d.node(x, axes=[d.signed(axis, x.ndim + count) for axis in d.sample(range(x.ndim + count), count)])


@draws("Transpose", cases=4)
def transpose(d):
    x = d.tensor(d.shape())
    return d.node(x, perm=d.maybe(d.sample(range(x.ndim), x.ndim) or None))


@draws("Expand", cases=4)
def expand(d):
    shape = d.shape()
    return d.node(d.tensor(d.narrowed(shape)), shape=d.narrowed(shape))


@draws("Tile", cases=4)
def tile(d):
    x = d.tensor(d.shape())
    return d.node(x, repeats=[d.size(0, 2) for _ in x.shape])


@draws("DepthToSpace SpaceToDepth", cases=3)
def blocks(d):
    (n, c, h, w), block = d.shape(4, 4, most=2), d.randint(1, 3)
    shape = [n, c * block**2, h, w] if d.op == "DepthToSpace" else [n, c, h * block, w * block]
    return d.node(d.tensor(shape), blocksize=block, mode=d.option("DCR", "CRD"))


@draws("Concat", cases=6)
def concat(d):
    shape, dtype = d.shape(1), d.dtype()
    axis, parts = d.axis(len(shape)), []
    for _ in range(d.randint(1, 3)):
        shape[axis] = d.randint(0, 3)
        parts.append(d.tensor(shape, dtype))
    return d.node(*parts, axis=axis)


@draws("Split", cases=10)
def split(d):
    shape, count = d.shape(1), d.randint(1, 4)
    axis, sizes = d.axis(len(shape)), d.maybe([d.randint(0, 3) for _ in range(count)], 0.5)
    shape[axis] = sum(sizes) if sizes else d.size(0, 9) if d.opset >= 18 else count * d.size(0, 2)
    return d.node(d.tensor(shape), outputs=count, axis=axis, split=sizes, num_outputs=None if sizes else count)


@draws("Slice", cases=24)
def slice_of(d):
    x, index = d.tensor(d.shape(1, 3, most=6)), d.dtype("Tind") if d.opset >= 10 else np.dtype("int64")
    axes = d.axes(x.ndim, 1)
    far = [INT32_MAX, INT32_MAX - 1, -INT32_MAX, *([INT64_MAX, -INT64_MAX - 1, 2**40] if index == np.int64 else [])]
    starts, ends = ([d.choice(far) if d.chance(0.3) else d.randint(-7, 7) for _ in axes] for _ in range(2))
    steps = [d.choice([1, 1, 2, 3, -1, -1, -2, d.choice(far)]) for _ in axes]
    lists = {"starts": starts, "ends": ends, "axes": d.maybe(axes), "steps": d.maybe(steps, 0.8)}
    return d.node(x, **{name: values and np.array(values, index) for name, values in lists.items()})


@draws("Pad", cases=24)
def pad(d):
    x = d.tensor(d.shape(1, 3, most=5))
    axes = d.maybe(d.axes(x.ndim), 0.4) if d.opset >= 18 else None
    least, fill = d.choice([0, 0, -2]), d.maybe(d.tensor([], x.dtype))
    pads = [d.choice([0, d.randint(least, 3)]) for _ in range(2 * (x.ndim if axes is None else len(axes)))]
    mode = d.option("constant", "reflect", "edge", *(["wrap"] if d.opset >= 19 else []))
    d.erratic = mode == "wrap" and any(not 0 <= amount <= min(x.shape) for amount in pads)
    return d.node(x, pads=pads, mode=mode, value=fill, constant_value=fill, axes=axes)


@draws("CenterCropPad", cases=4)
def center_crop_pad(d):
    x = d.tensor(d.shape(1))
    axes = d.maybe(d.axes(x.ndim, 1))
    return d.node(x, shape=[d.size(1, 6) for _ in axes or x.shape], axes=axes)


@draws("Trilu", cases=4)
def trilu(d):
    return d.node(d.tensor(d.shape(2)), k=ints(d.option(-5, -1, 0, 1, 2, 9)), upper=d.flag())
