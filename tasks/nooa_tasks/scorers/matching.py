"""The scorers that compare an answer with the expected one."""

import contextlib
import functools
import json
import math
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from nooa_tasks.suite import Score, Task
from nooa_tasks.values import schemas
from nooa_tasks.values.numerals import read_number
from nooa_tasks.values.schemas import ANY, Schema
from nooa_tasks.values.shapes import ORDERED
from nooa_tasks.values.worked import NUMERAL, are_worked, numbers_in, result_of
from nooa_tasks.wording import listed, mismatch, normalised, shown

CORRECT = Score(1.0, "Correct.")
PROSE_WORDS = 8  # answers longer than this are hardly ever matched word for word
FIELDS_NAMED = 12  # in the feedback
NEARLY = 0.95  # the most that `overlap` gives an answer that is not the expected one
COMPUTED_DIGITS = 12  # a number with this many was worked out, and not written down

_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # from Thai to Chinese: read by sign
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_ABSENT = object()


class _Leaf(NamedTuple):
    """A field that holds no further fields, in the expected answer and in the given one."""

    path: str
    wanted: Any
    given: Any
    schema: Schema


def _against_each_accepted(compare: Callable[[Task, Any, Schema], Score]) -> Callable[..., Score]:
    @functools.wraps(compare)
    def best(task: Task, answer: Any, schema: Schema = ANY) -> Score:
        tasks = [task, *(replace(task, expected=other) for other in task.also_accepted)]
        return max((compare(one, answer, schema) for one in tasks), key=lambda score: score.value)

    return best


