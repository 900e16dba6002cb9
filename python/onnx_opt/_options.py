"""Shows the library's options, which are declared in onnxopt/options.h, to `help` and to completion."""

import inspect
from collections.abc import Callable, Mapping
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


def takes_options(options: Mapping[str, tuple[object, str]]) -> Callable[[Function], Function]:
    """Spells out the `**options` of a function in its signature and its docstring."""

    def document(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        lines = [inspect.getdoc(function) or "", "", "Options:"]
        for name, (default, summary) in options.items():
            lines.append(f"    {name}: {summary}")
            if name not in signature.parameters:
                parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
        function.__dict__["__signature__"] = signature.replace(parameters=parameters)
        function.__doc__ = "\n".join(lines)
        return function

    return document
