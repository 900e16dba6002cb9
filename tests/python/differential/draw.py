"""What a drawer draws with: sizes, types and values, and the graph that it builds of them."""

import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

OLDEST_OPSET = 7
FLOATS = ["float32", "float64", "float16"]
INTEGERS = ["int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8"]
ONNX_NAMES = {"float32": "float", "float64": "double"}
INT64_MAX, INT32_MAX = 2**63 - 1, 2**31 - 1

SCHEMAS = defaultdict(dict)
for _schema in onnx.defs.get_all_schemas_with_history():
    if _schema.domain == "":
        SCHEMAS[_schema.name][_schema.since_version] = _schema


@dataclass(frozen=True)
class Drawer:
    draw: Callable
    cases: int
    opsets: list[int]
    removed_in: int
    folds: bool
    random: bool


DRAWERS = {}


def draws(ops, cases=2, opsets=None, folds=True, random=False):
    """Registers a drawer for these operators. `folds` is false where constants never take the graph's place."""

    def register(function):
        for op in ops.split():
            versions = {max(version, OLDEST_OPSET) for version, schema in SCHEMAS[op].items() if not schema.deprecated}
            removed_in = onnx.defs.onnx_opset_version() + 1 if versions else 10
            DRAWERS[op] = Drawer(function, cases, opsets or sorted(versions), removed_in, folds and not random, random)
        return function

    return register


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def ints(values):
    return None if values is None else np.array(values, np.int64)


class Draw(random.Random):
    """One case. The seed picks the operator's versions in turn."""

    def __init__(self, op, seed):
        super().__init__(f"{op} {seed}")
        self.op, self.number, self.drawer = op, seed, DRAWERS[op]
        versions = self.drawer.opsets
        self.version = versions[seed % len(versions)]
        # Runtimes also treat one version differently from opset to opset.
        following = [version for version in [*versions, *SCHEMAS[op], self.drawer.removed_in] if version > self.version]
        self.opset = self.randrange(self.version, min(following)) if self.chance(0.4) else self.version
        self.rng = np.random.default_rng(self.getrandbits(64))
        self.style = self.choice(["plain", "plain", "plain", "ties", "special"])
        self.nodes, self.inputs = [], {}
        # The inputs that hold sizes, axes and the like, which models mostly give as constants.
        self.arguments = set()
        # For a graph that is never folded: the specification and ONNX Runtime part ways, so kernels are not compared.
        self.disputed = False
        # A version of ONNX Runtime reads stray memory or gives no steady result. It is not run, and nothing may fold.
        self.erratic = False
        # ONNX Runtime's versions give different shapes, so no one form serves both once a dynamic size is pinned.
        self.static_only = False
        # How far integers may differ, where they come from rounding.
        self.slack = 0
        outputs = self.drawer.draw(self)
        self.outputs = [outputs] if isinstance(outputs, str) else outputs

    def schema(self, op=None):
        versions = SCHEMAS[op or self.op]
        return versions.get(max((version for version in versions if version <= self.opset), default=0))

    def chance(self, share):
        return self.random() < share

    def maybe(self, value, share=0.6):
        return value if self.chance(share) else None

    def option(self, *values):
        """One of these, or None to leave the attribute out."""
        return self.choice([None, *values])

    def flag(self):
        return self.option(0, 1, 1)

    def size(self, least=0, most=5):
        return 0 if least == 0 and self.chance(0.05) else self.randint(max(least, 1), most)

    def shape(self, least_rank=0, most_rank=4, least=0, most=4):
        return [self.size(least, most) for _ in range(self.randint(least_rank, most_rank))]

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        return [1 if self.chance(0.3) else size for size in shape[self.choice([0, self.randint(0, len(shape))]) :]]

    def signed(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.chance(0.4) else axis

    def axis(self, rank):
        return self.signed(self.randrange(rank), rank)

    def axes(self, rank, least=0):
        return [self.signed(axis, rank) for axis in self.sample(range(rank), self.randint(least, rank))]

    def dtype(self, parameter=None, among=(*FLOATS, *INTEGERS, "bool")):
        """One that the schema allows for this type parameter; by default, for the first input."""
        if (schema := self.schema()) is None:
            return np.dtype("float32")
        parameter = parameter or schema.inputs[0].type_str
        allowed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}.get(parameter, [parameter])
        names = [name for name in among if f"tensor({ONNX_NAMES.get(name, name)})" in allowed]
        return np.dtype(names[0] if self.chance(0.4) else self.choice(names))

    def tensor(self, shape, dtype=None, extremes=(100, -100)):
        """Depending on the case's style: ordinary numbers, few and round ones, or some at the type's limits."""
        dtype = self.dtype() if dtype is None else np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind == "f":
            values = self.rng.integers(-5, 6, shape) / 2 if self.style == "ties" else self.rng.normal(0, 1.5, shape)
            specials = [np.nan, np.inf, -np.inf, 0.0, -0.0, *extremes]
        else:
            limits = np.iinfo(dtype)
            values = self.rng.integers(max(limits.min, -9), 10, shape)
            specials = [limits.min, limits.max, limits.max // 2, limits.max // 1000, 0]
        values = np.array(values, dtype)
        if self.style == "special":
            with np.errstate(over="ignore"):
                chosen = np.array(self.sample(specials, 2), dtype)
            values = np.where(self.rng.random(shape) < 0.3, self.rng.choice(chosen, shape), values)
        return values

    def uniform_tensor(self, shape, low, high, dtype="float32"):
        return np.array(self.rng.uniform(low, high, shape), dtype)

    def indices(self, shape, size, dtype="int64"):
        return np.array(self.rng.integers(-size if self.opset >= 11 else 0, max(size, 1), shape), dtype)

    def value(self, array, is_argument=False):
        if array is None or isinstance(array, str):
            return array or ""
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.asarray(array)
        if is_argument:
            self.arguments.add(name)
        return name

    def node(self, *inputs, outputs=1, op=None, **named):
        """Adds the operator, or another. A keyword is an attribute or an input, as the opset has it, or is dropped."""
        schema, names = self.schema(op), [self.value(x) for x in inputs]
        named = {key: value for key, value in named.items() if value is not None}
        for place, formal in enumerate(schema.inputs if schema else []):
            if formal.name in named:
                given = named.pop(formal.name)
                names += [""] * (place + 1 - len(names))
                names[place] = self.value(given if isinstance(given, np.ndarray | np.generic) else ints(given), True)
        while names and not names[-1]:
            names.pop()
        node = helper.make_node(op or self.op, names, [f"y{len(self.nodes)}_{i}" for i in range(outputs)])
        for key, value in named.items():
            if schema is None or key in schema.attributes:
                plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
                kind = onnx.AttributeProto.INTS if isinstance(plain, list) and not plain else None
                node.attribute.append(helper.make_attribute(key, plain, attr_type=kind))
        self.nodes.append(node)
        return node.output[0] if outputs == 1 else list(node.output)
