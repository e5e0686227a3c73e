"""Finds the turns of conversations among a suite's rows, and makes one task of each conversation."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from nooa_tasks.inputs import Hosted
from nooa_tasks.loading.chats import ANSWERING, ASKING, INSTRUCTING, Turns, role_of, text_of, turns_in
from nooa_tasks.suite import Signature, Suite, SuiteError, Task
from nooa_tasks.tables import Row, fold, is_blank
from nooa_tasks.tables.nested import cell_at
from nooa_tasks.values import schemas
from nooa_tasks.values.cells import Column
from nooa_tasks.wording import shown

ID_COLUMN, TURN_COLUMN = "conversation_id", "turn"
_OTHER_ID_COLUMNS = ("conversation", "session_id", "session", "thread_id", "chat_id", "dialogue_id", "dialog_id")


def id_column(columns: Collection[str]) -> str:
    """Another name counts only beside a column of turns, as a session alone may hold unrelated calls."""
    present = set(map(fold, columns))
    others = _OTHER_ID_COLUMNS if TURN_COLUMN in present else ()
    return next((name for name in (ID_COLUMN, *others) if fold(name) in present), ID_COLUMN)


def conversation_of(row: Row, column: str) -> str:
    """Empty for a row that stands alone. A workbook may hold one id both as 7 and as 7.0."""
    cell = cell_at(row.cells, column)
    name = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return "" if is_blank(cell) else unicodedata.normalize("NFKC", name).strip()


def shared_stages(names: Sequence[str], stages: Sequence[str | None]) -> list[str | None]:
    """A split that is written on one row of a conversation holds for its other rows."""
    given = {name: stage for name, stage in zip(names, stages, strict=True) if name and stage}
    return [stage or given.get(name) for name, stage in zip(names, stages, strict=True)]


def in_turn_order(suite: Suite, rows: Sequence[Row], names: Sequence[str]) -> Suite:
    """The suite, with each task marked with its conversation, whose turns are put in order."""
    cells = [cell_at(row.cells, TURN_COLUMN) for row in rows]
    numbered, column = not all(map(is_blank, cells)), Column({"type": "integer"}, cells)
    sizes = Counter(names)
    has_turn_zero = any(name and str(cell) in ("0", "0.0") for name, cell in zip(names, cells, strict=True))
    # A sheet with merged cells is saved with each id on only the first of its rows.
    named, merged = len(names) - sizes[""], sum(bool(name and not following) for name, following in pairwise(names))
    if not numbered and names[0] and named == len(sizes) - 1 and merged > named / 2:
        raise SuiteError(
            f"No two rows share a {ID_COLUMN}, and {sizes['']:,} have none. Fill it in on every row of a conversation."
        )
    conversations: dict[str | int, list[tuple[int, Task]]] = defaultdict(list)
    for index, (task, name, cell) in enumerate(zip(suite.tasks, names, cells, strict=True)):
        number = column.convert(cell) if not is_blank(cell) and column.fits(cell) else None
        if name and numbered and number is None and sizes[name] > 1:
            raise SuiteError(f"{task.where}: the turn is {shown(cell)}. Number the turns of {name!r}: 1, 2, 3.")
        if not name and number is not None and number > (0 if has_turn_zero else 1):
            raise SuiteError(f"{task.where} is turn {number}, but has no {ID_COLUMN}. Fill it in on every row.")
        conversations[name or index].append((index if number is None else number, replace(task, conversation=name)))
    for turns in conversations.values():
        turns.sort(key=lambda turn: turn[0])
        for (number, one), (following, other) in pairwise(turns):
            if number == following:
                raise SuiteError(f"{one.where} and {other.where} are both turn {number} of {one.conversation!r}.")
    if numbered:
        _refuse_misspelt_ids([turns for turns in conversations.values() if turns[0][1].conversation])
    unordered = not numbered and len(conversations) < len(rows)
    remarks = [f"There is no column {TURN_COLUMN!r}, so turns run in the order of their rows."] * unordered
    tasks = [task for turns in conversations.values() for _, task in turns]
    return replace(suite, tasks=tasks, remarks=(*suite.remarks, *remarks))


def _refuse_misspelt_ids(conversations: list[list[tuple[int, Task]]]) -> None:
    """`Ann` and `ann` may be two conversations, but not if one starts late, with turns that the other lacks."""
    alike: dict[str, tuple[Task, set[int]]] = {}
    for turns in sorted(conversations, key=lambda turns: turns[0][0]):
        (start, task), numbers = turns[0], {number for number, _ in turns}
        first, taken = alike.setdefault(fold(task.conversation), (task, numbers))
        if first is not task and start > 1 and taken.isdisjoint(numbers):
            names = f"{first.conversation!r} and {task.conversation!r}"
            raise SuiteError(f"{first.where} and {task.where} have the ids {names}. Use one spelling for both.")


def turn_by_turn(given: Suite, reading: Suite, method: Signature) -> Suite:
    """The reading with a row for each user's turn of a chat, where the method takes one message at a time."""
    first = reading.tasks[0].inputs
    if not ("#1" in first and "messages" in first and "messages" in map(fold, given.tasks[0].inputs)):
        return reading
    takes = schemas.kinds(schemas.inlined(next(iter(method.parameters.values()))))
    replies = given.answers_in_chats or schemas.kinds(schemas.inlined(method.returns)) <= {"string", "any", "null"}
    chats = [turns_in(task.inputs["messages"]) or [] for task in reading.tasks]
    # Instructions that differ from chat to chat are part of the task, and only a transcript can carry them.
    instructed = any(role_of(turn) in INSTRUCTING for chat in chats for turn in chat["system" in first :])
    if instructed or not replies or "messages" in method.parameters or takes.isdisjoint({"string", "any"}):
        return reading
    tasks = [
        turn
        for number, (task, chat) in enumerate(zip(reading.tasks, chats, strict=True))
        for turn in _turns_of(task, chat, f"chat {number}", given.answers_in_chats)
    ]
    earlier = given.answers_in_chats and len(tasks) > len(chats)
    remarks = ["The assistant's earlier turns are scored too, unless their `weight` is 0."] * earlier
    return replace(reading, tasks=tasks, remarks=(*reading.remarks, *remarks))


