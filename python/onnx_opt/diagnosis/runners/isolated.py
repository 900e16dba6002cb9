"""Keeps a runtime in a child process, so that its crash or hang is an error like any other."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any

import numpy as np
import onnx

from ..storage import load_model, portable
from ..under_test import Runner, RuntimeUnavailable, by_name, description_of
from ..values import Values, identical, tensors_of

# multiprocessing's own ways to start a child either copy the parent's threads or run its main script again.
_CHILD = "import sys; from onnx_opt.diagnosis.runners.isolated import serve; serve(int(sys.argv[1]))"


class Isolated:
    """A runner that calls another in a child process, and starts a new child after an error. Use it in a `with`.

    Args:
        make_runner: Called in the child, so pickle must be able to name it: `partial(OpenVino, "GPU")`.
        timeout: The seconds after which a run counts as hanging.
    """

    def __init__(self, make_runner: Callable[[], Runner], timeout: float = 600) -> None:
        self._make_runner, self._timeout = make_runner, timeout
        self._child: subprocess.Popen[bytes] | None = None
        self.description = self._start()

    def __enter__(self) -> "Isolated":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._child is not None:
            self._pipe.close()
            self._child.kill()
            self._child.wait()
            self._child = None

    def _start(self) -> str:
        self._pipe, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-c", _CHILD, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # What a runtime prints is no result.
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        try:
            return str(self._ask(self._make_runner, max(self._timeout, 60))[0])
        except Exception as error:
            self.close()
            if isinstance(error, RuntimeUnavailable):
                raise
            raise RuntimeUnavailable(f"the runtime does not start: {error}") from error

    def _ask(self, request: object, timeout: float) -> tuple[Any, ...]:
        assert self._child is not None
        try:
            self._pipe.send(request)
            if not self._pipe.poll(timeout):
                self.close()
                raise TimeoutError(f"the runtime did not answer in {timeout:g} seconds")
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            status = self._child.wait()
            self.close()
            ending = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            raise ChildProcessError(f"the runtime's process {ending}") from None
        if isinstance(answer, Exception):
            # An error may leave a device unusable in that process, and later runs would then fail too.
            self.close()
            raise answer
        return tuple(answer)

    def __call__(self, model: onnx.ModelProto, feed: Values) -> object:
        if self._child is None:
            self._start()
        with portable(model) as source:
            outputs, fed = self._ask((source, feed), self._timeout)
        # What the runtime did to its copy of the feed is part of its behaviour.
        for name, value in feed.items():
            for ours, theirs in zip(tensors_of(value), tensors_of(fed[name]), strict=False):
                if not identical(ours, theirs) and ours.shape == theirs.shape:
                    np.copyto(ours, theirs)
        return outputs


def _picklable(error: Exception) -> Exception:
    return error if isinstance(error, RuntimeUnavailable) else RuntimeError(f"{type(error).__name__}: {error}")


def serve(descriptor: int) -> None:
    """The child's side: makes the runner, then answers requests until the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends this process.
    pipe = Connection(descriptor)
    try:
        runner = pipe.recv()()
    except Exception as error:
        pipe.send(_picklable(error))
        return
    pipe.send((description_of(runner),))
    while True:
        try:
            source, feed = pipe.recv()
        except EOFError:
            return
        try:
            model = load_model(source)
            names = [output.name for output in model.graph.output]
            pipe.send((by_name(runner(model, dict(feed)), names), feed))
        except Exception as error:
            pipe.send(_picklable(error))
