"""Finds the numbers in a text, and the result of a worked answer."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

from nooa_tasks.values.numerals import read_number

WORKED_SHARE = 0.9

_MINUS = r"[-\u2212\u2013\uff0d负負]|minus |negative "
_DIGITS = r"(?:\d(?:,?\d)*(?:\.\d+)*|\.\d+)(?:[eE][-+]?\d+)?"
NUMERAL = re.compile(rf"(?<![A-Za-z\d_.])(?P<minus>[$€£]?(?:{_MINUS}))?[$€£]?(?P<digits>{_DIGITS})", re.IGNORECASE)
_RESULT_MARK = re.compile(r"####|\\boxed\{|\banswer(?: is|\**\s*[:=])|答案[是为:\uff1a]", re.IGNORECASE)
_WORKING = re.compile(r"\d\s*(?:=|equals)\s*\D{0,2}\d|(?:^|[.\n]\s*)(?:so|therefore|thus|hence|total)\b", re.IGNORECASE)
_BEFORE_RESULT = re.compile(r"[\s:*$]*")
_AFTER_RESULT = re.compile(r"[\s.\u3002*$}%]*(?:[^\W\d]+[ .]?){0,2}")  # a unit may follow
_ALTERNATIVE = re.compile(r"\d\s*(?:or|to|/)\s*$")


def numbers_in(text: str) -> list[int | float | None]:
    """None stands for one that is no plain number, such as 1.2.3 or 007."""
    return list(map(_value, NUMERAL.finditer(text)))


def result_of(text: str) -> int | float | None:
    """The one number after the last mark such as `####` or "the answer is", or else the last number."""
    *working, ending = _RESULT_MARK.split(text)
    found = list(NUMERAL.finditer(ending.strip().partition("\n")[0] if working else ending))
    if not found or _ALTERNATIVE.search(found[-1].string[: found[-1].start()][-20:]):
        return None
    return _value(found[-1])


def are_worked(answers: Sequence[Any]) -> bool:
    """Whether the answers show their working and end in its result, unlike prose that happens to end in a number."""
    misses = 0
    for answer in answers:
        misses += not (isinstance(answer, str) and _is_worked(answer))
        if misses > (1 - WORKED_SHARE) * len(answers):
            return False
    return bool(answers)


def _is_worked(text: str) -> bool:
    *working, ending = _RESULT_MARK.split(text)
    found = list(NUMERAL.finditer(ending))
    if not found or not _AFTER_RESULT.fullmatch(ending[found[-1].end() :][:60]) or result_of(text) is None:
        return False
    if working:
        return bool(_BEFORE_RESULT.fullmatch(ending, 0, found[-1].start()))
    return len(found) > 1 and bool(_WORKING.search(text)) and len(re.findall(r"[^\W\d]{2,}", text)) > 2


def _value(numeral: re.Match[str]) -> int | float | None:
    if not re.match(r"0\d", numeral["digits"]):
        with contextlib.suppress(ValueError):
            return read_number(numeral["digits"]) * (-1 if numeral["minus"] else 1)
    return None
