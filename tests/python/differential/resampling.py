"""Resizing, sampling at coordinates, and regions of interest."""

import numpy as np

from differential.draw import draws, ints

SCALES = [1, 1, 2, 2, 3, 0.5, 1.5, 0.25, 0.6, 0.7, 1.1, 1.4, 1.7, 1 / 3, 2 / 3]


def image(d):
    """With the axes that ONNX Runtime can resize in it."""
    shape, axes = d.choice([([0, 1], [0, 1]), ([0, 1, 2, 3], [2, 3]), ([0, 1, 2, 3], [2, 3]), ([0, 1, 2, 3], [1, 2])])
    sizes = [d.size(1, 10) if axis in axes else d.size(0, 2) for axis in shape]
    return d.tensor(sizes, d.dtype(among=["float32", "float32", "float16", "uint8", "int8", "int32"])), axes


@draws("Upsample", cases=10)
def upsample(d):
    x, axes = image(d)
    scales = [max(d.choice(SCALES), 1) if axis in axes else 1 for axis in range(x.ndim)]
    return d.node(x, scales=np.float32(scales), mode=d.option("nearest", "linear"))


@draws("Resize", cases=60)
def resize(d):
    x, resized = image(d)
    listed = d.maybe(d.sample(resized, 2), 0.4) if d.opset >= 18 else None
    axes = listed or range(x.ndim)
    transformations = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    transformations += {11: ["tf_half_pixel_for_nn"], 19: ["half_pixel_symmetric"]}.get(d.version, [])
    options = {
        "mode": d.option("nearest", "linear", "linear", *(["cubic"] if d.opset >= 11 else [])),
        "coordinate_transformation_mode": d.option(*transformations),
        "nearest_mode": d.option("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "axes": listed and [axis - x.ndim if d.chance(0.05) else axis for axis in listed],
    }
    d.erratic = min(options["axes"] or [0]) < 0
    if options["mode"] == "cubic":
        options |= {"cubic_coeff_a": d.option(-0.5), "exclude_outside": d.flag()}
    if options["mode"] in ("linear", "cubic"):
        options["antialias"] = d.maybe(1, 0.3)
    if d.version == 11:
        options |= {"roi": np.float32([]), "scales": np.float32([])}
    if options["coordinate_transformation_mode"] == "tf_crop_and_resize":
        starts = [d.choice([0, 0.25, 0.4, -0.2]) if axis in resized else 0 for axis in axes]
        ends = [d.choice([1, 0.75, 0.6, 1.3]) if axis in resized else 1 for axis in axes]
        options |= {"roi": np.float32(starts + ends), "extrapolation_value": d.option(7.0)}
    if d.opset == 10 or d.chance(0.55):
        options["scales"] = np.float32([d.choice(SCALES) if axis in resized else 1 for axis in axes])
    else:
        options["sizes"] = [d.size(1, 12) if axis in resized and d.chance(0.8) else x.shape[axis] for axis in axes]
        options["keep_aspect_ratio_policy"] = d.option("stretch", "not_larger", "not_smaller") if listed else None
    return d.node(x, **options)


@draws("GridSample", cases=12)
def grid_sample(d):
    rank = 2 if d.opset < 20 else d.choice([2, 2, 3])
    x = d.tensor(d.shape(rank + 2, rank + 2), d.dtype(among=["float32", "float64"]))
    grid = d.tensor([x.shape[0], *d.shape(rank, rank, most=3), rank], x.dtype) / x.dtype.type(2)
    d.erratic = x.size == 0
    modes = ["bilinear", "bicubic"] if d.opset < 20 else ["linear", "cubic"]
    options = {"padding_mode": d.option("zeros", "border", "reflection"), "align_corners": d.flag()}
    return d.node(x, grid, mode=d.option("nearest", *modes), **options)


@draws("AffineGrid", cases=4)
def affine_grid(d):
    rank, batch = d.randint(2, 3), d.size(1, 2)
    size = [batch, 1, *d.shape(rank, rank, least=1)]
    align_corners = d.flag()
    d.erratic = bool(align_corners) and 1 in size[2:]
    return d.node(d.tensor([batch, rank, rank + 1]), size=size, align_corners=align_corners)


def boxes(d, shape, dtype="float32"):
    corners = d.uniform_tensor([*shape, 2, 2], -1, 7, dtype)
    corners = np.round(corners) if d.style == "ties" else corners
    return (np.sort(corners, -2) if d.chance(0.8) else corners).reshape(*shape, 4)


@draws("RoiAlign", cases=10)
def roi_align(d):
    x, count = d.tensor(d.shape(4, 4, 1, 5)), d.size(0, 3)
    options = {name: d.option(1, 2, 3) for name in ("output_height", "output_width", "sampling_ratio")}
    options |= {"coordinate_transformation_mode": d.option("half_pixel", "output_half_pixel")}
    images = d.rng.integers(0, x.shape[0], count)
    return d.node(
        x, boxes(d, [count], x.dtype), images, mode=d.option("avg", "max"), spatial_scale=d.option(0.5), **options
    )


@draws("MaxRoiPool", cases=6)
def max_roi_pool(d):
    x, count = d.tensor(d.shape(4, 4, 1, 6)), d.size(0, 3)
    rois = np.hstack([d.rng.integers(0, x.shape[0], [count, 1]), boxes(d, [count])]).astype(x.dtype)
    return d.node(x, rois, pooled_shape=d.shape(2, 2, 1, 3), spatial_scale=d.option(0.5))


@draws("NonMaxSuppression", cases=8)
def non_max_suppression(d):
    batch, classes, count = d.size(0, 2), d.size(0, 2), d.size(0, 8)
    return d.node(
        boxes(d, [batch, count]),
        d.tensor([batch, classes, count]),
        max_output_boxes_per_class=ints(d.option([0], [2], [9], [9], 9)),
        iou_threshold=d.maybe(np.float32([d.choice([0, 0.25, 0.5, 1])])),
        score_threshold=d.maybe(np.float32([d.choice([0, 0.5])])),
        center_point_box=d.flag(),
    )
