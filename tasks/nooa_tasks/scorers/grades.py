"""Reads a judge's grade, and counts how often judges agree with the labels."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from nooa.common.text import unfenced
from nooa_tasks.scorers.matching import is_prose, text
from nooa_tasks.suite import Score, Task
from nooa_tasks.tables import is_blank

TOP_GRADE = 4
PASS_MARK = 0.75

_FIELD = r"\[\[\s*#*\s*{}\s*#*\s*\]\]"
# The first kind of heading that the reply has is read, so a grade that the feedback quotes is not taken for its own.
_HEADINGS = (
    _FIELD,
    r"<{}>",
    r"(?:^[\s#*_-]*|\b(?:final|revised) ){}(?: \(0 ?(?:-|to) ?4\))?[*_]*\s*(?:[:=]|$)",
    r"""["']{}["']\s*:""",
    r"\b{}[*_]*\s*(?:[:=]|is\b)",
)
_NAMES = "(?:grade|score|rating)"
_GRADE = re.compile(
    rf"""[\s*_`"'\[(:]*([0-{TOP_GRADE}])(?:\.0)?(?:\s*(?:/|out of)\s*{TOP_GRADE})?"""
    r"(?!\d|[.,]\d|[*_]*[ \t(]*(?:/|-|or|to|(?:out )?of)[ \t]*\d)"
)
_FLAGS = re.IGNORECASE | re.MULTILINE

_agreements: ContextVar[list[bool] | None] = ContextVar("agreements", default=None)


def read_grade(reply: str) -> tuple[int, str] | None:
    """The grade and the feedback, in the form asked for or one near it. All but the last grade are drafts."""
    graded = _after_last(_NAMES, reply) or (reply if len(reply.split()) == 1 else "")
    if not (grade := _GRADE.match(graded)):
        return None
    feedback = _after_last("feedback", reply).strip()
    with suppress(ValueError):
        if feedback.startswith('"'):
            return int(grade[1]), json.JSONDecoder().raw_decode(feedback)[0]
    ends = [heading.format(f"(?:{_NAMES}|completed)") for heading in _HEADINGS[:-1]]
    return int(grade[1]), re.split("|".join([*ends, "</feedback>"]), feedback or reply, flags=_FLAGS)[0].strip("* \n")


@contextmanager
def agreements() -> Iterator[list[bool]]:
    """Gathers, for each answer judged inside the block that has a label too, whether judge and label agree on it."""
    found: list[bool] = []
    token = _agreements.set(found)
    try:
        yield found
    finally:
        _agreements.reset(token)


def compare_with_label(task: Task, answer: Any, judged: Score) -> None:
    found = _agreements.get()
    if found is not None and not is_blank(task.expected) and not is_prose([task.expected]):
        found.append((judged.value >= PASS_MARK) == (text(task, answer).value == 1))


def _after_last(name: str, reply: str) -> str:
    with suppress(ValueError, RecursionError, AttributeError):  # In JSON, a string may quote any heading.
        fields = [value for key, value in json.loads(unfenced(reply)).items() if re.fullmatch(name, key, _FLAGS)]
        if fields and reply.startswith(("{", "```")) and reply.endswith(("}", "```")):
            return json.dumps(fields[0])
    for heading in _HEADINGS:
        if len(parts := re.split(heading.format(name), reply, flags=_FLAGS)) > 1:
            return str(parts[-1])
    return ""