def _turns_of(task: Task, chat: Turns, name: str, scored: bool) -> Iterator[Task]:
    """The last text before the user speaks again is the answer. Calls of tools are the agent's own to make."""
    starts = [index for index, turn in enumerate(chat) if role_of(turn) in ASKING]
    task = replace(task, group=task.group or task.conversation)  # Such rows may be one chat, cut at different turns.

    def inputs_at(start: int) -> dict[str, Any]:
        return task.inputs | {"#1": text_of(chat[start]) or [chat[start]], "messages": chat[: start + 1]}

    if len(starts) < 2:
        has_agents_turns = any(role_of(turn) in ANSWERING for turn in chat)
        yield replace(task, inputs=inputs_at(starts[0])) if starts and scored and has_agents_turns else task
        return
    for number, (start, end) in enumerate(pairwise([*starts, len(chat)]), 1):
        turn = replace(task, id="", inputs=inputs_at(start), conversation=name, place=f"{task.where}, turn {number}")
        if end < len(chat):
            said = [text_of(x) for x in chat[start:end] if role_of(x) in ANSWERING and x.get("weight") != 0]
            turn = replace(turn, expected=said[-1] if said and scored else None, also_accepted=())
        yield turn


def without_lone_turns(suite: Suite, parameters: dict[str, str]) -> Suite:
    """A row is an ordinary task if it is its conversation's only one, or if the method is given the chat so far."""
    if not any(task.conversation for task in suite.tasks):
        return suite
    conversations = _by_conversation(suite.tasks)
    tasks = []
    for turns in conversations:
        has_history = all(any(turns_in(turn.inputs.get(column)) for column in parameters) for turn in turns)
        if len(turns) > 1 and has_history:
            turns = [replace(turn, conversation="", group=turn.group or turn.conversation) for turn in turns]
        tasks += turns if len(turns) > 1 else [replace(turns[0], conversation="")]
    return replace(suite, tasks=tasks)


def joined(tasks: Sequence[Task], needs_answers: bool) -> list[Task]:
    """The tasks, with one in place of the turns of each conversation."""
    return [_whole(turns, needs_answers) if turns[0].conversation else turns[0] for turns in _by_conversation(tasks)]


def scored_turns(task: Task) -> list[Task]:
    """Those with an answer. Where none has one, the scorer needs none, and all are scored."""
    return [turn for turn in task.turns if turn.expected is not None] or list(task.turns)


def by_turn(values: Sequence[Any]) -> dict[str, Any]:
    return {f"turn {number}": value for number, value in enumerate(values, 1) if value is not None}


def _by_conversation(tasks: Sequence[Task]) -> list[list[Task]]:
    found: dict[str | int, list[Task]] = defaultdict(list)
    for index, task in enumerate(tasks):
        found[task.conversation or index].append(task)
    return list(found.values())


def _whole(turns: list[Task], needs_answers: bool) -> Task:
    first, name = turns[0], turns[0].conversation
    expected = by_turn([turn.expected for turn in turns])
    if needs_answers and not expected:
        raise SuiteError(f"{first.where}: no turn of this conversation has an expected answer. Fill one in.")
    for turn in turns:
        if turn.split not in (None, first.split):
            raise SuiteError(f"{first.where} and {turn.where} are in one conversation, but in different splits.")
        if turn.user or any(isinstance(value, Hosted) for value in turn.inputs.values()):
            raise SuiteError(f"{turn.where}: for an environment or a simulated user, use one Task with `user=`.")
    return Task(
        name if first.id else "",
        by_turn([turn.shown_inputs for turn in turns]),
        expected or None,
        first.split,
        first.kind,
        place=first.place,
        group=min((turn.group for turn in turns if turn.group), default=""),
        must_pass=any(turn.must_pass for turn in turns),
        turns=tuple(replace(turn, id=turn.id or f"turn {number}") for number, turn in enumerate(turns, 1)),
    )
