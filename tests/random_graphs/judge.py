"""Has the driver optimize random graphs, and judges each result with ONNX's checker and ONNX Runtime.

A model or a feed on which the original fails proves nothing.
"""

import argparse
import contextlib
import multiprocessing
import re
import shutil
import subprocess
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx.reference import ReferenceEvaluator

BATCH = 2000
TOLERANCE, HALF_TOLERANCE = 2e-4, 2e-2
NOISE_RUNS, NOISE_MULTIPLE = 12, 8
AGREES, PROVES_NOTHING, FAULT = OUTCOMES = ("agree", "prove nothing", "faults")


class Fault(Exception):
    def __init__(self, message, feed=None):
        super().__init__(message)
        self.feed = feed


def open_session(data, optimized):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    # The runtime shares a buffer between values whose sizes have the same names, and fails where those differ.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
    if not optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(data, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def size_choices(rng, axes, with_zero, has_einsum):
    """Gives a size to each axis, which is an input, a position and a name. "a_1" and "a_2" are meant to be equal."""
    stems = sorted({name.partition("_")[0] for *_, name in axes})
    if not stems:
        return [{}, {}]

    def by_stem(sizes):
        return {axis: sizes[axis[2].partition("_")[0]] for axis in axes}

    different = dict(zip(stems, rng.permutation([2, 3, 5]).tolist(), strict=False))
    choices = [different, dict.fromkeys(stems, 4), {stem: 1 if rng.random() < 0.7 else 3 for stem in stems}]
    if with_zero:
        choices += [different | dict.fromkeys(rng.choice(stems, count).tolist(), 0) for count in (1, 3)]
    choices = [by_stem(sizes) for sizes in choices]
    # Only an Einsum may take sizes of one name as equal.
    if not has_einsum or len({name for *_, name in axes}) == len(axes):
        choices += [by_stem(different) | {axes[rng.integers(len(axes))]: size} for size in (1, 1, 4)]
        choices.append({axis: int(rng.choice([1, 2, 2, 3])) for axis in axes})
    return choices


def make_feeds(model, rng, with_zero, has_einsum):
    """Every other feed also overrides the inputs that have a default."""
    defaults = {tensor.name for tensor in model.graph.initializer}
    inputs = [(value.name, value.type.tensor_type) for value in model.graph.input]
    axes = [(name, i, dim.dim_param) for name, kind in inputs for i, dim in enumerate(kind.shape.dim) if dim.dim_param]
    for turn, sizes in enumerate(size_choices(rng, axes, with_zero, has_einsum)):
        feed = {}
        for name, kind in inputs:
            if name not in defaults or turn % 2:
                dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
                shape = [sizes.get((name, i, dim.dim_param), dim.dim_value) for i, dim in enumerate(kind.shape.dim)]
                numbers = rng.standard_normal(shape)
                whole = numbers > 0 if dtype.kind == "b" else np.round(2 * numbers).astype(np.int64)
                feed[name] = np.asarray(numbers if dtype.kind == "f" else whole).astype(dtype)
        yield {name: x.shape for name, x in feed.items()}, feed


def distance(a, b):
    """Element by element. A NaN or an infinity is at 0 from its like, and infinitely far from all else."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def where_finite(actual, want):
    """`actual`, with the elements of `want` wherever either is not finite."""
    if want.dtype.kind != "f" or (actual.dtype, actual.shape) != (want.dtype, want.shape):
        return actual
    return np.where(np.isfinite(actual) & np.isfinite(want), actual, want)


def noise_of(session, feed, index, want, step, rng):
    """How far an output of the original moves when the inputs move by rounding errors."""
    noise = np.zeros(want.shape)
    for _ in range(NOISE_RUNS):
        moved = {
            name: np.asarray(x * rng.uniform(1 - step, 1 + step, x.shape), x.dtype) if x.dtype.kind == "f" else x
            for name, x in feed.items()
        }
        noise = np.maximum(noise, distance(session.run(None, moved)[index], want))
    return noise


def compare(original, feed, got, wanted, has_halves, rng):
    """Says how the outputs differ, if they do."""
    tolerance = HALF_TOLERANCE if has_halves else TOLERANCE
    for index, (actual, want) in enumerate(zip(got, wanted, strict=True)):
        if (actual.dtype, actual.shape) != (want.dtype, want.shape):
            return f"output {index} is {actual.dtype}{list(actual.shape)}, not {want.dtype}{list(want.shape)}"
        if actual.tobytes() == want.tobytes():
            continue
        error = distance(actual, want)
        is_float = want.dtype.kind == "f"
        allowed = tolerance * float(np.abs(want[np.isfinite(want)]).max(initial=1)) if is_float else 0
        if (error > allowed).any():
            noise = noise_of(original, feed, index, want, 2e-3 if has_halves else 1e-6, rng)
            allowed = np.where(
                np.isinf(noise), np.inf, allowed + NOISE_MULTIPLE * noise[np.isfinite(noise)].max(initial=0)
            )
        if (error > allowed).any():
            return f"output {index} differs by {error.max():.3g}"
    return None


def reference_agrees(model, original, feed, got, has_halves, rng):
    """ONNX Runtime gets some originals wrong, such as a PRelu of infinity. ONNX's own evaluator settles that."""
    try:
        wanted = [np.asarray(x) for x in ReferenceEvaluator(model).run(None, feed)]
        return compare(original, feed, got, wanted, has_halves, rng) is None
    except Exception:
        return False


def mentions(data, op_type):
    """Whether a serialized model has this operator, at any depth."""
    return onnx.NodeProto(op_type=op_type).SerializeToString() in data


def mentions_halves(graph_or_function):
    return any(
        (attribute.name == "to" and attribute.i == onnx.TensorProto.FLOAT16)
        or (attribute.HasField("g") and mentions_halves(attribute.g))
        for node in graph_or_function.node
        for attribute in node.attribute
    )


def judge(seed, folder, in_result, optimized):
    """Raises a Fault, or returns the outcome. `in_result` tells the parent which model crashed ONNX Runtime."""
    in_result.value = False
    source, written = folder / f"{seed}.onnx", folder / f"{seed}.opt.onnx"
    if not source.exists():
        return PROVES_NOTHING
    before, after = source.read_bytes(), written.read_bytes() if written.exists() else b""
    model = onnx.load_from_string(before)
    opset = model.opset_import[0].version
    try:
        original = open_session(before, optimized=False)
        rewritten = open_session(before, optimized=True) if optimized else None
    except Exception:
        return PROVES_NOTHING
    rng = np.random.default_rng(seed)
    runs = []
    # The Attention fusion is the one rewrite that may give up size 0.
    for sizes, feed in make_feeds(model, rng, not mentions(after, "Attention"), mentions(before, "Einsum")):
        with contextlib.suppress(Exception):
            wanted = original.run(None, feed)
            # The runtime's optimizer gets some originals wrong.
            if not rewritten or not compare(original, feed, rewritten.run(None, feed), wanted, False, rng):
                runs.append((sizes, feed, wanted))
    if not runs:
        return PROVES_NOTHING
    if not after:
        raise Fault("it runs the original, of which there is no result")

    in_result.value = True
    try:
        onnx.checker.check_model(after, full_check=True)
    except Exception as error:
        with contextlib.suppress(onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            onnx.checker.check_model(before, full_check=True)
            raise Fault(f"the checker refuses the result: {error}") from error
    try:
        result = open_session(after, optimized)
    except Exception as error:
        # ONNX Runtime drops some kernels at later opsets, which shows where --opset asks for one.
        lacking = re.search(r"implementation for (\w+)\(", str(error))
        raised = onnx.load_from_string(after).opset_import[0].version > opset
        if raised and lacking and mentions(before, lacking[1]):
            return PROVES_NOTHING
        raise Fault(f"the result does not load: {error}") from error
    has_halves = any(x.dtype == np.float16 for x in runs[0][1].values())
    has_halves = has_halves or any(map(mentions_halves, [model.graph, *model.functions]))
    for sizes, feed, wanted in runs:
        try:
            got = result.run(None, feed)
        except Exception as error:
            if re.search(r"(Batch size|Q sequence length) must be greater than 0", str(error)):
                continue  # a Slice has left an Attention an empty batch
            raise Fault(f"at {sizes} the result fails: {error}", feed) from error
        if mentions(before, "Einsum") and (mentions(before, "Reciprocal") or mentions(before, "Div")):
            # A sum of zeros has either sign, and the order of a product decides whether 0 meets an infinity.
            got = [where_finite(x, want) for x, want in zip(got, wanted, strict=True)]
        difference = compare(original, feed, got, wanted, has_halves, rng)
        if difference and not reference_agrees(model, original, feed, got, has_halves, rng):
            raise Fault(f"at {sizes} {difference}", feed)
    return AGREES


def brief(fault):
    """On one line, without the places in ONNX Runtime's source."""
    return re.sub(r"/\S+:\d+ .*?\) ", "", " ".join(str(fault).split()))[:500]


class Court:
    """Judges in a child process, as ONNX Runtime crashes on a few graphs."""

    def __init__(self, keep, optimized):
        self.optimized = optimized
        self.context = multiprocessing.get_context("fork")
        self.keep = keep
        self.seed = self.context.RawValue("q")
        self.in_result = self.context.RawValue("b")
        self.counts = self.context.RawArray("q", len(OUTCOMES))

    def record(self, outcome):
        self.counts[OUTCOMES.index(outcome)] += 1
        self.seed.value += 1

    def convict(self, fault, folder):
        seed = self.seed.value
        print(f"seed {seed}: on ONNX Runtime: {brief(fault)}", flush=True)
        if self.keep:
            self.keep.mkdir(parents=True, exist_ok=True)
            for path in folder.glob(f"{seed}.*"):
                shutil.copy(path, self.keep)
            if fault.feed is not None:
                np.savez(self.keep / f"{seed}.npz", **fault.feed)
        self.record(FAULT)

    def work(self, folder, end):
        while self.seed.value < end:
            try:
                self.record(judge(self.seed.value, folder, self.in_result, self.optimized))
            except Fault as fault:
                self.convict(fault, folder)

    def hear(self, folder, first, end):
        self.seed.value = first
        while self.seed.value < end:
            child = self.context.Process(target=self.work, args=(folder, end))
            child.start()
            child.join()
            if child.exitcode > 0 or (child.exitcode < 0 and self.in_result.value):
                self.convict(Fault(f"the process ends with {child.exitcode}"), folder)
            elif child.exitcode < 0:
                self.record(PROVES_NOTHING)


def run_driver(driver, first, count, folder, totals):
    """Prints its faults, and adds its counts to the totals. Returns whether it found none."""
    command = [driver, "--seed", str(first), "--count", str(count), "--save", folder]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    for line in done.stdout.splitlines():
        if line.startswith("seed"):
            print(line, flush=True)
        else:
            totals.update({what: int(number) for number, what in re.findall(r"(\d+) ([^,]+)", line)})
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driver", default="random_graphs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a folder for the models and the feed of each fault")
    parser.add_argument("--optimized", action="store_true", help="with ONNX Runtime's own optimizations on")
    options = parser.parse_args()
    ort.set_default_logger_severity(4)
    warnings.simplefilter("ignore", RuntimeWarning)

    court, totals, sound = Court(options.keep, options.optimized), Counter(), True
    end = options.seed + options.count
    for first in range(options.seed, end, BATCH):
        count = min(BATCH, end - first)
        with tempfile.TemporaryDirectory() as folder:
            sound &= run_driver(options.driver, first, count, folder, totals)
            court.hear(Path(folder), first, first + count)
    print(*(f"{number:9} {what}" for what, number in totals.items()), sep="\n")
    counts = dict(zip(OUTCOMES, court.counts, strict=True))
    print("on ONNX Runtime:", ", ".join(f"{number} {outcome}" for outcome, number in counts.items()))
    # A generator whose graphs were mostly invalid would otherwise pass.
    return 0 if sound and counts[FAULT] == 0 and counts[AGREES] >= counts[PROVES_NOTHING] else 1


if __name__ == "__main__":
    raise SystemExit(main())
