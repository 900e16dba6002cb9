"""`python -m onnx_opt`, whose one command is `diagnose`."""

import sys
from collections.abc import Sequence

_SOUND, _FAULT, _BAD_INPUT = 0, 1, 2


def main(argv: Sequence[str] | None = None) -> int:
    try:
        from .diagnosis.command import finds_fault

        return _FAULT if finds_fault(argv) else _SOUND
    # Python's own status for an exception is 1, which here would blame the runtime.
    except (ValueError, OSError, MemoryError, ImportError) as error:
        print(f"onnx_opt: {str(error) or 'out of memory'}", file=sys.stderr)
        return _BAD_INPUT


if __name__ == "__main__":
    sys.exit(main())
