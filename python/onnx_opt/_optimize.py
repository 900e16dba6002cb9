"""The optimizer."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import onnx

from onnx_opt import _core
from onnx_opt._errors import VerificationError
from onnx_opt._models import AnyModel, AnyPath, open_model, to_proto
from onnx_opt._values import AnyValues, from_plain, to_plain_feeds

Shapes: TypeAlias = Mapping[str, Sequence[int | None]]


def _version_of(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


class Result:
    """What `optimize` gives. It prints as the command's summary.

    Attributes:
        report: The command's JSON report, as a dict.
    """

    def __init__(self, model: onnx.ModelProto | Path, report: dict[str, Any], summary: str) -> None:
        self._model = model
        self._written = _version_of(model) if isinstance(model, Path) else None
        self._summary = summary
        self.report = report

    @property
    def model(self) -> onnx.ModelProto:
        """The optimized model with its weights. Where `output` was given, it is read from there on first use.

        Raises:
            ValueError: That file has been changed or removed in between.
        """
        if isinstance(self._model, Path):
            if not self._model.exists() or _version_of(self._model) != self._written:
                raise ValueError(f"{self._model}: the file has changed or gone since `optimize` wrote the model to it")
            self._model = to_proto(open_model(self._model))
        return self._model

    def __str__(self) -> str:
        return self._summary


def optimize(
    model: AnyModel,
    output: AnyPath | None = None,
    *,
    passes: Iterable[str] | None = None,
    skip: Iterable[str] | None = None,
    verify: Literal["auto", "each", "off"] = "auto",
    feed: AnyValues | Sequence[AnyValues] | None = None,
    shape: Shapes | None = None,
    dim: Mapping[str, int] | None = None,
    trust_size_names: bool = False,
    hint: Mapping[str, int] | None = None,
    max_rank: int | None = None,
    opset: int | None = None,
    max_growth: int | None = None,
    outputs: Iterable[str] | None = None,
    freeze_defaults: bool = False,
    backend: str = "cpu",
    strict: bool = False,
    external_data: bool = False,
    report: AnyPath | None = None,
    stop_after: int | None = None,
    print_after_each: bool = False,
    print_declined: bool = False,
) -> Result:
    """Decomposes every Einsum, simplifies the rest, and verifies the result. The keywords are the command's flags.

    Args:
        model: A ModelProto, its bytes, or a path. From a path, the weights are mapped and may have any size.
        output: A file to write the result to, whole or not at all.
        passes: Run only these passes; `["decompose-einsum"]` leaves all other nodes as they are.
        skip: Run all passes but these.
        verify: "auto" checks the whole model, "each" also every rewrite.
        feed: Inputs to verify on, beside generated ones: arrays by name, the path that `--input` takes, or a list of
            those.
        shape: Sizes to pin, by input. None leaves an axis dynamic.
        dim: Sizes to pin, by their names.
        trust_size_names: Take input axes that share a size name as equal.
        hint: Typical values of named sizes that stay dynamic, to plan Einsums for.
        max_rank: Keep the tensors of an Einsum's lowering within this many axes.
        opset: Raise the model to this opset, which admits more fusions.
        max_growth: The bytes that constant folding may add.
        outputs: Keep only these outputs.
        freeze_defaults: Make the inputs that have a default into constants.
        backend: "cpu" or "cuda": where verification runs the result.
        strict: Fail if an Einsum is kept, verification is incomplete, or a node falls back to the host.
        external_data: Write the weights to `output` + ".data", also below 2 GiB.
        report: A file to write the report to, as JSON.
        stop_after: Stop after this many rewrites.
        print_after_each: Print the graph after each rewrite, to standard error.
        print_declined: Print why each rule held back, to standard error.

    Raises:
        ValueError: The model or an option is bad.
        BackendError: The backend cannot be used.
        VerificationError: The result differs from the original, or `strict` is not met.
    """
    source = open_model(model)
    passes, outputs = _names(passes), _names(outputs)
    if outputs == []:
        raise ValueError("outputs: one must stay")
    outcome = _core.optimize(
        source,
        output=output,
        passes=passes,
        # To the library, an empty list means all passes.
        skip=list(list_passes()) if passes == [] else _names(skip),
        verify=verify,
        feed=to_plain_feeds(feed),
        trust_size_names=bool(trust_size_names),
        shape=plain_shapes(shape),
        dim=dict(dim or {}),
        hint=dict(hint or {}),
        max_rank=max_rank,
        opset=opset,
        max_growth=max_growth,
        outputs=outputs,
        freeze_defaults=bool(freeze_defaults),
        backend=backend,
        strict=bool(strict),
        external_data=bool(external_data),
        report=report,
        stop_after=stop_after,
        print_after_each=sys.stderr.write if print_after_each else None,
        print_declined=sys.stderr.write if print_declined else None,
    )
    facts = json.loads(outcome["report"])
    if outcome["model"] is None:
        failing_feed = from_plain(outcome["failing_feed"], source.input_names())
        raise VerificationError(f"{facts['refusal']}\n{outcome['summary']}".rstrip(), facts, failing_feed)
    # Nothing stays mapped, so writing into any of the files cannot crash the process.
    result = Path(output).absolute() if output and os.path.isfile(output) else to_proto(outcome["model"])
    return Result(result, facts, outcome["summary"])


def list_passes() -> dict[str, str]:
    """Each pass's name with a line on what it does, in the order in which they run."""
    return _core.passes()


def plain_shapes(shapes: Shapes | None) -> dict[str, list[int]]:
    return {name or "": [-1 if size is None else size for size in sizes] for name, sizes in (shapes or {}).items()}


def _names(names: Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    return names.split(",") if isinstance(names, str) else list(names)
