"""Convolutions and poolings."""

import math

import numpy as np

from differential.draw import draws, ints


def window(d, kernel, most_pad=None):
    """The attributes of a window, of which the node keeps those that it has."""
    auto_pad = d.choice([None, None, None, "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"])
    pads = [d.randint(0, size - 1 if most_pad is None else most_pad) for size in kernel * 2]
    return {
        "auto_pad": auto_pad,
        "pads": d.maybe(pads, 0.8) if auto_pad in (None, "NOTSET") else None,
        "strides": d.maybe([d.randint(1, 3) for _ in kernel], 0.7),
        "dilations": d.maybe([d.randint(1, 2) for _ in kernel], 0.4),
    }


def image(d, rank, channels, dtype=None):
    return d.tensor([d.size(0, 2), channels, *(d.size(0, 8 - rank) for _ in range(rank))], dtype)


def kernel_shape(d):
    return [d.size(1, 3) for _ in range(d.choice([1, 1, 2, 2, 3]))]


@draws("AveragePool LpPool MaxPool", cases=24)
def pool(d):
    kernel = kernel_shape(d)
    flags = {name: d.flag() for name in ("ceil_mode", "count_include_pad", "storage_order")}
    outputs = d.randint(1, len(d.schema().outputs))
    x = image(d, len(kernel), d.size(1, 2))
    return d.node(x, outputs=outputs, kernel_shape=kernel, p=d.option(1, 2, 3), **flags, **window(d, kernel))


@draws("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(d):
    return d.node(d.tensor(d.shape(3, 5)), p=d.option(1, 2, 3))


@draws("MaxUnpool", cases=8)
def max_unpool(d):
    kernel = kernel_shape(d)
    x, strides = d.tensor(d.shape(len(kernel) + 2, len(kernel) + 2, 1, 2)), [d.randint(1, 3) for _ in kernel]
    pads = [d.randint(0, (size - 1) // 2) for size in kernel * 2]
    shape = list(x.shape[:2])
    for i, size in enumerate(x.shape[2:]):
        shape.append((size - 1) * strides[i] + kernel[i] - pads[i] - pads[i + len(kernel)])
    places = d.rng.choice(math.prod(shape), x.shape, replace=x.size > math.prod(shape))
    wanted = d.maybe([*shape[:2], *(size + d.randint(0, 1) for size in shape[2:])], 0.5)
    return d.node(x, places, output_shape=wanted, kernel_shape=kernel, strides=strides, pads=pads)


@draws("Conv", cases=16)
def conv(d):
    kernel, group, (inward, outward) = kernel_shape(d), d.size(1, 2), d.shape(2, 2, 1, 2)
    x = image(d, len(kernel), group * inward)
    w, b = d.tensor([group * outward, inward, *kernel], x.dtype), d.maybe(d.tensor([group * outward], x.dtype))
    return d.node(x, w, b, group=group, kernel_shape=d.maybe(kernel), **window(d, kernel, 2))


@draws("ConvTranspose", cases=24)
def conv_transpose(d):
    kernel, group, (inward, outward) = kernel_shape(d), d.size(1, 2), d.shape(2, 2, 1, 2)
    x, options = image(d, len(kernel), group * inward), window(d, kernel, 2)
    w, b = d.tensor([group * inward, outward, *kernel], x.dtype), d.maybe(d.tensor([group * outward], x.dtype))
    strides = options["strides"] or [1] * len(kernel)
    wanted = [max(size * stride + d.randint(-2, 2), 1) for size, stride in zip(x.shape[2:], strides, strict=True)]
    options["output_shape"] = d.maybe([x.shape[0], group * outward, *wanted] if d.chance(0.2) else wanted, 0.3)
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, options["dilations"] or [1] * 3, strict=False)]
    covered = (np.array(x.shape[2:]) - 1) * strides + spans
    d.erratic = 0 in x.shape[2:] or (bool(options["output_shape"]) and (wanted > covered).any())
    options["output_padding"] = d.maybe([d.randrange(stride) for stride in strides], 0.5)
    return d.node(x, w, b, group=group, kernel_shape=d.maybe(kernel), **options)


def placed_window(d, kernel):
    """An image's sizes, the attributes of a window that fits it, and at how many places that stands."""
    rank = len(kernel)
    strides, dilations = ([d.randint(1, 2) for _ in kernel] for _ in range(2))
    pads = [d.randint(0, 1) for _ in kernel * 2]
    room = [d.randint(0, 3) for _ in kernel]
    sizes = [(kernel[i] - 1) * dilations[i] + 1 + room[i] for i in range(rank)]
    places = [(room[i] + pads[i] + pads[i + rank]) // strides[i] + 1 for i in range(rank)]
    return sizes, {"strides": strides, "dilations": dilations, "pads": pads}, places


@draws("Col2Im", cases=4)
def col2im(d):
    kernel = kernel_shape(d)
    sizes, options, places = placed_window(d, kernel)
    x = d.tensor([d.size(0, 2), d.size(1, 2) * math.prod(kernel), math.prod(places)])
    d.erratic = len(kernel) != 2
    return d.node(x, image_shape=ints(sizes), block_shape=ints(kernel), **options)


@draws("DeformConv", cases=4)
def deform_conv(d):
    kernel, batch, (group, offset_group) = d.shape(2, 2, 1, 2), d.size(0, 2), d.shape(2, 2, 1, 2)
    sizes, options, places = placed_window(d, kernel)
    x, taps = d.tensor([batch, 2, *sizes]), offset_group * math.prod(kernel)
    w, offsets = d.tensor([2, 2 // group, *kernel], x.dtype), d.tensor([batch, 2 * taps, *places], x.dtype)
    b, mask = d.maybe(d.tensor([2], x.dtype)), d.maybe(d.tensor([batch, taps, *places], x.dtype))
    return d.node(x, w, offsets, b, mask, group=group, offset_group=offset_group, **options)
