"""Reads numbers as people write them, and never guesses between two readings."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

MAX_CHARACTERS = 300

_ASCII = {0x2212: "-"} | {ord(sign) + 0xFEE0: sign for sign in "0123456789+-.,"}  # a true minus, and full-width forms
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,9}\.(?![0-9]{3}$)[0-9]{1,6}")  # has one reading, and fits a float
_CURRENCY = re.compile(r"^([-+]?)\s*[$€£¥₹]\s*|\s*[$€£¥₹]$")
_GROUPING = {".": r"[,\s'\u2019]", ",": r"[.\s'\u2019]"}
_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?[0-9])"
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    )
    for mark, group in _GROUPING.items()
}


class Ambiguous(ValueError):
    """The text has two readings."""


def readings(text: str) -> dict[str, Decimal]:
    """What the text means, for each decimal mark under which it is a number."""
    if len(text) > MAX_CHARACTERS:
        return {}
    text = text.strip().translate(_ASCII)
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    text = _CURRENCY.sub(lambda found: found[1] or "", text, count=1)
    matches = {mark: pattern.fullmatch(text) for mark, pattern in _WITH_MARK.items()}
    return {mark: _value(match) for mark, match in matches.items() if match}


def decimal_mark(column: Iterable[Any], *, semicolons: bool, whole: bool) -> str | None:
    """The mark that a column uses, or None where it cannot be known. With `whole`, the column is meant for integers."""
    marked = {cell for cell in column if isinstance(cell, str) and ("." in cell or "," in cell)}
    plain = set(filter(_PLAIN_DECIMAL.fullmatch, marked))
    proven = {"."} if plain else set()
    for found in map(readings, marked - plain):
        if len(found) == 1:
            proven.update(found)
    if proven:
        return proven.pop() if len(proven) == 1 else None
    commas_may_be_decimal = not whole and any("," in text for text in marked)
    return None if semicolons or commas_may_be_decimal else "."


def read_number(text: str, column_mark: Callable[[], str | None] = lambda: ".") -> int | float:
    """Raises ValueError with the end of a sentence that begins with the text.

    Finding a column's decimal mark is slow, so it is asked for only if the text has two readings.
    """
    if text.isascii() and text.isdigit() and len(text) <= MAX_CHARACTERS:
        return int(text)
    if _PLAIN_DECIMAL.fullmatch(text):
        return int(number) if (number := float(text)).is_integer() else number
    found = readings(text)
    if not found:
        hint = ": write a percentage as the number that the agent should use" if text.endswith("%") else ""
        raise ValueError(f"is not a number{hint}")
    mark = column_mark() if len(set(found.values())) > 1 else next(iter(found))
    if mark is None:
        first, second = (f"{value.normalize():f}" for value in found.values())
        raise Ambiguous(f"could mean {first} or {second}: write it without separators between thousands")
    value = found[mark]
    if not math.isfinite(value):
        raise ValueError("is too large a number")
    return int(value) if value == value.to_integral_value() else float(value)


def _value(match: re.Match[str]) -> Decimal:
    sign = "-" if match[0].startswith("-") else ""
    return Decimal(f"{sign}{re.sub('[^0-9]', '', match['whole'])}.{match['fraction'] or 0}{match['exponent'] or ''}")
