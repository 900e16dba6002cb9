"""Runs models side by side. The timing holds on a busy machine: the sides take turns, and each keeps its best."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]
Outputs = Sequence[NDArray[Any]]
Runner = Callable[[], Outputs]


def open_session(model: Path, threads: int = 1, optimize: bool = True) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    # An idle session's threads would otherwise spin, and slow the one whose turn it is.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def on_onnxruntime(model: Path, feed: Feed, threads: int = 1) -> Runner:
    return partial(open_session(model, threads).run, None, feed)


def on_openvino(model: Path, feed: Feed) -> Runner:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True).to_tuple()


# Each with the clock that sees all of its work.
RUNTIMES: dict[str, tuple[Callable[[Path, Feed], Runner], Callable[[], float]]] = {
    "ort": (on_onnxruntime, time.thread_time),
    "ort-all-threads": (
        lambda model, feed: on_onnxruntime(model, feed, len(os.sched_getaffinity(0))),
        time.perf_counter,
    ),
    "openvino": (on_openvino, time.perf_counter),
}


def relative_error(got: Outputs, want: Outputs) -> float:
    """The largest error in any output, over that output's largest element."""
    if [(x.dtype, x.shape) for x in got] != [(x.dtype, x.shape) for x in want]:
        return float("inf")
    pairs = [(a.astype(np.float64), b.astype(np.float64)) for a, b in zip(got, want, strict=True)]
    return float(np.max([np.abs(a - b).max(initial=0) / np.abs(b).max(initial=1e-30) for a, b in pairs]))


def best_times(runners: Sequence[Runner], rounds: int, clock: Callable[[], float] = time.thread_time) -> list[float]:
    """Seconds of each runner's fastest warm run. The default clock suits runners that use only the calling thread."""
    best = [float("inf")] * len(runners)
    for _ in range(rounds):
        for i, run in enumerate(runners):
            run()
            start = clock()
            run()
            # A busy virtual machine's CPU clock can stand still.
            if (seconds := clock() - start) > 0:
                best[i] = min(best[i], seconds)
    return best
