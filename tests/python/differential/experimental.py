"""The operators that ONNX called experimental and has removed. ONNX Runtime runs them up to opset 9."""

from differential.draw import draws, ints

OPSETS = [7, 8, 9]


@draws("Affine ParametricSoftplus ScaledTanh", opsets=OPSETS, folds=False)
def scaled(d):
    share = 0.6 if d.op == "Affine" else 1
    return d.node(d.tensor(d.shape(), "float32"), alpha=d.maybe(d.uniform(-2, 2), share), beta=d.maybe(0.5, share))


@draws("Scale", opsets=OPSETS, folds=False)
def scale(d):
    return d.node(d.tensor(d.shape(), "float32"), scale=d.maybe(2.5))


@draws("ImageScaler", opsets=OPSETS, folds=False)
def image_scaler(d):
    x = d.tensor(d.shape(4, 4, least=1), "float32")
    return d.node(x, scale=d.maybe(0.5), bias=[d.uniform(-1, 1) for _ in range(x.shape[1])])


@draws("Crop", cases=6, opsets=OPSETS, folds=False)
def crop(d):
    x = d.tensor([d.size(), d.size(), d.size(4, 7), d.size(4, 7)], "float32")
    return d.node(x, border=[d.randint(0, 2) for _ in range(4)], scale=d.maybe([d.size(1, 2), d.size(1, 2)], 0.5))


@draws("DynamicSlice", cases=4, opsets=OPSETS, folds=False)
def dynamic_slice(d):
    x = d.tensor(d.shape(1), d.choice(["float32", "int64"]))
    axes = d.axes(x.ndim, 1)
    starts, ends = (d.value(ints([d.randint(-5, 5) for _ in axes]), True) for _ in range(2))
    return d.node(x, starts, ends, d.maybe(ints(axes)))
