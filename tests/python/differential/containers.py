"""Sequences, optionals, and the operators that hold a subgraph."""

import numpy as np
import onnx.parser

from differential.draw import code_of, draws, ints


def sequence(d):
    """A sequence's name, with its length, and the shape and type of its tensors."""
    length, shape, dtype = d.size(1, 3), d.shape(1, 3), d.choice(["float32", "int64"])
    return d.node(*(d.tensor(shape, dtype) for _ in range(length)), op="SequenceConstruct"), length, shape, dtype


def with_an_element(d, name):
    return [name, d.node(name, op="SequenceAt", position=d.randint(-1, 0))]


@draws("SequenceConstruct", folds=False)
def construct(d):
    return with_an_element(d, d.node(*(d.tensor(d.shape(1, 2), "float32") for _ in range(d.size(1, 3)))))


@draws("SequenceEmpty", folds=False)
def empty(d):
    x = d.tensor(d.shape(), d.choice(["float32", "int32"]))
    return with_an_element(d, d.node(d.node(dtype=code_of(x.dtype)), x, op="SequenceInsert"))


@draws("SequenceAt SequenceErase SequenceLength", folds=False, cases=3)
def read(d):
    name, length, _, _ = sequence(d)
    return d.node(name, position=d.maybe(d.randint(-length, length - 1), 1 if d.op == "SequenceAt" else 0.7))


@draws("SequenceInsert", folds=False, cases=4)
def insert(d):
    name, length, _, dtype = sequence(d)
    return with_an_element(d, d.node(name, d.tensor(d.shape(), dtype), position=d.maybe(d.randint(-length, length))))


@draws("ConcatFromSequence", folds=False, cases=4)
def concat(d):
    name, _, shape, _ = sequence(d)
    stacks = d.flag()
    return d.node(name, axis=d.axis(len(shape) + (stacks or 0)), new_axis=stacks)


@draws("SplitToSequence", folds=False, cases=10)
def split(d):
    shape, sizes, keeps = d.shape(1, 3), d.option(1, 2, [1, 1], [2, 0, 1]), d.flag()
    axis = d.axis(len(shape))
    shape[axis] = sum(sizes) if isinstance(sizes, list) else shape[axis]
    # ONNX ignores keepdims beside a split, and ONNX Runtime does not.
    d.disputed = keeps == 0 and isinstance(sizes, int)
    return with_an_element(d, d.node(d.tensor(shape), split=sizes, axis=axis, keepdims=keeps))


@draws("SequenceMap", folds=False)
def sequence_map(d):
    name = d.node(*(d.tensor(d.shape(1, 1), "float32") for _ in range(2)), op="SequenceConstruct")
    body = onnx.parser.parse_graph("b (float[?] e) => (float[?] twice) { twice = Concat<axis=0>(e, e) }")
    return with_an_element(d, d.node(name, body=body))


@draws("Optional OptionalGetElement OptionalHasElement", folds=False)
def optional(d):
    held = d.node(d.tensor(d.shape(), "float32"), op="Optional")
    return d.node(held, op="OptionalGetElement" if d.op == "Optional" else None)


@draws("If", folds=False, cases=4)
def branch(d):
    x = d.value(d.tensor(d.shape(1, 1), "float32"))
    same = onnx.parser.parse_graph(f"a () => (float[?] negated) {{ negated = Neg({x}) }}")
    longer = onnx.parser.parse_graph(f"b () => (float[?] twice) {{ twice = Concat<axis=0>({x}, {x}) }}")
    return d.node(cond=d.tensor(d.choice([[], [1]]), "bool"), then_branch=same, else_branch=longer)


@draws("Loop", folds=False, cases=10)
def loop(d):
    step = d.choice(["Neg(state)", "Concat<axis=0>(state, state)"])
    going = d.choice(["Identity", "Identity", "Not"])
    trips, first, size = d.randint(0, 3), d.option(True, True, False), d.size(1, 3)
    body = onnx.parser.parse_graph(f"""
        b (int64 i, bool go, float[?] state) => (bool on, float[?] next, float[2] row) <float[2] c = {{1, 2}}> {{
            on = {going}(go)  next = {step}  count = Cast<to=1>(i)  row = Mul(c, count) }}""")
    condition = None if first is None else np.bool_(first)
    return d.node(None, None, d.tensor([size], "float32"), outputs=2, M=ints(trips), cond=condition, body=body)


@draws("Scan", folds=False, cases=6)
def scan(d):
    body = onnx.parser.parse_graph(
        "b (float[2] s, float[2] e) => (float[2] t, float[2] r) { t = Add(s, e) r = Neg(t) }"
    )
    steps, options = d.size(1), {"body": body, "num_scan_inputs": 1, "outputs": 2}
    if d.opset < 9:
        inputs = (d.tensor(shape, "float32") for shape in ([3, 2], [3, steps, 2]))
        return d.node(d.maybe(d.rng.integers(1, steps + 1, 3)), *inputs, directions=d.option([1]), **options)
    axis = d.randint(0, 1)
    options |= {f"scan_{name}": d.option([1]) for name in ("input_directions", "output_directions", "output_axes")}
    inputs = (d.tensor(shape, "float32") for shape in ([2], [2, steps] if axis else [steps, 2]))
    return d.node(*inputs, scan_input_axes=[d.signed(axis, 2)], **options)
