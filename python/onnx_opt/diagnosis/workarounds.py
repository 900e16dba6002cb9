"""Tries the changes to a model that may get around a fault."""

from contextlib import suppress

import onnx_ir as ir

import onnx_opt

from . import serde
from .cases import Case, open_case
from .cuts import Cut
from .graph import is_standard, results
from .localization import Finding
from .trials import Trials
from .under_test import Declined, RuntimeUnderTest
from .value_types import has_dynamic_size


def _is_right_decomposed(case: Case, runtime: RuntimeUnderTest) -> bool:
    with (
        case.readable() as source,
        open_case(onnx_opt.optimize(source, passes=["decompose-einsum"], verify="off").model, case.feed) as decomposed,
    ):
        trials = Trials(decomposed, runtime)
        return trials.symptom(trials.whole) is None


def try_decomposition(finding: Finding, whole: Case) -> tuple[bool | None, list[str]]:
    """Whether the decomposed model runs rightly, and notes on it. None where the fault involves no Einsum."""
    trials = finding.trials
    if not any(is_standard(node, "Einsum") for node in trials.graph.nested(finding.symptom.cut.nodes)):
        return None, []
    try:
        if not _is_right_decomposed(trials.case(finding.symptom.cut), trials.runtime):
            return False, ["Decomposing the Einsum does not cure it."]
        if not _is_right_decomposed(whole, trials.runtime):
            return False, [
                "With its Einsum decomposed the reproducer runs rightly, but the whole model still does not."
            ]
    except ValueError as error:
        return None, [f"The decomposed model could not be tried: {error}."]
    return True, ["Decomposing the Einsum cures it: use `onnx-opt MODEL -o OUT --passes decompose-einsum`."]


def try_static_sizes(finding: Finding) -> list[str]:
    trials, cut = finding.trials, finding.symptom.cut
    case = trials.case(cut)
    model = serde.from_proto(case.model)
    fed = [value for value in model.graph.inputs if value.name in case.feed and isinstance(value.type, ir.TensorType)]
    if not any(map(has_dynamic_size, fed)):
        return []
    for value in fed:
        value.shape = ir.Shape(case.feed[str(value.name)].shape)
    pinned = case._replace(model=serde.to_proto(model))
    with suppress(Declined):
        if trials.judge(cut, pinned, trials.runtime.run(pinned)) is None:
            return ["The reproducer runs rightly once its sizes are static, which `onnx-opt --shape` makes them."]
    return []


def try_exposing(finding: Finding) -> list[str]:
    trials, cut = finding.trials, finding.symptom.cut
    inner = set(results(cut.nodes)).difference(trials.cutter.outputs(cut))
    if inner and trials.symptom(Cut.of(cut.nodes, inner)) is None:
        return ["It vanishes once the values between the nodes are outputs, as faults in fusions do."]
    return []