@_against_each_accepted
def exact(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """1 if the answer is the expected value."""
    return _verdict(_same(task.expected, answer, schema, str), task, answer)


@_against_each_accepted
def text(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """1 if the answer differs from the expected one only in case, spacing, surrounding quotes or a final full stop."""
    return _verdict(_same(task.expected, answer, schema, normalised), task, answer)


@_against_each_accepted
def number(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """1 if the answer is the expected number, or is text that holds that number and no other."""
    wanted = _numeric(task.expected)
    if wanted is None or not isinstance(answer, str):
        return text(task, answer, schema)
    found = set(numbers_in(answer))
    if len(found) != 1:
        return Score(0.0, f"Expected one number, {shown(wanted)}, got {len(found)} in {shown(answer)}.")
    return _verdict(_close(wanted, found.pop()), task, answer)


@_against_each_accepted
def final(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """1 if the answer ends in the same number as the worked one, whatever its working."""
    wanted = result_of(str(task.expected))
    if wanted is None or isinstance(task.expected, list | dict):
        return text(task, answer, schema)
    given = result_of(answer) if isinstance(answer, str) else _numeric(answer)
    if _close(wanted, given):
        return CORRECT
    return Score(
        0.0, f"Expected the result {shown(wanted)}, got {'no single number' if given is None else shown(given)}."
    )


@_against_each_accepted
def overlap(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """1 for the expected text, and otherwise the share of words that match in order, halved if the numbers differ."""
    if _same(task.expected, answer, schema, normalised):
        return CORRECT
    wanted, given = ("" if value is None else str(value) for value in (task.expected, answer))
    share = SequenceMatcher(None, _words(wanted), _words(given), autojunk=False).ratio() if wanted and given else 0.0
    share = min(NEARLY, share) / (1 if numbers_in(wanted) == numbers_in(given) else 2)
    return Score(share, mismatch(task.expected, answer))


@_against_each_accepted
def f1(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """The F1 of the answer's words against the expected ones, in any order, without case, punctuation or articles."""
    wanted, given = (
        Counter(x for x in _words(side) if x not in ("a", "an", "the")) for side in (task.expected, answer)
    )
    if not wanted:
        return text(task, answer, schema)
    value = 2 * (wanted & given).total() / (wanted.total() + given.total())
    return CORRECT if value == 1 else Score(value, mismatch(task.expected, answer))


@_against_each_accepted
def same_set(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """The items that are both expected and given, as a share of those that are either."""
    if answer is None or task.expected is None:
        return exact(task, answer)
    wanted, given = _members(task.expected), _members(answer)
    missing = [item for key, item in wanted.items() if key not in given]
    extra = [item for key, item in given.items() if key not in wanted]
    if not missing and not extra:
        return CORRECT
    faults = [f"{word} {listed(items)}." for word, items in (("Missing", missing), ("Extra", extra)) if items]
    return Score((len(wanted) - len(missing)) / (len(wanted) + len(extra)), " ".join(faults))


@_against_each_accepted
def fields(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """The share of the expected fields that are right. Nested fields count one by one."""
    if not (isinstance(task.expected, dict) and isinstance(answer, dict)):
        return text(task, answer, schema)
    leaves = list(_leaves(task.expected, answer, schema))
    faults = [
        f"{leaf.path}: expected {_shown(leaf.wanted)}, got {_shown(leaf.given)}."
        for leaf in leaves
        if not _same(leaf.wanted, leaf.given, leaf.schema, normalised)
    ]
    return Score(1 - len(faults) / len(leaves), " ".join(faults[:FIELDS_NAMED])) if faults else CORRECT


COMPARISONS: dict[str, Callable[..., Score]] = {
    "exact": exact,
    "text": text,
    "number": number,
    "final": final,
    "overlap": overlap,
    "f1": f1,
    "set": same_set,
    "fields": fields,
}


def default_comparison(returns: Schema, expected: Sequence[Any]) -> str:
    """The name of the scorer that suits a return type."""
    kinds = schemas.kinds(returns) - {"null"}
    if kinds <= {"label", "boolean"}:
        return "exact"
    if kinds <= {"integer", "number"}:
        return "number"
    if kinds == {"array"} and _unordered(schemas.option_of(returns, "array")):
        return "set"
    if kinds == {"object"} or all(isinstance(answer, dict) for answer in expected):
        return "fields"
    if are_worked(expected):
        return "final"
    return "overlap" if is_prose(expected) else "text"


def is_prose(answers: Sequence[Any]) -> bool:
    """A sign of a script without spaces counts as half a word."""
    texts = [answer[:1000] if isinstance(answer, str) else "" for answer in answers]
    lengths = [len(x.split()) if x.isascii() else (len(x.split()) + len(_TOKEN.findall(x))) / 2 for x in texts]
    return statistics.median(lengths) > PROSE_WORDS


def _verdict(right: bool, task: Task, answer: Any) -> Score:
    return CORRECT if right else Score(0.0, mismatch(task.expected, answer))


def _shown(value: Any) -> str:
    return "nothing" if value is _ABSENT else shown(value)


def _unordered(array: Schema) -> bool:
    of_labels = schemas.kind(array.get("items") or ANY) == "label"
    return bool(array.get("uniqueItems")) or (of_labels and ORDERED not in array)


def _same(wanted: Any, given: Any, schema: Schema, spelling: Callable[[str], str]) -> bool:
    if isinstance(wanted, str) and isinstance(given, str):
        return wanted == given or (schemas.kind(schema) != "label" and spelling(wanted) == spelling(given))
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(_same(leaf.wanted, leaf.given, leaf.schema, spelling) for leaf in _leaves(wanted, given, schema))
    if isinstance(wanted, list) and isinstance(given, list):
        array = schemas.option_of(schema, "array")
        if array.get("uniqueItems") or (spelling is normalised and _unordered(array)):
            wanted, given = (sorted(items, key=lambda item: spelling(str(item))) for items in (wanted, given))
        pairs = enumerate(zip(wanted, given, strict=False))
        return len(wanted) == len(given) and all(_same(*pair, schemas.item(array, at), spelling) for at, pair in pairs)
    if isinstance(wanted, str) and schemas.kind(schema) == "any" and isinstance(given, bool | list | dict):
        with contextlib.suppress(ValueError):  # with no annotation to convert it by, the cell is still text
            return _same(json.loads(wanted.lower() if isinstance(given, bool) else wanted), given, schema, spelling)
    if isinstance(wanted, bool) or isinstance(given, bool):
        return wanted is given
    return (wanted is None and given is None) or _close(_numeric(wanted), _numeric(given))


def _leaves(wanted: Any, given: Any, schema: Schema, path: str = "") -> Iterator[_Leaf]:
    record = schemas.option_of(schema, "object") or schema
    # A model's other fields were simply not labelled, but a dict's other keys are wrong.
    for name in wanted if "properties" in record else wanted | given:
        leaf = _Leaf(f"{path}{name}", wanted.get(name, _ABSENT), given.get(name, _ABSENT), schemas.member(record, name))
        if isinstance(leaf.wanted, dict) and isinstance(leaf.given, dict) and leaf.wanted:
            yield from _leaves(leaf.wanted, leaf.given, leaf.schema, f"{leaf.path}.")
        else:
            yield leaf


def _numeric(value: Any) -> int | float | None:
    if isinstance(value, str) and not re.match(r"0\d", value):
        with contextlib.suppress(ValueError):
            return read_number(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _close(wanted: float | None, given: float | None) -> bool:
    if wanted is None or given is None:
        return False
    if wanted == given or (isinstance(wanted, int) and isinstance(given, int)):
        return wanted == given
    try:
        if not math.isclose(wanted, given, rel_tol=1e-12, abs_tol=min(1e-6, 1e-5 * abs(wanted)) or 1e-12):
            return False
    except OverflowError:
        return False
    # One must be the other rounded, or differ only by the error of floating point. 0.1234567 is not 0.1234568.
    short, long = sorted((Decimal(repr(wanted)), Decimal(repr(given))), key=_digits)
    if not short or _digits(short) > 15:
        return not short or math.isclose(wanted, given, rel_tol=1e-15)
    half_a_digit = Decimal(5).scaleb(int(short.as_tuple().exponent) - 1)
    return _digits(long) >= max(COMPUTED_DIGITS, _digits(short) + 2) and abs(short - long) <= half_a_digit


def _digits(number: Decimal) -> int:
    return len(number.as_tuple().digits)


def _words(value: Any) -> list[str]:
    """Without punctuation, but for a number's sign and decimal point."""
    written = "" if value is None else normalised(str(value))
    kept = {at for found in NUMERAL.finditer(written) for at in range(*found.span()) if written[at] != ","}
    bare = (sign for at, sign in enumerate(written) if at in kept or not unicodedata.category(sign).startswith("P"))
    return _TOKEN.findall("".join(bare))


def _members(value: Any) -> dict[str, Any]:
    items = [item.strip() for item in re.split(r"[\n;|,]", value) if item.strip()] if isinstance(value, str) else value
    return {_member_key(item): item for item in (items if isinstance(items, list) else [items])}


def _member_key(item: Any) -> str:
    whole = int(item) if isinstance(item, float) and item.is_integer() else item
    return normalised(whole if isinstance(whole, str) else json.dumps(whole, sort_keys=True, ensure_ascii=False))
