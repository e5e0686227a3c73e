"""Tries a scorer on answers that are known to be right or wrong, since a search climbs whatever it rewards."""

import heapq
import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nooa_tasks.loading.conversations import scored_turns
from nooa_tasks.scorers import matching
from nooa_tasks.scorers.grades import PASS_MARK, agreements
from nooa_tasks.suite import Score, Scorer, Suite, SuiteError, Task
from nooa_tasks.values import schemas
from nooa_tasks.values.cells import Column
from nooa_tasks.values.schemas import Schema
from nooa_tasks.wording import name_of, normalised, shown

DOES_WELL = 0.8
FEWEST_PROBES = 3
PROBES, PAID_PROBES = 12, 3  # of each kind
FEWEST_PAID_TASKS = 20  # on fewer, the check would cost as much as the job

EXPECTED = "the expected answer"
ECHOED = "the input, echoed,"
ANOTHER = "another row's answer"
CONSTANT = "a constant answer"
_CONSTANTS = {"an empty answer": "", CONSTANT: "I do not know."}
_WORTH_PAYING = (EXPECTED, ECHOED, ANOTHER, CONSTANT)
_LENIENT = (matching.text, matching.f1, matching.overlap)
_STRICTER = {"overlap": "text", "text": "exact"}


@dataclass(frozen=True)
class Probe:
    task: Task
    answer: Any


def strict_enough(comparison: str, tasks: Sequence[Task], returns: Schema) -> str:
    """That default comparison or, if wrong answers do well under it, the next stricter one under which none does."""
    if comparison not in _STRICTER:
        return comparison
    for kind, probes in _probes(tasks, returns, PROBES).items():
        scores = [matching.COMPARISONS[comparison](probe.task, probe.answer, returns).value for probe in probes]
        if kind != EXPECTED and 2 * sum(score >= DOES_WELL for score in scores) > len(probes):
            return strict_enough(_STRICTER[comparison], tasks, returns)
    return comparison


async def check_scorer(
    suite: Suite, returns: Schema, score: Callable[[Task, Any], Awaitable[Score | None]], planned: int
) -> None:
    """Raises SuiteError if most probes of one kind get the wrong score. `score` gives None where the scorer fails.

    `planned` is the number of tasks that are about to be run.
    """
    assert suite.scorer
    paid = "services" in inspect.signature(suite.scorer).parameters
    if _is_sound_by_design(suite.scorer) or planned < (FEWEST_PAID_TASKS if paid else FEWEST_PROBES):
        return
    for kind, probes in _probes(suite.tasks, schemas.inlined(returns), PAID_PROBES if paid else PROBES).items():
        # Where each probe costs money, one right score clears a kind.
        enough, cleared = 1 if paid else (len(probes) + 1) // 2, 0
        for tried, probe in enumerate(probes if not paid or kind in _WORTH_PAYING else (), 1):
            with agreements():  # keeps the probes out of the figures for the agent's answers
                given = await score(probe.task, probe.answer)
            if given is None:
                break
            cleared += given.value >= (PASS_MARK if paid else 1) if kind == EXPECTED else given.value < DOES_WELL
            if cleared == enough:
                break
            if cleared + len(probes) - tried < enough:
                raise _refusal(suite.scorer, kind, probe, given)


def _is_sound_by_design(scorer: Scorer) -> bool:
    function = getattr(scorer, "func", scorer)
    home = getattr(function, "__module__", None) or ""
    return home.startswith("nooa_tasks.") and home != "nooa_tasks.scorers.dspy_bridge" and function not in _LENIENT


def _probes(tasks: Sequence[Task], returns: Schema, count: int) -> dict[str, list[Probe]]:
    """By kind. A wrong answer is tried only where it is wrong, so a common label counts against no scorer."""
    drawn = heapq.nsmallest(200, tasks, key=lambda task: task.id)
    sample = [turn for task in drawn for turn in scored_turns(task) or [task] if turn.plain]
    column = Column(returns, ())
    labelled = [task for task in sample if task.expected is not None and _is_an_answer(task.expected, column)]
    counts = Counter(_spelling(task.expected) for task in labelled)
    if len(counts) == 1:  # a constant is then the right answer, and nothing tells a sound scorer from another
        return {}
    common = max(labelled, key=lambda task: counts[_spelling(task.expected)], default=None)
    others = zip(labelled, labelled[1:] + labelled[:1], strict=True)
    kinds = {
        EXPECTED: [Probe(task, task.expected) for task in labelled],
        ECHOED: [probe for task in sample for probe in _echo(task, returns)],
        ANOTHER: [Probe(task, other.expected) for task, other in others if _differ(task, other.expected)],
        "the most common answer": [
            Probe(task, common.expected) for task in labelled if common and _differ(task, common.expected)
        ],
    }
    if _takes_text(returns):
        kinds |= {kind: [Probe(x, text) for x in sample if _differ(x, text)] for kind, text in _CONSTANTS.items()}
    return {kind: probes[:count] for kind, probes in kinds.items() if len(probes) >= FEWEST_PROBES}


def _is_an_answer(expected: Any, column: Column) -> bool:
    """A scorer of the user's own may expect something else, such as some of an answer's fields."""
    return column.fits(expected) and bool(column.convert(expected) == expected)


def _echo(task: Task, returns: Schema) -> list[Probe]:
    kind = str if _takes_text(returns) else type(task.expected)
    inputs = [value for value in task.inputs.values() if type(value) is kind and kind in (str, list)]
    longest = max(inputs, key=len, default=None)
    if longest is None or longest in (task.expected, *task.also_accepted) or not Column(returns, ()).fits(longest):
        return []
    return [Probe(task, longest)]


def _takes_text(returns: Schema) -> bool:
    return any(schemas.kind(x) in ("string", "any") and "format" not in x for x in schemas.options(returns))


def _spelling(answer: Any) -> str:
    return normalised(str(answer))


def _differ(task: Task, answer: Any) -> bool:
    return _spelling(answer) not in map(_spelling, (task.expected, *task.also_accepted))


def _refusal(scorer: Scorer, kind: str, probe: Probe, given: Score) -> SuiteError:
    if kind == EXPECTED:
        advice = "Fix the scorer or the rubric, or rename the column `expected` if it holds no answers."
    elif (name := name_of(scorer)) in ("f1", "overlap", "text"):
        advice = f"Use --scorer {_STRICTER.get(name, 'text')}, or leave --scorer out."
    else:
        advice = "Make the scorer or the rubric compare with the expected answer, or use --scorer text."
    return SuiteError(
        f"The scorer {name_of(scorer)} cannot tell right from wrong: on most tasks tried, it gives {kind}"
        f" a {'low' if kind == EXPECTED else 'high'} score. For {probe.task.where}, {shown(probe.answer)} scores"
        f" {given.value:.2g}. {advice} If that is intended, add --trust-scorer."
    )
