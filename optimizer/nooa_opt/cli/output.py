"""What commands print on stdout."""

import dataclasses
import json
import sys
from contextlib import AbstractContextManager, redirect_stdout
from typing import Any


def show(*views: Any) -> None:
    from nooa_opt.report import terminal

    console = terminal.console()
    with console.capture() as captured:
        for view in views:
            console.print(terminal.text(view) if isinstance(view, str) else view, soft_wrap=isinstance(view, str))
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")  # tables pad their last column


def show_json(value: Any) -> None:
    print(json.dumps(value, default=_jsonable))


def show_exactly(content: str) -> None:
    """Byte for byte into a pipe or a file, and as harmless text on a terminal."""
    from nooa_opt.report.words import printable

    sys.stdout.buffer.write((printable(content) if sys.stdout.isatty() else content).encode())
    sys.stdout.buffer.flush()


def stdout_kept_clear() -> AbstractContextManager[object]:
    """Users' scorers run in this process and may print, which must not get into a command's result."""
    return redirect_stdout(sys.stderr)


def complain(message: str) -> None:
    from nooa_opt.report.words import printable

    print(printable(message), file=sys.stderr)


def _jsonable(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return vars(value)
    return sorted(value) if isinstance(value, frozenset) else str(value)
