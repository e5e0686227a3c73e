"""Finds the columns that give the answer away, which a starter agent must not be passed."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from nooa_tasks.groups import exact_text
from nooa_tasks.tables import fold, is_blank

SAMPLE = 2000
MOSTLY = 0.9
REPEATS_THAT_PROVE = 4
LONGEST_CODE = 40

_ABOUT_THE_ANSWER = re.compile(
    r"(in)?correct.*|(best|final|gold|true|reference|accepted|acceptable|alternate|wrong)(answer|label|output)s?"
    r"|gold|groundtruth|expected.*|ideal|solutions?|explanations?|rationales?|reasoning|answer(key|index|idx|id)"
    r"|answeraliases"
)
_NAMED_LIKE_AN_ANSWER = re.compile(r"answer|label|output|target|response|completion|reference|result|alias")


def giveaways(columns: Mapping[str, Sequence[Any]], answers: Sequence[Any]) -> dict[str, str]:
    """Why each such column is one. A passage or a list of choices holds the answer too, but the task needs it."""
    wanted = list(map(_text, answers[:SAMPLE]))
    texts = {name: list(map(_text, cells[:SAMPLE])) for name, cells in columns.items()}
    has_prose = any(len(cell.split()) > 3 for cells in texts.values() for cell in cells)
    found = {name: why for name, cells in texts.items() if (why := _why(name, cells, wanted, has_prose))}
    if len(found) == len(columns):  # an agent needs some input, and the question usually comes first
        found.pop(next(iter(columns), ""), None)
    return found


def share_holding(cells: Sequence[Any], answers: Sequence[Any]) -> float:
    """The share of rows in which the cell holds the answer, as whole words."""
    pairs = list(zip(cells[:SAMPLE], answers, strict=False))
    return sum(f" {_text(answer)} " in f" {_text(cell)} " for cell, answer in pairs) / len(pairs)


def _why(name: str, cells: list[str], answers: list[str], has_prose: bool) -> str | None:
    if _ABOUT_THE_ANSWER.fullmatch(fold(name)):
        return "its name suggests that it reveals the answer"
    pairs = [(cell, answer) for cell, answer in zip(cells, answers, strict=True) if cell and answer]
    if len({answer for _, answer in pairs}) < 2:
        return None
    starts = sum(f"{cell} ".startswith(f"{answer} ") for cell, answer in pairs)
    ends = sum(f" {cell}".endswith(f" {answer}") for cell, answer in pairs)
    named = _NAMED_LIKE_AN_ANSWER.search(fold(name)) and not re.search("choice|option|candidate", fold(name))
    says = sum(f"answer {answer} " in f"{cell} ".replace("answer is ", "answer ") for cell, answer in pairs)
    if max(starts, ends, says) >= MOSTLY * len(pairs) or (named and share_holding(*zip(*pairs, strict=True)) >= MOSTLY):
        return "it holds the answer"
    codes = {cell for cell, _ in pairs}
    are_codes = all(len(code) <= LONGEST_CODE and len(code.split()) <= 3 for code in codes)
    repeat = len(pairs) - len(codes) >= max(REPEATS_THAT_PROVE, len(pairs) / 2)
    if has_prose and are_codes and repeat and len(set(pairs)) == len(codes):
        return "its value always predicts the answer"
    return None


def _text(cell: Any) -> str:
    return "" if is_blank(cell) else " ".join(re.findall(r"[^\W_]+", exact_text(cell)))
