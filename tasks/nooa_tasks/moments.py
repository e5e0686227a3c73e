"""Reads dates, times and durations as people write them, and never guesses between two readings."""

import datetime
import re
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter


def canonical(text: str, form: str) -> str:
    """The value as an agent's answer would spell it. A ValueError holds the end of a sentence about the text."""
    adapter, read, noun, example = FORMATS[form]
    try:
        return str(adapter.dump_python(adapter.validate_python(read(text)), mode="json"))
    except (ValueError, OverflowError):
        raise ValueError(f"is not a {noun} with only one reading: write it as {example}") from None


def _date(text: str) -> Any:
    from dateutil import parser

    if re.match(r"\d{4}-\d\d-\d\d", text):
        return text
    # A date is certain only if it reads the same whichever comes first, and whatever fills its gaps.
    first = parser.parse(text, default=datetime.datetime(2000, 1, 1))
    second = parser.parse(text, default=datetime.datetime(2004, 3, 3), dayfirst=not text[:4].isdigit())
    return first if first == second and re.search(r"\d{4}", text) else None


def _time(text: str) -> Any:
    from dateutil import parser

    return parser.parse(text).timetz() if re.match(r"\d\d?(:\d\d|\s*[ap]m$)", text, re.IGNORECASE) else None


def _duration(text: str) -> Any:
    return text if text.count(":") != 1 else None  # 1:30 may be hours or minutes


FORMATS: dict[str, tuple[TypeAdapter[Any], Callable[[str], Any], str, str]] = {
    "date": (TypeAdapter(datetime.date), _date, "date", "2024-01-31"),
    "date-time": (TypeAdapter(datetime.datetime), _date, "date", "2024-01-31"),
    "time": (TypeAdapter(datetime.time), _time, "time", "21:05"),
    "duration": (TypeAdapter(datetime.timedelta), _duration, "duration", "1:30:00"),
}
