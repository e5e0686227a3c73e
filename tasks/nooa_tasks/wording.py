"""The short, regular phrases of feedback and error messages."""

import sysconfig
import traceback
import unicodedata
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import ValidationError

SHOWN_CHARACTERS = 200
LISTED_ITEMS = 12

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_NOT_THE_USERS = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(Path(__file__).parent), "<")


def normalised(text: str) -> str:
    """The text without what does not change an answer: case, spacing, surrounding quotes and a final full stop."""
    spaced = " ".join(unicodedata.normalize("NFC", text).casefold().translate(_STRAIGHT_QUOTES).split())
    return spaced.removesuffix(".").strip("\"'`").removesuffix(".") or spaced


def clipped(text: str, limit: int = SHOWN_CHARACTERS) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)"


def shown(value: Any) -> str:
    return clipped(repr(value))


def listed(values: Iterable[Any]) -> str:
    items = list(values)
    more = f" and {len(items) - LISTED_ITEMS:,} more" if len(items) > LISTED_ITEMS else ""
    return ", ".join(map(shown, items[:LISTED_ITEMS])) + more


def mismatch(expected: Any, answer: Any) -> str:
    return f"Expected {shown(expected)}, got {shown(answer)}."


def first_fault(error: ValidationError) -> str:
    """As in `verifier.timeout_sec: Input should be greater than 0`."""
    fault = error.errors()[0]
    field = ".".join(map(str, fault["loc"]))
    return f"{field}: {fault['msg']}" if field else fault["msg"]


def name_of(function: Any) -> str:
    function = function.func if isinstance(function, partial) else function
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def explain(error: BaseException) -> str:
    """An exception from the user's code, with the last line of theirs that it passed."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {clipped(str(error), 1000)}{where}"
