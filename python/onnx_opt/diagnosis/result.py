"""What `diagnose` returns."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import onnx

from onnx_opt import _core

from .storage import save_model
from .values import Values

Cause = Literal["tf32", "float16", "overwrites-input", "wrong-result", "error"]


@dataclass(frozen=True)
class Diagnosis:
    """The verdict on a runtime. `str()` gives it as a paragraph for a bug report."""

    ok: bool
    """Whether the runtime computed the model rightly. If so, the next six fields are None."""
    node: str | None = None
    """The name of the first node at fault, or of its first output where it has none."""
    op_type: str | None = None
    cause: Cause | None = None
    reproducer: onnx.ModelProto | None = field(default=None, repr=False)
    """The smallest part of the model that was found to show the fault."""
    feed: Values | None = field(default=None, repr=False)
    """The reproducer's inputs."""
    decomposition_cures: bool | None = None
    """Whether the model runs rightly with its Einsums decomposed. None where the reproducer has no Einsum."""
    unchecked: tuple[str, ...] = ()
    """The nodes whose results were taken on trust: random ones, and those that the reference lacks."""
    runs: int = 0
    """How often the runtime was called."""
    text: str = field(default="", repr=False)
    _sources: tuple[Path, ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes the reproducer to `path` and its feed to `<path>.inputs.npz`, which it returns.

        Both are as private as the files that the model and the feed came from.
        """
        if self.reproducer is None or self.feed is None:
            raise ValueError("no fault was found, so there is no reproducer to save")
        feed_file = Path(f"{os.fspath(path)}.inputs.npz")
        with tempfile.TemporaryDirectory(prefix="onnx-opt-", dir=feed_file.parent) as folder:
            save_model(self.reproducer, Path(folder, Path(path).name))
            # The model comes after its data.
            _core.publish_reproducer(sorted(Path(folder).iterdir(), reverse=True), self.feed, feed_file, self._sources)
        return feed_file
