"""The other ways to read a suite whose inputs are packed in one column, as other tools' exports have them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from nooa_tasks.loading.chats import as_columns, turns_in
from nooa_tasks.suite import Suite
from nooa_tasks.tables import fold
from nooa_tasks.tables.nested import opened

_PACKED = ("input", "inputs", "vars")
_PREFIX = re.compile(r"^inputs?[._]", re.IGNORECASE)


def readings_of(suite: Suite) -> Iterator[Suite]:
    """The suite as it is, then unpacked, and then with its one input as the method's first argument."""
    yield suite
    if (flat := unpacked(suite)) is not suite:
        yield flat
    for source in (flat, suite) if flat is not suite else (suite,):
        if column := _column(source, _PACKED):
            rows = [{"#1": task.inputs.get(column)} for task in source.tasks]
            yield _with_columns(source, [column], rows)


def unpacked(suite: Suite) -> Suite:
    """A column for each key of an `input` object, for each `input_` column without its prefix, and for a chat."""
    if column := _column(suite, _PACKED):
        objects = [opened(task.inputs.get(column)) for task in suite.tasks]
        if all(isinstance(one, dict) for one in objects) and any(objects):
            suite = _with_columns(suite, [column], objects)
    elif prefixed := list(filter(_PREFIX.match, suite.tasks[0].inputs)):
        rows = [{_PREFIX.sub("", name): task.inputs.get(name) for name in prefixed} for task in suite.tasks]
        suite = _with_columns(suite, prefixed, rows)
    if column := _column(suite, ("input", "messages")):
        cells = [task.inputs.get(column) for task in suite.tasks]
        if any(chats := list(map(turns_in, cells))):
            asked = [chat or [{"role": "user", "content": cell}] for chat, cell in zip(chats, cells, strict=True)]
            suite = _with_columns(suite, [column], as_columns(asked))
    return suite


def _column(suite: Suite, names: Sequence[str]) -> str | None:
    present = {fold(name): name for name in suite.tasks[0].inputs}
    return next((present[name] for name in names if name in present), None)


def _with_columns(suite: Suite, old: Sequence[str], rows: Sequence[dict[str, Any]]) -> Suite:
    tasks = [
        replace(task, inputs=row | {name: cell for name, cell in task.inputs.items() if name not in (*old, *row)})
        for task, row in zip(suite.tasks, rows, strict=True)
    ]
    return replace(suite, tasks=tasks)
