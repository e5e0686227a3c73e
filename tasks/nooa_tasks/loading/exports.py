"""Finds the answers in files that other tools wrote, which have no column `expected`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from nooa_tasks.loading.chats import ANSWERING, role_of, text_of, turns_in
from nooa_tasks.scorers import assertions
from nooa_tasks.suite import Suite, SuiteError, Task
from nooa_tasks.tables import fold
from nooa_tasks.tables.nested import opened

ACCEPTED_LISTS = ("ideal", "target")  # OpenAI evals and Inspect: a list there holds the answers that are accepted

_PAIRS = (("input", "ideal"), ("input", "target"), ("inputs", "outputs"))  # the last is LangSmith's
_OUTPUT_PREFIXES = ("output_", "outputs.")  # LangSmith's CSV


def has_assertions(columns: Collection[str]) -> bool:
    return any(map(assertions.is_assertion_column, columns)) or {"vars", "assert"} <= set(columns)


def with_assertions(suite: Suite) -> Suite:
    """A suite of promptfoo's. One that only asks for equal text is an ordinary suite."""
    found = [assertions.assertions_in(task.inputs) for task in suite.tasks]
    plain = all(len(row) < 2 and all(one.kind == "equals" for one in row) for row in found)
    tasks = [
        replace(
            task,
            inputs={
                name: cell for name, cell in task.inputs.items() if not has_assertions([name]) and name != "assert"
            },
            expected=next((one.value for one in row if one.kind == "equals"), None),
            notes={} if plain else {assertions.NOTE: row},
        )
        for task, row in zip(suite.tasks, found, strict=True)
    ]
    return replace(suite, tasks=tasks, scorer=None if plain else assertions.assertions)


def with_answers(suite: Suite, columns: Collection[str]) -> Suite:
    """The suite with its answers from where the tool that wrote it keeps them, or as it is if none is recognised."""
    named = {fold(name): name for name in columns}
    outputs = [name for name in columns if name.lower().startswith(_OUTPUT_PREFIXES)]
    if column := next((named[answer] for given, answer in _PAIRS if given in named and answer in named), None):
        tasks, where = [_answered(task, [column]) for task in suite.tasks], f"the column {column!r}"
    elif outputs and any(name.lower().startswith(("input_", "inputs.")) for name in columns):
        tasks, where = [_answered(task, outputs) for task in suite.tasks], " and ".join(map(repr, outputs))
    elif "messages" in columns and any(map(_ends_in_a_reply, suite.tasks)):
        tasks, where = list(map(_last_turn_answered, suite.tasks)), "the last assistant turn of each chat"
        suite = replace(suite, answers_in_chats=True)
    else:
        return suite
    return replace(suite, tasks=tasks, remarks=(*suite.remarks, f"The answers are from {where}."))


def answer_in(column: str, cell: Any) -> Any:
    """In a CSV file, these tools write a list of accepted answers or an object as JSON."""
    if fold(column) not in (*ACCEPTED_LISTS, "outputs"):
        return cell
    value = opened(cell)
    if fold(column) == "outputs":
        return value if isinstance(value, dict) else cell
    return value if isinstance(value, list) and value and all(isinstance(x, str) for x in value) else cell


def _answered(task: Task, columns: Sequence[str]) -> Task:
    cells = {name: answer_in(name, task.inputs.get(name)) for name in columns}
    fields = {name[len("output_") :].lstrip("."): cell for name, cell in cells.items()}
    inputs = {name: cell for name, cell in task.inputs.items() if name not in cells}
    return replace(task, inputs=inputs, expected=fields if len(cells) > 1 else cells[columns[0]], notes=cells)


def _ends_in_a_reply(task: Task) -> bool:
    turns = turns_in(task.inputs.get("messages"))
    return bool(turns and len(turns) > 1 and role_of(turns[-1]) in ANSWERING)


def _last_turn_answered(task: Task) -> Task:
    *asked, reply = turns_in(task.inputs.get("messages")) or [{}]
    if not _ends_in_a_reply(task) or text_of(reply) is None:
        raise SuiteError(f"{task.where}: the chat must end with the assistant's answer, in text and with no tool call.")
    return replace(task, inputs=task.inputs | {"messages": asked}, expected=text_of(reply))
