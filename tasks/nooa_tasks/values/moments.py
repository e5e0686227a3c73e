"""Reads dates, times and durations as people write them, and never guesses between two readings."""

import datetime
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import TypeAdapter

_NUMERIC_DATE = re.compile(r"\s*(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d{4}")


def canonical(text: str, form: str, day_first: Callable[[], bool | None] = lambda: None) -> str:
    """The value as an agent's answer would spell it. A ValueError holds the end of a sentence about the text.

    `day_first` gives the order of the text's column, and is asked only for a date that is all numbers.
    """
    adapter, read, noun, example = FORMATS[form]
    try:
        value = _date(text, day_first()) if read is _date and _NUMERIC_DATE.match(text) else read(text)
        return str(adapter.dump_python(adapter.validate_python(value), mode="json"))
    except (ValueError, OverflowError):
        raise ValueError(f"is not an unambiguous {noun}: write it as {example}") from None


def day_comes_first(column: Iterable[Any]) -> bool | None:
    """What the dates that have one reading, such as 25/03/2024, show. None if there are none, or they disagree."""
    pairs = [(int(found[1]), int(found[2])) for found in map(_NUMERIC_DATE.match, _texts(column)) if found]
    proven = {first > 12 for first, second in pairs if (first > 12) != (second > 12)}
    return proven.pop() if len(proven) == 1 else None


def _texts(cells: Iterable[Any]) -> Iterator[str]:
    for cell in cells:
        if isinstance(cell, str):
            yield cell
        elif isinstance(cell, dict | list):
            yield from _texts(cell.values() if isinstance(cell, dict) else cell)


def _date(text: str, day_first: bool | None = None) -> Any:
    from dateutil import parser

    if re.match(r"\d{4}-\d\d-\d\d", text):
        return text
    # A date is certain only if it reads the same in each order that is possible, and whatever fills its gaps.
    orders = (False, not text[:4].isdigit()) if day_first is None else (day_first, day_first)
    first = parser.parse(text, default=datetime.datetime(2000, 1, 1), dayfirst=orders[0])
    second = parser.parse(text, default=datetime.datetime(2004, 3, 3), dayfirst=orders[1])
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
