"""Tracebacks as a notebook shows them: the cells' own lines, and none of the runtime's."""

import linecache
import os
import traceback
from collections.abc import Mapping
from pathlib import Path

_RUNTIME = f"{Path(__file__).parent.parent}{os.sep}"
_MOST_FRAMES = 8


def format_error(error: BaseException, cells: Mapping[str, int]) -> str:
    """`cells` gives the number of each cell by its file name. No folder is named, as folders differ between runs."""
    if isinstance(error, SyntaxError) and error.filename in cells:
        place = _place(str(error.filename), error.lineno or 1, "<module>", cells)
        return f"{place}\n{type(error).__name__}: {error.msg}"
    frames = [
        (frame.f_code.co_filename, line or 1, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_RUNTIME) and frame.f_globals.get("__name__") != "contextlib"
    ]
    half, cut = _MOST_FRAMES // 2, len(frames) - _MOST_FRAMES
    if cut > 0:
        del frames[half:-half]
    places = [_place(*frame, cells) for frame in frames]
    if cut > 0:
        places.insert(half, f"... {cut} more frames ...")
    inner = error.exceptions[:3] if isinstance(error, BaseExceptionGroup) else filter(None, [error.__cause__])
    causes = [f"Caused by {_summary(cause)}" for cause in inner]
    return "\n".join([*places, _summary(error), *causes])


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _place(filename: str, line: int, function: str, cells: Mapping[str, int]) -> str:
    inside = "" if function == "<module>" else f", in {function}"
    if filename not in cells:
        return f"File {Path(filename).name}{inside}\n    {linecache.getline(filename, line).strip()}"
    near = {number: linecache.getline(filename, number).rstrip() for number in range(max(1, line - 1), line + 1)}
    lines = [f"{'---->' if number == line else '':5} {number} {text}" for number, text in near.items() if text]
    return "\n".join([f"Cell In[{cells[filename]}], line {line}{inside}", *lines])
