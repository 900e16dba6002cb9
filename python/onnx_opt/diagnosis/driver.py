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
from onnx_opt._models import AnyModel, AnyPath, open_model

from . import remedies, wording
from .cuts import Case
from .declarations import element_type
from .feeds import read_feed
from .finding import Finding, first_fault
from .precision import find_cause
from .private_files import permissions_of
from .result import Cause, Diagnosis
from .search import MOST_NEEDED_STEPS
from .steps import label
from .storage import load_model
from .suspect import Declined, Runner, Suspect, description_of, simplest_model
from .trials import Kind, Trials
from .values import copy_of
from .weights import lightened, restored


def diagnose(model: AnyModel, run: Runner, feed: Mapping[str, Any] | AnyPath | None = None) -> Diagnosis:
    """Compares another runtime with the reference, and finds the first node that it gets wrong.

    Args:
        model: A ModelProto, bytes or a path. It is never changed.
        run: The runtime under suspicion. `run(model, feed)` gets a ModelProto, which is often a part of `model`, and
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
    sources = permissions_of(_files_of(model, feed))
    with lightened(load_model(model)) as light:
        try:
            return replace(_diagnose(Case(light, read_feed(feed, light)), run), _sources=sources)
        except UnicodeDecodeError as error:
            # protobuf reads such a name as bytes, but cannot write it into a cut.
            raise ValueError(f"the model's name {error.object!r} is not UTF-8; rename it to diagnose") from error


def _files_of(model: AnyModel, feed: Mapping[str, Any] | AnyPath) -> list[Path]:
    files = open_model(model).source_files() if isinstance(model, str | os.PathLike) else []
    return files if isinstance(feed, Mapping) else [*files, Path(feed)]


def _diagnose(whole: Case, run: Runner) -> Diagnosis:
    suspect = Suspect(run)
    trials = Trials(whole, suspect)
    finding = first_fault(trials)
    runtime = description_of(run)
    unchecked = tuple(label(trials.steps.nodes[step]) for step in sorted(trials.unchecked))
    if finding is None:
        amplifier = None if trials.amplifier is None else trials.steps.nodes[trials.amplifier]
        text = wording.sound(runtime, amplifier, trials.output_error) + wording.unchecked(unchecked)
        if trials.refuses_to_open:
            text.append("Only the outputs were compared, as it does not run the model with all values exposed.")
        return Diagnosis(ok=True, unchecked=unchecked, runs=suspect.calls, text=wording.paragraph(text))

    reproducer = _completed(finding)
    cause, notes = _cause(finding)
    cures, decomposition_notes = remedies.try_decomposition(finding, whole)
    notes += remedies.try_exposing(finding) + remedies.try_static_sizes(finding) + decomposition_notes
    if trials.symptom(trials.whole) is None:
        notes.append("On this feed the model's own outputs do not show the fault.")
    if not _fails_again(finding, reproducer):
        notes.append("The fault comes and goes: the reproducer ran rightly when it was tried again.")
    if len(finding.symptom.cut.steps) > MOST_NEEDED_STEPS:
        notes.append(f"The fault needs over {MOST_NEEDED_STEPS} nodes, so the reproducer may not be the smallest.")
    if cause == "error" and finding.blame.step == 0 and not finding.within and _fails_on_anything(suspect):
        notes.append("The runtime also fails on a model of one Add, so check how it is set up.")
    node = None if finding.blame.step is None else finding.trials.steps.nodes[finding.blame.step]
    return Diagnosis(
        ok=False,
        node=None if node is None else label(node),
        op_type=None if node is None else node.op_type,
        cause=cause,
        reproducer=restored(reproducer.model),
        feed={name: copy_of(value) for name, value in reproducer.feed.items()},
        decomposition_cures=cures,
        unchecked=unchecked,
        runs=suspect.calls,
        text=wording.paragraph(wording.fault(runtime, finding, cause, reproducer) + notes),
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
            value = trials.cutter.values.get(output.name, like)
            element = tensor.elem_type or element_type(value)
            output.type.CopyFrom(helper.make_tensor_type_proto(element, [None] * value.ndim))
    return case


def _fails_again(finding: Finding, reproducer: Case) -> bool:
    trials = finding.trials
    return trials.judge(finding.symptom.cut, reproducer, trials.suspect.run(reproducer)) is not None


def _fails_on_anything(suspect: Suspect) -> bool:
    try:
        return suspect.run(Case(simplest_model(), {"x": np.ones(2, np.float32)})).error is not None
    except Declined:
        return False
