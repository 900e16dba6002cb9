"""Operators that pick, place, sort and search."""

import numpy as np

from differential.draw import draws

REDUCTIONS = {16: ["none", "add", "mul"], 18: ["none", "add", "mul", "max", "min"]}


@draws("Gather", cases=6)
def gather(d):
    x = d.tensor(d.shape(1))
    axis = d.axis(x.ndim)
    return d.node(x, indices=d.indices(d.shape(0, 2), x.shape[axis], d.dtype("Tind")), axis=axis)


@draws("GatherElements Scatter ScatterElements", cases=6)
def by_element(d):
    x = d.tensor(d.shape(1, 3))
    axis = d.axis(x.ndim)
    shape = [d.choice([size, d.randint(0, size)]) for size in x.shape]
    shape[axis] = d.size(0, 3)
    inputs = [x, d.indices(shape, x.shape[axis], d.dtype("Tind")), d.tensor(shape, x.dtype)]
    return d.node(*inputs[: len(d.schema().inputs)], axis=axis, reduction=d.option(*REDUCTIONS.get(d.version, [])))


def tuples(d, shape, sizes):
    return np.stack([d.indices(shape, size) for size in sizes], -1)


@draws("GatherND", cases=6)
def gather_nd(d):
    x = d.tensor(d.shape(1))
    batch = d.randrange(x.ndim) if d.opset >= 12 else 0
    indices = tuples(d, [*x.shape[:batch], *d.shape(0, 2)], x.shape[batch : d.randint(batch + 1, x.ndim)])
    return d.node(x, indices=indices, batch_dims=batch)


@draws("ScatterND", cases=8)
def scatter_nd(d):
    x, shape = d.tensor(d.shape(1)), d.shape(0, 2, most=2)
    depth = d.randint(1, x.ndim)
    updates = d.tensor([*shape, *x.shape[depth:]], x.dtype)
    return d.node(x, tuples(d, shape, x.shape[:depth]), updates, reduction=d.option(*REDUCTIONS.get(d.version, [])))


@draws("TensorScatter", cases=4)
def tensor_scatter(d):
    cache, mode = d.tensor(d.shape(3)), d.option("linear", "circular")
    axis, shape = d.randrange(1, cache.ndim), list(cache.shape)
    shape[axis] = d.randint(0, shape[axis])
    last = 9 if mode == "circular" else cache.shape[axis] - shape[axis]
    starts = d.maybe(d.rng.integers(0, last + 1, shape[0]))
    return d.node(cache, d.tensor(shape, cache.dtype), starts, axis=d.signed(axis, cache.ndim), mode=mode)


@draws("OneHot", cases=8)
def one_hot(d):
    kinds = d.choice(["int64 int64 int64", "int64 int64 float32", "float32 float32 float32", "int32 float32 int32"])
    index, depth, value = map(np.dtype, kinds.split())
    indices = d.uniform_tensor(d.shape(0, 3), -5, 5, index)
    indices = np.trunc(indices).astype(index) if d.chance(0.7) else indices
    d.erratic = indices.size == 0
    size = np.full(d.choice([[], [1]]), d.size(1) + d.choice([0, 0.7]), depth)
    return d.node(indices, depth=size, values=d.tensor([2], value), axis=d.maybe(d.axis(indices.ndim + 1)))


@draws("Compress", cases=4)
def compress(d):
    x = d.tensor(d.shape(1))
    return d.node(x, d.tensor([d.size(0, 6)], "bool"), axis=d.maybe(d.axis(x.ndim)))


@draws("ReverseSequence", cases=4)
def reverse_sequence(d):
    x, batch = d.tensor(d.shape(2)), d.randint(0, 1)
    lengths = np.array([min(d.size(), x.shape[1 - batch]) for _ in range(x.shape[batch])], np.int64)
    d.erratic = not lengths.all()
    return d.node(x, lengths, batch_axis=batch, time_axis=1 - batch)


@draws("NonZero", cases=4)
def non_zero(d):
    return d.node(d.tensor(d.shape()))


@draws("TopK", cases=10)
def top_k(d):
    x = d.tensor(d.shape(1, 3, most=8))
    axis = d.axis(x.ndim)
    d.erratic = x.size == 0
    k = d.randint(0, x.shape[axis])
    return d.node(x, outputs=2, k=k, K=[k], axis=axis, largest=d.flag(), sorted=d.flag())


@draws("Unique", cases=6)
def unique(d):
    x = d.tensor(d.shape(1, 3))
    d.erratic = x.size == 0
    return d.node(x, outputs=d.randint(1, 4), axis=d.maybe(d.axis(x.ndim)), sorted=d.flag())
