"""The scorers that compare an answer with the expected one."""

import contextlib
import json
import math
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from nooa_tasks import schemas
from nooa_tasks.numerals import read_number
from nooa_tasks.schemas import ANY, Schema
from nooa_tasks.suite import Score, Task
from nooa_tasks.wording import listed, mismatch, normalised, shown

CORRECT = Score(1.0, "Correct.")
PROSE_WORDS = 8  # answers longer than this are hardly ever matched word for word
FIELDS_NAMED = 12  # in the feedback

_NUMERAL = re.compile(r"(?<![\w.])[-\N{MINUS SIGN}]?[$€£]?(?:\d[\d,]*(?:\.\d+)*|\.\d+)(?:[eE][-+]?\d+)?")
_TOKEN = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\s\u3040-\u30ff\u4e00-\u9fff]+")  # Chinese and Japanese: by sign
_ABSENT = object()


class _Leaf(NamedTuple):
    """A field that holds no further fields, in the expected answer and in the given one."""

    path: str
    wanted: Any
    given: Any
    schema: Schema


def exact(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """1 if the answer is the expected value."""
    return _verdict(_same(task.expected, answer, schema, str), task, answer)


def text(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """1 if the answer differs from the expected one only in case, spacing, surrounding quotes or a final full stop."""
    return _verdict(_same(task.expected, answer, schema, normalised), task, answer)


def number(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """1 if the answer is the expected number, or is text that holds that number and no other."""
    wanted = _numeric(task.expected)
    if wanted is None or not isinstance(answer, str):
        return text(task, answer, schema)
    found = {_numeric(numeral.rstrip(",")) for numeral in _NUMERAL.findall(answer)}
    if len(found) != 1:
        return Score(0.0, f"Expected one number, {shown(wanted)}, got {len(found)} in {shown(answer)}.")
    return _verdict(_close(wanted, found.pop()), task, answer)


def f1(task: Task, answer: Any, schema: Schema = ANY) -> Score:
    """The F1 of the answer's words against the expected ones, without case, punctuation or articles."""
    wanted, given = Counter(_words(task.expected)), Counter(_words(answer))
    if not wanted:
        return text(task, answer, schema)
    value = 2 * (wanted & given).total() / (wanted.total() + given.total())
    return CORRECT if value == 1 else Score(value, mismatch(task.expected, answer))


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
    lengths = [len(answer.split()) if isinstance(answer, str) else 0 for answer in expected]
    return "f1" if statistics.median(lengths) > PROSE_WORDS else "text"


def _verdict(right: bool, task: Task, answer: Any) -> Score:
    return CORRECT if right else Score(0.0, mismatch(task.expected, answer))


def _shown(value: Any) -> str:
    return "nothing" if value is _ABSENT else shown(value)


def _unordered(array: Schema) -> bool:
    return bool(array.get("uniqueItems")) or schemas.kind(array.get("items") or ANY) == "label"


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
    record = schemas.option_of(schema, "object")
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
        return math.isclose(wanted, given, rel_tol=1e-12, abs_tol=min(1e-6, 1e-5 * abs(wanted)) or 1e-12)
    except OverflowError:
        return False


def _words(value: Any) -> list[str]:
    written = "" if value is None else normalised(str(value))
    bare = "".join(sign for sign in written if not unicodedata.category(sign).startswith("P"))
    return [word for word in _TOKEN.findall(bare) if word not in ("a", "an", "the")]


def _members(value: Any) -> dict[str, Any]:
    items = [item.strip() for item in re.split(r"[\n;|,]", value) if item.strip()] if isinstance(value, str) else value
    return {_member_key(item): item for item in (items if isinstance(items, list) else [items])}


def _member_key(item: Any) -> str:
    whole = int(item) if isinstance(item, float) and item.is_integer() else item
    return normalised(whole if isinstance(whole, str) else json.dumps(whole, sort_keys=True, ensure_ascii=False))
