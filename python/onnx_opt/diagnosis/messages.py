"""The sentences of a diagnosis."""

from collections.abc import Iterable

import onnx_ir as ir

from . import serde
from .cases import Case
from .graph import label
from .localization import Finding
from .result import Cause
from .trials import Kind
from .values import describe

_LONGEST_MESSAGE = 600
_MOST_NAMES = 8
_NOTABLE_ERROR = 0.005

_FAULTS: dict[Cause, str] = {
    "tf32": "computes {node} in TF32, with factors of only 10 fraction bits",
    "float16": "computes {node} in float16, though the model asks for float32",
    "overwrites-input": "lets {node} overwrite its input '{operand}'",
    "wrong-result": "gives a wrong result for {node}",
    "error": "fails on {node}",
}
_ADVICE: dict[Cause, str] = {
    "tf32": "Turn TF32 off and diagnose again, since this rounding may hide other faults.",
    "float16": "Make the runtime compute in float32 and diagnose again, since this rounding may hide other faults.",
}


def paragraph(sentences: Iterable[str]) -> str:
    """Escapes what names and messages may hold that a terminal would obey, or could not print."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in " ".join(sentences))


def _listed(items: Iterable[str]) -> str:
    names = list(items)
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _node(node: ir.Node) -> str:
    equation = node.attributes.get_string("equation")
    kind = f"{node.op_type} {equation}" if equation else node.op_type
    return f"node '{label(node)}' ({kind})" if serde.name_of(node) else f"the unnamed {kind} that gives '{label(node)}'"


def fault(runtime: str, finding: Finding, cause: Cause, reproducer: Case) -> list[str]:
    symptom, blame = finding.symptom, finding.blame
    node = "the model as a whole" if blame.node is None else _node(blame.node)
    node += "".join(f" inside {_node(outer)}" for outer in reversed(finding.within))
    nodes = [f"{kept.op_type} '{label(kept)}'" for kept in symptom.cut.nodes]
    opset = next((o.version for o in reproducer.model.opset_import if o.domain in ("", "ai.onnx")), None)
    inputs = _listed(f"'{name}' {describe(value)}" for name, value in reproducer.feed.items())
    detail = " ".join(symptom.detail.split()).rstrip(".")
    if len(detail) > _LONGEST_MESSAGE:
        detail = f"{detail[: _LONGEST_MESSAGE // 2]} ... {detail[-_LONGEST_MESSAGE // 2 :]}"
    return [
        f"{runtime} {_FAULTS[cause].format(node=node, operand=blame.overwrites)} (cause: {cause}).",
        f"The reproducer holds {_listed(nodes) or 'no node'}{f' at opset {opset}' if opset else ''},",
        f"and is fed {inputs or 'nothing'}.",
        f"Running it gives {detail}." if symptom.kind is Kind.RAISES else f"When it runs, {detail}.",
        *([_ADVICE[cause]] if cause in _ADVICE else []),
    ]


def sound(runtime: str, amplifier: ir.Node | None, output_error: float) -> list[str]:
    if amplifier is not None:
        return [
            f"{runtime} computes each node rightly.",
            "Its outputs still differ from the reference's, as the model amplifies rounding or meets a near tie:",
            f"the values part at {_node(amplifier)}.",
        ]
    if output_error > _NOTABLE_ERROR:
        share = f"{output_error:.1%} of their scale" if output_error < 1 else "their whole scale"
        return [f"{runtime} shows no fault. Its outputs are off by up to {share}, as rounding does that to this model."]
    return [f"{runtime} agrees with the reference on this feed."]


def unchecked(names: tuple[str, ...]) -> list[str]:
    quoted = _listed(f"'{name}'" for name in names)
    return (
        [f"The results of {quoted} were taken on trust: they are random, or unknown to the reference."] if names else []
    )
