"""Fits a suite to an agent: picks the entry method, converts cells by its annotations, and settles the scorer."""

import inspect
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nooa_tasks.binding.answers import answers_of
from nooa_tasks.binding.arguments import arguments_of
from nooa_tasks.binding.entries import choose_entry, parameters_for
from nooa_tasks.binding.soundness import strict_enough
from nooa_tasks.binding.unpacking import readings_of
from nooa_tasks.identity import task_ids
from nooa_tasks.loading.conversations import joined, turn_by_turn, without_lone_turns
from nooa_tasks.loading.headers import header_hint
from nooa_tasks.packing import check_packable
from nooa_tasks.scorers.assertions import assertions, looks_like_one, require_runnable
from nooa_tasks.scorers.matching import COMPARISONS, default_comparison
from nooa_tasks.services import offer
from nooa_tasks.suite import Signature, Suite, SuiteError, Task
from nooa_tasks.values import schemas
from nooa_tasks.values.shapes import shaped
from nooa_tasks.wording import name_of, shown


def bind(
    suite: Suite, methods: Sequence[Signature], entry: str | None = None, comparison: str | None = None
) -> tuple[Suite, Signature]:
    """`comparison` names a scorer in COMPARISONS. By default it is the suite's own, or else follows the return type."""
    suite, method, unused, inputs = _first_that_fits(suite, methods, entry)
    if suite.scorer is assertions and not comparison:
        require_runnable(suite.tasks)
    accepted = answers_of(suite, method, unused, comparison)
    answers = [row[0] for row in accepted]
    has_turns = any(task.conversation for task in suite.tasks)
    ids = [task.id for task in suite.tasks] if has_turns else task_ids(suite.tasks, inputs, answers)
    tasks = [
        Task(
            *(name, arguments, row[0], task.split, task.kind, _notes(task, unused), task.place, task.group),
            must_pass=task.must_pass,
            also_accepted=(*row[1:], *task.also_accepted),
            conversation=task.conversation,
            user=task.user,
        )
        for task, name, arguments, row in zip(suite.tasks, ids, inputs, accepted, strict=True)
    ]
    check_packable(tasks)
    scorer, remarks = suite.scorer, (*suite.remarks, *_remarks(tasks, unused))
    if has_turns:
        answers = [task.expected for task in tasks if not task.conversation or task.expected is not None]
        tasks = _named(joined(tasks, needs_answers=bool(comparison or not scorer)))
        count = sum(bool(task.turns) for task in tasks)
        remarks += (f"{count:,} of the tasks are conversations. Each runs its turns in order on one agent.",)
    if comparison or not scorer:
        returns = shaped(schemas.inlined(method.returns), answers)
        comparison = comparison or strict_enough(default_comparison(returns, answers), tasks, returns)
        scorer = partial(COMPARISONS[comparison], schema=returns)
    _check_scorer(scorer)
    return replace(suite, tasks=tasks, scorer=scorer, remarks=remarks), method


def _named(tasks: list[Task]) -> list[Task]:
    ids = task_ids(tasks, [task.inputs for task in tasks], [task.expected for task in tasks])
    return [replace(task, id=name) for task, name in zip(tasks, ids, strict=True)]


def _first_that_fits(
    suite: Suite, methods: Sequence[Signature], entry: str | None
) -> tuple[Suite, Signature, set[str], list[dict[str, Any]]]:
    """A reading of the suite, the method that takes it, the columns that it leaves, and each task's arguments."""
    no_method: list[SuiteError] = []
    misfits: list[SuiteError] = []
    for reading in readings_of(suite):
        columns = {name: None for task in reading.tasks for name in task.inputs}
        faults = no_method
        try:
            method, faults = choose_entry(methods, columns, entry), misfits
            parameters = parameters_for(method, columns)
            reading = without_lone_turns(turn_by_turn(suite, reading, method), parameters)
            return reading, method, columns.keys() - parameters.keys(), arguments_of(reading, method, parameters)
        except SuiteError as error:
            faults.append(error)
    if misfits:
        raise misfits[0]
    hint = header_hint(suite.tasks) if all(task.expected is None for task in suite.tasks) else ""
    raise SuiteError(f"{no_method[0]} {hint}".strip())


def _remarks(tasks: Sequence[Task], unused: Collection[str]) -> Iterator[str]:
    if several := sum(bool(task.also_accepted) for task in tasks):
        yield f"{several:,} tasks list several answers, and any one of them is right."
    if asserting := next((task for task in tasks[:100] if looks_like_one(task.expected)), None):
        yield f"{shown(asserting.expected)} is taken as an answer. If it is an assertion, name the column __expected."
    for name in tasks[0].inputs if len(tasks) > 1 else ():
        if all(type(cell := task.inputs.get(name)) is str and not cell for task in tasks):
            yield f"The input {name!r} is empty in every task."
    if {"system", "messages"} <= set(unused):
        yield "The chats' system prompt is not passed: put it in the agent's docstring, or add a parameter `system`."


def _notes(task: Task, unused: Collection[str]) -> Mapping[str, Any]:
    """The cells that no parameter takes are the scorer's."""
    if not unused:
        return task.notes
    spare = {name: cell for name, cell in task.inputs.items() if name in unused}
    return {**spare, **task.notes} if spare else task.notes


def _check_scorer(scorer: Any) -> None:
    try:
        inspect.signature(scorer).bind("task", "answer", **offer(None, scorer))
    except (TypeError, ValueError) as error:
        raise SuiteError(f"The scorer {name_of(scorer)} must be a function of (task, answer): {error}.") from error
