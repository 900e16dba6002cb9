"""A model with its feed. Large weights stay in a file, so copies are cheap and the reference maps what it reads."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import onnx

from onnx_opt._models import copy_model

from .storage import with_external_data
from .values import Values

LARGE_WEIGHT = 2**20  # elements


class Case(NamedTuple):
    model: onnx.ModelProto
    feed: Values
    # Where the model's external data is.
    folder: str = ""

    def with_weights(self) -> onnx.ModelProto:
        """A copy of the model that holds all its weights."""
        model = copy_model(self.model)
        onnx.load_external_data_for_model(model, self.folder)
        return model

    @contextmanager
    def readable(self) -> Iterator[onnx.ModelProto | str]:
        """The model for the library, which finds a data file only beside the model's own."""
        if not any(weight.external_data for weight in self.model.graph.initializer):
            yield self.model
            return
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".onnx") as file:
            onnx.save(self.model, file.name)
            yield file.name


@contextmanager
def open_case(model: onnx.ModelProto, feed: Values) -> Iterator[Case]:
    with tempfile.TemporaryDirectory(prefix="onnx-opt-") as folder:
        # Taking the parameter's name lets the full model be freed.
        model = with_external_data(model, Path(folder, "weights"), LARGE_WEIGHT)
        yield Case(model, feed, folder)
