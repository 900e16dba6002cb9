"""`diagnose` itself."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

import onnx_opt
from onnx_opt import _core
from onnx_opt._models import AnyModel, AnyPath, open_model
from onnx_opt._values import from_plain

from . import messages, serde, workarounds
from .cases import Case, open_case
from .graph import label, position
from .localization import Finding, first_fault
from .precision import find_cause
from .reduction import MOST_NEEDED_NODES
from .result import Cause, Diagnosis
from .storage import load_model
from .trials import Kind, Trials
from .under_test import Declined, Runner, RuntimeUnderTest, description_of, simplest_model
from .values import Values, copy_of, element_type


def diagnose(model: AnyModel, run: Runner, feed: Mapping[str, Any] | AnyPath | None = None) -> Diagnosis:
    """Compares another runtime with the reference, and finds the first node that it gets wrong.

    Args:
        model: A ModelProto, bytes or a path. It is never changed.
        run: The runtime under test. `run(model, feed)` gets a ModelProto, which is often a part of `model`, and
            returns its outputs by name or as a list in the model's order. What it raises counts as a fault.
        feed: The inputs by name, which are never changed, or an .npz or a folder of input_N.pb. By default seeded.

    Raises:
        ValueError: The model or the feed is bad, or `run` raised `RuntimeUnavailable`.
    """
    if not callable(run):
        raise ValueError(f"run must be a function of a model and a feed, not a {type(run).__name__}")
    # The library reads both first, as its messages name what is wrong with them.
    if feed is None:
        feed = onnx_opt.make_feed(model)
    with suppress(onnx_opt.UnsupportedError):
        onnx_opt.run(model, feed)
    values, sources = _read(model, feed)
    with serde.plain_errors(), open_case(load_model(model), values) as whole:
        return replace(_diagnose(whole, run), _sources=sources)


def _read(model: AnyModel, feed: Mapping[str, Any] | AnyPath) -> tuple[Values, tuple[Path, ...]]:
    """A copy of the feed in the types that the model declares, and the files that both come from."""
    opened = open_model(model)
    files = opened.source_files() if isinstance(model, str | os.PathLike) else []
    files += [] if isinstance(feed, Mapping) else [Path(feed)]
    values = from_plain(_core.read_feed(opened, feed), opened.input_names())
    return values, tuple(file.absolute() for file in files)


def _diagnose(whole: Case, run: Runner) -> Diagnosis:
    runtime = RuntimeUnderTest(run)
    trials = Trials(whole, runtime)
    finding = first_fault(trials)
    description = description_of(run)
    unchecked = tuple(map(label, trials.unchecked_in(trials.whole)))
    if finding is None:
        text = messages.sound(description, trials.amplifier, trials.output_error) + messages.unchecked(unchecked)
        if trials.refuses_exposing:
            text.append("Only the outputs were compared, as it does not run the model with all values exposed.")
        return Diagnosis(ok=True, unchecked=unchecked, runs=runtime.calls, text=messages.paragraph(text))

    reproducer = _completed(finding)
    cause, notes = _cause(finding)
    cures, decomposition_notes = workarounds.try_decomposition(finding, whole)
    notes += workarounds.try_exposing(finding) + workarounds.try_static_sizes(finding) + decomposition_notes
    if trials.symptom(trials.whole) is None:
        notes.append("On this feed the model's own outputs do not show the fault.")
    if not _fails_again(finding, reproducer):
        notes.append("The fault comes and goes: the reproducer ran rightly when it was tried again.")
    if len(finding.symptom.cut.nodes) > MOST_NEEDED_NODES:
        notes.append(f"The fault needs over {MOST_NEEDED_NODES} nodes, so the reproducer may not be the smallest.")
    node = finding.blame.node
    if cause == "error" and node and position(node) == 0 and not finding.within and _fails_on_anything(runtime):
        notes.append("The runtime also fails on a model of one Add, so check how it is set up.")
    return Diagnosis(
        ok=False,
        node=None if node is None else label(node),
        op_type=None if node is None else node.op_type,
        cause=cause,
        reproducer=reproducer.with_weights(),
        feed={name: copy_of(value) for name, value in reproducer.feed.items()},
        decomposition_cures=cures,
        unchecked=unchecked,
        runs=runtime.calls,
        text=messages.paragraph(messages.fault(description, finding, cause, reproducer) + notes),
    )


def _cause(finding: Finding) -> tuple[Cause, list[str]]:
    if finding.symptom.kind is Kind.RAISES:
        return "error", []
    if finding.blame.overwrites is not None:
        return "overwrites-input", []
    try:
        return find_cause(finding.trials, finding.symptom)
    except Declined:
        return "wrong-result", []


def _completed(finding: Finding) -> Case:
    """The reproducer. ONNX wants a type for each output, even for one that no runtime has ever computed."""
    trials, cut = finding.trials, finding.symptom.cut
    case = trials.case(cut)
    like = next((value for value in case.feed.values() if isinstance(value, np.ndarray)), np.zeros(1, np.float32))
    for output in case.model.graph.output:
        tensor = output.type.tensor_type
        if output.type.WhichOneof("value") in (None, "tensor_type") and not tensor.HasField("shape"):
            value = trials.cutter.recorded.get(output.name, like)
            element = tensor.elem_type or element_type(value)
            output.type.CopyFrom(helper.make_tensor_type_proto(element, [None] * value.ndim))
    return case


def _fails_again(finding: Finding, reproducer: Case) -> bool:
    trials = finding.trials
    return trials.judge(finding.symptom.cut, reproducer, trials.runtime.run(reproducer)) is not None


def _fails_on_anything(runtime: RuntimeUnderTest) -> bool:
    try:
        return runtime.run(Case(simplest_model(), {"x": np.ones(2, np.float32)})).error is not None
    except Declined:
        return False
